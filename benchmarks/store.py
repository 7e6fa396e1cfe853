"""A store in use: whole-process times on a large log, and kills at random moments of changing one.

python benchmarks/store.py EVENTS SPAN
python benchmarks/store.py --kills 100
"""

import csv
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from onsep import Events, Forecaster, Query, Store, example_events, read_events

ONSEP = [sys.executable, "-m", "onsep"]
VERSION_1 = Path(__file__).parent.parent / "tests" / "fixtures" / "version-1.onsep"


def save(events: Events, path: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("subject", "relation", "object", "time"), *events])
    return path


def timed(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([*ONSEP, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def times(source: str, span: str, folder: Path) -> None:
    events, store = read_events(source), folder / "log.onsep"
    days = list(events.snapshots())[-3:]
    Store(store).observe(events[: events.row_of(days[0].time[0])])
    for day in days:
        subject, relation, _, _ = next(iter(day))
        observe = timed("observe", store, save(day, folder / "day.csv"))
        predict = timed("predict", store, "--subject", subject, "--relation", relation)
        print(f"{len(day):,} events in {observe:.2f} s, predict: {predict:.2f} s, {store.stat().st_size / 1e6:.0f} MB")
        outlook, brief = (timed(command, store, "--within", span) for command in ("outlook", "brief"))
        print(f"  outlook: {outlook:.2f} s, brief: {brief:.2f} s", flush=True)


def outcome(events: Events) -> object:
    forecaster = Forecaster()
    forecaster.observe(events)
    return sorted(events), forecaster.predict([Query("Avaria", "Consult")])


def kills(count: int, folder: Path) -> None:
    events, store = example_events(), folder / "log.onsep"
    everything, early = save(events, folder / "all.csv"), events.before("2030-03-01")
    Store(folder / "early.onsep").observe(early)
    Store(folder / "whole.onsep").observe(events)
    jobs = {
        "observe": (folder / "early.onsep", ["observe", store, everything], events),
        "forget": (folder / "whole.onsep", ["forget", store, "--since", "2030-03-01"], early),
        "migration": (VERSION_1, ["observe", store, everything], events),
    }
    for name, (start, command, after) in jobs.items():
        states, left = {"old": outcome(read_events(start)), "new": outcome(after)}, Counter()
        shutil.copyfile(start, store)
        whole, journal, rng = timed(*command), Path(f"{store}-journal"), random.Random(0)
        for n in range(count):
            journal.unlink(missing_ok=True)
            shutil.copyfile(start, store)
            process = subprocess.Popen([*ONSEP, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            while n % 2 and not journal.exists() and process.poll() is None:  # aim every other kill at the writing
                time.sleep(0.0005)
            time.sleep(rng.uniform(0, 0.01 if n % 2 else whole))
            process.kill()
            process.wait()
            left["in mid-write"] += journal.exists()
            found = outcome(read_events(store))
            left[next(state for state, expected in states.items() if found == expected)] += 1  # or else an error
        print(f"{count} kills of {name}: {dict(left)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kills(int(sys.argv[2]), Path(scratch)) if sys.argv[1] == "--kills" else times(*sys.argv[1:], Path(scratch))
