"""Properties of equations 1 to 6 and of the rule base."""

import json
import math
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from onsep import OnsepError, Settings, read_rules
from onsep.base.probability import added, softmax
from onsep.paper.confidence import confidence, coverage, grow, update
from onsep.paper.dhag import hmi
from onsep.paper.rule_base import Confidence, RuleBase
from onsep.results.rules import export_rules

unit = st.floats(0, 1)
growth = st.floats(0, 10)
logits = st.dictionaries(st.integers(0, 9), st.floats(-50, 0), min_size=1)
distributions = logits.map(lambda d: dict(zip(d, softmax(list(d.values())), strict=True)))


@given(unit, unit, unit, growth)
def test_results_stay_in_the_unit_interval(a, b, weight, beta):
    assert 0 <= confidence(a, b, weight) <= 1
    assert 0 <= update(a, b, weight, beta) <= 1


@given(unit, unit, unit, unit, growth)
def test_monotone_in_the_evidence_and_in_growth(a, b, other, weight, beta):
    low, high = sorted((a, b))
    assert confidence(low, other, weight) <= confidence(high, other, weight)
    assert confidence(other, low, weight) <= confidence(other, high, weight)
    assert update(low, other, weight, beta) <= update(high, other, weight, beta)
    assert update(other, low, weight, beta) <= update(other, high, weight, beta)
    assert update(other, other, weight, low) <= update(other, other, weight, high)


@given(unit, unit, unit, unit, growth)
def test_a_weight_moves_the_result_toward_its_own_term(a, b, x, y, beta):
    low, high = sorted((a, b))
    assert abs(confidence(x, y, high) - x) <= abs(confidence(x, y, low) - x) + 1e-12
    grown = grow(x, beta)
    assert abs(update(x, y, high, beta) - grown) <= abs(update(x, y, low, beta) - grown) + 1e-12


@given(unit, unit, unit, growth)
def test_limits(a, b, theta, beta):
    assert confidence(a, b, 1) == a and confidence(a, b, 0) == b
    assert update(a, b, 0, beta) == b and update(a, b, 1, beta) == grow(a, beta)
    assert update(a, b, theta, 0) == theta * a + (1 - theta) * b


@given(unit, growth)
def test_growth_is_capped_at_one(previous, beta):
    assert previous <= grow(previous, beta) <= 1
    assert (grow(previous, beta) == 1) == (previous * (1 + beta) >= 1)


@given(unit, st.floats(0.01, 1), st.floats(0, 0.9), st.floats(0, 2))
def test_repeated_updates_reach_the_closed_form(start, conf, theta, beta):
    slope = theta * (1 + beta)
    uncapped = (1 - theta) * conf / (1 - slope) if slope < 1 else math.inf
    value = start
    for _ in range(20_000):
        value = update(value, conf, theta, beta)
    assert value == pytest.approx(min(uncapped, theta + (1 - theta) * conf), abs=1e-6)


@given(st.lists(st.integers(1, 10**6), min_size=1))
def test_coverage_sums_to_one(support):
    assert coverage(support).sum() == pytest.approx(1) and coverage(support).min() > 0


@given(st.lists(st.integers(1, 10**6), min_size=2))
def test_coverage_is_in_proportion_to_support(support):
    cove = coverage(support)
    assert cove / cove[0] == pytest.approx([count / support[0] for count in support])


@given(unit, unit, unit, unit, growth)
def test_the_mean_of_two_weights_gives_the_mean_of_their_results(a, b, x, y, beta):
    """With the limits at 0 and 1, this leaves only a straight line between them."""
    middle = (a + b) / 2
    assert confidence(x, y, middle) == pytest.approx((confidence(x, y, a) + confidence(x, y, b)) / 2)
    assert update(x, y, middle, beta) == pytest.approx((update(x, y, a, beta) + update(x, y, b, beta)) / 2)


@given(st.floats(0.01, 0.09), growth)
def test_growth_is_in_proportion_to_beta_below_the_cap(previous, beta):
    assert (grow(previous, beta) - previous) / previous == pytest.approx(beta, abs=1e-9)


@given(st.lists(st.tuples(unit, unit), min_size=2), unit, unit, growth)
def test_a_confidence_stays_the_sum_of_its_parts(evidence, alpha, theta, beta):
    rule, *later = (Confidence(confidence(p, cove, alpha), (1 - alpha) * cove, alpha * p, 1) for p, cove in evidence)
    for found in later:
        rule = rule.updated(found, theta, beta)
    assert rule.from_coverage + rule.from_model == pytest.approx(rule.value) and rule.cases == len(evidence)


def mixed(short, long, lambda_):
    return added(hmi(short, long, lambda_))


@given(distributions, distributions, unit)
def test_hmi_gives_a_distribution(short, long, lambda_):
    fused = mixed(short, long, lambda_)
    assert sum(fused.values()) == pytest.approx(1) and min(fused.values()) >= 0
    assert mixed(short, long, 0) == short and mixed(short, long, 1) == long
    assert mixed(short, {}, lambda_) == short and mixed({}, long, lambda_) == long


@given(distributions, distributions, unit)
def test_each_branch_has_exactly_its_weight(short, long, lambda_):
    parts = hmi(short, long, lambda_)
    assert [sum(parts[name].values()) for name in ("short", "long")] == pytest.approx([1 - lambda_, lambda_])


@pytest.mark.parametrize(
    "bad", [{"alpha": 1.1}, {"theta": math.nan}, {"beta": math.inf}, {"k": -1}, {"k": 1.5}, {"method": "x"}]
)
def test_settings_are_validated(bad):
    with pytest.raises(OnsepError, match=f"{next(iter(bad))} must be"):
        Settings(**bad)


class RuleBaseMachine(RuleBasedStateMachine):
    chosen = Settings(conf_min=0.2)
    relations = st.sampled_from(["a", "b", "c", 'é"\n'])

    def __init__(self):
        super().__init__()
        self.base, self.expected = RuleBase(self.chosen), {}

    @rule(effect=relations, direction=st.sampled_from(["object", "subject"]), found=st.dictionaries(relations, unit))
    def observe(self, effect, direction, found):
        self.base.update(effect, direction, {cause: Confidence(c, c, cases=1) for cause, c in found.items()})
        for cause, conf in found.items():
            old = self.expected.pop((effect, direction, cause), None)
            new = conf if old is None else 0.25 * min(old * 1.2, 1) + 0.75 * conf
            if new >= 0.2:
                self.expected[effect, direction, cause] = new

    @rule()
    def export_and_import(self):
        before = list(self.base)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "rules.json"
            path.write_text(json.dumps(export_rules(before)))
            self.base = RuleBase(self.chosen, read_rules(path))
        assert list(self.base) == before

    @invariant()
    def sorted_and_above_the_threshold(self):
        assert {(r.effect, r.direction, r.cause): r.confidence for r in self.base} == self.expected
        for effect, direction, _ in self.expected:
            confidences = list(self.base.recall(effect, direction).values())
            assert confidences == sorted(confidences, reverse=True) and confidences[-1] >= 0.2


TestRuleBase = RuleBaseMachine.TestCase
TestRuleBase.settings = settings(max_examples=20, stateful_step_count=20)
