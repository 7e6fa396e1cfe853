"""Each command beside its Python equivalent, as whole processes with empty caches.

python benchmarks/commands.py EVENTS SUBJECT RELATION [BACKEND [OPTION=VALUE...]]

For example, `... events.csv Avaria Consult openai base_url=http://127.0.0.1:8080/v1`. `again` repeats `predict`
with the caches that it left. With a backend, backtests score 20 queries from the first 100 events of the period.
"""

import os
import subprocess
import sys
import tempfile
import time

SETUP = """
import os
from onsep import CachedScorer, Forecaster, Query, Store, evaluate, read_events, sweep
from onsep.scoring.registry import make_scorer
scorer = make_scorer({backend!r}, **{options!r}) if {backend!r} != "none" else None
"""
READ = "events = read_events({source!r})\n"
NEW = "forecaster = Forecaster(scorer and CachedScorer(scorer), fits=os.environ['ONSEP_CACHE'])\n"
OBSERVE = READ + NEW + "forecaster.observe(events)\n"


def seconds(arguments: list[str], cache: str) -> float:
    start = time.perf_counter()
    environment = os.environ | {"ONSEP_CACHE": cache}
    done = subprocess.run([sys.executable, *arguments], env=environment, cwd=cache, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start


def main(source: str, subject: str, relation: str, backend: str = "none", *pairs: str) -> None:
    source, options = os.path.realpath(source), dict(pair.split("=", 1) for pair in pairs)
    limits = {} if backend == "none" else {"sample": 20, "max_events": 100}

    def flags(values: dict) -> list[str]:
        return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]

    model = ["--backend", backend, *flags(options)]
    jobs = {
        "predict": (
            ["predict", source, "--subject", subject, "--relation", relation, *model],
            OBSERVE + "forecaster.predict([Query({subject!r}, {relation!r})], explain=3)",
        ),
        "rules": (["rules", source, *model], OBSERVE + "forecaster.rules()"),
        "evaluate": (
            ["evaluate", source, *flags(limits), *model],
            READ + NEW + "evaluate(forecaster, events, **{limits!r}).to_dict()",
        ),
        "sweep": (
            ["sweep", source, "--grid", "closeness=0.5,0.85", *flags(limits), *model],
            READ + NEW + "[t.to_dict() for t in sweep(forecaster, events, dict(closeness=[0.5, 0.85]), **{limits!r})]",
        ),
    }
    if backend == "none":
        jobs["observe"] = (["observe", "log.onsep", source], READ + "Store('log.onsep').observe(events)")
    else:
        jobs["check"] = (["check", *model], "from onsep.scoring.check import check; check(scorer)")
    values = {"source": source, "subject": subject, "relation": relation, "backend": backend}
    for name, (command, code) in jobs.items():
        routes = {"command": ["-m", "onsep", *command]}
        routes["Python"] = ["-c", (SETUP + code).format(**values, options=options, limits=limits)]
        cells = []
        for route, arguments in routes.items():
            with tempfile.TemporaryDirectory() as cache:
                cells.append(f"{route} {seconds(arguments, cache):5.1f} s")
                if name == "predict":
                    cells[-1] += f", again {seconds(arguments, cache):.1f} s"
        print(f"{name:9}", "; ".join(cells), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
