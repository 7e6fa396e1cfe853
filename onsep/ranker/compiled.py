"""How functions are compiled with numba, and where the compiled code is kept."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from .. import optimizers
from ..data import history, index, links
from ..paths import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])
# Nothing compiled allocates, and reference counts would double the time to compile and to run.
_OPTIONS: dict[str, Any] = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy", "fastmath": {"arcp"}}

# numba compiles a function again for each mix of argument types, and its int() and float() keep a narrow type.
# Passing narrow numbers through these two leaves one version of each function.
wide_int = cast(Callable[[Any], int], np.int64)
wide_float = cast(Callable[[Any], float], np.float64)
# Masking an index with this tells the compiler that it is not negative, which spares a check at each use.
UNSIGNED = 2**31 - 1


@cache
def source_digest() -> str:
    """Changes with any edit to the ranker, or to the modules that it is built on."""
    others = (history, index, links, optimizers)
    files = [*sorted(Path(__file__).parent.glob("*.py")), *(Path(str(module.__file__)) for module in others)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@cache
def _folder() -> str | None:
    """numba notices edits to a kernel's own file only, so each state of the source has its own folder."""
    with suppress(OSError):
        folder = Path(numba.config.CACHE_DIR or cache_folder() / "compiled") / source_digest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # or numba would fall back on the installed package's folder
        return str(folder)
    return None


def _compiled(function: Function, folder: str | None) -> Function:
    # numba reads this setting when it wraps a function. Other users of numba keep their own.
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        return cast(Function, numba.njit(cache=folder is not None, nogil=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = theirs


def kernel(function: Function) -> Function:
    """Compiled, and called from Python."""
    compiled = _compiled(function, _folder())

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        try:
            return compiled(*arguments)
        except Exception:
            # Kernels raise nothing, so the cache is full or damaged. A fault in the code fails again here.
            compiled = _compiled(function, None)
            return compiled(*arguments)

    return cast(Function, call)


def step(function: Function) -> Function:
    """Compiled, and called from kernels only."""
    return cast(Function, numba.extending.register_jitable(**_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A step for inner loops, where passing its arrays would cost more than its work."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))


for _arithmetic in (links.relation_of, links.side_of, links.inverse_of, links.role_of):
    inlined(_arithmetic)
