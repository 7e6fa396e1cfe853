"""What a run of the paper's method shows of itself: its name, prompts, rules, templates, ranks and cost."""

import json
import re

import pytest
import servers
from conftest import Scripted, as_csv

from onsep import CachedScorer, Forecaster, LogitScorer, OnsepError, Query, Scores, Settings, UniformScorer, evaluate
from onsep.cli.output import say_rows
from onsep.paper.position import position_bias

BLIND = ("--backend", "uniform")


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def events(example, write):
    return write("events.csv", as_csv(example))


def test_a_backend_runs_the_papers_method_and_the_run_says_so(onsep):
    def named(*options):
        document = json.loads(onsep("predict", "--format", "json", *options).stdout)
        return [document[name] for name in ("method", "model", "prompt")]

    assert named(*BLIND) == ["onsep", "uniform", "compact"] and named() == ["plus", None, None]
    assert named(*BLIND, "--method", "plus") == ["plus", "uniform", "compact"]
    table = onsep("predict", *BLIND)
    assert table.stdout.startswith("onsep with the model uniform and compact prompts\n")
    assert table.stderr.count("plus is more accurate") == 1
    assert [Forecaster(scorer).settings.method for scorer in (Scripted(), None)] == ["onsep", "plus"]


def test_the_trace_gives_the_forecast_again_cached_or_not(onsep, tmp_path):
    with servers.Scripted() as server:
        job = ("predict", "--backend", "openai", "--base-url", server.url, "--format", "json", "--top", 99)
        (forecast,) = json.loads(onsep(*job, "--trace", tmp_path / "t").stdout)["forecasts"]
        first = lines(tmp_path / "t")
        onsep(*job, "--trace", tmp_path / "t")
    assert lines(tmp_path / "t") == first
    *causes, short, long = first
    assert {(line["stage"], line["relation"]) for line in causes} == {("cause", "Consult")}
    assert all(f"{label['label']}. {label['name']}\n" in line["prompt"] for line in causes for label in line["labels"])
    assert (short["stage"], long["stage"], short["entity"], short["time"]) == ("short", "long", "Avaria", "2030-05-01")
    d1, d2 = ({label["name"]: label["probability"] for label in line["labels"]} for line in (short, long))
    for row in forecast["ranking"]:
        assert row["probability"] == pytest.approx(0.9 * d1.get(row["entity"], 0) + 0.1 * d2.get(row["entity"], 0))


def test_the_trace_has_the_prompts_with_names_and_spares_other_files(onsep, tmp_path, events):
    job = ("predict", *BLIND, "--method", "plus", "--prompt", "names", "--closeness", 0, "--trace")
    onsep(*job, tmp_path / "t")
    assert {line["stage"] for line in lines(tmp_path / "t")} == {"names"}
    onsep(*job, events, fails="left alone")
    onsep("predict", "--trace", tmp_path / "t", fails="needs a --backend")


def test_rules_shows_the_whole_rule_base_in_its_order(onsep):
    exported = json.loads(onsep("rules", *BLIND, "--format", "json").stdout)["rules"]
    rows = [re.split(r"  +", line)[:3] for line in onsep("rules", *BLIND).stdout.splitlines()[2:-1]]
    asked_for_objects = [rule for rule in exported if rule["direction"] == "object"]
    assert len(rows) > 20 and rows == [[r["effect"], r["cause"], f"{r['confidence']:.3f}"] for r in asked_for_objects]


@pytest.mark.parametrize(
    ("name", "cause"), [("compcat.txt", "named like no template"), ("paper.txt", "ignores paper"), ("x", "no template")]
)
def test_a_template_that_would_be_ignored_is_refused(write, name, cause):
    with pytest.raises(OnsepError, match=cause):
        Forecaster(Scripted(), templates=write(f"own/{name}", "{relation}:{label}").parent)


def test_a_result_records_its_templates(onsep, events, write):
    folder = write("own/compact.txt", "({relation},{label})").parent
    job = ("evaluate", events, *BLIND, "--sample", 5, "--against", "recency", "--format", "json")
    bundled, own = (
        json.loads(onsep(*job, *more).stdout)["settings"]["templates"] for more in ((), ("--templates", folder))
    )
    assert [own["compact.txt"]["edited"], bundled["compact.txt"]["edited"]] == [True, False]
    assert (
        own["causal.txt"] == bundled["causal.txt"] and own["compact.txt"]["sha256"] != bundled["compact.txt"]["sha256"]
    )


@pytest.mark.parametrize("report", [False, True])
def test_predictions_carry_the_ranks_of_both_methods(onsep, events, tmp_path, report):
    job = ("evaluate", events, *BLIND, "--against", "recency", "--predictions", tmp_path / "p", "--format", "json")
    result = json.loads(onsep(*job, *(("--report", tmp_path / "r.html") if report else ())).stdout)
    rows = lines(tmp_path / "p")
    assert {row["method"] for row in rows} == {"onsep", "recency"}
    for method, metrics in (("onsep", result["metrics"]), ("recency", result["against"]["metrics"])):
        ranks = [rank for row in rows if row["method"] == method for rank in row["ranks"]]
        assert None in ranks and sum(1 / rank for rank in ranks if rank) / len(ranks) == pytest.approx(metrics["mrr"])


def test_a_model_is_paired_with_its_control(onsep, events):
    job = ("evaluate", events, "--sample", 20, "--format", "json")
    with servers.Scripted() as server:
        paired = json.loads(onsep(*job, "--backend", "openai", "--base-url", server.url, "--against", "uniform").stdout)
    assert paired["against"]["metrics"] == json.loads(onsep(*job, *BLIND).stdout)["metrics"] != paired["metrics"]
    onsep(*job, "--against", "uniform", fails="consults none")


def test_tables_for_papers_hold_only_the_table_and_keep_names_as_text(onsep, events, capsys):
    job = ("sweep", events, "--method", "recency", "--grid", "history-length=5,50", "--format")
    markdown, latex = (onsep(*job, form).stdout.splitlines() for form in ("markdown", "latex"))
    assert len(markdown) == 4 and markdown[0].startswith("| history_length | mrr")
    assert latex[0] == r"\begin{tabular}{rrrrrrrr}" and latex[2].startswith(r"history\_length & mrr")
    for form in ("markdown", "latex"):
        say_rows(form, ["name"], [["a|b <i> 5% \\x"]])
    printed = capsys.readouterr().out
    assert (
        r"a\|b \<i\> 5% \\x" in printed and r"a\textbar{}b \textless{}i\textgreater{} 5\% \textbackslash{}x" in printed
    )


def test_a_long_run_says_its_cost_first_unless_it_is_cached(example):
    def run(**protocol):
        said = []
        model = Scripted()
        evaluate(
            Forecaster(CachedScorer(model)),
            example,
            on_cost=lambda cost: said.append((cost, len(model.prompts))),
            **protocol,
        )
        return said, model.prompts

    assert not run(sample=5)[0]
    [(cost, sent_by_then)], prompts = run(start="2030-02-15")
    assert sent_by_then < 0.1 * len(prompts) and not run(start="2030-02-15")[0]
    assert (cost.prompts, cost.tokens) == pytest.approx((len(prompts), sum(map(len, prompts))), rel=0.25)


def test_position_bias_tells_a_reader_from_a_model_that_takes_the_first():
    class Choosing(LogitScorer):
        identity = "choosing"

        def __init__(self, wanted):
            self.wanted = wanted

        def score(self, requests):
            for request in requests:
                listed = re.findall(r"^\d\. .*", request.prompt, re.MULTILINE)
                yield request, Scores(0 if re.search(self.wanted, line) else -30 for line in listed)

    scorers = (Choosing("Negotiate|Send|Arrest"), Choosing("^0"), UniformScorer())
    figures = [(round(bias.position_bias, 6), bias.finds_cause) for bias in map(position_bias, scorers)]
    assert figures == [(0, 1), (1, 0.25), (0, 0.25)]


def test_with_the_control_a_forecast_keeps_the_prompts_order(example):
    forecaster = Forecaster(UniformScorer(), Settings(method="icl"), on_prompt=(trace := []).append)
    forecaster.observe(example)
    (forecast,) = forecaster.predict(Query("Avaria", "Consult"))
    assert forecast.entities == [label["name"] for label in trace[0]["labels"]]
    assert len(set(forecast.probabilities)) == len(forecast.entities) > 5
