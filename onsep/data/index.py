"""Append-only arrays and groups, so that adding a day costs a day's work."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

START, LENGTH, ROOM = range(3)  # the columns of `Groups.spans`


def with_room(array: NDArray[Any], length: int) -> NDArray[Any]:
    """`array`, or a longer zero-padded copy of it, with at least `length` rows."""
    if length <= len(array):
        return array
    grown = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), dtype=array.dtype)
    grown[: len(array)] = array
    return grown


def ranges_of(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.int64]:
    """`arange(start, start + length)` for each pair, end to end."""
    ranges: NDArray[np.int64] = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    ranges += np.arange(len(ranges))
    return ranges


class Groups:
    """For each integer key, its values in rising order and side by side in `values`."""

    def __init__(self) -> None:
        self.values: NDArray[np.int32] = np.zeros(0, dtype=np.int32)
        self.spans: NDArray[np.int64] = np.zeros((0, 3), dtype=np.int64)
        self._used = 0

    def __getitem__(self, key: int) -> NDArray[np.int32]:
        start, length, _ = self.spans[key] if key < len(self.spans) else (0, 0, 0)
        return self.values[start : start + length]

    def extend(self, keys: NDArray[Any], values: NDArray[Any]) -> None:
        """Append values that are larger than any already held for their keys."""
        if not len(keys):
            return
        pairs = np.sort(keys.astype(np.int64) << 32 | values)
        sorted_keys = pairs >> 32
        firsts = np.flatnonzero(np.diff(sorted_keys, prepend=-1))
        keys, added = sorted_keys[firsts], np.diff(firsts, append=len(pairs))
        self.spans = with_room(self.spans, int(keys[-1]) + 1)
        start, length, room = self.spans[keys].T
        full = length + added > room
        room[full] = np.maximum(length + added, 2 * room)[full]
        moved = self._used + np.cumsum(room[full]) - room[full]
        self._used += int(room[full].sum())
        self.values = with_room(self.values, self._used)
        self.values[ranges_of(moved, length[full])] = self.values[ranges_of(start[full], length[full])]
        start[full] = moved
        self.values[ranges_of(start + length, added)] = pairs & 0xFFFFFFFF
        self.spans[keys] = np.stack([start, length + added, room], axis=1)
