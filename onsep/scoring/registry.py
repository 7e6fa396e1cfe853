"""Finding backends by name, through the entry-point group `onsep.backends`."""

import inspect
from collections.abc import Callable
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from ..errors import BackendError, InputError
from .scorer import LogitScorer

_GROUP = "onsep.backends"


def backend_names() -> list[str]:
    return sorted(entry_points(group=_GROUP).names)


def make_scorer(name: str, **options: Any) -> LogitScorer:
    """Call the named backend with `options`, which are its constructor's keywords."""
    if name not in backend_names():
        raise InputError(f"There is no backend {name!r}. Choose one of {', '.join(backend_names())} or none.")
    backend = _load(entry_points(group=_GROUP)[name])
    parameters = inspect.signature(backend).parameters
    for option in options:
        if option not in parameters:
            raise InputError(f"The {name} backend has no option --{option.replace('_', '-')}. Leave it out.")
    for option, parameter in parameters.items():
        if parameter.default is parameter.empty and option not in options and "VAR" not in parameter.kind.name:
            raise InputError(f"The {name} backend needs --{option.replace('_', '-')}.")
    return backend(**options)


def spread(make: Callable[[], LogitScorer], workers: int) -> LogitScorer:
    return _load(EntryPoint("ray", "onsep.backends.ray:RayScorer", _GROUP))(make, workers)


def _load(entry: EntryPoint) -> Callable[..., LogitScorer]:
    try:
        backend: Callable[..., LogitScorer] = entry.load()
    except ImportError as error:
        ours = entry.module.startswith(_GROUP)
        remedy = f'In the onsep folder, run: pip install ".[{entry.name}]"' if ours else "Install it."
        raise BackendError(f"The {entry.name} backend needs a package that is missing ({error}). {remedy}") from None
    return backend
