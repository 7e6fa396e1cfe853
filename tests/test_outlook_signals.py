"""The outlook's signals against their definitions in plain Python, which read the events one by one."""

import random
import runpy
from collections import Counter, namedtuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import worlds
from test_golden import assert_recorded_outlooks

from onsep import Forecaster, OnsepError, OutlookConfig, read_events
from onsep.data.exposure import Calendar
from onsep.data.log import Log
from onsep.data.spikes import tamed
from onsep.outlook import levels, model, network
from onsep.outlook.candidates import find_candidates
from onsep.outlook.estimates import ESTIMATES
from onsep.outlook.features import FEATURES
from onsep.outlook.panel import Panels
from onsep.outlook.partition import levels_within
from onsep.outlook.signals import SIGNALS, Context
from onsep.outlook.transitions import transitions_before

Event = namedtuple("Event", "subject relation object time count")
FIELDS = Event._fields[:3]
SOON, LATER = 3, 28  # days
CONFIG = OutlookConfig()
ROOT = Path(__file__).parent.parent


class Definitions:
    """One method for each signal of one cell, which has a name in some of the fields."""

    def __init__(self, world, names):
        self.world, self.names = world, names

    def where(self, names):
        return [event for event in self.world.events if all(getattr(event, f) == name for f, name in names.items())]

    def in_brief(self, names):
        since = {
            age: [e for e in self.where(names) if self.world.origin - e.time <= age] for age in (1, 3, 14, 56, 999)
        }
        counts = [sum(event.count for event in events) for events in since.values()]
        return [*counts, *(len({event.time for event in since[age]}) for age in (14, 999))]

    def own_counts(self):
        return self.in_brief(self.names)

    def wider_cells(self):
        wider = levels_within(tuple(self.names))[1:-1]
        return [self.in_brief({field: self.names[field] for field in level}) for level in wider]

    def swapped_cells(self):
        other = dict(zip(FIELDS, FIELDS[::-1], strict=True))
        wider = [level for level in levels_within(tuple(self.names)) if {"subject", "object"} & set(level)]
        return [self.in_brief({other[field]: self.names[field] for field in level}) for level in wider]

    def rule_mass(self):
        subject, effect, object_ = self.names.values()
        ways = ({"subject": subject, "object": object_}, {"subject": object_, "object": subject})
        return [
            sum(
                0.5 ** ((self.world.origin - 1 - event.time) / half_life)
                * self.world.rule(event.relation, side, effect, window)
                for side, way in enumerate(ways)
                for event in self.where(way)
            )
            for half_life, window in ((1, SOON), (6, SOON), (60, LATER))
        ]

    def recurrence(self):
        relation = self.names["relation"]
        return [[self.world.rule(relation, side, relation, window) for side in (0, 1)] for window in (SOON, LATER)]

    def likeness(self):
        subject, _, object_ = self.names.values()
        return [subject == object_, subject == object_]


class World:
    """A random log, seen from an origin inside it, so that a signal that read ahead would show."""

    def __init__(self, seed):
        rng = random.Random(seed)
        rows = [(*(f"n{rng.randrange(n)}" for n in (5, 3, 5)), rng.randrange(120)) for _ in range(400)]
        log = Log.of(read_events(pd.DataFrame(rows, columns=[*FIELDS, "time"]), once=True))
        self.log, self.origin = log, 90
        self.panels = Panels(log, Calendar(log, log.steps, 500), len(rows))
        columns = (column.tolist() for column in (*log.triples, log.time, log.count))
        self.events = [event for event in map(Event, *columns, strict=False) if event.time < self.origin]
        self.transitions = next(transitions_before(log, 1, np.array([self.origin]), CONFIG))
        self.followed = {window: self.count_followed(window) for window in (SOON, LATER)}

    def count_followed(self, length):
        followed = {
            (cause, int(cause.subject != effect.subject), effect.relation)
            for cause in self.events
            for effect in self.events
            if {cause.subject, cause.object} == {effect.subject, effect.object}
            and 0 < effect.time - cause.time <= length
        }
        return Counter((cause.relation, side, effect) for cause, side, effect in followed)

    def rule(self, cause, side, effect, window):
        followed, smoothing = self.followed[window], 10
        usual = sum(followed[other, side, effect] for other in range(self.log.relations)) / len(self.events)
        cases = sum(event.relation == cause for event in self.events)
        return (followed[cause, side, effect] + smoothing * usual) / (cases + smoothing)

    def checked(self, level):
        """The names of the signals that the level's cells have, once they have proved to be as defined."""
        context = Context(self.panels, level, self.origin, self.transitions if level == FIELDS else None)
        keys = find_candidates(context, CONFIG).keys
        triples = self.panels.of(level).partition.groups_of(keys)
        measured = {signal.name: signal.measure(context, triples) for signal in SIGNALS}
        measured = {name: values.reshape(-1, len(keys)) for name, values in measured.items() if values.any()}
        for place in random.Random(0).sample(range(len(keys)), min(8, len(keys))):
            definitions = Definitions(self, {field: int(getattr(triples, field)[place]) for field in level})
            for name, values in measured.items():
                defined = np.ravel(getattr(definitions, name)())
                np.testing.assert_allclose(values[:, place], defined, 2e-4, 1e-6, err_msg=name)
        return set(measured)


@pytest.mark.parametrize("seed", range(3))
def test_a_single_events_signals_equal_their_definitions(seed):
    assert World(seed).checked(FIELDS) == {signal.name for signal in SIGNALS}


@pytest.mark.parametrize("level", levels_within(FIELDS)[1:-1])
def test_a_wider_cells_signals_equal_their_definitions(level):
    assert "own_counts" in World(0).checked(level)


@pytest.mark.parametrize("seed", range(5))
def test_a_spike_is_tamed_by_its_own_series_alone(seed):
    rng = np.random.default_rng(seed)
    series = [rng.lognormal(3 * rng.normal(), 2, rng.integers(1, 700)) for _ in range(5)]
    plain = [v if n < 8 else min(v, 3 * own[max(0, n - 512) : n].max()) for own in series for n, v in enumerate(own)]
    ranks = np.concatenate([np.arange(len(own)) for own in series])
    assert tamed(np.concatenate(series), ranks).tolist() == plain != np.concatenate(series).tolist()


@pytest.mark.parametrize("group", sorted({*ESTIMATES.groups, *FEATURES.groups, *SIGNALS.groups} - {"season", "names"}))
def test_the_golden_outlooks_notice_a_lost_group(group, monkeypatch):
    """The season needs years, and this log's names say nothing."""
    monkeypatch.setattr(levels, "inputs_of", lambda *given: model.inputs_of(*given[:4], [group], *given[5:]))
    with pytest.raises(AssertionError):
        assert_recorded_outlooks("politics")


def test_the_script_that_rebuilds_the_weights_trains_a_network(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import pretrain

    monkeypatch.setattr(pretrain, "LOGS_AT_ONCE", 40)
    monkeypatch.setattr(pretrain, "WEIGHTS", tmp_path / "weights.npz")
    batch, _ = pretrain.batches_of(0)
    pretrain.fit([batch], 40)

    def error(parameters):
        mean = network.rates_of(parameters, network.Inputs(*batch[:6], np.ones(1), batch.typical)).mean
        return (np.log((mean + 1) / (batch.actual + 1)) ** 2 * batch.weight).sum()

    trained = dict(np.load(tmp_path / "weights.npz"))
    assert error(trained) < 0.95 * error(pretrain.untrained(np.random.default_rng(0)))
    assert {name: own.shape for name, own in trained.items()} == {
        n: own.shape for n, own in network.pretrained().items()
    }


def test_a_signal_can_be_hidden_and_the_seed_matters():
    def chance(**config):
        forecaster = Forecaster(outlook_config=OutlookConfig(**config))
        forecaster.observe(worlds.politics(), defer=True)
        return forecaster.outlook("7d", top=9).events[-1].probability

    assert len({chance(), chance(seed=1), chance(without="rules+medians"), chance(seed=0)}) == 3
    with pytest.raises(OnsepError, match="No signal or group is called 'rule'"):
        chance(without="rule")


def test_the_page_of_signals_is_current():
    docs = Path(__file__).parent.parent / "docs"
    assert runpy.run_path(str(docs / "write_signals.py"))["page"]() == (docs / "signals.md").read_text(encoding="utf-8")
