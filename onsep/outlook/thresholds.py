"""The level that `--at-least` asks a row to reach."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from attrs import frozen

from ..base.arrays import Array
from ..data.fields import AMOUNT, COUNT, MEASURES
from ..errors import InputError
from .projection import CellForecasts
from .ranges import SUREST

_NUMBER = r"\d{1,15}(\.\d+)?"
_LEVEL = re.compile(rf"(?P<floor>{_NUMBER})|(?P<times>{_NUMBER}) ?x")
_SMALLEST = {COUNT: 1, AMOUNT: 0.01}


@frozen
class Threshold:
    """The larger of a figure and a multiple of the usual."""

    measure: str
    floor: float
    times: float

    @classmethod
    def parse(cls, given: Any, measure: str = COUNT) -> Threshold | None:
        if measure not in MEASURES:
            raise InputError(f"--measure takes {' or '.join(MEASURES)}, not {measure!r}.")
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        floors, multiples = [], []
        for text in (str(level).strip().lower() for level in several if level is not None):
            found = _LEVEL.fullmatch(text)
            is_fraction = found and measure == COUNT and "." in (found["floor"] or "")
            if not found or is_fraction or not float(found["floor"] or found["times"]):
                raise InputError(
                    f"--at-least takes a count such as 8, or a multiple of the usual such as 2x, not {given!r}. For "
                    "an amount, add --measure amount."
                )
            floors.append(float(found["floor"] or _SMALLEST[measure]))
            multiples.append(float(found["times"] or 0))
        return cls(measure, max(floors), max(multiples)) if floors else None

    def of(self, forecasts: dict[str, CellForecasts]) -> Array:
        """By cell."""
        levels = np.maximum(self.floor, self.times * forecasts[self.measure].usual)
        return np.ceil(levels - 1e-9).astype(np.int64) if self.measure == COUNT else levels.round(6)

    def __str__(self) -> str:
        floor, multiple = f"{self.floor:,.15g}", f"{self.times:g} times the usual"
        if not self.times:
            return floor
        return multiple if self.floor == _SMALLEST[self.measure] else f"{floor} and {multiple}"


def chances(forecasts: dict[str, CellForecasts], threshold: Threshold | None) -> Array:
    """Of reaching it, or without one, of any event."""
    if threshold is None:
        return forecasts[COUNT].outcome.chance
    return np.minimum(forecasts[threshold.measure].outcome.at_least(threshold.of(forecasts)), SUREST)
