"""How functions are compiled with numba, and where the compiled code is kept."""

import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, cast

import numpy as np

from ...base.paths import cache_folder
from ...data import history, links
from ...learning.fits import code_digest

# Nothing compiled allocates, and reference counts would double the time to compile and to run.
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy", "fastmath": {"arcp"}}

# numba compiles a function again for each mix of argument types, and its int() and float() keep a narrow type.
# Passing narrow numbers through these two leaves one version of each function.
wide_int = cast(Callable[[Any], int], np.int64)
wide_float = cast(Callable[[Any], float], np.float64)
# Masking an index with this tells the compiler that it is not negative, which spares a check at each use.
UNSIGNED = 2**31 - 1

_KERNELS = Path(__file__).parent
KERNEL_SOURCES = [*sorted(_KERNELS.glob("*.py")), _KERNELS.parent / "signals.py"]
# numba takes a third of a second to import, so it learns of these functions only when a kernel is first called.
_unregistered: list[tuple[Callable[..., Any], bool]] = []  # each with whether to inline it
_wrapping = threading.Lock()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled, and called from Python."""
    compiled: Function | None = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        compiled = compiled or _compiled(function, cached=True)
        try:
            return compiled(*arguments)
        except Exception:
            # Kernels raise nothing, so the cache is damaged or full. A fault in the code fails again at the end.
            with suppress(Exception):
                cast(Any, compiled).recompile()  # which writes the cache's index anew
                return compiled(*arguments)
            compiled = _compiled(function, cached=False)
            return compiled(*arguments)

    return cast(Function, call)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compiled, and called from kernels only."""
    _unregistered.append((function, False))
    return function


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A step for inner loops, where passing its arrays would cost more than its work."""
    _unregistered.append((function, True))
    return function


def _compiled[Function: Callable[..., Any]](function: Function, cached: bool) -> Function:
    import numba

    with _wrapping:
        while _unregistered:
            called, inline = _unregistered.pop()
            numba.extending.register_jitable(forceinline=inline, **_OPTIONS)(called)
        # numba reads this setting when it wraps a function. Other users of numba keep their own.
        theirs = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = folder = _folder(theirs) if cached else None
        try:
            return cast(Function, numba.njit(cache=folder is not None, nogil=True, **_OPTIONS)(function))
        finally:
            numba.config.CACHE_DIR = theirs


@cache
def _folder(numbas_own: str) -> str | None:
    """numba notices edits to a kernel's own file only, so each state of the source has its own folder."""
    digest = code_digest(*KERNEL_SOURCES, Path(history.__file__))
    with suppress(OSError):
        folder = Path(numbas_own or cache_folder() / "compiled") / digest[:16]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # or numba would fall back on the installed package's folder
        return str(folder)
    return None


for _arithmetic in (links.relation_of, links.side_of, links.inverse_of, links.role_of):
    inlined(_arithmetic)
