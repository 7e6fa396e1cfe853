"""Finding backends by name, through the entry-point group `onsep.backends`."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from ..errors import BackendError, InputError
from .scorer import LogitScorer

_GROUP = "onsep.backends"
_RAY = EntryPoint("ray", "onsep.backends.ray:RayScorer", _GROUP)


def backend_names() -> list[str]:
    return sorted(entry_points(group=_GROUP).names)


def make_scorer(name: str, /, **options: Any) -> LogitScorer:
    """Call the named backend with `options`, which are its constructor's keywords."""
    entry = _entry(name)
    with _naming_missing_packages(entry):
        backend: Callable[..., LogitScorer] = entry.load()
        parameters = inspect.signature(backend, annotation_format=Format.STRING).parameters
        for option in options:
            if option not in parameters:
                raise InputError(f"The {name} backend has no option --{option.replace('_', '-')}. Leave it out.")
        for option, parameter in parameters.items():
            if parameter.default is parameter.empty and option not in options and "VAR" not in parameter.kind.name:
                raise InputError(f"The {name} backend needs --{option.replace('_', '-')}.")
        return backend(**options)


def deferred_scorer(name: str, /, **options: Any) -> LogitScorer:
    """As `make_scorer`, for use behind the score cache: a backend with a `fingerprint` loads at its first miss."""
    from .cache import CacheFile
    from .deferred import DeferredScorer

    make = partial(make_scorer, name, **options)
    if fingerprint := _attribute(name, "fingerprint"):
        with _naming_missing_packages(_entry(name)):
            return DeferredScorer(make, lambda: f"{name} {sorted(options.items())} {fingerprint(options)}", CacheFile())
    return make()


def own_options(name: str) -> list[Any]:
    """The `click.Option`s that another package's backend adds to the command line."""
    if name not in backend_names() or _is_ours(_entry(name)):
        return []
    return list(_attribute(name, "command_options") or [])


def spread(make: Callable[[], LogitScorer], workers: int, gpus: str = "one") -> LogitScorer:
    with _naming_missing_packages(_RAY):
        scorer: LogitScorer = _RAY.load()(make, workers, gpus=gpus)
    return scorer


def _entry(name: str) -> EntryPoint:
    entries = entry_points(group=_GROUP)
    if name not in entries.names:
        raise InputError(f"There is no backend {name!r}. Choose one of {', '.join(sorted(entries.names))} or none.")
    return entries[name]


def _attribute(name: str, attribute: str) -> Any:
    entry = _entry(name)
    with _naming_missing_packages(entry):
        return getattr(entry.load(), attribute, None)


def _is_ours(entry: EntryPoint) -> bool:
    return entry.module.startswith(_GROUP)


@contextmanager
def _naming_missing_packages(entry: EntryPoint) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        remedy = f'In the onsep folder, run: pip install ".[{entry.name}]"' if _is_ours(entry) else "Install it."
        raise BackendError(f"The {entry.name} backend needs a package that is missing ({error}). {remedy}") from None
