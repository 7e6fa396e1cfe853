"""Finding the events among the files of a zip archive or a folder."""

import re
import shutil
import zipfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ..errors import InputError
from .benchmark import FOLDER_FILES, is_benchmark
from .text import refuse_large

# TGB ships an edge list beside node features, undated edges and negative samples.
_EDGE_LIST = re.compile(r"(?!.*static).*edgelist.*\.csv", re.IGNORECASE)
_TABLE = re.compile(r".*\.(csv|tsv|tab|txt|jsonl|ndjson|json|parquet|pq|xls[xm]?|ods)(\.gz)?", re.IGNORECASE)
_ABOUT = re.compile(r"read.?me|licen[cs]e|codebook|terms|citation", re.IGNORECASE)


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
