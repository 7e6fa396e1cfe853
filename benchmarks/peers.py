"""The outlook beside what an analyst would otherwise use, on public logs and tables of totals.

pip install chronos-forecasting lightgbm statsforecast
python benchmarks/peers.py DATA [WORD...]

DATA holds `logs/`, `tables/` and `benchmarks/`; docs/accuracy.md says where they come from. Only the questions whose
name has one of the WORDs are asked. Each figure is a peer's error over the outlook's, so above 1 the outlook is better.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
import torch
from chronos import Chronos2Pipeline
from statsforecast.models import AutoETS

from onsep import Forecaster, read_events

WINDOWS = 12  # the last ones of each log, a little apart so that they fall on different weekdays and hours
MAX_SERIES = 100  # for the peers that take one series at a time. Logs with more are sparse, which does not suit them.
CONTEXT = 1024  # periods, for those
MAX_ETS_SEASON, MIN_ETS_PERIODS = 24, 8  # it fits no longer season, and a shorter series is copied
TRAINING_WINDOWS, LAGS = 40, (1, 2, 4, 8, 16, 52)  # for LightGBM
QUANTILES = np.array([0.01, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99])
HOURS_A_DAY = 24
SEASONS = {"h": 168, "D": 7, "7D": 52, "MS": 12}
LOGS = {
    "flights": ("logs/flights.parquet", "subject=origin,relation=carrier,object=dest,time=departure"),
    "retail": ("logs/retail.parquet", "subject=CustomerID,object=StockCode,time=InvoiceDate"),
    "bakery": ("logs/bakery.csv.gz", "subject=Item,time=Date+Time"),
    "helpdesk": ("logs/helpdesk.csv.gz", "Resource,Activity,customer,Complete Timestamp"),
    "cdnow": ("logs/cdnow.txt.gz", "subject=customer_id,time=date,amount=dollar_value"),
    "messages": ("logs/college_messages.txt", None),
}


class Question(NamedTuple):
    source: str  # one of LOGS, or a table
    by: str
    step: str  # as pandas spells it
    steps: int  # in the window
    within: str
    every: int  # steps from one window's start to the next
    end: str | None = None  # where the log's last days are partial

    @property
    def name(self) -> str:
        return f"{self.source} by {self.by}, {self.within}"


QUESTIONS = [
    Question("flights", "subject,relation,object", "D", 7, "7d", 7),
    Question("flights", "relation", "D", 1, "1d", 8),
    Question("flights", "subject", "h", 3, "3h", 173),
    Question("retail", "object", "D", 7, "7d", 7, "2011-12-09"),
    Question("retail", "subject", "D", 28, "28d", 7, "2011-12-09"),
    Question("bakery", "subject", "D", 1, "1d", 5, "2017-04-09"),
    Question("bakery", "subject", "D", 7, "7d", 5, "2017-04-09"),
    Question("helpdesk", "subject", "D", 7, "7d", 14, "2013-12-16"),
    Question("cdnow", "subject", "D", 91, "91d", 15),
    Question("messages", "subject", "D", 7, "7d", 7, "2004-09-27"),
    Question("flu_admissions", "subject", "7D", 1, "7d", 6),
    Question("flu_visits", "subject", "7D", 1, "7d", 25),
    Question("covid_japan", "subject", "D", 7, "7d", 32),
    Question("hired_cars", "subject", "D", 7, "7d", 7),
    Question("taxi", "subject", "h", 3, "3h", 149),
    Question("taxi", "subject", "h", 24, "1d", 144),
    Question("champagne", "subject", "MS", 1, "1mo", 1),
    Question("champagne", "subject", "MS", 3, "3mo", 2),
]


class Said(NamedTuple):
    """By cell."""

    expected: np.ndarray
    ends: np.ndarray | None = None  # (2, cells), of the 80% range


class Task:
    """One question's events, and the same as a (cells, steps) panel."""

    def __init__(self, data: Path, question: Question) -> None:
        path, columns = LOGS.get(question.source, (f"tables/{question.source}.parquet", None))
        self.events = read_events(data / path, columns=columns, snapshot="hour" if question.step == "h" else "day")
        self.question, self.fields, frame = question, question.by.split(","), self.events.to_frame()
        self.is_amount = "amount" in frame
        frame = frame[frame.time < question.end] if question.end else frame
        first = frame.time.min().floor("h" if question.step == "h" else "D")
        self.times = pd.date_range(first, frame.time.max(), freq=question.step)
        frame = frame.dropna(subset=self.fields).assign(
            step=lambda rows: self.times.searchsorted(rows.time, "right") - 1
        )
        frame["value"] = frame["amount"] if self.is_amount else frame.get("count", 1)
        panel = frame.groupby([*self.fields, "step"]).value.sum().unstack().reindex(columns=range(len(self.times)))
        # In a table of totals, a missing row was not reported.
        self.is_reported = panel.notna().to_numpy() | (question.source in LOGS)
        self.cells, self.panel = panel.index, panel.fillna(0).to_numpy(float)
        self.sums = np.pad(self.panel.cumsum(axis=1), ((0, 0), (1, 0)))
        self.origins = len(self.times) - question.steps - question.every * np.arange(WINDOWS)[::-1]

    def between(self, start: int, stop: int) -> np.ndarray:
        return self.sums[:, max(0, stop)] - self.sums[:, max(0, start)]

    def scored(self, origin: int) -> np.ndarray:
        """The cells that were seen before the window, and reported all of it."""
        return (self.between(0, origin) > 0) & self.is_reported[:, origin - 1 : origin + self.question.steps].all(
            axis=1
        )


def outlook(task: Task) -> Callable[[int], Said]:
    forecaster = Forecaster()
    forecaster.observe(task.events, defer=True)
    figures = ["amount", "amount_low", "amount_high"] if task.is_amount else ["expected", "low", "high"]

    def forecast(origin: int) -> Said:
        found = forecaster.outlook(task.question.within, at=task.times[origin], by=task.fields, explain=0).to_frame()
        expected, *ends = found.set_index(task.fields)[figures].reindex(task.cells).fillna(0).to_numpy(float).T
        return Said(expected, np.array(ends))

    return forecast


def seasonal_copy(task: Task, seasons: int) -> Callable[[int], Said]:
    """The mean of the same time in the last weeks, or for a table by the week or the month, the last years."""
    steps, season = task.question.steps, SEASONS[task.question.step]
    lags = -(-steps // season) * season * np.arange(1, seasons + 1)
    return lambda at: Said(np.mean([task.between(at - lag, at - lag + steps) for lag in lags[lags <= at]], axis=0))


def smoothing(task: Task, half_life: float) -> Callable[[int], Said]:
    """With a half-life in windows, times the whole log's profile over the week or the year."""
    steps, season = task.question.steps, SEASONS[task.question.step]

    def forecast(origin: int) -> Said:
        slot = np.arange(origin + steps) % season
        profile = pd.Series(task.panel[:, :origin].sum(axis=0)).groupby(slot[:origin]).mean().to_numpy()[slot]
        weights = 0.5 ** (np.arange(origin)[::-1] / (half_life * steps))
        exposure = task.is_reported[:, :origin] @ (profile[:origin] * weights)
        return Said(task.panel[:, :origin] @ weights * profile[origin:].sum() / (exposure + 1e-9))

    return forecast


def boosted_lags(task: Task) -> Callable[[int], Said]:
    """It is fitted once, on the windows before the first that is scored."""
    steps, season = task.question.steps, SEASONS[task.question.step]
    lag = -(-steps // season) * season

    def features(origin: int) -> np.ndarray:
        is_active = task.panel[:, :origin] > 0
        recent = [task.between(origin - count * steps, origin) / count for count in LAGS]
        alike = [task.between(origin - count * lag, origin - count * lag + steps) for count in range(1, 5)]
        ages = [origin - is_active.argmax(axis=1), is_active[:, ::-1].argmax(axis=1), is_active.mean(axis=1)]
        return np.column_stack([*recent, *alike, *ages, np.full(len(is_active), origin % season)])

    wanted = max(TRAINING_WINDOWS, 20_000 // len(task.cells))
    starts = np.unique(np.linspace(task.origins[0] // 5, task.origins[0] - steps, wanted).astype(int))
    inputs = np.vstack([features(start)[task.scored(start)] for start in starts])
    targets = np.concatenate([task.between(start, start + steps)[task.scored(start)] for start in starts])
    settings = {"objective": "poisson", "learning_rate": 0.05, "num_leaves": 15, "verbose": -1, "num_threads": 1}
    model = lightgbm.train(settings, lightgbm.Dataset(inputs, np.maximum(targets, 0)), num_boost_round=300)
    return lambda origin: Said(model.predict(features(origin)))


class Series(NamedTuple):
    values: np.ndarray  # (cells, periods), up to the origin; NaN where nothing was reported
    ahead: int  # periods in the window
    season: int


def series_of(task: Task, origin: int, by_window: bool) -> Series:
    """By the log's own steps, or summed by the window. Either can suit a peer better."""
    steps, step = task.question.steps, task.question.step
    period = steps if by_window else 1
    cycle = HOURS_A_DAY if step == "h" and period != HOURS_A_DAY else SEASONS[step]  # in steps
    season = cycle // period if cycle % period == 0 else 1
    edges = np.arange(origin, -1, -period)[: CONTEXT + 1][::-1]
    is_whole = np.diff(np.pad(task.is_reported.cumsum(axis=1), ((0, 0), (1, 0)))[:, edges], axis=1) == period
    return Series(np.where(is_whole, np.diff(task.sums[:, edges], axis=1), np.nan), steps // period, season)


def auto_ets(task: Task, by_window: bool) -> Callable[[int], Said]:
    def forecast(origin: int) -> Said:
        series = series_of(task, origin, by_window)
        expected = task.between(origin - task.question.steps, origin)  # for a series that is too short
        model = AutoETS(season_length=series.season if series.season <= MAX_ETS_SEASON else 1)
        for cell in np.flatnonzero(task.scored(origin)):
            values = pd.Series(series.values[cell, -CONTEXT // 4 :]).interpolate().dropna().to_numpy()
            if len(values) >= MIN_ETS_PERIODS:
                expected[cell] = model.forecast(values, h=series.ahead)["mean"].sum()
        return Said(expected)

    return forecast


@cache
def chronos_model() -> Chronos2Pipeline:
    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def chronos(task: Task, by_window: bool) -> Callable[[int], Said]:
    """Its mean is taken from its quantiles. Those do not add up, so a window of several periods has no range."""
    weights = np.diff([0, *(QUANTILES[1:] + QUANTILES[:-1]) / 2, 1])

    def forecast(origin: int) -> Said:
        series = series_of(task, origin, by_window)
        inputs = [torch.tensor(values, dtype=torch.float32) for values in series.values]
        found, _ = chronos_model().predict_quantiles(inputs, series.ahead, QUANTILES.tolist())
        quantiles = np.fmax(torch.cat(found).numpy(), 0)
        return Said(quantiles.sum(axis=1) @ weights, quantiles[:, 0, [2, -3]].T if series.ahead == 1 else None)

    return forecast


def errors(task: Task, method: Callable[[Task], Callable[[int], Said]]) -> dict[str, float]:
    """Poisson's deviance, and if the method gives ranges, their interval score and the share that held."""
    forecast, parts = method(task), []
    for origin in task.origins.tolist():
        said, happened = forecast(origin), task.between(origin, origin + task.question.steps)
        ends = np.full((2, len(happened)), np.nan) if said.ends is None else said.ends
        parts.append(np.vstack([happened, said.expected, ends])[:, task.scored(origin)])
    happened, expected, low, high = np.hstack(parts)
    expected, miss = np.maximum(expected, 0.01), np.maximum(low - happened, 0) + np.maximum(happened - high, 0)
    deviance = 2 * (happened * np.log(np.maximum(happened, 1e-9) / expected) - happened + expected)
    return {"deviance": deviance.mean(), "interval": (high - low + 10 * miss).mean(), "held": (miss == 0).mean()}


def compare(task: Task) -> dict[str, float]:
    """Each peer gets the best of its variants, in hindsight."""
    simple = [partial(seasonal_copy, seasons=n) for n in (1, 4, 8)]
    simple += [partial(smoothing, half_life=2.0**n) for n in range(-2, 7)]
    peers = {"smoothing or copy": simple, "LightGBM": [boosted_lags]}
    if len(task.cells) <= MAX_SERIES:
        ways = (True, False) if task.question.steps > 1 else (True,)
        peers["AutoETS"] = [partial(auto_ets, by_window=way) for way in ways]
        peers["Chronos-2"] = [partial(chronos, by_window=way) for way in ways]
    ours = errors(task, outlook)
    theirs = {name: [errors(task, variant) for variant in variants] for name, variants in peers.items()}
    row = {name: min(each["deviance"] for each in found) / ours["deviance"] for name, found in theirs.items()}
    row |= {"best": min(row.values()), "our ranges held": ours["held"]}
    if "Chronos-2" in theirs:
        row["Chronos-2's ranges"] = theirs["Chronos-2"][0]["interval"] / ours["interval"]
    return row


def main(data: str, *words: str) -> None:
    rows = {}
    for question in QUESTIONS:
        if not words or any(word in question.name for word in words):
            rows[question.name] = compare(Task(Path(data), question))
            print(question.name, *(f"{name} {value:.2f};" for name, value in rows[question.name].items()), flush=True)
    table = pd.DataFrame(rows).T
    is_log = table.index.str.split().str[0].isin(LOGS)
    for title, part in (("Logs", table[is_log]), ("Tables", table[~is_log])):
        if len(part):
            print(f"{title}, geometric mean:", np.exp(np.log(part).mean()).round(2).to_dict())


if __name__ == "__main__":
    main(*sys.argv[1:])
