"""Downloading the standard benchmarks into the user's cache."""

import hashlib
import os
from functools import cache
from importlib.resources import files
from pathlib import Path

from ..base.paths import cache_folder
from ..errors import InputError

SOURCE = (
    "https://raw.githubusercontent.com/nec-research/TKG-Forecasting-Evaluation/"
    "4dcfa2154bc6076dcb3bcf9ab8c4989a47210262/data"
)
_LARGEST_FILE = 2**26  # bytes; no benchmark file comes near


@cache
def checksums() -> dict[str, dict[str, str]]:
    """The SHA-256 of each benchmark's files."""
    table: dict[str, dict[str, str]] = {}
    for line in (files("onsep.reading") / "checksums.txt").read_text(encoding="utf-8").splitlines():
        name, file, digest = line.split()
        table.setdefault(name, {})[file] = digest
    return table


def benchmark_name(name: str) -> str:
    if name.upper() not in checksums():
        raise InputError(f"There is no benchmark {name!r}. Choose one of {', '.join(checksums())}.")
    return name.upper()


def terms(name: str) -> str:
    if name == "YAGO":
        return "YAGO is under a CC BY licence: credit its authors. See yago-knowledge.org for the terms."
    return "ICEWS (Boschee et al., 2015) is for research and education only. See doi:10.7910/DVN/28075 for the terms."


def folder_of(name: str) -> Path:
    return cache_folder() / "benchmarks" / name


def fetch(name: str, source: str = SOURCE) -> Path:
    """Download the files that are missing or damaged. A file gets its name only once its checksum is right."""
    from http.client import HTTPException
    from urllib.request import urlopen

    folder = folder_of(name)
    folder.mkdir(parents=True, exist_ok=True)
    for file, digest in checksums()[name].items():
        path, url = folder / file, f"{source.rstrip('/')}/{name}/{file}"
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest:
            continue
        try:
            with urlopen(url, timeout=60) as response:
                content = response.read(_LARGEST_FILE)
        except (OSError, ValueError, HTTPException) as error:
            raise InputError(f"Cannot download {url}: {error}. Check the connection, or give a --mirror.") from None
        if hashlib.sha256(content).hexdigest() != digest:
            raise InputError(f"{url} does not have the expected checksum, and was not kept. Try again, or a --mirror.")
        draft = folder / f"{file}.{os.getpid()}"
        draft.write_bytes(content)
        draft.replace(path)
    return folder
