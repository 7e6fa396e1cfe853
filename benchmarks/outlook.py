"""The outlook beside counters, statsforecast's TSB and a Hawkes process, for single events and for countries.

pip install statsforecast
python benchmarks/outlook.py DATA [SPLIT] [NAME...]

DATA holds `benchmarks/` and `logs/`. The peers run on country pairs by quad class, week by week. Their rates are
turned into chances in the same way as the counters', and TSB's own chance is not used, since it can be 0 or 1.
"""

import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.signal import lfilter
from statsforecast.models import TSB

from onsep import Forecaster, OutlookEvaluation, evaluate_outlook, read_events
from onsep.outlook.baselines import EventsByCell

# Each log's file and window. ICEWS14 and ICEWS18 count a day as 24.
EVENTS = {
    "ICEWS14": ("benchmarks/ICEWS14", 168),
    "ICEWS18": ("benchmarks/ICEWS18", 168),
    "ICEWS05-15": ("benchmarks/ICEWS05-15", 30),
    "college_messages": ("logs/college_messages.txt", "7d"),
    "wikipedia_edits": ("logs/wikipedia_edits.csv", 86_400),
}
COUNTRY_WEEKS = {"ICEWS18": 168, "ICEWS05-15": 7}
TSB_SMOOTHING = (0.03, 0.1)
TSB_WINDOWS = 150
HAWKES_CELLS, HAWKES_DAYS = 3000, 700  # to fit on


def series(cells: EventsByCell, origin: int, length: int, count: int) -> np.ndarray:
    """(cells, periods): the counts in up to `count` periods before the origin, the oldest first."""
    count = min(count, (origin - cells.time[0]) // length)
    starts = origin - length * np.arange(count, 0, -1)
    return np.stack([cells.counts(start, start + length).astype(np.float32) for start in starts], axis=1)


def tsb(smoothing: float):
    model, forecasts = TSB(alpha_d=smoothing, alpha_p=smoothing), {}

    def rate(cells: EventsByCell, origin: int, length: int) -> np.ndarray:
        def forecast(counts: np.ndarray) -> float:
            if (key := counts.tobytes()) not in forecasts:  # many sparse series are the same
                forecasts[key] = model.forecast(counts, h=1)["mean"][0]
            return forecasts[key]

        return np.array([forecast(counts) for counts in series(cells, origin, length, TSB_WINDOWS)])

    return rate


class Hawkes:
    """Each cell has its own base rate, and each event raises it by an amount that decays. Days are its steps.

    The branching ratio, the decay and the base rates' prior are shared, and fitted once by maximum likelihood.
    """

    def __init__(self) -> None:
        self.parameters = None

    def __call__(self, cells: EventsByCell, origin: int, length: int) -> np.ndarray:
        counts = series(cells, origin, length // 7, HAWKES_DAYS)
        if self.parameters is None:
            sample = np.random.default_rng(0).permutation(counts[counts.any(axis=1)])[:HAWKES_CELLS]
            self.parameters = minimize(self.loss, [0.0, -2, -1], (sample,), "Nelder-Mead", options={"maxfev": 80}).x
        branching, decay, base, excitement = self.rates(self.parameters, counts)
        total, level = 0, excitement[:, -1]
        for _ in range(7):  # the expected events excite the days after them too
            intensity = base[:, -1] + branching * level
            total, level = total + intensity, (1 - decay) * level + decay * intensity
        return total

    @staticmethod
    def rates(parameters: np.ndarray, counts: np.ndarray) -> tuple:
        """The base rate and the excitement are those after each day."""
        branching, decay, discount = 1 / (1 + np.exp(-parameters))
        seen = counts.cumsum(axis=1)
        base = (1 - branching) * np.maximum(seen - discount, 0.01) / np.arange(1, counts.shape[1] + 1)
        return branching, decay, base, lfilter([decay], [1, decay - 1], counts, axis=1)

    def loss(self, parameters: np.ndarray, counts: np.ndarray) -> float:
        branching, _, base, excitement = self.rates(parameters, counts)
        intensity, known = (base + branching * excitement)[:, :-1], counts.cumsum(axis=1)[:, :-1] > 0
        return float(((intensity - counts[:, 1:] * np.log(intensity)) * known).sum())


def show(title: str, run: OutlookEvaluation, started: float) -> None:
    print(f"{title}: {len(run.windows)} windows, {time.process_time() - started:.0f} CPU seconds")
    for method in ("outlook", *run.baselines):
        figures = " ".join(f"{name} {value or 0:.4f}" for name, value in run.metrics_of(method).items())
        paired = {name: np.round(gap["interval"], 5).tolist() for name, gap in run.minus(method).items()}
        print(
            f"  {method}: {figures}",
            *(f"{name} {paired[name]}" for name in ("log_score", "interval_score")),
            flush=True,
        )


def main(data: str, split: str = "test", *names: str) -> None:
    read = cache(lambda name: read_events(Path(data) / EVENTS[name][0]))
    for name in names or EVENTS:
        started = time.process_time()
        show(name, evaluate_outlook(Forecaster(), read(name), EVENTS[name][1], split=split), started)
        if name in COUNTRY_WEEKS:
            started, peers = time.process_time(), {f"TSB {a}": tsb(a) for a in TSB_SMOOTHING} | {"Hawkes": Hawkes()}
            options = {"split": split, "groups": ["country", "quad"], "rivals": peers}
            show(
                f"{name} by country",
                evaluate_outlook(Forecaster(), read(name), COUNTRY_WEEKS[name], **options),
                started,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
