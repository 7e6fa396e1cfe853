"""A log's own words: its column names, and the unit of its figures."""

import unicodedata
from collections.abc import Mapping, Sequence

from attrs import frozen

from ..base.words import about, counted
from ..data.fields import AMOUNT, FIELDS
from ..results.forecasts import Mention
from ..results.outlooks import Cell, Figures, Focus

_GROUPS_IN_WORDS = {"country": "anyone in ", "root": "", "quad": ""}


@frozen
class Wording:
    measure: str  # with which the briefing leads
    headings: Mapping[str, str]  # by role
    unit: str | None  # of the amount, or without one, what events are called

    def heading(self, role: str) -> str:
        return self.headings.get(role, role)

    def fields(self, roles: Sequence[str]) -> str:
        return " and ".join(map(self.heading, roles))

    def names(self, row: Cell | Mention) -> dict[str, str]:
        """By field. A name with a digit in it says little, so it comes after its column's."""
        found = {}
        for role in FIELDS:
            if name := getattr(row, role):
                heading = self.headings.get(role, "")
                is_bare = any(map(str.isdigit, name)) and " " not in name and not name.lower().startswith(heading)
                found[role] = f"{heading} {name}" if is_bare else name
        return found

    def name(self, row: Cell) -> str:
        return " | ".join(self.names(row).values()) or "the total"

    def figure(self, value: float, measure: str | None = None) -> str:
        """With a currency's sign, but without a unit that is a word."""
        text = f"{abs(value):,.0f}" if abs(value) >= 10 else about(abs(value))
        sign = self.unit if self._has_sign and (measure or self.measure) == AMOUNT else ""
        return f"{'-' * (value < 0 and text != '0')}{sign}{text}"

    def quantity(self, value: float, measure: str | None = None) -> str:
        """Such as "£1,200", "40 kg" or "12 tickets"."""
        figure = self.figure(value, measure)
        if (measure or self.measure) != self.measure or self.measure != AMOUNT:
            unit = self.unit if self.measure != AMOUNT else None
            return f"{figure} {unit}" if unit else counted(1, "event") if figure == "1" else f"{figure} events"
        if self.unit:
            return figure if self._has_sign else f"{figure} {self.unit}"
        return f"{figure} in {self.headings[AMOUNT]}" if AMOUNT in self.headings else f"an amount of {figure}"

    def range(self, figures: Figures, measure: str | None = None) -> str:
        low, high = (self.figure(end, measure) for end in (figures.low, figures.high))
        return low if low == high else f"{low} to {high}"

    @property
    def _has_sign(self) -> bool:
        return bool(self.unit) and unicodedata.category((self.unit or " ")[-1]) == "Sc"

    def pattern(self, focus: Focus) -> str:
        """Such as "Material conflict involving anyone in Nigeria"."""

        def names(patterns: Sequence[str]) -> str:
            parts = (pattern.partition(":") for pattern in patterns)
            return " or ".join(
                _GROUPS_IN_WORDS.get(kind, kind + colon) + rest if colon else kind for kind, colon, rest in parts
            )

        words = {role: f"for {self.headings[role]}" for role in ("subject", "object") if role in self.headings}
        ends = {
            words.get("subject", "from"): focus.subject,
            words.get("object", "to"): focus.object,
            "involving": focus.involving,
        }
        return " ".join(
            [names(focus.relation) or "All events", *(f"{word} {names(end)}" for word, end in ends.items() if end)]
        )
