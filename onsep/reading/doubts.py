"""Doubts about a table that has been read: its rows may be totals, or its columns may leave a choice."""

import shlex
from collections.abc import Callable
from contextlib import suppress

from ..base.arrays import group_numbers, starts_of_runs
from ..data.fields import FIELDS, MEASURES
from ..errors import InputError
from .amounts import have_fractions
from .choosing import Roles, likely_measures
from .layout import ColumnChoice, Layout
from .rows import Events
from .totals import are_totals, never_falls

_COLUMNS_TRIED = 4
_RUNNING = "never falls, so it seems to be a running total. onsep needs the figure of each time, not the sum so far."
_WITHOUT = {"count": "each row counts as one event", "amount": "no amounts are forecast"}


def check_reading(
    events: Events, layout: Layout, source: str, read_as: Callable[[Roles], Events], are_events: bool
) -> list[str]:
    """`read_as` reads the table with other roles. `are_events` says that its rows are known to be no totals."""
    unused, measured = layout.unused_numbers, events.count is not None or events.amount is not None
    if unused and not measured and not are_events and (names := _names_of_totals(events, layout, unused)) is not None:
        raise _totals_choice(layout, names, source, read_as)
    if not layout.sure:
        raise ColumnChoice(f"{source} can be read in more than one way.", layout.columns, layout.option(layout.roles))
    notes = [
        f"{layout.labels.get(role, 'Each series')} {_RUNNING}"
        for role, values in zip(MEASURES, (events.count, events.amount), strict=True)
        if values is not None and never_falls(values, events.arrays[:3])
    ]
    unused = [column for column in unused if column not in layout.roles.values() and not layout.wide]
    for role, column in likely_measures(layout.columns, unused).items():
        if getattr(events, role) is None:
            option = shlex.join(layout.option(layout.roles | {role: column}))
            kind = "a count" if role == "count" else "an amount"
            notes.append(
                f"{layout.label(column)} looks like {kind}, but is not used, so {_WITHOUT[role]}. To use it: {option}"
            )
    return notes


def _names_of_totals(events: Events, layout: Layout, unused: list[int]) -> Roles | None:
    """The columns that tell the series apart, or None if the rows are no totals."""
    names = {role: column for role, column in layout.roles.items() if role in FIELDS}
    # Beside one row for each time, words may only describe it, as the weather does.
    if set(names.values()) <= set(layout.unheaded) and starts_of_runs(events.exact).all():
        names = {}
    elif len(figures := [role for role, column in names.items() if column in unused]) == len(FIELDS):
        return None  # a graph of ids
    elif figures:
        del names[figures[-1]]
    if not are_totals(events.exact, [getattr(events, role) for role in names]):
        return None
    # A column that tells no more series apart than the subject does only describes them.
    series = group_numbers(*events.arrays[:3]).max()
    return (
        {"subject": names["subject"]} if "subject" in names and series == group_numbers(events.subject).max() else names
    )


def _totals_choice(layout: Layout, names: Roles, source: str, read_as: Callable[[Roles], Events]) -> ColumnChoice:
    """Each column that it suggests has been read, so the suggestion works."""
    unused = [column for column in layout.unused_numbers if column not in names.values()]
    names = names | {"time": layout.roles["time"]}
    headed = likely_measures(layout.columns, unused)
    cause = (
        f"{source} seems to hold totals: it has a row for each time{' and name' * (len(names) > 1)}, beside unused "
        f"numbers. If each row is just one event, give {shlex.join(layout.option(layout.roles | {'count': None}))}."
    )
    measures: Roles = {}
    running = []
    others = sorted(set(unused) - set(headed.values()), key=lambda column: (not layout.columns[column].whole, column))
    for column in [*headed.values(), *others][:_COLUMNS_TRIED]:
        with suppress(InputError):
            events = read_as(names | {"amount": column})
            assert events.amount is not None
            if never_falls(events.amount, events.arrays[:3]):
                running.append(f" {layout.label(column)} {_RUNNING}")
            elif column in headed.values() or not measures:
                is_amount = column == headed.get("amount") or have_fractions(events.amount)
                measures.setdefault("amount" if is_amount else "count", column)
    if len(names) == 1 and len(unused) > 1 and layout.headed and not running and not headed:
        return ColumnChoice(f"{cause} Each column of numbers may be a series.", layout.columns, ["--wide"])
    return ColumnChoice(cause + "".join(running), layout.columns, layout.option(names | measures) if measures else ())
