"""Benchmark folders: train.txt, valid.txt and test.txt of integer ids, with name tables."""

import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
from attrs import evolve
from numpy.typing import NDArray

from ..data.clock import Clock
from ..data.events import Events
from ..data.names import Vocabulary
from ..errors import InputError

SPLITS = ("train.txt", "valid.txt", "test.txt")
NAME_TABLES = ("entity2id.txt", "relation2id.txt")


def read_benchmark(folder: Path) -> Events:
    if missing := [name for name in (*SPLITS, *NAME_TABLES) if not (folder / name).is_file()]:
        raise InputError(
            f"{folder} is not a benchmark folder: it lacks {', '.join(missing)}. To read a table, name its file."
        )
    entities, relations = (_read_names(folder / name) for name in NAME_TABLES)
    parts = [_read_ids(folder / name) for name in SPLITS]
    for (early, a), (late, b) in pairwise(zip(SPLITS, parts, strict=True)):
        if a[:, 3].max() >= b[:, 3].min():
            raise InputError(
                f"In {folder}, {early} runs to time {a[:, 3].max()} but {late} starts at {b[:, 3].min()}. Splits "
                "that overlap in time leak the answers. Put all events in one file, which is split by time."
            )
    subject, relation, object_, time = np.concatenate(parts).T
    entity_names, relation_names = Vocabulary(), Vocabulary()
    columns = [
        _look_up(subject, entities, entity_names, folder / NAME_TABLES[0]),
        _look_up(relation, relations, relation_names, folder / NAME_TABLES[1]),
        _look_up(object_, entities, entity_names, folder / NAME_TABLES[0]),
    ]
    events = Events.from_arrays([*columns, time], entity_names.names, relation_names.names, Clock())
    return evolve(events, splits=(int(parts[1][:, 3].min()), int(parts[2][:, 3].min())))


def _read_ids(path: Path) -> NDArray[np.int64]:
    try:
        with warnings.catch_warnings(action="error"):  # an empty file only warns
            return np.loadtxt(path, dtype=np.int64, usecols=range(4), ndmin=2, encoding="utf-8-sig")
    except (ValueError, UserWarning) as error:
        raise InputError(
            f"Cannot read {path}: {error} Each line needs four integers: subject, relation, object, time."
        ) from None


def _read_names(path: Path) -> dict[int, str]:
    names: dict[int, str] = {}
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    for number, line in enumerate(lines, start=1):
        if line.strip():
            name, id_, *_ = [*line.split("\t"), ""]
            if not id_.strip().isdecimal() or names.setdefault(int(id_), name) != name:
                raise InputError(f"Line {number} of {path} should be a name, a tab and an id of its own.")
    return names


def _look_up(ids: NDArray[np.int64], table: dict[int, str], names: Vocabulary, path: Path) -> NDArray[np.int32]:
    used, inverse = np.unique(ids, return_inverse=True)
    try:
        return names.add([table[i] for i in used.tolist()])[inverse]
    except KeyError as error:
        raise InputError(f"The events use the id {error}, which {path} does not list. Add it there.") from None
