"""A log's own words: its column names, and the unit of its figures."""

import unicodedata
from collections.abc import Mapping, Sequence

from attrs import frozen

from ..base.words import about
from ..data.fields import AMOUNT, FIELDS
from ..results.forecasts import Mention
from ..results.outlooks import Cell, Figures, Focus

_GROUPS_IN_WORDS = {"country": "anyone in ", "root": "", "quad": ""}


@frozen
class Wording:
    measure: str  # with which the briefing leads
    headings: Mapping[str, str]  # by role
    unit: str | None  # of the amount, or without one, what events are called

    def fields(self, roles: Sequence[str]) -> str:
        return " and ".join(self.headings.get(role, role) for role in roles)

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
        sign = self.unit if self._has_sign and (measure or self.measure) == self.measure else ""
        return f"{'-' * (value < 0 and text != '0')}{sign}{text}"

    def quantity(self, value: float, measure: str | None = None) -> str:
        """Such as "£1,200", "40 kg" or "12 tickets"."""
        figure, measure = self.figure(value, measure), measure or self.measure
        if self.unit and measure == self.measure:
            return figure if self._has_sign else f"{figure} {self.unit}"
        if measure != AMOUNT:
            return f"{figure} {'event' if figure == '1' else 'events'}"
        return f"{figure} in {self.headings[AMOUNT]}" if AMOUNT in self.headings else f"an amount of {figure}"

    def range(self, figures: Figures, measure: str | None = None) -> str:
        low, high = (self.figure(end, measure) for end in (figures.low, figures.high))
        return low if low == high else f"{low} to {high}"

    @property
    def _has_sign(self) -> bool:
        return self.measure == AMOUNT and unicodedata.category((self.unit or " ")[-1]) == "Sc"

    def pattern(self, focus: Focus) -> str:
        """Such as "Material conflict involving anyone in Nigeria"."""

        words = [" or ".join(map(_group_in_words, focus.relation)) or "All events"]
        for role, plainly in (("subject", "from"), ("object", "to"), ("involving", "involving")):
            if patterns := getattr(focus, role):
                words.append(f"for {self.headings[role]}" if role in self.headings else plainly)
                words.append(" or ".join(map(_group_in_words, patterns)))
        return " ".join(words)


def _group_in_words(pattern: str) -> str:
    kind, _, name = pattern.partition(":")
    return _GROUPS_IN_WORDS[kind] + name if name and kind in _GROUPS_IN_WORDS else pattern
