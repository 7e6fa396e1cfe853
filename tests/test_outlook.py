"""The outlook: what it says, that its figures agree with each other, and what it refuses."""

import json
import random
import subprocess
import sys
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest
import worlds
from conftest import Scripted, as_csv
from hypothesis import given
from hypothesis import strategies as st

from onsep import Events, Forecaster, OnsepError, Store, evaluate_outlook, read_events
from onsep.data.clock import Clock
from onsep.data.grid import Grid
from onsep.data.log import Log
from onsep.data.spans import Span
from onsep.outlook import projection
from onsep.outlook.causes import count_follows
from onsep.outlook.partition import Grouping
from onsep.outlook.ranges import Distribution

ROUNDING = 2e-5


def watching(events, scorer=None, **options):
    forecaster = Forecaster(scorer, **options)
    forecaster.observe(events, defer=True)
    return forecaster


def chances(outlook, figure="probability"):
    return {(row.subject, row.relation, row.object): getattr(row, figure) for row in outlook.events}


@pytest.fixture(scope="module")
def politics():
    return worlds.politics()


@pytest.fixture(scope="module")
def learned(politics):
    return watching(politics)


@pytest.fixture(scope="module", params=["learned", "untuned"])
def either(request, learned, politics):
    return learned if request.param == "learned" else watching(politics.before("2030-01-11"))


def test_a_fresh_cause_raises_an_event_that_never_happened_and_says_so(example):
    outlook = watching(example).outlook("7d", top=6, explain=6)
    assert (outlook.start, outlook.end, outlook.learned) == ("2030-05-01", "2030-05-07", True)
    row = next(row for row in outlook.events if str(row) == "Elvia | Impose sanctions | Avarestan")
    assert row.probability > 0.6 and (row.usual, row.last) == (0, None) and row.low <= 1 <= row.high
    assert str(row.evidence[0]) == (
        "Elvia | Accuse | Avarestan on 2030-04-30. Across the log, Impose sanctions followed such an event within "
        "7 days in 98 of 113 cases (87%)."
    )


def test_where_rules_hold_it_beats_every_counter(example):
    run = evaluate_outlook(Forecaster(), example, "5d", start="2030-04-01")
    for baseline in run.baselines:
        paired = run.minus(baseline)
        assert paired["log_score"]["difference"] < 0 < paired["average_precision"]["interval"][0]
    assert len(run.to_frame()) == len(run.windows) * (1 + len(run.baselines))


def test_where_rates_are_steady_it_is_calibrated_and_level_with_the_best_counter(politics):
    run = evaluate_outlook(Forecaster(), politics, "5d", start="2030-06-15")
    assert len(run.windows) == 7 and run.metrics["calibration_error"] < 0.07 and run.metrics["coverage_of_likely"] > 0.8
    assert run.metrics["log_score"] < 1.03 * min(run.metrics_of(name)["log_score"] for name in run.baselines)


@pytest.mark.parametrize("by", ["subject,relation,object", "subject,object", "relation"])
@pytest.mark.parametrize("figure", ["probability", "expected"])
def test_a_longer_window_never_gets_less(either, by, figure):
    outlooks = [either.outlook(f"{days}d", by=by, top=999, explain=0) for days in (1, 2, 3, 7, 10)]
    for shorter, longer in pairwise(outlooks):
        before, after = chances(shorter, figure), chances(longer, figure)
        assert before and all(after[row] >= p for row, p in before.items())
        assert getattr(longer.total, figure) >= getattr(shorter.total, figure)
    assert sum(chances(outlooks[0]).values()) < sum(chances(outlooks[-1]).values())


@pytest.mark.parametrize(
    "pattern", [{}, {"involving": "Union (Cordia)"}, {"subject": "*Avaria*", "relation": "Threaten"}]
)
@pytest.mark.parametrize("figure", ["probability", "expected"])
def test_a_group_never_gets_less_than_a_part_of_it(either, pattern, figure):
    groups = {"Army (Avaria)": "Allies", "Army (Brelia)": "Allies", "Consult": "Talk", "Make a visit": "Talk"}

    def rows(by, **more):
        outlook = either.outlook("1d", by=by, top=999, explain=0, **pattern, **more)
        assert all(getattr(outlook.total, figure) >= getattr(row, figure) - ROUNDING for row in outlook.events)
        assert all(row.expected >= row.probability and row.low <= row.high for row in outlook.events)
        return chances(outlook, figure)

    def assert_covers(coarse, fine, whole_of):
        compared = [(coarse[whole_of(*row)], p) for row, p in fine.items() if whole_of(*row) in coarse]
        assert compared and all(whole >= part - ROUNDING for whole, part in compared)

    events, pairs = rows("subject,relation,object"), rows("subject,object")
    assert_covers(pairs, events, lambda s, r, o: (s, None, o))
    assert_covers(rows("subject"), pairs, lambda s, r, o: (s, None, None))
    assert_covers(rows("relation"), rows("relation,object"), lambda s, r, o: (None, r, None))
    assert_covers(rows("subject,object", groups=groups), pairs, lambda s, r, o: (groups.get(s, s), r, groups.get(o, o)))


@pytest.mark.parametrize("pattern", [{}, {"subject": "Avaria"}, {"relation": "Consult"}])
@pytest.mark.parametrize("by", ["subject,relation,object", "subject,object", "object", "relation", "none"])
def test_rows_and_others_add_up_to_the_total(either, by, pattern):
    for top in (2, 9999):
        outlook = either.outlook("7d", by=by, top=top, explain=0, **pattern)
        listed = sum(row.expected for row in outlook.events)
        assert listed + outlook.others.expected == pytest.approx(outlook.total.expected, rel=1e-4)
        assert outlook.others.expected >= 0 and bool(listed) == (by != "none")


def test_bursts_make_a_group_less_likely_than_independent_members_would():
    rng = random.Random(0)
    days = [(pair, day) for pair in range(30) for day in range(120) if rng.random() < 0.1]
    forecaster = watching(Events.from_rows((f"a{p}", f"r{r}", f"b{p}", day) for p, day in days for r in range(6)))
    outlook = forecaster.outlook(2, subject="a3", object="b3")
    assert outlook.total.probability < 0.4 < 1 - np.prod([1 - row.probability for row in outlook.events])


def test_one_event_has_one_figure_however_it_is_asked_for(learned):
    best = learned.outlook("7d", top=9).events[8]
    alone = learned.outlook("7d", subject=best.subject, relation=best.relation, object=best.object)
    assert alone.total.probability == alone.events[0].probability == best.probability
    never = learned.outlook("7d", subject="Avaria", relation="Consult", object="Avaria")
    assert 0 < never.total.probability < 0.1 and never.events[0].last is None


@pytest.mark.parametrize("sort", ["chance", "expected", "rise", "fall"])
def test_the_first_rows_do_not_depend_on_how_many_are_asked_for(learned, sort):
    few, many = (learned.outlook("7d", top=top, sort=sort).events for top in (4, 5000))
    assert few == many[:4] and len(many) > 100


def test_nothing_at_or_after_the_start_changes_an_outlook(onsep, politics, write):
    past = list(politics.before("2030-06-01"))
    future = [("Aaa (Avaria)", "Aaa", "Avaria", day) for day in ("2030-06-01", "2030-06-02")]
    job = ("--within", "7d", "--at", "2030-06-01", "--format", "json", "--groups", "country", "--no-cache")
    outlooks = [onsep("outlook", write("e.csv", as_csv(rows)), *job).stdout for rows in (politics, past[::-1] + future)]
    assert outlooks[0] == outlooks[1] and json.loads(outlooks[0])["to"] == "2030-06-07"


def test_a_store_answers_as_its_files_do_and_fits_once(onsep, example, write, tmp_path, monkeypatch):
    Store(tmp_path / "s").observe(example)
    job = ("--within", "1w", "--format", "json")
    expected = onsep("outlook", write("e.csv", as_csv(example)), *job).stdout
    assert onsep("outlook", tmp_path / "s", *job).stdout == expected
    monkeypatch.delattr(projection, "tuned")
    assert onsep("outlook", tmp_path / "s", *job).stdout == expected
    fields = {"subject", "relation", "object", "probability", "expected", "low", "high", "usual"}
    assert fields <= set(json.loads(expected)["events"][0]) & set(json.loads(expected)["total"])


def test_built_in_groups_and_patterns(learned):
    rows = chances(learned.outlook("7d", groups=["country", "quad"], top=99))
    assert {row[0] for row in rows} == {"Avaria", "Brelia", "Cordia"}
    assert {row[1] for row in rows} == {"Verbal cooperation", "Verbal conflict", "Material conflict"}

    def matched(field, pattern, **more):
        return {getattr(row, field) for row in learned.outlook("7d", by=field, **{field: pattern}, **more).events}

    assert matched("relation", "material CONFLICT") == {"Use conventional military force"}
    assert matched("relation", "Consult") == {"Consult"} != matched("relation", "root:Consult")
    assert matched("subject", "Avaria") == {"Avaria"} and len(matched("subject", "country:Avaria")) == 4
    assert matched("object", ["army*", "Brelia"]) == {"Brelia", "Army (Avaria)", "Army (Brelia)", "Army (Cordia)"}


def test_a_groups_file_serves_entities_and_relations(onsep, example, write):
    job = ("outlook", write("e.csv", as_csv(example)), "--within", "7d", "--format", "json", "--groups")
    groups = write("g.csv", "\ufeffMy groups\n\nName;Group\navaria;North\nBrelia;NORTH\nAccuse;Hostile\nAvria;X\n")
    assert "lack 1, such as 'Avria'" in onsep(*job, groups).stderr
    rows = json.loads(onsep(*job, groups, "--subject", "North", "--relation", "Hostile", "--by", "subject").stdout)[
        "events"
    ]
    assert [(row["subject"], row["relation"], row["object"]) for row in rows] == [("North", None, None)]
    onsep(*job, write("g.csv", "name,group\nAvaria,North\nAvaria,South\n"), fails="Line 3")
    onsep(*job, "country", fails="No entity here has a country")


def test_usual_is_the_share_of_past_windows_and_a_short_log_says_so():
    rows = [("A", "r", "B", t) for t in (0, 1, 7)] + [("C", "r", "D", t) for t in range(8)]
    outlook = watching(Events.from_rows(rows)).outlook(2, top=2)
    assert [(str(row), row.usual) for row in outlook.events] == [("C | r | D", 1), ("A | r | B", 0.5)]
    assert 0.85 < outlook.events[0].probability < 0.999 and 0.3 < outlook.events[1].probability < 0.95
    assert not outlook.learned and "too short" in outlook.notes[0] and outlook.to_frame().shape[0] == 2


def test_one_busy_day_makes_some_event_likely_but_no_single_one():
    outlook = watching(Events.from_rows((f"a{n}", "r", f"b{n}", 0) for n in range(300))).outlook(1)
    assert outlook.events[0].probability < 0.5 and outlook.total.probability > 0.5 and outlook.total.high > 300


def test_with_one_relation_a_fresh_message_is_evidence_for_its_reply():
    rows = [row for t in range(200) for row in ((f"a{t}", "mails", f"b{t}", t), (f"b{t}", "mails", f"a{t}", t + 1))]
    (row,) = watching(Events.from_rows(rows).before(200)).outlook(2, subject="b199", object="a199").events
    assert (row.evidence[0].pattern, row.evidence[0].followed) == ("inverse", 198) and row.probability > 0.5


def test_a_log_of_seconds_with_no_relation(write):
    rng = random.Random(0)
    lines = [
        f"{rng.choice([1, 1, 1, 2, 3])} {rng.choice([4, 4, 5])} {1_900_000_000 + rng.randrange(10**6)}"
        for _ in range(900)
    ]
    outlook = watching(read_events(write("e.txt", "\n".join(lines)), snapshot="second")).outlook("12h")
    assert str(outlook.events[0]) == "1 | 4" and outlook.total.expected == pytest.approx(39, rel=0.25)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--within", "soon"), "12h, 7d"),
        (("--within", "0d"), "12h, 7d"),
        (("--within", "7"), "needs a unit"),
        (("--within", "12h"), "not a whole number of days"),
        (("--within", "10d", "--snapshot", "week", "--once"), "not a whole number of weeks"),
        (("--within", "5mo"), "no longer than the log"),
        (("--within", "99999y"), "calendar"),
        (("--within", "7d", "--at", "2031-01-01"), "no further from it"),
        (("--within", "7d", "--at", "2020-01-01"), "no earlier events"),
        (("--within", "7d", "--involving", "*Avria*"), "Did you mean 'Avaria'"),
        (("--within", "7d", "--relation", "Verbal cooperaton"), "'Verbal cooperation'"),
        (("--within", "7d", "--by", "who"), "subject, relation and object"),
        (("--within", "7d", "--groups", "countries"), "no file countries"),
    ],
)
def test_what_cannot_be_answered_says_why(onsep, arguments, message, example, write):
    onsep("outlook", write("e.csv", as_csv(example)), *arguments, fails=message)


def test_months_are_those_of_the_calendar():
    days, months = Clock("day"), Clock("month")
    assert Span.parse("1mo").window(days, days.parse("2030-02-01")).length == 28
    assert Span.parse("1 year").window(months, 5).length == 12
    with pytest.raises(OnsepError, match="bare number"):
        Span.parse(timedelta(days=7)).window(Clock(), 0)


def test_the_outlook_asks_no_model(onsep, example):
    scorer = Scripted()
    assert watching(example, scorer).outlook("7d") == watching(example).outlook("7d") and not scorer.prompts
    onsep("outlook", "--within", "7d", "--backend", "hf", fails="No such option")
    onsep("evaluate", "example-shop", "--within", "7d", "--backend", "hf", fails="does not go with --within")


def test_an_outlook_never_waits_for_numba():
    code = "import sys, onsep; onsep.brief(onsep.example_events(), '7d'); assert 'numba' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_sweep_varies_the_outlook(onsep, example, write, tmp_path):
    job = ("sweep", write("e.csv", as_csv(example)), "--within", "3d", "--windows", 4, "--grid")
    printed = onsep(*job, "without=,rules+wider", "--format", "json", "--plot", tmp_path / "p.svg").stdout
    whole, without = json.loads(printed)["runs"]
    assert whole["paired"]["log_score"]["difference"] == 0 and whole["protocol"]["split"] == "valid"
    assert without["settings"]["without"] == ["rules", "wider"] and "method" not in without["settings"]
    assert without["paired"]["average_precision"]["interval"][1] < 0
    assert "average_precision_change" in onsep(*job, "epochs=0", "--grid", "seed=0,1").stdout
    onsep(*job, "origins=0,1", fails="origins must be")
    onsep(*job, "lambda=0,1", fails="origins")


@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3, st.integers(0, 12)), min_size=1, max_size=40), st.integers(1, 5))
def test_followed_counts_equal_a_plain_search(rows, length):
    log = Log.of(facts := Events.from_rows(rows).facts(), Grid.of_snapshots(facts))
    events = list(zip(*(column.tolist() for column in (*log.triples, log.time)), strict=True))
    follows = count_follows(log, Grouping.each(log.relations), length)
    for link, effect in np.ndindex(follows.followed.shape):
        cases = [(s, o, t) for s, r, o, t in events if r == link // 2 and t + length <= log.time[-1]]
        ends = [((o, s) if link % 2 else (s, o), t) for s, o, t in cases if s != o or not link % 2]
        followed = [any((s, effect, o, t + n + 1) in events for n in range(length)) for (s, o), t in ends]
        assert (follows.cases[link], follows.followed[link, effect]) == (len(cases), sum(followed))


def test_rules_give_their_record(onsep, example, write):
    job = ("rules", write("e.csv", as_csv(example)), "--relation", "Provide aid")
    exported = onsep(*job, "--within", "7d", "--format", "json").stdout
    rule = json.loads(exported)["rules"][0]
    assert [rule[key] for key in ("cause", "pattern", "cases", "followed")] == ["Appeal for aid", "inverse", 113, 98]
    assert onsep(*job, "--rules", write("r.json", exported)).stdout.startswith(
        "plus with no model\n"
        "1. After Appeal for aid, Provide aid the other way followed within 7 days in 98 of 113 such cases"
    )


@pytest.mark.parametrize("mean", [0.4, 6, 90, 4000])
def test_a_range_has_the_quantiles_of_its_distribution(mean):
    rng = np.random.default_rng(0)
    counts = (rng.random(200_000) < 0.95) * (1 + rng.negative_binomial(3, 3 / (3 + mean), 200_000))
    some = counts[counts > 0]
    estimates = Distribution(np.array([0.95]), np.array([counts.mean()]), np.array([some.var() / some.mean() ** 2]))
    assert np.ravel(estimates.ranges()) == pytest.approx(np.quantile(counts, [0.1, 0.9]), rel=0.05, abs=1)


def test_a_backtest_worked_by_hand():
    past = [("A", "r", "B", t) for t in range(8)] + [("A", "r", "C", 6), ("A", "r", "C", 7), ("A", "r", "D", 7)]
    coming = [("A", "r", "B", 8), ("A", "r", "B", 9), ("A", "r", "D", 9), ("A", "r", "New", 9)]
    run = evaluate_outlook(Forecaster(), Events.from_rows(past + coming), 2, start=8)
    # Its order is B, C, D. Of three true events, it finds one first and one third.
    assert run.metrics_of("all time")["average_precision"] == pytest.approx((1 + 2 / 3) / 3)
    said = chances(watching(Events.from_rows(past)).outlook(2))
    errors = [said["A", "r", name] - happened for name, happened in (("B", 1), ("C", 0), ("D", 1))]
    assert run.metrics["brier"] == pytest.approx(np.mean(np.square(errors)), abs=1e-4)


def test_the_backtest_as_a_command_with_its_report(onsep, example, write, tmp_path):
    job = ("evaluate", write("<b>.csv", as_csv(example)), "--within", "5d", "--windows", 2)
    result = json.loads(onsep(*job, "--by", "subject", "--format", "json", "--report", tmp_path / "r.html").stdout)
    assert result["metrics"]["windows"] == 2 and "last window" in result["baselines"]
    assert "On balance it was too" in result["verdict"] and result["intervals"]["brier"] == [None, None]
    assert "&lt;b&gt;.csv" in (tmp_path / "r.html").read_text()
    assert "average_precision" in onsep(*job, "--report", tmp_path / "r.html").stdout
    onsep(*job, "--sample", 5, fails="does not go with --within")
    onsep(*job[:2], "--by", "subject", fails="needs --within")
    onsep(*job[:3], "60d", fails="shorter than one window")


def test_predict_points_to_the_outlook_and_to_a_relation_never_had(onsep, write):
    path = write("e.csv", "A,calls,B,1\nC,hits,B,1\n")
    printed = onsep("predict", path, "--subject", "A", "--relation", "hits", "--method", "recency").stdout
    assert "A has never had the relation hits" in printed and "onsep outlook" in printed


def test_a_steady_total_gets_its_own_level_and_a_narrow_range(example):
    forecaster = Forecaster()
    forecaster.observe(example, defer=True)
    total = forecaster.outlook("7d").total  # each of the last twelve weeks had 50 to 55
    assert 48 < total.expected < 60 and 45 <= total.low <= 54 and 54 <= total.high <= 63
