"""The contract that every `LogitScorer` must meet, for pytest.

class TestMyScorer(ScorerContract):
    @pytest.fixture
    def scorer(self):
        return MyScorer()
"""

import math

from attrs import evolve

from ..forecaster import Forecaster
from ..results.forecasts import Query
from ..scoring.check import LABELS, pattern, scores_of
from ..scoring.scorer import LogitScorer, Request, Scores, TooLong
from ..settings import Settings
from ..store.sources import example_events

_VERY_LONG = 2**18  # tokens


class ScorerContract:
    tolerance = 0.03
    """How far a probability may move with the batch that it is asked in."""

    overflow: int | None = _VERY_LONG
    """For a scorer without a `context_limit`: more tokens than its model takes, or None if it takes any number."""

    def _assert_close(self, first: tuple[float, ...], second: tuple[float, ...]) -> None:
        gap = max(abs(math.exp(a) - math.exp(b)) for a, b in zip(first, second, strict=True))
        assert gap <= self.tolerance, f"a probability moved by {gap}"

    def test_it_has_an_identity(self, scorer: LogitScorer) -> None:
        assert isinstance(scorer.identity, str) and scorer.identity

    def test_each_distinct_request_is_answered_once(self, scorer: LogitScorer) -> None:
        first, second = pattern("0", 2), pattern("1", 2)
        answered = [request for request, _ in scorer.score([first, second, first])]
        assert len(answered) == 2 and set(answered) == {first, second}
        assert list(scorer.score([])) == []

    def test_scores_are_log_probabilities(self, scorer: LogitScorer) -> None:
        (scores,) = scores_of(scorer, [pattern("12", 4)])
        assert len(scores.logprobs) == len(LABELS) and all(map(math.isfinite, scores.logprobs))
        assert 0.3 < sum(map(math.exp, scores.logprobs)) <= 1.01, "check the join of prompt, label and terminator"

    def test_a_label_is_told_from_its_prefix(self, scorer: LogitScorer) -> None:
        twelve, one = scores_of(scorer, [pattern("12", 4), pattern("1", 4)])
        assert twelve.logprobs[12] > twelve.logprobs[1] + 1 and one.logprobs[1] > one.logprobs[12] + 1

    def test_a_space_before_the_label_works(self, scorer: LogitScorer) -> None:
        (scores,) = scores_of(scorer, [Request("The answer is: 12.\n" * 4 + "The answer is: ", LABELS)])
        assert math.exp(scores.logprobs[12]) > 0.3

    def test_labels_may_be_words(self, scorer: LogitScorer) -> None:
        """`--prompt names` needs this."""
        labels = ("South Asia", "Europe", "South America")
        (scores,) = scores_of(scorer, [Request("Peru is in South America.\n" * 4 + "Peru is in ", labels)])
        assert scores.logprobs[2] > max(scores.logprobs[:2]) + 1

    def test_other_requests_and_label_order_do_not_matter(self, scorer: LogitScorer) -> None:
        request = pattern("12", 4)
        (alone,) = scores_of(scorer, [request])
        *_, among, reverse = scores_of(scorer, [pattern("12", 5), request, evolve(request, labels=LABELS[::-1])])
        self._assert_close(alone.logprobs, among.logprobs)
        self._assert_close(alone.logprobs, reverse.logprobs[::-1])

    def test_a_prompt_past_the_context_is_reported_and_harms_no_other(self, scorer: LogitScorer) -> None:
        short = pattern("0", 2)
        tokens = scorer.context_limit or self.overflow
        long = Request("1 x " * ((tokens or _VERY_LONG) // 2) + short.prompt, LABELS)  # two tokens or more each
        results = dict(scorer.score([long, short]))
        assert isinstance(results[short], Scores)
        if tokens:
            assert isinstance(results[long], TooLong), "report TooLong, or set `overflow` if the model takes this"
        else:
            assert isinstance(results[long], Scores), "it has a limit, so set `overflow`"

    def test_it_drives_the_forecaster(self, scorer: LogitScorer) -> None:
        forecaster = Forecaster(scorer, Settings(method="onsep", history_length=10, mining_budget=2))
        forecaster.observe(example_events())
        (forecast,) = forecaster.predict([Query("Avaria", "Consult")])
        forecaster.rules()  # which mines those of every effect
        assert forecaster.usage.prompts > 2 and math.isclose(sum(forecast.probabilities), 1)
