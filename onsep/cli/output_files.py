"""Writing output files without harming any other."""

import os
import re
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Any, TextIO

import click

from ..errors import InputError

PENDING = "onsep.pending"  # the context's key for the files that take their places when the run has succeeded
_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_SEARCHED = 2**22  # bytes


class Output(Enum):
    """The kinds of file that onsep writes, each with how such a file starts."""

    DROPPED = rb"file,line,reason\n"
    PREDICTIONS = rb'\{"(entity|subject)": [^\n]*"ranking": \[[^\n]*"answers": \['
    FORECASTS = rb'\{"from": [^\n]*"expected": [^\n]*"high": [^\n]*"happened": '
    TRACE = rb'\{"stage": "\w+", "time": [^\n]*"prompt": [^\n]*"labels": \['
    REPORT = rb"<!doctype html>.{0,300}default-src 'none'; img-src data:.{0,200}<title>Backtest of "
    BRIEFING = rb'<!doctype html>.{0,500}<meta name="generator" content="onsep(">\s*<title>Briefing: | brief">)'
    PLOT = (
        rb"\x89PNG.{0,100}Software\0onsep|%PDF.*/Creator \(onsep\)"
        rb"|<\?xml .{0,1000}<svg (.{0,1500}<dc:title>onsep</|.*<!-- change in \S+, with its 95% interval -->)"
    )


@contextmanager
def new_file(path: Path, kind: Output) -> Iterator[TextIO]:
    """Write beside `path` and replace it only on success, so that a failed run destroys nothing."""
    if _is_stream(path):
        with path.open("a", encoding="utf-8", newline="") as file:
            yield file
        return
    require_free(path, kind)
    target = path.resolve()  # a link stays a link
    draft = target.with_name(f".onsep-{secrets.token_hex(8)}.partial")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Check its folder and permissions.") from None
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        require_free(path, kind)  # a long run leaves time for another file to arrive
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_plot(path: Path | None) -> Iterator[Callable[[Any], None] | None]:
    """What saves a figure there. It is opened before the work, so that a bad path does not waste that."""
    if path is None:
        yield None
        return
    from ..pages.plots import FORMS, save  # matplotlib is slow to import

    with new_file(path, Output.PLOT) as file:
        if (form := path.suffix.lower().removeprefix(".") or "svg") not in FORMS:
            raise InputError(f"--plot writes {', '.join(FORMS)} files, not {form}. End its name with one of those.")
        yield lambda figure: save(figure, file.buffer, form)


def require_free(path: Path, kind: Output) -> None:
    """An output may replace only an empty file, or an earlier output of its own kind."""
    if _is_stream(path):
        return
    if path.is_symlink() and not path.exists() and Path(os.path.realpath(path)).is_symlink():
        raise InputError(f"{path} is a loop of links. Remove it, or choose another name.")
    if sum(_same_file(path, other) for other in _named_paths()) > 1:
        raise InputError(f"{path} is an input of this run, or another of its outputs. Choose another name.")
    if path.exists():
        if not path.stat().st_mode & _WRITABLE or not os.access(path, os.W_OK):
            raise InputError(f"{path} is write-protected, so it was left alone. Choose another name, or unprotect it.")
        with path.open("rb") as file:
            start = file.read(_SEARCHED)
        if start and not re.match(kind.value, start, re.DOTALL):
            raise InputError(
                f"{path} exists, and is not an earlier {kind.name.lower()} file of onsep's, so it was left alone. "
                "Choose another name, or remove it yourself."
            )


def _is_stream(path: Path) -> bool:
    """A pipe or a device. /dev/stdout is one even where the shell sends it to a file."""
    return (path.exists() and not path.is_file()) or path.parent in (Path("/dev"), Path("/dev/fd"))


def _named_paths() -> list[Path]:
    values = click.get_current_context().params
    return [*map(Path, values.get("sources", ())), *(value for value in values.values() if isinstance(value, Path))]


def _same_file(first: Path, second: Path) -> bool:
    return (
        first.samefile(second)
        if first.exists() and second.exists()
        else os.path.realpath(first) == os.path.realpath(second)
    )
