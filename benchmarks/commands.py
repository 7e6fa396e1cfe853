"""Each command beside its Python equivalent, as whole processes with empty caches of fits and scores.

python benchmarks/commands.py EVENTS SUBJECT RELATION SPAN [BACKEND [OPTION=VALUE...]]

For example, `... events.csv Avaria Consult 7d openai base_url=http://127.0.0.1:8080/v1`. With a backend, backtests
score 20 queries from the first 100 events of the period.
"""

import os
import subprocess
import sys
import tempfile
import time

from onsep.base.paths import cache_folder

SETUP = """
import csv, os, sys
import onsep
from onsep.scoring.registry import make_scorer
scorer = onsep.CachedScorer(make_scorer({backend!r}, **{options!r})) if {backend!r} != "none" else None
def new():
    return onsep.Forecaster(scorer, fits=os.environ["ONSEP_CACHE"])
def observed(source, defer=False):
    forecaster = new()
    forecaster.observe(source, defer=defer)
    return forecaster
"""
STORE = "log.onsep"
Job = tuple[list[str], str]  # the command's arguments, and the Python code


def seconds(arguments: list[str], folder: str) -> float:
    start = time.perf_counter()
    environment = os.environ | {"ONSEP_CACHE": folder, "NUMBA_CACHE_DIR": str(cache_folder() / "compiled")}
    done = subprocess.run([sys.executable, *arguments], env=environment, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start


def flags(values: dict) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def runs(source: str, subject: str, relation: str, span: str, model: list[str]) -> list[dict[str, Job]]:
    """The jobs of one run share a folder, and so its caches and its store."""
    limits = {"sample": 20, "max_events": 100} if model else {}
    events = f"onsep.read_events({source!r})"

    def predict(log: str) -> Job:
        code = f"observed({log!r}).predict([onsep.Query({subject!r}, {relation!r})], explain=3)"
        return ["predict", log, "--subject", subject, "--relation", relation, *model], code

    def outlook(log: str) -> Job:
        return ["outlook", log, "--within", span], f"observed({log!r}, defer=True).outlook({span!r})"

    on_files = [
        {"predict": predict(source), "predict again": predict(source)},
        {
            "evaluate": (
                ["evaluate", source, *flags(limits), *model],
                f"onsep.evaluate(new(), {events}, **{limits}).to_dict()",
            )
        },
    ]
    if model:
        return [*on_files, {"check": (["check", *model], "from onsep.scoring.check import check; check(scorer)")}]
    on_a_store = {
        "observe": (["observe", STORE, source], f"onsep.Store({STORE!r}).observe({source!r})"),
        "predict, store": predict(STORE),
        "outlook, store": outlook(STORE),
        "unusual": (["unusual", STORE, "--within", span], f"observed({STORE!r}, defer=True).unusual({span!r})"),
        "brief": (
            ["brief", STORE, "--within", span, "--record", "--report", "b.html"],
            f"onsep.brief({STORE!r}, {span!r}, record=True).to_html()",
        ),
        "score": (["score", STORE], f"onsep.score({STORE!r}).to_dict()"),
        "rules": (["rules", STORE, "--within", span], f"observed({STORE!r}).rules({span!r})"),
        "info": (["info", STORE], f"onsep.info({STORE!r})"),
        "export": (["export", STORE], f"csv.writer(sys.stdout).writerows(onsep.read_events({STORE!r}))"),
        "evaluate --within": (
            ["evaluate", STORE, "--within", span, "--windows", "2"],
            f"onsep.evaluate_outlook(new(), onsep.read_events({STORE!r}), {span!r}, windows=2).to_dict()",
        ),
        "sweep": (
            ["sweep", STORE, "--method", "recency", "--grid", "history-length=10,100"],
            f"trials = onsep.sweep(new().variant(method='recency'), {events}, dict(history_length=[10, 100]))\n"
            "[trial.to_dict() for trial in trials]",
        ),
        "forget": (["forget", STORE, "--batch", "1"], f"onsep.Store({STORE!r}).forget(batch=1)"),
    }
    return [*on_files, {"outlook": outlook(source), "outlook again": outlook(source)}, on_a_store]


def main(source: str, subject: str, relation: str, span: str, backend: str = "none", *pairs: str) -> None:
    options = dict(pair.split("=", 1) for pair in pairs)
    model = [] if backend == "none" else ["--backend", backend, *flags(options)]
    setup = SETUP.format(backend=backend, options=options)
    for run in runs(os.path.realpath(source), subject, relation, span, model):
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            for name, (command, code) in run.items():
                by_command, by_python = seconds(["-m", "onsep", *command], one), seconds(["-c", setup + code], other)
                print(f"{name:18} command {by_command:5.1f} s; Python {by_python:5.1f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
