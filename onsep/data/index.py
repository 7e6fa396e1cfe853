"""Append-only arrays and groups, so that adding a day costs a day's work."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..base.arrays import ranges_of, with_room

START, LENGTH, ROOM = range(3)  # the columns of `Groups.spans`
_FEW_VALUES = 16  # values that are quicker to append one by one than as arrays


class Groups:
    """For each integer key, its values in rising order and side by side in `values`."""

    def __init__(self) -> None:
        self.values: NDArray[np.int32] = np.zeros(1, dtype=np.int32)
        self.spans: NDArray[np.int64] = np.zeros((1, 3), dtype=np.int64)
        self._used = 0

    def __getitem__(self, key: int) -> NDArray[np.int32]:
        start, length, _ = self.spans[key] if key < len(self.spans) else (0, 0, 0)
        return self.values[start : start + length]

    def firsts(self, keys: NDArray[Any], default: int) -> NDArray[np.int64]:
        """Each key's first value, or `default` if it has none."""
        starts, counts = self._spans_of(keys)
        return np.where(counts > 0, self.values[starts], np.int64(default))

    def counts_below(self, keys: NDArray[Any], limit: int) -> NDArray[np.int64]:
        """How many of each key's values are under `limit`."""
        starts, counts = self._spans_of(keys)
        for number in np.flatnonzero((counts > 0) & (self.values[starts + counts - 1] >= limit)).tolist():
            counts[number] = self[keys[number]].searchsorted(limit)
        return counts

    def _spans_of(self, keys: NDArray[Any]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        spans = self.spans.take(keys, axis=0, mode="clip")
        return spans[:, START], spans[:, LENGTH] * (keys < len(self.spans))

    def extend(self, keys: NDArray[Any], values: NDArray[Any]) -> None:
        """Append values that are larger than any already held for their keys."""
        if len(keys) <= _FEW_VALUES:
            self._append_each(keys.tolist(), values.tolist())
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

    def _append_each(self, keys: list[int], values: list[int]) -> None:
        self.spans = with_room(self.spans, max(keys, default=0) + 1)
        changed = {key: self.spans[key].tolist() for key in keys}
        for key, value in zip(keys, values, strict=True):
            start, length, room = changed[key]
            if length == room:
                moved, room = self._used, max(1, 2 * room)
                self._used += room
                self.values = with_room(self.values, self._used)
                self.values[moved : moved + length] = self.values[start : start + length]
                start = moved
            self.values[start + length] = value
            changed[key] = start, length + 1, room
        # In one statement, so that an interrupted call has changed nothing that shows.
        if changed:
            self.spans[list(changed)] = list(changed.values())
