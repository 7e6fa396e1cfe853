"""The few array operations that the models are made of."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
NONE = -1  # in place of an index or a key
_HALVINGS_AT_ONCE = 500  # more would overflow
_LARGE_BLOCK = 31 * 2**20  # bytes; glibc takes no notice of one over 32 MB


def with_room(array: Array, length: int) -> Array:
    """`array`, or a longer zero-padded copy of it, with at least `length` rows."""
    if length <= len(array):
        return array
    grown = np.zeros((max(length, len(array) * 3 // 2), *array.shape[1:]), dtype=array.dtype)
    grown[: len(array)] = array
    return grown


def ranges_of(starts: Array, lengths: Array) -> NDArray[np.int64]:
    """`arange(start, start + length)` for each pair, end to end."""
    ranges: NDArray[np.int64] = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    ranges += np.arange(len(ranges))
    return ranges


def distinct(values: Array) -> Array:
    """Sorted. Several times faster than `np.unique` for integers."""
    values = np.sort(values)
    return values[starts_of_runs(values)]


def starts_of_runs(*columns: Array) -> Array:
    """True where any of the columns differs from the row before."""
    starts = np.zeros(len(columns[0]), np.bool_)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def places(sorted_keys: Array, wanted: Array) -> Array:
    """The index of each wanted key, or NONE."""
    if not len(sorted_keys):
        return np.full(len(wanted), NONE)
    found = np.minimum(sorted_keys.searchsorted(wanted), len(sorted_keys) - 1)
    return np.where(sorted_keys[found] == wanted, found, NONE)


def running_sums(values: Array) -> Array:
    """Before each value, and then in all."""
    return np.append(0, np.cumsum(values, dtype=np.float64))


def sums_by(rows: Array, values: Array, size: int) -> Array:
    """(columns, size): `values`, which is (columns, len(rows)), added up by row. NONE is left out."""
    shifted = rows + 1
    return np.array([np.bincount(shifted, column, size + 1)[1:] for column in values], values.dtype)


def largest(scores: Array, count: int) -> Array:
    """The indices of the `count` largest positive scores, in rising order. Of equals, the first are taken."""
    positive = np.flatnonzero(scores > 0)
    if len(positive) <= count:
        return positive
    least = np.partition(scores[positive], -count)[-count]
    above, level = np.flatnonzero(scores > least), np.flatnonzero(scores == least)
    return np.sort(np.concatenate([above, level[: count - len(above)]]))


def chunks(sizes: Array, most: int) -> list[Array]:
    """The indices of `sizes`, in runs whose sizes add up to about `most`."""
    cuts = np.cumsum(sizes).searchsorted(np.arange(most, sizes.sum(), most))
    return np.split(np.arange(len(sizes)), cuts)


def reuse_freed_memory() -> None:
    """Spare a loop that makes and frees arrays of a few megabytes a page fault for every 4 KB of each.

    glibc hands memory back to the system at once, until it has seen a larger block freed (mallopt(3)).
    """
    np.empty(_LARGE_BLOCK, np.uint8)


def unordered_pairs(firsts: Array, seconds: Array, count: int) -> Array:
    """One number for each two ids below `count`, whichever of them comes first."""
    return np.asarray(np.minimum(firsts, seconds).astype(np.int64) * count + np.maximum(firsts, seconds))


def sort_order(*columns: Array) -> Array:
    """Sorts by the first column, then by the second, and so on. Integers that fit into one number sort as one."""
    keys, room = list[Array](), 0
    for column in columns:
        if column.dtype.kind not in "iub" or not len(column):
            keys.append(column)
            room = 0
            continue
        low = int(column.min())
        size = int(column.max()) - low + 1
        if size <= room:
            keys[-1] *= size
            keys[-1] += column - np.int64(low)
            room //= size
        else:
            keys.append(column - np.int64(low))
            room = (2**63 - 1) // size
    return np.argsort(keys[0]) if len(keys) == 1 else np.lexsort(keys[::-1])


def group_numbers(*columns: Array) -> Array:
    """For each row, its place among the distinct rows in sorted order."""
    order = sort_order(*columns)
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(starts_of_runs(*(column[order] for column in columns))) - 1
    return numbers


def faded(values: Array, half_life: float) -> Array:
    """Running sums along the first axis, in which each earlier entry has faded by its distance."""
    sums, carried = np.empty(values.shape), np.zeros(values.shape[1:])
    length = max(1, min(len(values), int(_HALVINGS_AT_ONCE * half_life)))
    growth = np.exp2(np.arange(1, length + 1) / half_life).reshape(-1, *[1] * (values.ndim - 1))
    for start in range(0, len(values), length):
        part = values[start : start + length]
        sums[start : start + length] = (carried + np.cumsum(part * growth[: len(part)], axis=0)) / growth[: len(part)]
        carried = sums[start + len(part) - 1]
    return sums
