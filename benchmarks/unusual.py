"""How quiet `unusual` is when nothing happened, and how many planted surges and stops it misses beside two detectors.

python benchmarks/unusual.py quiet
python benchmarks/unusual.py planted DATA [valid]

DATA holds `logs/`. Each window of a real log gets a few plants, and its past stays as it was. EARS C2 and a z-score on
the same weekday get as many alerts as `unusual` listed, at their best scores over all windows.
"""

import sys
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from onsep import Forecaster
from onsep.unusual import FALSE_ALARMS

PLANTS = 4  # in a window, half of them stops
SURGE, MIN_SURGE = 4, 10  # added events: so many times the usual, and at least so many
MIN_TO_STOP = 8  # usual events
DATES = pd.date_range("2030-01-07", periods=560)
# Cells, days, the shape of their bursts, and the whole log's swings.
QUIET_LOGS = [
    (2000, 560, 0.3, 0),
    (3000, 560, 1, 0.15),
    (5000, 560, 5, 0.05),
    (1500, 300, 50, 0),
    (3000, 200, 0.5, 0.1),
    (1000, 400, 2, 0.3),
]


class Log(NamedTuple):
    file: str
    time: str
    columns: dict[str, str]
    days: int  # of a window
    first: str  # the first test window; validation windows end there
    windows: int


LOGS = {
    "flights by route": Log(
        "flights.parquet", "departure", {"subject": "origin", "object": "dest"}, 1, "2013-10-08", 40
    ),
    "retail by product": Log("retail.parquet", "InvoiceDate", {"subject": "StockCode"}, 7, "2011-09-15", 12),
    "bakery by item": Log("bakery.csv.gz", "Date", {"subject": "Item"}, 1, "2017-02-20", 40),
    "helpdesk by agent": Log("helpdesk.csv.gz", "Complete Timestamp", {"subject": "Resource"}, 7, "2013-01-07", 30),
}


def simulated(seed: int, cells: int, days: int, shape: float, swing: float) -> pd.DataFrame:
    """Gamma bursts in each cell and day, under a week, a year and swings of the whole log."""
    rng, day = np.random.default_rng(seed), np.arange(days)[:, None]
    rates = rng.lognormal(-2, 1.4, cells) * (1 + 0.6 * (day % 7 > 4)) * (1 + 0.4 * np.sin(day / 58 + seed))
    counts = rng.poisson(rates * rng.gamma(shape, 1 / shape, rates.shape) * rng.lognormal(0, swing, day.shape))
    step, cell = np.nonzero(counts)
    names = {"subject": np.char.add("s", (cell // 25).astype(str)), "object": np.char.add("o", (cell % 25).astype(str))}
    return pd.DataFrame(names | {"time": DATES[step], "count": counts[step, cell]})


def quiet() -> None:
    for seed, (cells, length, shape, swing) in enumerate(QUIET_LOGS, start=10):
        forecaster = Forecaster()
        forecaster.observe(simulated(seed, cells, length, shape, swing), defer=True)
        for days in (1, 7):
            starts = DATES[length // 2 : length - 7 : 7 if days > 1 else 9]
            found = [forecaster.unusual(f"{days}d", at=start).rows for start in starts]
            kinds = Counter((row.kind, len(row.plain_name.split("|"))) for rows in found for row in rows)
            listed = f"{sum(map(bool, found))} of {len(found)} windows of {days}d list anything"
            print(f"{cells:,} cells, gamma shape {shape}: {listed}", dict(kinds), flush=True)


def z_scores(now: pd.Series, before: list[pd.Series]) -> pd.Series:
    past = pd.concat([now, *before], axis=1).fillna(0)
    now, past = past.iloc[:, 0], past.iloc[:, 1:]
    return (now - past.mean(axis=1)).abs() / past.std(axis=1).clip(lower=1)


def planted(log: Log, data: Path, split: str, false_alarms: float) -> tuple[int, int, dict[str, int]]:
    """How many plants and alerts there were, and each detector's misses."""
    path, fields, rng = data / "logs" / log.file, list(log.columns), np.random.default_rng(0)
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    rows = pd.DataFrame({role: "x" + table[column].astype(str).str.strip() for role, column in log.columns.items()})
    rows = rows.assign(time=pd.to_datetime(table[log.time]).dt.normalize()).value_counts().reset_index()
    length, week = pd.Timedelta(days=log.days), pd.Timedelta(days=7)

    def names_of(rows: pd.DataFrame) -> pd.Series:
        return rows.subject + " | " + rows.object if "object" in fields else rows.subject

    def counts(rows: pd.DataFrame, start: pd.Timestamp) -> pd.Series:
        inside = rows[(rows.time >= start) & (rows.time < start + length)]
        return inside.groupby(names_of(inside))["count"].sum()

    plants, alerts, scores = set(), [], {"EARS C2": [], "z-score": []}
    with tempfile.TemporaryDirectory() as fits:
        for number in range(log.windows):
            start = pd.Timestamp(log.first) + (number - log.windows * (split == "valid")) * length
            alike = [counts(rows, start - back * week) for back in range(1, 9)]
            usual = pd.concat(alike, axis=1).fillna(0).iloc[:, :4].mean(axis=1)
            busy, known = usual.index[usual >= MIN_TO_STOP], rows[rows.time < start + length]
            stops = rng.permutation(busy)[: min(PLANTS // 2, len(busy) // 4)]
            surges = rng.permutation(usual.index[usual >= 1].difference(stops))[: max(1, len(stops))]
            names = names_of(known)
            added = pd.DataFrame([name.split(" | ") for name in surges], columns=fields).assign(
                time=start + length - pd.Timedelta(days=1),
                count=rng.poisson(np.maximum(SURGE * usual[surges], MIN_SURGE)),
            )
            known = pd.concat([known[~(names.isin(stops) & (known.time >= start))], added])
            plants |= {(number, name) for name in (*stops, *surges)}

            forecaster = Forecaster(fits=fits)
            forecaster.observe(known, defer=True)
            listed = forecaster.unusual(f"{log.days}d", at=start, false_alarms=false_alarms).rows
            alerts += [(number, row.plain_name) for row in listed]
            lately = [counts(rows, start - back * length) for back in range(3, 10)]
            for name, before in (("EARS C2", lately), ("z-score", alike)):
                scores[name] += [(z, (number, cell)) for cell, z in z_scores(counts(known, start), before).items()]
    found = {name: [cell for _, cell in sorted(own, reverse=True)[: len(alerts)]] for name, own in scores.items()}
    return len(plants), len(alerts), {name: len(plants - set(own)) for name, own in ({"onsep": alerts} | found).items()}


def main(job: str, data: str = "", split: str = "test") -> None:
    if job == "quiet":
        return quiet()
    for false_alarms, (name, log) in product((FALSE_ALARMS, 1), LOGS.items()):
        plants, alerts, misses = planted(log, Path(data), split, false_alarms)
        print(f"{name}, {false_alarms} false alarms: {plants} plants, {alerts} alerts, misses {misses}", flush=True)
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
