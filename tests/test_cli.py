import json
import subprocess
import sys

import pytest
from conftest import as_csv

ASK = ("--subject", "Avaria", "--relation", "Consult")


@pytest.fixture
def events(example, write):
    return write("events.csv", as_csv(example))


def test_predict_works_with_nothing_but_a_backend(onsep):
    result = onsep("predict", "--backend", "hf")
    assert "Avaria | Consult | ?" in result.stdout and "invented" in result.stderr


def test_json_has_the_promised_fields(onsep, events):
    arguments = ("--object", "avaria", "--relation", "Consult", "--at", "2030-03-01", "--top", 3)
    (forecast,) = json.loads(onsep("predict", events, *arguments, "--method", "recency", "--format", "json").stdout)[
        "forecasts"
    ]
    assert [forecast[key] for key in ("entity", "relation", "direction", "time")] == [
        "Avaria",
        "Consult",
        "subject",
        "2030-03-01",
    ]
    assert len(forecast["ranking"]) == 3 and {"entity", "probability"} <= set(forecast["ranking"][0])


def test_anyone_can_rescore_the_predictions(onsep, events, tmp_path):
    out = tmp_path / "predictions.jsonl"
    result = json.loads(
        onsep("evaluate", events, "--method", "frequency", "--format", "json", "--predictions", out).stdout
    )
    reciprocal = []
    for line in map(json.loads, out.read_text().splitlines()):
        scores = {candidate["entity"]: candidate["probability"] for candidate in line["ranking"]}
        rivals = [p for name, p in scores.items() if name not in line["answers"]]
        for own in map(scores.get, line["answers"]):
            reciprocal.append(1 / (1 + sum((p > own) + (p == own) / 2 for p in rivals)) if own else 0)
    assert result["metrics"]["answers"] == len(reciprocal)
    assert result["metrics"]["mrr"] == pytest.approx(sum(reciprocal) / len(reciprocal))
    assert {"prompts", "prompt_tokens", "computed_tokens"} <= set(result["usage"])


def test_rules_are_exported_and_preloaded(onsep, events, write):
    model = ("--backend", "hf", "--method", "onsep", "--format", "json")
    exported = onsep("rules", events, *model, "--mining-budget", 10).stdout
    assert json.loads(exported)["rules"]
    assert onsep("rules", events, *model, "--rules", write("rules.json", exported), "--no-mining").stdout == exported


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--subject", "Avria", "--relation", "Consult"), "Did you mean 'Avaria'"),
        (("--subject", "Avaria"), "a relation"),
        ((*ASK, "--lambda", 2), "lambda must be a number, from 0 to 1"),
        ((*ASK, "--at", "soon"), "such as 2024-01-31"),
        ((*ASK, "--at", "1999-01-01", "--method", "recency"), "no earlier events"),
        ((*ASK, "--method", "onsep"), "--backend hf"),
        ((*ASK, "--backend", "nothing"), "Choose one of "),
        ((*ASK, "--backend", "hf", "--model", "/no/such/folder"), "Cannot load the model"),
        ((*ASK, "--backend", "hf", "--device", "abacus"), "not available"),
        ((*ASK, "--model", "gpt2"), "needs a --backend"),
        ((*ASK, "--rules", "missing.json"), "onsep rules --format json"),
        ((*ASK, "missing.csv"), "no file or folder"),
    ],
)
def test_bad_input_gets_one_message(onsep, events, arguments, message):
    onsep("predict", events, *arguments, fails=message)


def test_a_missing_extra_names_the_install_command(onsep, monkeypatch):
    monkeypatch.delitem(sys.modules, "onsep.backends.hf", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    onsep("predict", "--backend", "hf", fails='pip install ".[hf]"')


def test_an_output_never_replaces_an_input(onsep, events):
    before = events.read_bytes()
    onsep("evaluate", events, "--method", "recency", "--predictions", events, fails="is an input")
    assert events.read_bytes() == before


def test_the_core_imports_no_backend():
    code = """
import importlib, pkgutil, sys, onsep
for module in pkgutil.walk_packages(onsep.__path__, "onsep."):
    if not module.name.startswith(("onsep.backends", "onsep.__main__")):
        importlib.import_module(module.name)
print([m for m in sys.modules if m.startswith(("onsep.backends.", "torch", "transformers", "llama_cpp", "openai"))])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_a_watchlist_mixes_the_three_kinds_of_question(onsep, events, write):
    watchlist = write("w.csv", "\ufeffSubject;Relation;Object\nAvaria;Consult;?\n;accuse;Brelia\n\nAvaria;;Keltovia\n")
    result = onsep("predict", events, "--queries", watchlist, "--format", "json")
    assert [f["direction"] for f in json.loads(result.stdout)["forecasts"]] == ["object", "subject", "relation"]
    assert "without a language model" in result.stderr
    onsep("predict", events, "--queries", write("w.csv", "subject,relation\nAvaria,\n"), fails="Line 2")


def test_an_unknown_name_fails_only_its_own_row_of_a_watchlist(onsep, events, write):
    watchlist = write("w.csv", "subject,relation,object\nAvria,Consult,\nBrelia,Consult,\n")
    result = onsep("predict", events, "--queries", watchlist, "--format", "json", "--method", "recency")
    document = json.loads(result.stdout)
    assert [f["entity"] for f in document["forecasts"]] == ["Brelia"] and document["skipped"][0]["line"] == 2
    assert "Line 2" in result.stderr and "Did you mean 'Avaria'" in result.stderr
    onsep("predict", events, "--queries", write("w.csv", "subject,relation\nAvria,Consult\n"), fails="No row")


def test_a_store_answers_as_its_files_do(onsep, events, tmp_path):
    assert "Added 902 rows" in onsep("observe", tmp_path / "s.onsep", events).stdout
    assert onsep("predict", tmp_path / "s.onsep", *ASK).stdout == onsep("predict", events, *ASK).stdout
