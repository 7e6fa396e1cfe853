"""Finding methods by name: ours, and those of the entry-point group `onsep.methods`."""

import inspect
from collections.abc import Callable
from pkgutil import resolve_name
from typing import cast

from ..errors import InputError
from ..settings import METHOD_GROUP
from .protocol import Method, Setup

Maker = Callable[..., Method]  # takes `setup`, or nothing
# Imported when asked for, since plus needs numba, which takes a third of a second.
_OURS = {
    "plus": "plus:Plus",
    "onsep": "onsep:Onsep",
    "icl": "onsep:Icl",
    "frequency": "counting:Frequency",
    "recency": "counting:Recency",
    "popularity": "counting:Popularity",
}


def find_maker(name: str) -> Maker:
    if name in _OURS:
        return cast(Maker, resolve_name(f"{__package__}.{_OURS[name]}"))
    from importlib.metadata import entry_points

    try:
        return cast(Maker, entry_points(group=METHOD_GROUP)[name].load())
    except (ImportError, AttributeError) as error:
        raise InputError(f"The method {name} cannot be loaded ({error}). Install its package again.") from None


def make_method(source: Method | Maker, setup: Setup) -> Method:
    method: object = source
    if callable(source) and (inspect.isclass(source) or not isinstance(source, Method)):
        method = source(setup=setup) if "setup" in inspect.signature(source).parameters else source()
    if not isinstance(method, Method):
        raise InputError(f"{source!r} is not a method. A method has `uses`, `learn` and `rank`: see onsep.Method.")
    return method
