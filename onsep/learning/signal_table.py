"""A model's inputs as a table of named signals. Its columns, its ablation and its page in the manual follow from it."""

import math
from collections.abc import Collection, Iterable, Iterator

from attrs import field, frozen

from ..errors import InputError


@frozen
class Signal:
    name: str
    group: str  # those of a group are ablated together
    meaning: str
    shape: tuple[int, ...] = field(default=(), kw_only=True)

    @property
    def width(self) -> int:
        """How many numbers it is."""
        return math.prod(self.shape)


class SignalTable[Row: Signal]:
    """The signals lie side by side, in the table's order."""

    def __init__(self, *signals: Row) -> None:
        self._signals = signals
        self.width = sum(signal.width for signal in signals)
        self.groups = list(dict.fromkeys(signal.group for signal in signals))

    def __iter__(self) -> Iterator[Row]:
        return iter(self._signals)

    def __len__(self) -> int:
        return len(self._signals)

    def by_column(self) -> list[Row]:
        return [signal for signal in self for _ in range(signal.width)]

    def columns_of(self, chosen: Collection[str]) -> list[int]:
        """Of the signals whose name or group is among `chosen`."""
        return [column for column, signal in enumerate(self.by_column()) if {signal.name, signal.group} & {*chosen}]

    def require(self, chosen: Iterable[str]) -> None:
        if unknown := [name for name in chosen if not self.columns_of([name])]:
            raise InputError(f"No signal or group is called {unknown[0]!r}. The groups are {', '.join(self.groups)}.")
