"""A store in use: whole-process times on a large log, and kills at random moments of `observe`.

python benchmarks/store.py EVENTS
python benchmarks/store.py --kills 100
"""

import csv
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from onsep import Events, Forecaster, Query, Store, example_events, read_events

ONSEP = [sys.executable, "-m", "onsep"]


def save(events: Events, path: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("subject", "relation", "object", "time"), *events])
    return path


def timed(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([*ONSEP, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def times(source: str, folder: Path) -> None:
    events, store = read_events(source), folder / "log.onsep"
    days = list(events.snapshots())[-3:]
    Store(store).observe(events[: events.row_of(days[0].time[0])])
    for day in days:
        subject, relation, _, _ = next(iter(day))
        observe = timed("observe", store, save(day, folder / "day.csv"))
        predict = timed("predict", store, "--subject", subject, "--relation", relation)
        print(f"{len(day):,} events in {observe:.2f} s, predict: {predict:.2f} s, {store.stat().st_size / 1e6:.0f} MB")


def kills(count: int, folder: Path) -> None:
    def outcome(events: Events) -> object:
        forecaster = Forecaster()
        forecaster.observe(events)
        return sorted(events), forecaster.predict([Query("Avaria", "Consult")])

    events, start, store = example_events(), folder / "start.onsep", folder / "log.onsep"
    Store(start).observe(events.before("2030-03-01"))
    states, tally = [outcome(events.before("2030-03-01")), outcome(events)], [0, 0, 0]
    command = ["observe", shutil.copy(start, store), save(events, folder / "all.csv")]
    whole, journal, rng = timed(*command), Path(f"{store}-journal"), random.Random(0)
    for n in range(count):
        journal.unlink(missing_ok=True)
        shutil.copy(start, store)
        process = subprocess.Popen([*ONSEP, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while n % 2 and not journal.exists() and process.poll() is None:  # aim every other kill at the writing
            time.sleep(0.0005)
        time.sleep(rng.uniform(0, 0.01 if n % 2 else whole))
        process.kill()
        process.wait()
        tally[2] += journal.exists()
        tally[states.index(outcome(read_events(store)))] += 1  # anything else is an error
    print(f"{count} kills: {tally[0]} left the old state ({tally[2]} in mid-write), {tally[1]} the new one")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kills(int(sys.argv[2]), Path(scratch)) if sys.argv[1] == "--kills" else times(sys.argv[1], Path(scratch))
