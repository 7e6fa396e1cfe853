"""Which part of a history the outlook's model is fitted on, and under what name it is kept."""

import hashlib
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from .. import optimizers
from ..data.history import History, subject_views
from ..threads import one_blas_thread
from .fitting import Names, fit
from .groups import cameo_quad, cameo_root, country, grouped
from .log import Array, Log
from .model import Model

LEAST_EVENTS, LEAST_SNAPSHOTS = 500, 12  # to learn from
_GROWTH = 1.4  # the model is fitted again each time the log's size times its span has grown by this factor
UNJUDGED = np.zeros((0, 3))  # without a language model


def steps_to_fit(history: History) -> int:
    """The latest of a fixed ladder of sizes. So a model depends on the events alone, and most weeks need no new one.

    It is 0 for a log that is too short.
    """
    if not history.steps:
        return 0

    bulk = history.starts[1:] * (history.times - history.times[0] + 1.0)
    rung = _GROWTH ** math.floor(math.log(bulk[-1], _GROWTH))
    steps = min(history.steps, int(bulk.searchsorted(rung)) + 1)
    return steps if steps >= LEAST_SNAPSHOTS and len(subject_views(history.between(0, steps))) >= LEAST_EVENTS else 0


def model_kind(steps: int, judged: Array = UNJUDGED) -> str:
    return f"outlook-{steps}-" + hashlib.sha256(_source() + judged.tobytes()).hexdigest()[:32]


def fit_model(
    history: History, steps: int, on_progress: Callable[[int, int], None] | None, judged: Array = UNJUDGED
) -> Model:
    log = Log.of(history, steps)
    entities, relations = history.entities.names[: log.entities], history.relations.names[: log.relations]
    countries, _ = grouped(entities, [country])
    roots, quads = (grouped(relations, [grouping])[0] for grouping in (cameo_root, cameo_quad))
    with one_blas_thread():
        return fit(log, Names(countries, roots, quads), judged, on_progress)


@cache
def _source() -> bytes:
    """Saved models are keyed by it, so that any edit makes new ones."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(optimizers.__file__)]
    return b"".join(file.read_bytes() for file in files)
