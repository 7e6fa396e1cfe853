"""The outlook beside its baselines on political and business logs, and beside TSB and a Hawkes process for countries.

pip install statsforecast
python benchmarks/outlook.py DATA [SPLIT] [NAME...]

DATA holds `benchmarks/` and `logs/`. The peers run on country pairs by quad class, week by week. Their rates are
turned into chances in the same way as the counters', and TSB's own chance is not used, since it can be 0 or 1.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.signal import lfilter
from statsforecast.models import TSB

from onsep import Forecaster, OutlookEvaluation, evaluate_outlook, read_events
from onsep.evaluation.baselines import EventsByCell

# Each log's file and window. ICEWS14 and ICEWS18 count a day as 24.
EVENTS = {
    "ICEWS14": ("benchmarks/ICEWS14", 168),
    "ICEWS18": ("benchmarks/ICEWS18", 168),
    "ICEWS05-15": ("benchmarks/ICEWS05-15", 30),
    "college_messages": ("logs/college_messages.txt", "7d"),
    "wikipedia_edits": ("logs/wikipedia_edits.csv", 86_400),
}
# Each log's columns, and the questions that are asked of it: the rows, and the window.
BUSINESS = {
    "flights.parquet": ("origin,carrier,dest,departure", [("relation", "1d"), ("subject,object", "7d")]),
    "retail.parquet": ("subject=CustomerID,object=StockCode,time=InvoiceDate,amount=Total", [("object", "7d")]),
    "bakery.csv.gz": ("subject=Item,time=Date+Time", [("subject", "1d")]),
    "helpdesk.csv.gz": ("Resource,Activity,customer,Complete Timestamp", [("subject", "7d")]),
    "cdnow.txt.gz": ("subject=customer_id,time=date,amount=dollar_value", [("subject", "4w")]),
}
ESCALATION = {"by": "subject", "groups": "country", "at_least": [8, "2x"]}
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


def show(title: str, run: OutlookEvaluation) -> None:
    print(f"{title}: {run.verdict}")
    for method in ("outlook", *run.baselines):
        figures = (f"{name} {value:.4f}" for name, value in run.metrics_of(method).items() if value is not None)
        low, high = run.minus(method)["log_score"]["interval"]
        print(f"  {method}:", *figures, f"paired log score {low:.5f} to {high:.5f}" if low else "", flush=True)


def measure(data: Path, name: str, split: str, fits: str) -> None:
    def backtest(title: str, within: str | int, **options: object) -> None:
        show(f"{name}, {title}", evaluate_outlook(Forecaster(fits=fits), events, within, split=split, **options))

    if name in BUSINESS:
        columns, questions = BUSINESS[name]
        events = read_events(data / "logs" / name, columns=columns)
        for by, within in questions:
            backtest(f"{within} by {by}", within, by=by)
        return
    file, within = EVENTS[name]
    events = read_events(data / file)
    backtest("single events", within)
    if name.startswith("ICEWS"):
        backtest("whole relations", within, by="relation")
    if week := COUNTRY_WEEKS.get(name):
        backtest("escalation", week, **ESCALATION)
        backtest("escalation of material conflict", week, relation="Material conflict", **ESCALATION)
        peers = {f"TSB {smoothing}": tsb(smoothing) for smoothing in TSB_SMOOTHING} | {"Hawkes": Hawkes()}
        backtest("country pairs", week, groups=["country", "quad"], rivals=peers)


def main(data: str, split: str = "test", *names: str) -> None:
    for name in names or (*EVENTS, *BUSINESS):
        with tempfile.TemporaryDirectory() as fits:
            measure(Path(data), name, split, fits)


if __name__ == "__main__":
    main(*sys.argv[1:])
