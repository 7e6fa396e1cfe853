"""What a source holds: a frame, a table, a benchmark, or one of those in a folder or a zip archive."""

import re
import shutil
import zipfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from ..errors import InputError
from .benchmark import FOLDER_FILES, TEST, TRAIN, is_benchmark, read_benchmark
from .delimited import refuse_large
from .download import checksums, folder_of
from .rows import Events
from .table import ReadOptions, explaining_errors, read_table

# TGB ships an edge list beside node features, undated edges and negative samples.
_EDGE_LIST = re.compile(r"(?!.*static).*edgelist.*\.csv", re.IGNORECASE)
_TABLE = re.compile(r".*\.(csv|tsv|tab|txt|jsonl|ndjson|json|parquet|pq|xls[xm]?|ods|xes)(\.gz)?", re.IGNORECASE)
_ABOUT = re.compile(r"read.?me|licen[cs]e|codebook|terms|citation", re.IGNORECASE)


EXAMPLE = Path(__file__).with_name("example.csv")
_SHOP = EXAMPLE.with_name("example-shop.csv")  # which is read by that name, without its suffix


def edge_list(names: Iterable[str]) -> str | None:
    """The name of TGB's edge list, if exactly one is among them."""
    found = [name for name in names if _EDGE_LIST.fullmatch(PurePosixPath(name).name)]
    return found[0] if len(found) == 1 else None


def unpack(path: Path, scratch: Path) -> tuple[Path, str]:
    """The archive's one table or benchmark folder, unpacked into `scratch`, and a name for it."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if not name.endswith("/") and not _is_hidden(name)]
            chosen = _choose(members, path)
            refuse_large(sum(archive.getinfo(member).file_size for member in chosen), str(path))
            for member in chosen:  # by its last part only, since a member's path could lead anywhere
                with archive.open(member) as packed, (scratch / PurePosixPath(member).name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except (zipfile.BadZipFile, RuntimeError) as error:  # RuntimeError: a password, or an unknown compression
        raise InputError(f"Cannot read {path}: {error}. Download it again, or unpack it yourself.") from None
    if len(chosen) > 1:
        return scratch, str(path)
    name = PurePosixPath(chosen[0]).name
    return scratch / name, str(path) if len(members) == 1 else f"{name} in {path}"


def _is_hidden(member: str) -> bool:
    return "__MACOSX" in member or PurePosixPath(member).name.startswith(".")


def _choose(members: list[str], path: Path) -> list[str]:
    if len(members) == 1:
        return members
    in_folder = [PurePosixPath(member) for member in members if PurePosixPath(member).name in FOLDER_FILES]
    if is_benchmark(member.name for member in in_folder) and len({member.parent for member in in_folder}) == 1:
        return [member for member in members if PurePosixPath(member) in in_folder]
    if edges := edge_list(members):
        return [edges]
    tables = [member for member in members if _TABLE.fullmatch(member) and not _ABOUT.match(PurePosixPath(member).name)]
    if len(tables) == 1:
        return tables
    raise InputError(f"{path} holds {len(members)} files, such as {members[:5]}. Unpack it and name the ones to read.")


def read_source(source: Any, options: ReadOptions) -> Events:
    if not isinstance(source, Path):
        return read_table(source, "the data frame", options)
    with explaining_errors(str(source), options.encoding):
        if source.suffix.lower() != ".zip" or source.is_dir():
            return _read_path(source, _SHOP.stem if source == _SHOP else str(source), options)
        with TemporaryDirectory() as scratch:
            return _read_path(*unpack(source, Path(scratch)), options)


def _read_path(path: Path, name: str, options: ReadOptions) -> Events:
    if not path.is_dir():
        return read_table(path, name, options)
    names = [file.name for file in path.iterdir()]
    if is_benchmark(names):
        if options.keep:
            raise InputError(f"{name} is a benchmark folder, which has no columns to keep. Leave out --keep.")
        return read_benchmark(path, name, options)
    if edges := edge_list(names):
        return read_table(path / edges, str(path / edges), options)
    lacking = ", ".join(file for file in (TRAIN, TEST) if file not in names)
    raise InputError(f"{name} is not a benchmark folder: it lacks {lacking}. To read a table, name its file.")


def locate(path: Path) -> Path:
    if path.exists():
        return path
    if str(path) == _SHOP.stem:
        return _SHOP
    if (name := str(path).upper()) not in checksums():
        raise InputError(f"There is no file or folder {path}. Check the path.")
    if not all((folder_of(name) / file).exists() for file in checksums()[name]):
        raise InputError(f"The benchmark {name} is not downloaded. Run: onsep fetch {name}")
    return folder_of(name)
