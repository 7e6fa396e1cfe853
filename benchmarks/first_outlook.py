"""A first outlook, as a whole process with no saved fit, beside another install's and on logs of growing size.

python benchmarks/first_outlook.py EVENTS SPAN OTHER_PYTHON [OPTION...]
python benchmarks/first_outlook.py growth

OTHER_PYTHON is the interpreter of an environment with another version of onsep. The options go to both.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

RUNS = 3


def first_outlook(python: str, *arguments: object) -> tuple[float, float]:
    """Its seconds, and its peak memory in GB."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [python, "-m", "onsep", "outlook", *map(str, arguments), "--no-cache"]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1e6


def compare(events: str, span: str, other: str, *options: str) -> None:
    arguments = (Path(events).resolve(), "--within", span, *options)
    runs = [[first_outlook(python, *arguments)[0] for python in (sys.executable, other)] for _ in range(RUNS)]
    own, theirs = map(median, zip(*runs, strict=True))
    print(f"{own:.2f} s against {theirs:.2f} s: {theirs / own:.1f}x")


def write_orders(path: Path, rows: int) -> None:
    """A year of orders to the second, from heavy-tailed customers and products."""
    rng = np.random.default_rng(0)
    ids = {"customer": rng.zipf(1.3, rows) % (rows // 50), "product": rng.zipf(1.3, rows) % 2000}
    times = np.datetime64("2030-01-01") + np.sort(rng.integers(0, 365 * 86_400, rows)).astype("timedelta64[s]")
    pd.DataFrame(ids | {"time": times, "amount": rng.lognormal(3, 1, rows).round(2)}).to_parquet(path)


def growth() -> None:
    for rows in (30_000, 300_000, 3_000_000):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "orders.parquet"
            # In a process of its own, since a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, __file__, "write", path, str(rows)], check=True)
            for span in ("7d", "3h"):
                seconds, memory = first_outlook(sys.executable, path, "--within", span)
                print(f"{rows:,} rows, {span}: {seconds:.1f} s, {memory:.1f} GB", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["growth"]:
            growth()
        case ["write", path, rows]:
            write_orders(Path(path), int(rows))
        case arguments:
            compare(*arguments)
