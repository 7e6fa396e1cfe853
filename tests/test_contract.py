"""Every method meets the contract: no leak, repeatable, inputs untouched. And the contract can fail."""

import random

import pytest
from conftest import Scripted

from onsep import Forecaster
from onsep.data.history import OTHER
from onsep.settings import METHODS
from onsep.testing import MethodContract


class TestOurMethods(MethodContract):
    @pytest.fixture(params=METHODS)
    def forecaster(self, request):
        return Forecaster(Scripted(), method=request.param)


class Faulty:
    uses = frozenset()

    def learn(self, history, until):
        pass


class ReadsOtherQueries(Faulty):
    def rank(self, history, keys):
        asking = {key.entity for key in keys if key.entity < len(history.entities)}
        return [{"leak": dict.fromkeys(asking, 1 / 99)} for _ in keys]


class Unrepeatable(Faulty):
    def rank(self, history, keys):
        return [{"dice": {0: random.random()}} for _ in keys]


class SortsTheHistory(Faulty):
    def rank(self, history, keys):
        history.facts[:, OTHER].sort()
        return [{} for _ in keys]


@pytest.mark.parametrize(
    ("method", "check"),
    [
        (ReadsOtherQueries, MethodContract.test_other_queries_change_nothing),
        (ReadsOtherQueries, MethodContract.test_events_at_or_after_a_time_change_nothing_up_to_it),
        (Unrepeatable, MethodContract.test_a_run_is_repeatable_whatever_the_order_of_rows),
        (SortsTheHistory, MethodContract.test_it_leaves_the_history_untouched),
    ],
)
def test_the_contract_catches_a_faulty_method(method, check):
    with pytest.raises(AssertionError):
        check(MethodContract(), Forecaster(method=method))
