"""A ranker's learned state as bytes: a zip of plain arrays, with no pickle."""

import hashlib
import io
import os
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .compiled import Array

if TYPE_CHECKING:
    from .ranker import Ranker

# Raise this with any change to what is learned. Older states are then fitted again from their events.
VERSION = 1
_FITS_KEPT = 12
_STATISTICS = ("counts", "faded_at", "by_kind", "by_age", "by_word", "affinity")
_LAYERS = ("live", "average", "momentum", "variance", "moments")


class Fit(NamedTuple):
    """A ranker's state after the first `events` events of a log."""

    events: int
    kind: str
    state: bytes


def kind_of(ranker: "Ranker") -> str:
    """States of one kind, fitted on the same events, are the same."""
    return f"{VERSION}-{ranker.seed}"


def dump(ranker: "Ranker") -> bytes:
    network = ranker.network
    arrays = {name: getattr(ranker.statistics, name) for name in _STATISTICS}
    arrays |= {f"{group}.{name}": value for group in _LAYERS for name, value in getattr(network, group).items()}
    # Most vectors and most pairs of links are never used.
    rows, pairs = np.flatnonzero(network.vector_variance), np.argwhere(arrays["counts"].any(axis=(2, 3)))
    arrays |= {"rows": rows, "vectors": network.vectors[rows], "vector_variance": network.vector_variance[rows]}
    arrays |= {"pairs": pairs.astype(np.int16), "counts": arrays["counts"][*pairs.T]}
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, progress=np.array([ranker.steps, network.updates]), **arrays)
    return buffer.getvalue()


def _restore(ranker: "Ranker", state: bytes) -> None:
    """`state` must have been fitted on the start of this new ranker's history."""
    with np.load(io.BytesIO(state), allow_pickle=False) as file:
        arrays: dict[str, Array] = dict(file)
    network, links = ranker.network, len(arrays["faded_at"])
    counts = np.zeros((links, links, *arrays["counts"].shape[1:]), dtype=np.float32)
    counts[*arrays["pairs"].T] = arrays["counts"]
    for name in _STATISTICS:
        setattr(ranker.statistics, name, counts if name == "counts" else arrays[name])
    for group in _LAYERS:
        setattr(network, group, {name: arrays[f"{group}.{name}"] for name in getattr(network, group)})
    network.vectors[arrays["rows"]] = arrays["vectors"]
    network.vector_variance[arrays["rows"]] = arrays["vector_variance"]
    ranker.steps, network.updates = arrays["progress"].tolist()


def resume(ranker: "Ranker", fits: Sequence[Fit]) -> None:
    """Give a new ranker the latest of a store's fits that is of its kind."""
    if usable := [fit for fit in fits if fit.kind == kind_of(ranker)]:
        _restore(ranker, usable[-1].state)


def learn_cached(ranker: "Ranker", folder: Path) -> None:
    """Fit a new ranker, or take the fit of the same history from `folder`, which keeps the latest few."""
    history = ranker.history
    digest = hashlib.sha256(ascii([history.entities.names, kind_of(ranker)]).encode())
    digest.update(history.times.data)
    digest.update(history.facts.data)
    path = folder / f"{digest.hexdigest()}.npz"
    # A cache that is missing, damaged or read-only costs time and nothing else.
    with suppress(OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        _restore(ranker, path.read_bytes())
        path.touch()
    restored = ranker.steps
    ranker.learn()
    if ranker.steps > restored:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(dump(ranker))
            draft.replace(path)
            for old in sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-_FITS_KEPT]:
                old.unlink()
