"""How often the outlook is right on invented logs to which something ordinary has happened.

python benchmarks/mishaps.py [SEED]

A log is right if every customer and the total are within a fifth of the true mean, plus one Poisson spread. It is gross
if one is off by three times that. The network was not trained on these logs, though its simulator has such events.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd

from onsep import Forecaster

LOGS_OF_A_KIND, WINDOW = 16, 7
Mishap = Callable[[np.random.Generator, np.ndarray], None]  # it changes (customers, days) rates in place


def days_ago(rng: np.random.Generator, low: int, high: int) -> int:
    return -WINDOW - int(rng.integers(low, high))


def nothing(rng, rates):
    pass


def spike(rng, rates):
    rates[0, days_ago(rng, 3, 30)] *= rng.uniform(10, 200)


def stop(rng, rates):
    rates[0, days_ago(rng, 7, 30) :] = 0


def largest_customer_leaves(rng, rates):
    rates[0] *= 20
    stop(rng, rates)


def launch(rng, rates):
    rates[0, : days_ago(rng, 10, 40)] = 0


def new_level(rng, rates):
    rates[:, days_ago(rng, 14, 50) :] *= rng.choice([0.3, 0.5, 2, 3])


def growth(rng, rates):
    rates *= np.exp(np.arange(-rates.shape[1], 0) * rng.uniform(0.003, 0.012))


def outage(rng, rates):
    end = days_ago(rng, 5, 30)
    rates[:, end - rng.integers(3, 25) : end] = 0


def closed_at_weekends(rng, rates):
    rates[:, np.arange(-rates.shape[1], 0) % 7 < 2] = 0


def short_history(rng, rates):
    rates[:, : days_ago(rng, 14, 30)] = 0


MISHAPS = [nothing, spike, stop, largest_customer_leaves, launch, new_level, growth, outage, closed_at_weekends]
MISHAPS += [short_history]


def trial(rng: np.random.Generator, mishap: Mishap) -> dict[str, float]:
    customers, days = rng.integers(2, 10), rng.integers(120, 600)
    rates = np.outer(rng.uniform(3, 60, customers), rng.uniform(0.7, 1.3, 7)[np.arange(days) % 7])
    before = rates[:, -WINDOW:].sum(axis=1)
    mishap(rng, rates)
    counts = rng.poisson(rates * rng.gamma(50, 1 / 50, rates.shape))
    customer, day = np.nonzero(counts[:, :-WINDOW])
    dates = pd.date_range("2030-01-07", periods=days)
    forecaster = Forecaster()
    log = pd.DataFrame({"subject": [f"C{n}" for n in customer], "time": dates[day], "count": counts[customer, day]})
    forecaster.observe(log, defer=True)
    outlook = forecaster.outlook(f"{WINDOW}d", at=dates[-WINDOW], explain=0)
    rows = [*sorted(outlook.events, key=lambda row: row.subject), outlook.total]
    expected, low, high = np.array([(row.expected, row.low, row.high) for row in rows]).T
    truth, happened = (np.append(part[:, -WINDOW:].sum(axis=1), part[:, -WINDOW:].sum()) for part in (rates, counts))
    scale = np.where(truth > 0, truth, np.append(before, 0))  # a stop is judged beside what the customer had
    error = (np.abs(expected - truth) / (0.2 * scale + np.sqrt(scale))).max()
    return {"right": error <= 1, "gross": error > 3, "held": ((low <= happened) & (happened <= high)).mean()}


def main(seed: str = "0") -> None:
    rng = np.random.default_rng(int(seed))
    trials = [{"kind": kind.__name__} | trial(rng, kind) for kind in MISHAPS for _ in range(LOGS_OF_A_KIND)]
    table = pd.DataFrame(trials).groupby("kind", sort=False).mean()
    print(table.round(2), f"\nOf {len(trials)} logs:", table.mean().round(3).to_dict())


if __name__ == "__main__":
    main(*sys.argv[1:])
