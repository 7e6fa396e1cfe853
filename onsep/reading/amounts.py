"""Counts and amounts, as people save them. Whether `1,234` has a decimal comma depends on the other cells."""

import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import Array
from ..data.intake import Fault
from ..errors import InputError

DECIMAL_MARKS = (".", ",")
_NO_FIGURE = frozenset(("", "na", "n/a", "nan", "null", "none", "-", "\u2013", "\u2014"))
_CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹₩₽₺₪₫₦₱฿¢]|[A-Z]{3}|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?|円|元)"
_MINUS = "[-\u2212\u2013]"
# Accountants put a negative amount in brackets, or its sign last.
_WRITTEN = re.compile(
    rf"(?P<before>(?:[\s(+]|{_MINUS}|{_CURRENCY})*)(?P<digits>[.,]?\d[\d.,'\u2019\s]*?)(?P<power>[eE][-+]?\d+)?"
    rf"(?P<after>(?:[\s)]|{_MINUS}|{_CURRENCY})*)"
)
_NEGATIVE = re.compile(rf"{_MINUS}|\(.*\)")
_BETWEEN_THOUSANDS = re.compile(r"['\u2019\s]")
# By decimal mark. India's groups have two digits before the last.
_VALID = {
    mark: re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[ {other}]\d{{2,3}})*[ {other}]\d{{3}})(?:[{mark}]\d*)?")
    for mark, other in (DECIMAL_MARKS, DECIMAL_MARKS[::-1])
}
_LARGEST_AMOUNT, _LARGEST_COUNT = 1e18, 1e15  # a float holds every whole number below the second


class Marks(NamedTuple):
    """What is known of a source's decimal mark, the surest first."""

    named: str | None = None  # by the user
    earlier: str | None = None  # in the files that came before
    usual: str | None = "."  # in that kind of source


class Figures(NamedTuple):
    """What each value of a column means."""

    numbers: NDArray[np.float64]  # NaN where there is none
    faults: NDArray[np.uint8]
    mark: str | None  # the decimal one, if the values showed it


def parse_amounts(values: Array, marks: Marks, header: str) -> Figures:
    numbers, blank, mark = _numbers(values, marks, header, whole=False)
    return Figures(numbers, (~blank & ~(np.abs(numbers) < _LARGEST_AMOUNT)) * np.uint8(Fault.BAD_AMOUNT), mark)


def parse_counts(values: Array, marks: Marks, header: str) -> Figures:
    numbers, blank, mark = _numbers(values, marks, header, whole=True)
    good = blank | ((np.abs(numbers) < _LARGEST_COUNT) & (numbers == np.floor(numbers)))
    return Figures(numbers, ~good * np.uint8(Fault.BAD_COUNT), mark)


def have_fractions(numbers: Array) -> bool:
    return bool((np.floor(numbers) < numbers).any())


def is_figure(text: str) -> bool:
    """A code such as AVA12 has the shape of a sum of money, but is more often a name."""
    return bool(_WRITTEN.fullmatch(text)) and not (text[:3].isalpha() and text[3:4] != " ")


def has_currency(text: str) -> bool:
    return is_figure(text) and bool(re.search(_CURRENCY, text))


def _numbers(values: Array, marks: Marks, header: str, whole: bool) -> tuple[Array, Array, str | None]:
    """Each value's number, whether it is blank, and the decimal mark."""
    if values.dtype.kind == "f":
        return values, np.isnan(values), None
    values = values.astype(np.dtypes.StringDType(), copy=False)
    if (marks.named or marks.earlier or marks.usual) == ".":
        with suppress(ValueError):  # as a program writes them
            numbers = np.where(values == "", "nan", values).astype(np.float64)
            if not (fractional := have_fractions(numbers)) or not whole:
                return numbers, np.isnan(numbers), "." if fractional else None
    values = np.array([unicodedata.normalize("NFKC", text) for text in values], values.dtype)  # such as wide digits
    digits = [found and _BETWEEN_THOUSANDS.sub(" ", found["digits"]) for found in map(_WRITTEN.fullmatch, values)]
    mark = marks.named or _decimal_mark(values, digits, marks, header, whole)
    numbers = np.array([_number(text, own, mark or ".") for text, own in zip(values, digits, strict=True)], np.float64)
    return numbers, np.array([text.lower() in _NO_FIGURE for text in values], np.bool_), mark


def _decimal_mark(values: Array, digits: list[str | None], marks: Marks, header: str, whole: bool) -> str | None:
    """The one that alone reads the most cells."""
    votes, doubtful = dict.fromkeys(DECIMAL_MARKS, 0), None
    for text, own in zip(values, digits, strict=True):
        fitting = [mark for mark in DECIMAL_MARKS if own and _VALID[mark].fullmatch(own)]
        if len(fitting) == 1:
            votes[fitting[0]] += 1
        elif fitting and own and ("." in own or "," in own):
            doubtful = doubtful or (text, own)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if marks.earlier or not doubtful:
        return marks.earlier
    text, own = doubtful
    written, other = DECIMAL_MARKS if "." in own else DECIMAL_MARKS[::-1]
    if whole or (written == "," and re.search("[$£¥₹]", text)):
        return other
    if written == marks.usual and "€" not in text:
        return written
    raise InputError(
        f"Under {header}, {text!r} could have a decimal mark or a mark between thousands. Add --decimal '{written}' "
        f"for the first, or --decimal '{other}' for the second."
    )


def _number(text: str, digits: str | None, mark: str) -> float:
    found = _WRITTEN.fullmatch(text)
    if not found or not digits or not _VALID[mark].fullmatch(digits):
        return np.nan
    whole, _, fraction = digits.partition(mark)
    size = float(f"0{re.sub('[ .,]', '', whole)}.{fraction}{found['power'] or ''}")
    return -size if _NEGATIVE.search(found["before"] + found["after"]) else size
