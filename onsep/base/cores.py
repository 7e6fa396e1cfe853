"""Using the cores at hand. No result depends on how many there are."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_AHEAD = 8  # items that are made before they are needed
_MAX_THREADS = 4  # more would wait for the interpreter's lock


def one_blas_thread() -> AbstractContextManager[object]:
    """Our products are small, so further threads only wait for each other, and for long on a busy machine."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1)
    return limit


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def cores() -> int:
    return os.process_cpu_count() or 1


def spread[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`function` of each item, in order, computed side by side."""
    if len(items) < 2 or cores() < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min(len(items), cores(), _MAX_THREADS)) as pool:
        return list(pool.map(function, items))


@contextmanager
def ahead[Item](items: Iterator[Item]) -> Iterator[Iterator[Item]]:
    """The same items, of which none may be None. Another core makes the next ones while these are used."""
    if cores() < 2:
        yield items
        return

    def made_ahead() -> Iterator[Item]:
        pending = deque(pool.submit(next, items, None) for _ in range(_AHEAD))
        while (item := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, items, None))
            yield item

    with ThreadPoolExecutor(1) as pool:
        yield made_ahead()
