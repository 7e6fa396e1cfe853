"""Load a generated log and answer a question, with no model.

python benchmarks/scale.py EVENTS_COUNT

The log has 90,000 entities and 400 relations, both heavy-tailed, over 1,000 days. Half of its events repeat a
recent pair. The command line is timed first, cold, and then a warm `predict` through Python.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np

from onsep import Forecaster, Query, read_events


def generate(path: Path, size: int) -> None:
    rng = np.random.default_rng(0)

    def heavy_tailed(count: int) -> np.ndarray:
        weights = 1 / np.arange(1, count + 1)
        return rng.choice(count, size, p=weights / weights.sum())

    subject, object_ = heavy_tailed(90_000), heavy_tailed(90_000)
    earlier = np.maximum(np.arange(size) - rng.geometric(100 / size, size) * (rng.random(size) < 0.5), 0)
    columns = {
        "s": subject[earlier],
        "r": heavy_tailed(400),
        "o": object_[earlier],
        "t": np.arange(size) * 1000 // size,
    }
    with duckdb.connect() as db:
        db.register("columns", columns)
        db.sql(
            "SELECT 'Actor' || s || ' (Land' || s % 200 || ')' AS subject, 'Act' || r AS relation, "
            "'Actor' || o || ' (Land' || o % 200 || ')' AS object, DATE '2020-01-01' + t::INTEGER AS date FROM columns"
        ).write_csv(str(path))


def main(size: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "events.csv"
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, size, path], check=True)
        command = [sys.executable, "-m", "onsep", "predict", path, "--subject", "Actor1 (Land1)", "--relation", "Act0"]
        start = time.perf_counter()
        process = subprocess.Popen(command, env=os.environ | {"ONSEP_CACHE": folder}, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        print(f"{int(size):,} events: {time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 2**20:.1f} GB")
        forecaster = Forecaster(fits=Path(folder) / "fits")
        forecaster.observe(read_events(path))
    seconds = []
    for n in range(100):
        start = time.perf_counter()
        forecaster.predict([Query(f"Actor{n} (Land{n})", f"Act{n}")])
        seconds.append(time.perf_counter() - start)
    print(f"warm predict: {np.median(seconds) * 1000:.1f} ms")


if __name__ == "__main__":
    generate(Path(sys.argv[2]), int(sys.argv[1])) if len(sys.argv) > 2 else main(sys.argv[1])
