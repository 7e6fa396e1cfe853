"""Write docs/signals.md from the tables of signals and the outlook's configuration: python docs/write_signals.py"""

from pathlib import Path

from attrs import fields

from onsep import OutlookConfig
from onsep.outlook.estimates import ESTIMATES
from onsep.outlook.features import FEATURES
from onsep.outlook.signals import SIGNALS as CONTEXT
from onsep.ranker.signals import CHOSEN, GATHERED, PAIR, SIGNALS

INTRODUCTION = """# Signals

This page is generated from the code by `python docs/write_signals.py`.
"""
RANKER = f"""## The ranker's

The [ranker](ranker.md) reads these {len(SIGNALS)} signals, {SIGNALS.width} numbers in all, about each candidate.

"The entity" is the one that the query names, and "the link" is the query's relation with its direction. Ages are
counted in the log's usual gap between snapshots. A turn is a snapshot in which the entity had an event.
`ranker/signals.py` gives each its unit, and the network reads log(1 + gain * signal) with that unit's gain.
"""
OUTLOOK = """## The outlook's

The [outlook's](outlook.md#method) network weighs the estimates by the features and the signals. "It" is the cell, which
is the set of events in one row. Where a log's step is longer than a day, a step stands for a day and for a week.
"""
CONFIGURATION = """## The outlook's configuration

These are the fields of `OutlookConfig`. `onsep sweep --within SPAN --grid NAME=A,B` varies them.
"""


def table(header: list[str], rows) -> list[str]:
    return [f"| {' | '.join(header)} |", "|---" * len(header) + "|", *(f"| {' | '.join(row)} |" for row in rows), ""]


def signals(title: str, rows) -> list[str]:
    header = ["Signal", "Group", "Meaning"]
    cells = ([f"`{s.name}`", s.group, s.meaning] for s in rows)
    return [f"### {title}\n", *table(header, cells)]


def page() -> str:
    settings = [
        [f"`{f.name}`", "" if f.default in ((), None) else str(f.default), f.metadata["help"]]
        for f in fields(OutlookConfig)
    ]
    lines = [
        INTRODUCTION,
        RANKER,
        *signals("For every entity that a scan meets", GATHERED),
        *signals("For the entity's partners", PAIR),
        *signals("For the chosen candidates", CHOSEN),
        OUTLOOK,
        *(
            line
            for kind, rows in (("Estimate", ESTIMATES), ("Feature", FEATURES), ("Signal", CONTEXT))
            for line in table([kind, "Group", "Meaning"], ([f"`{s.name}`", s.group, s.meaning] for s in rows))
        ),
        CONFIGURATION,
        *table(["Field", "Default", "Meaning"], settings),
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    (Path(__file__).parent / "signals.md").write_text(page(), encoding="utf-8")
