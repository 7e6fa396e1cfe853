"""Figures and names as people and spreadsheets read them."""

import math
import re

# Such a name is written with a leading apostrophe. So is one that has apostrophes there already, which lets a
# reader always take one off.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


def percent(share: float, exact: bool = False) -> str:
    """A chance is never shown as 0% or 100%, though a share that was counted may be."""
    if exact and share in (0, 1):
        return f"{share:.0%}"
    if share > 0.99:
        return ">99%"
    if share < 0.001:
        return "<0.1%"
    return f"{share:.{0 if share >= 0.095 else 1}%}"


def decimal(value: float) -> str:
    """Three places, or more where that is needed to show two digits."""
    if not 0 < abs(value) < 0.01:
        return f"{value:.3f}"
    return f"{value:.1e}" if abs(value) < 1e-6 else f"{value:.{1 - math.floor(math.log10(abs(value)))}f}"


def in_how_many(followed: int, cases: int, usual: float) -> str:
    share = percent(followed / cases, exact=True)
    return f"in {followed:,} of {cases:,} such cases ({share}), against a usual {percent(usual, exact=True)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def event_text(subject: str | None, relation: str | None, object_: str | None) -> str:
    """Fields that an event lacks are left out."""
    return " | ".join(filter(None, (subject, relation, object_))) or "an event"


def places_for(count: float) -> int:
    return 0 if abs(count) >= 100 else 1 if abs(count) >= 1 else 2


def about(count: float) -> str:
    """A count or an amount, to as many places as matter."""
    if isinstance(count, int):
        return f"{count:,}"
    return f"{count:,.{places_for(count)}f}" if round(count, 2) else "0"
