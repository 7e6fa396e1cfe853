"""Finding methods by name: ours, and those of the entry-point group `onsep.methods`."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from typing import cast

from ..errors import InputError
from ..settings import METHOD_GROUP
from .counting import Frequency, Popularity, Recency
from .onsep import Icl, Onsep
from .plus import Plus
from .protocol import Method, Setup

Maker = Callable[..., Method]  # takes `setup`, or nothing
_OURS: dict[str, Maker] = {
    "plus": Plus,
    "onsep": Onsep,
    "icl": Icl,
    "frequency": Frequency,
    "recency": Recency,
    "popularity": Popularity,
}


def find_maker(name: str) -> Maker:
    if name in _OURS:
        return _OURS[name]
    from importlib.metadata import entry_points

    try:
        return cast(Maker, entry_points(group=METHOD_GROUP)[name].load())
    except (ImportError, AttributeError) as error:
        raise InputError(f"The method {name} cannot be loaded ({error}). Install its package again.") from None


def make_method(source: Method | Maker, setup: Setup) -> Method:
    method: object = source
    if callable(source) and (inspect.isclass(source) or not isinstance(source, Method)):
        takes_setup = "setup" in inspect.signature(source, annotation_format=Format.STRING).parameters
        method = source(setup=setup) if takes_setup else source()
    if not isinstance(method, Method):
        raise InputError(f"{source!r} is not a method. A method has `uses`, `learn` and `rank`: see onsep.Method.")
    return method
