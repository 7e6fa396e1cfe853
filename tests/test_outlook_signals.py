"""The outlook's signals against their definitions in plain Python, which read the events one by one."""

import random
import runpy
from collections import Counter, namedtuple
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import worlds
from test_golden import assert_recorded_outlooks

from onsep import Forecaster, OnsepError, OutlookConfig, read_events
from onsep.data.exposure import Calendar
from onsep.data.log import Log
from onsep.outlook import signals
from onsep.outlook.candidates import find_candidates
from onsep.outlook.cells import Cells
from onsep.outlook.partition import levels_within
from onsep.outlook.past import Ledger, Past
from onsep.outlook.scales import Scale, Scales
from onsep.outlook.signals import CELL_SIGNALS, Context
from onsep.outlook.transitions import transitions_before

Event = namedtuple("Event", "subject relation object time count amount")
FIELDS = Event._fields[:3]
INSTANT, FASTEST, FAST, MIDDLE, SLOW, SLOWER, SLOWEST = Scale
CONFIG = OutlookConfig()


class Definitions:
    """One method for each signal of one cell, which has a name in some of the fields."""

    def __init__(self, world, names):
        self.world, self.names, self.half_lives = world, names, world.scales.half_lives
        self.own = self.where(names)

    def where(self, names):
        return [event for event in self.world.events if all(getattr(event, f) == name for f, name in names.items())]

    def faded(self, time, scale):
        return 0.5 ** (self.world.age(time) / self.half_lives[scale])

    def counts(self, events, scales=Scale):
        return [sum(event.count * self.faded(event.time, scale) for event in events) for scale in scales]

    def novelty(self, events, scales):
        firsts = [e for e in events if e.time == min(other.time for other in events if other[:3] == e[:3])]
        return [sum(self.faded(event.time, scale) for event in firsts) for scale in scales]

    def apart(self, events, scale, length):
        """A step with events counts in full only after a pause of that length."""
        times = sorted({event.time for event in events})
        pauses = [np.inf, *(self.world.age(a) - self.world.age(b) for a, b in pairwise(times))]
        return sum(min(1, pause / length) * self.faded(t, scale) for t, pause in zip(times, pauses, strict=False))

    def bursts(self, events, scales=Scale):
        return [self.apart(events, s, max(1, self.half_lives[s] / CONFIG.blocks_per_half_life)) for s in scales]

    def in_brief(self, events):
        counts = self.counts(events, [FASTEST, FAST, SLOW, SLOWEST])
        return [*counts, *self.bursts(events, [MIDDLE, SLOWER]), *self.novelty(events, [SLOWER])]

    def own_counts(self):
        return [*self.counts(self.own), *self.novelty(self.own, [MIDDLE, SLOWER])]

    def own_bursts(self):
        days = [self.apart(self.own, scale, self.world.scales.unit) for scale in (MIDDLE, SLOW, SLOWEST)]
        return [*self.bursts(self.own), *days]

    def ages(self):
        ages = [self.world.age(event.time) for event in self.own]
        freshness = self.half_lives[SLOW] / (min(ages, default=np.inf) + self.half_lives[INSTANT])
        return [freshness, max(ages, default=0) / self.half_lives[MIDDLE]]

    def amounts(self):
        def gross(events, scale):
            return sum(event.amount * self.faded(event.time, scale) for event in events)

        usual = gross(self.world.events, SLOWEST) / self.counts(self.world.events)[SLOWEST]
        return [gross(self.own, scale) / usual for scale in (MIDDLE, SLOW, SLOWEST)]

    def wider_cells(self):
        levels = levels_within(tuple(self.names))[1:-1]
        return [self.in_brief(self.where({field: self.names[field] for field in level})) for level in levels]

    def swapped_cells(self):
        other = dict(zip(FIELDS, FIELDS[::-1], strict=True))
        levels = [level for level in levels_within(tuple(self.names)) if {"subject", "object"} & set(level)]
        return [self.in_brief(self.where({other[field]: self.names[field] for field in level})) for level in levels]

    def rule_mass(self):
        subject, effect, object_ = self.names.values()
        ways = ({"subject": subject, "object": object_}, {"subject": object_, "object": subject})
        return [
            sum(
                self.counts([event])[scale] * self.world.rule(event.relation, side, effect, window)
                for side, way in enumerate(ways)
                for event in self.where(way)
            )
            for scale, window in ((FASTEST, FAST), (MIDDLE, FAST), (SLOWER, SLOW))
        ]

    def recurrence(self):
        relation = self.names["relation"]
        return [[self.world.rule(relation, side, relation, window) for side in (0, 1)] for window in (FAST, SLOW)]

    def likeness(self):
        subject, _, object_ = self.names.values()
        return [self.world.country_of[subject] == self.world.country_of[object_], subject == object_]


class World:
    """A random log with quiet weekends, seen from an origin inside it, so that a signal that read ahead would show."""

    def __init__(self, seed):
        rng, days = random.Random(seed), [day for day in range(120) if day % 7 < 5 or day % 3 == 0]
        rows = [(*(f"n{rng.randrange(n)}" for n in (5, 3, 5)), rng.choice(days), rng.randint(1, 9)) for _ in range(400)]
        log = Log.of(read_events(pd.DataFrame(rows, columns=[*FIELDS, "time", "amount"])))
        self.log, self.origin, self.calendar = log, 90, Calendar(log, log.steps, 2 * log.steps)
        self.scales, self.country_of = Scales.of(log, CONFIG), np.arange(log.entities) // 2
        columns = (column.tolist() for column in (*log.triples, log.time, log.count, log.amount))
        self.events = [event for event in map(Event, *columns) if event.time < self.origin]
        self.past = Past(Ledger(log, self.calendar, self.scales, CONFIG), np.array([40, self.origin]))
        self.past.move_to(40).tallies(FIELDS)
        self.past.move_to(self.origin)
        self.transitions = next(transitions_before(log, self.scales, np.array([self.origin]), CONFIG))
        self.followed = {window: self.count_followed(int(self.scales.half_lives[window])) for window in (FAST, SLOW)}

    def age(self, time):
        """In exposure, from the middle of that step."""
        return self.calendar.exposure[time : self.origin].sum() - self.calendar.exposure[time] / 2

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
        followed, smoothing = self.followed[window], CONFIG.rule_smoothing
        usual = sum(followed[other, side, effect] for other in range(self.log.relations)) / len(self.events)
        cases = sum(event.relation == cause for event in self.events)
        return (followed[cause, side, effect] + smoothing * usual) / (cases + smoothing)

    def checked(self, level, keys, context):
        """The names of the signals that these cells have, once they have proved to be as defined."""
        cells = Cells(self.past, level, keys, {})
        measured = {signal.name: signal.measure(cells, context) for signal in CELL_SIGNALS}
        measured = {name: values.reshape(-1, len(cells)) for name, values in measured.items() if values.any()}
        for place in random.Random(0).sample(range(len(cells)), min(8, len(cells))):
            definitions = Definitions(self, {field: int(getattr(cells.triples, field)[place]) for field in level})
            for name, values in measured.items():
                defined = np.ravel(getattr(definitions, name)())
                np.testing.assert_allclose(values[:, place], defined, 2e-4, 1e-6, err_msg=name)
        return set(measured)


@pytest.mark.parametrize("seed", range(3))
def test_a_single_events_signals_equal_their_definitions(seed):
    world = World(seed)
    keys, context = find_candidates(world.past, world.transitions).keys, Context(world.transitions, world.country_of)
    assert world.checked(FIELDS, keys, context) == {signal.name for signal in CELL_SIGNALS}


@pytest.mark.parametrize("level", levels_within(FIELDS)[1:])
def test_a_wider_cells_signals_equal_their_definitions(level):
    world = World(0)
    assert {"own_counts", "own_bursts", "ages"} < world.checked(level, world.past.ledger.series(level).keys, None)


@pytest.mark.parametrize("group", sorted(set(CELL_SIGNALS.groups) - {"amounts"}))
def test_the_golden_outlooks_notice_a_lost_group_of_signals(group, monkeypatch):
    inputs = signals.network_inputs
    monkeypatch.setattr("onsep.outlook.model.network_inputs", lambda cells, found, _: inputs(cells, found, [group]))
    with pytest.raises(AssertionError):
        assert_recorded_outlooks("politics")


def test_a_signal_can_be_hidden_and_the_seed_matters():
    def chance(**config):
        forecaster = Forecaster(outlook_config=OutlookConfig(**config))
        forecaster.observe(worlds.politics(), defer=True)
        return forecaster.outlook("7d", top=9).events[-1].probability

    assert len({chance(), chance(seed=1), chance(without="rules+own_bursts"), chance(seed=0)}) == 3
    with pytest.raises(OnsepError, match="No signal or group is called 'rule'"):
        chance(without="rule")


def test_the_page_of_signals_is_current():
    docs = Path(__file__).parent.parent / "docs"
    assert runpy.run_path(str(docs / "write_signals.py"))["page"]() == (docs / "signals.md").read_text(encoding="utf-8")
