"""Rebuild the outlook's weights from simulated logs: python benchmarks/pretrain.py [LOGS [EPOCHS]]

It is seeded, though another processor rounds differently.
"""

import sys
from itertools import groupby, pairwise
from multiprocessing import Pool

import numpy as np
from simulator import Simulator

from onsep.base.arrays import running_sums
from onsep.base.cores import one_blas_thread
from onsep.data.exposure import Calendar
from onsep.data.fields import AMOUNT, COUNT
from onsep.outlook.features import FEATURES
from onsep.outlook.network import OUTPUTS, WEIGHTS, Cases, Inputs, train
from onsep.outlook.panel import Panels
from onsep.outlook.past import Past
from onsep.outlook.timeline import horizon_edges

LOGS, EPOCHS = 52_000, 20
SEED = 1  # the better of two on validation windows
LAYERS = (FEATURES.width, 128, 128, 96, OUTPUTS)
BATCH, RATE = 1024, 0.02
CELLS_OF_A_LOG, CELLS_OF_A_CROWD, LOGS_AT_ONCE = 12, 24, 1000
# Most questions are about the first horizons.
HORIZON_WEIGHTS = np.array([0.7, 0.7, 0.7, 1, 1, 1, 1, 0.7, 0.5, 0.3, 0.2])


def cases_of(seed: int) -> Cases | None:
    rng = np.random.default_rng(seed)
    simulator = Simulator(rng)
    if not (world := simulator.world()):
        return None
    log, measure = world.log, AMOUNT if world.is_amount else COUNT
    edges = horizon_edges(log.grid)
    panels = Panels(log, Calendar(log, log.steps, log.steps + edges[-1] + 1), len(log.time))
    timeline, panel = panels.timelines[measure], panels.of(("subject",), measure)
    whole = Past(panels.of((), measure), np.zeros(1, np.int64), timeline, log.steps, len(edges) - 1)
    if rng.random() < 0.1:
        past, future = whole, world.future.sum(axis=0, keepdims=True)
    else:
        priority = rng.random(len(panel.keys)) + np.isin(panel.keys - 1, world.troubled) / 2
        priority += simulator.is_crowd * rng.random() * np.log(np.bincount(panel.cell)) / 8
        cells = np.sort(np.argsort(-priority)[: CELLS_OF_A_CROWD if simulator.is_crowd else CELLS_OF_A_LOG])
        past, future = Past(panel, cells, timeline, log.steps, len(edges) - 1), world.future[panel.keys[cells] - 1]
    actual = np.diff([running_sums(row)[np.minimum(edges, len(row))] for row in future]).T
    by_horizon = HORIZON_WEIGHTS[1 - len(edges) :] * (edges[1:] <= future.shape[1])
    weight = np.outer(by_horizon, np.full(len(past), (4 / len(past)) ** 0.3))
    return Cases.of(Inputs.of(past, whole), not world.is_amount, actual, weight)


def batches_of(first_seed: int) -> list[Cases]:
    with one_blas_thread():
        logs = list(filter(None, map(cases_of, range(first_seed, first_seed + LOGS_AT_ONCE))))
    # Logs with times of day have more horizons, so they get batches of their own.
    kinds = (Cases.joined(alike) for _, alike in groupby(sorted(logs, key=horizons_of), key=horizons_of))
    return [batch for cases in kinds for batch in cases.batches(BATCH, np.random.default_rng(first_seed))]


def horizons_of(cases: Cases) -> int:
    return len(cases.actual)


def untrained(rng: np.random.Generator) -> dict[str, np.ndarray]:
    parameters = {}
    for layer, (inputs, outputs) in enumerate(pairwise(LAYERS)):
        spread = (0.05 if outputs == OUTPUTS else 1) / np.sqrt(inputs)
        parameters[f"weights{layer}"] = rng.normal(0, spread, (inputs, outputs)).astype(np.float32)
        parameters[f"bias{layer}"] = np.zeros(outputs, np.float32)
    return parameters


def fit(batches: list[Cases], epochs: int) -> None:
    rng = np.random.default_rng(SEED)
    order = np.concatenate([rng.permutation(len(batches)) for _ in range(epochs)])
    with one_blas_thread():
        parameters = train(untrained(rng), (batches[number] for number in order), len(order), RATE)
    np.savez(WEIGHTS, **parameters)


def main(logs: int = LOGS, epochs: int = EPOCHS) -> None:
    with Pool() as pool:
        fit([batch for part in pool.map(batches_of, range(0, logs, LOGS_AT_ONCE)) for batch in part], epochs)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
