"""Sweeps, and the paper's experiments on small invented benchmarks that bear the real ones' names."""

import csv
import json

import pytest
import servers
from conftest import Scripted, as_csv

from onsep import Forecaster, OnsepError, Settings, evaluate, sweep
from onsep.evaluation import experiments as paper


@pytest.fixture
def benchmarks(example, write, tmp_path):
    rows = list(zip(example.subject, example.relation, example.object, example.time, strict=True))
    first = example.time[0]
    for name in ("ICEWS14", "ICEWS05-15", "ICEWS18"):
        for split, start, stop in (("train", 0, 8), ("valid", 8, 10), ("test", 10, 12)):
            lines = ["\t".join(map(str, row)) for row in rows if start <= row[3] - first < stop]
            write(f"{name}/{split}.txt", "\n".join(lines))
        for table, names in (("entity", example.entities), ("relation", example.relations)):
            write(f"{name}/{table}2id.txt", "".join(f"{name}\t{i}\n" for i, name in enumerate(names)))
    return tmp_path


def test_a_sweep_is_a_grid_of_validation_runs(onsep, example, write, tmp_path):
    job = (write("events.csv", as_csv(example)), "--method", "recency", "--history-length", 50, "--format", "json")
    grid = ("--grid", "method=frequency,recency", "--grid", "history-length=5,50")
    runs = json.loads(onsep("sweep", *job, *grid, "--plot", tmp_path / "p.svg").stdout)["runs"]
    single = json.loads(onsep("evaluate", *job, "--split", "valid").stdout)
    assert len(runs) == 4 and runs[-1].items() > single.items() and "<svg" in (tmp_path / "p.svg").read_text()
    for run in runs:  # paired with the options' own settings
        assert run["paired"]["mrr"]["difference"] == pytest.approx(run["metrics"]["mrr"] - single["metrics"]["mrr"])
    onsep("sweep", *job, "--grid", "gamma=1", fails="with one of")


def test_a_sweep_checks_its_grid_first_and_counts_all_of_its_runs(example):
    forecaster = Forecaster(scorer := Scripted(max_lines=20), Settings(method="icl", prompt="paper"))
    for grid in ({"history_length": [5, 0]}, {"gamma": [1]}, {"k": []}):
        with pytest.raises(OnsepError):
            sweep(forecaster, example, grid)
    assert not scorer.prompts
    trials = sweep(forecaster, example, {"history_length": [5, 50]}, sample=20)
    assert trials[1].baseline is trials[0].run
    for count in ("prompts", "shortened_prompts"):
        assert 0 < getattr(forecaster.usage, count) == sum(trial.run.details["usage"][count] for trial in trials)


def test_table_3_carries_the_rules_that_a_backtest_leaves(example):
    trials = list(paper.table3(Forecaster(Scripted()), lambda name: example, max_events=40))
    source = Forecaster(Scripted(), Settings(method="onsep", history_length=30))
    assert evaluate(source, example, max_events=40).metrics == trials[1].run.metrics
    frozen = evaluate(source.variant(rules=source.rules()), example, max_events=40, mine=False)
    assert frozen.metrics == trials[-2].run.metrics != trials[0].run.metrics
    assert [trial.run.details["protocol"]["mining"] for trial in trials[-4:]] == [True, True, False, False]
    assert [trial.run.details["model"] for trial in trials[-2:]] == ["scripted", "uniform"]


def test_the_papers_sweeps_stay_on_the_validation_split(example):
    trials = [t.to_dict() for t in paper.sweeps(Forecaster(Scripted()), lambda name: example, max_events=10)]
    assert {trial["labels"]["setting"] for trial in trials} == {
        "lambda",
        "history_length",
        "k",
        "alpha",
        "theta",
        "beta",
        "control",
    }
    assert {trial["protocol"]["split"] for trial in trials} == {"valid"}
    assert trials[0]["published"]["hits@1"] == {"value": 0.301, "difference": -0.029}


@pytest.mark.parametrize(
    ("experiment", "rows"), [(["table2"], 30), (["table3"], 9), (["sweeps"], 40), (["models", "--models", "a,b"], 10)]
)
def test_each_experiment_is_one_command(onsep, benchmarks, experiment, rows):
    with servers.Scripted() as server:
        backend = ("--backend", "openai", "--base-url", server.url)
        output = ("--format", "csv", "--plot", benchmarks / "p.svg")
        result = onsep("reproduce", *experiment, "--data", benchmarks, "--sample", 2, *backend, *output)
    table = list(csv.DictReader(result.stdout.splitlines()))
    assert len(table) == rows and all(float(row["low"]) <= float(row["high"]) for row in table)
    assert "uniform" in result.stdout and "recency" in result.stdout and result.stderr.count("--method plus") == 1
    assert ("paper_change" in table[0]) == (experiment[0] != "models") and (benchmarks / "p.svg").exists()


def test_an_experiment_names_what_it_lacks(onsep):
    onsep("reproduce", "table2", fails="--backend")
    onsep("reproduce", "table2", "--dry-run", fails="onsep fetch ICEWS14")
    onsep("reproduce", "models", "--dry-run", fails="--models")
