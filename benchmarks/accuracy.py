"""`plus` and every baseline on every kind of log.

python benchmarks/accuracy.py DATA [--split valid|test] [--sets NAME ...] [--methods NAME ...] [--networks N]

DATA holds the files that TABLES lists. A benchmark is read from DATA/benchmarks/NAME if it is there, and fetched
if not. The first three tables are cut at 70% and 85% of their events, and only their objects are scored.
"""

import argparse
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from onsep import Events, Forecaster, Settings, evaluate, read_events

BENCHMARKS = ("ICEWS14", "ICEWS18", "ICEWS05-15", "WIKI", "YAGO")
METHODS = ("plus", "frozen", "recency", "frequency", "popularity")
FROZEN_ON = "wikipedia_edits"  # the one with published figures under that rule
CUTS = (0.7, 0.85)


class Table(NamedTuple):
    path: str
    columns: str
    snapshot: str | None
    objects_only: bool = True
    date_order: str | None = None


TABLES = {
    "wikipedia_edits": Table("logs/wikipedia_edits.csv", "u,,i,ts", "number"),
    "college_messages": Table("logs/college_messages.txt", "1,,2,3", "second"),
    "groceries": Table("logs/groceries.csv", "Member_number,,itemDescription,Date", "day", date_order="dmy"),
    "football": Table("user-files/football_results.csv", "home_team,tournament,away_team,date", "day", False),
    "helpdesk": Table("logs/helpdesk.csv.gz", "Resource,Activity,product,Complete Timestamp", None, False),
    "flights": Table("logs/flights.parquet", "carrier,origin,dest,departure", None, False),
    "retail": Table("logs/retail.parquet", "CustomerID,,StockCode,InvoiceDate", None, False),
}
LOGS = (*BENCHMARKS, *TABLES)


def read(data: Path, name: str) -> Events:
    if name in BENCHMARKS:
        folder = data / "benchmarks" / name
        return read_events(folder if folder.is_dir() else name)
    table = TABLES[name]
    events = read_events(data / table.path, columns=table.columns, snapshot=table.snapshot, date_order=table.date_order)
    if not table.objects_only:
        return events
    return evolve(events, splits=tuple(int(events.time[int(cut * len(events))]) for cut in CUTS))


def row(name: str, method: str, events: Events, split: str, networks: int) -> str:
    objects_only = name in TABLES and TABLES[name].objects_only
    objects, wrong = {events.entities[entity] for entity in np.unique(events.object)}, []

    def note_wrong_kind(forecast: Any, answers: list[str]) -> None:
        if forecast.entities:
            wrong.append(1 - len(objects.intersection(forecast.entities)) / len(forecast.entities))

    settings = Settings(method="plus" if method == "frozen" else method, networks=networks)
    asking = {"direction": "object", "on_forecast": note_wrong_kind} if objects_only else {}
    start = time.process_time()
    metrics = evaluate(Forecaster(settings=settings), events, split=split, frozen=method == "frozen", **asking).metrics
    figures = [f"{metrics[key]:.4f}" for key in ("mrr", "hits@1", "hits@10", "candidate_recall", "calibration_error")]
    cells = [name, method, *figures, f"{np.mean(wrong):.1%}" if wrong else "", f"{time.process_time() - start:.0f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("valid", "test"), default="valid")
    parser.add_argument("--sets", nargs="+", choices=LOGS, default=LOGS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--networks", type=int, default=Settings().networks)
    options = parser.parse_args()
    print("| Log | Method | MRR | Hits@1 | Hits@10 | Was a candidate | Calibration error | Never an object | CPU s |")
    print("|---" * 9 + "|")
    for name in options.sets:
        events = read(options.data, name)
        for method in options.methods:
            if method != "frozen" or name == FROZEN_ON:
                print(row(name, method, events, options.split, options.networks), flush=True)


if __name__ == "__main__":
    main()
