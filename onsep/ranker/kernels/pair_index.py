"""Facts grouped by two of their columns, such as entity and link. Few pairs occur, so a hash table numbers them."""

import numpy as np

from ...base.arrays import Array
from ...data.index import Groups
from .jit import inlined, kernel
from .structures import Index, PairArrays

_CODE, _GROUP_NUMBER = 0, 1  # the columns of a table. Number 0 marks a free place, and its group stays empty.
_FIRST_PLACES = 2**10  # always a power of two, of which at most three quarters are taken
_SCATTER = 0x2545F4914F6CDD1D  # odd, and with no pattern in its bits
_HALF = 32  # bits


class PairIndex:
    def __init__(self) -> None:
        self.groups = Groups()
        self._table: Array = np.zeros((_FIRST_PLACES, 2), np.int64)
        self._count = 0

    @property
    def index(self) -> PairArrays:
        return PairArrays(self._table, Index(self.groups.values, self.groups.spans))

    def extend(self, firsts: Array, seconds: Array, rows: Array) -> Array:
        """Add rows that are later than all before, and return whether each is its pair's first."""
        codes = firsts.astype(np.int64) << _HALF | seconds
        numbers, is_new = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.bool_)
        done = 0
        while done < len(rows):
            if 2 * self._count >= len(self._table):
                self._grow()
            part = slice(done, done + len(self._table) // 4)
            self._count = _enter(self._table, codes[part], numbers[part], is_new[part], self._count)
            done = part.stop
        self.groups.extend(numbers, rows)
        return is_new

    def _grow(self) -> None:
        held = self._table[self._table[:, _GROUP_NUMBER] > 0]
        codes = np.zeros(self._count, np.int64)
        codes[held[:, _GROUP_NUMBER] - 1] = held[:, _CODE]  # entered in this order, they get the same numbers again
        self._table = np.zeros((2 * len(self._table), 2), np.int64)
        _enter(self._table, codes, np.zeros_like(codes), np.zeros(len(codes), np.bool_), 0)


@inlined
def number_of(table: Array, first: int, second: int) -> int:
    """The pair's group, which is empty if it never occurred."""
    number: int = table[_place_of(table, first << _HALF | second), _GROUP_NUMBER]
    return number


@inlined
def _place_of(table: Array, code: int) -> int:
    """Where the code is, or else where it would go."""
    last = len(table) - 1
    place = ((code ^ code >> _HALF - 3) * _SCATTER >> _HALF) & last
    while table[place, _GROUP_NUMBER] and table[place, _CODE] != code:
        place = (place + 1) & last
    return place


@kernel
def _enter(table: Array, codes: Array, numbers: Array, is_new: Array, count: int) -> int:
    for i in range(len(codes)):
        place = _place_of(table, codes[i])
        if not table[place, _GROUP_NUMBER]:
            count += 1
            table[place, _CODE], table[place, _GROUP_NUMBER], is_new[i] = codes[i], count, True
        numbers[i] = table[place, _GROUP_NUMBER]
    return count
