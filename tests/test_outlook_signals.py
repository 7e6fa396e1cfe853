"""The outlook's signals against their definitions in plain Python, which read the events one by one."""

import random
import runpy
from collections import Counter, namedtuple
from pathlib import Path

import numpy as np
import pytest
import worlds
from test_golden import assert_recorded_outlooks

from onsep import Events, Forecaster, OnsepError, OutlookConfig
from onsep.data.log import Log
from onsep.outlook import signals
from onsep.outlook.candidates import find_candidates
from onsep.outlook.partition import Grouping, Partition
from onsep.outlook.past import Replay, Scales
from onsep.outlook.signals import CELL_SIGNALS, EVENT_SIGNALS, Cells, SingleEvents, measure
from onsep.outlook.transitions import transitions_before

Event = namedtuple("Event", "subject relation object time")
FASTEST, FAST, MIDDLE, SLOW, SLOWER, SLOWEST, DISTINCT = range(7)
CONFIG = OutlookConfig()


class Definitions:
    """One method for each signal of one cell, which is sets of subjects, relations and objects."""

    def __init__(self, world, subjects, relations, objects):
        self.world, self.events, self.half_lives = world, world.events, world.scales.half_lives
        self.subjects, self.relations, self.objects = subjects, relations, objects
        self.ends = [min(subjects), min(objects)]

    def where(self, subjects=None, relations=None, objects=None):
        wanted = subjects, relations, objects
        return [e for e in self.events if all(w is None or part in w for part, w in zip(e, wanted, strict=False))]

    def counts(self, events):
        def decayed(some, half_life):
            return sum(0.5 ** ((self.world.origin - event.time) / half_life) for event in some)

        kinds = {event[:3] for event in events}
        distinct = sum(min(1, decayed([e for e in events if e[:3] == k], self.half_lives[SLOWER])) for k in kinds)
        return np.array([*(decayed(events, half_life) for half_life in self.half_lives), distinct])

    def blocks(self, events):
        ages, counts = [self.world.origin - event.time for event in events], []
        for half_life in self.half_lives:
            length = max(self.half_lives[FASTEST], half_life / CONFIG.blocks_per_half_life)
            counts.append(sum(0.5 ** (block * length / half_life) for block in {int((a - 1) / length) for a in ages}))
        return [*counts, self.half_lives[FASTEST] / min(ages, default=np.inf)]

    def both_ways(self):
        return self.where(self.subjects, None, self.objects), self.where(self.objects, None, self.subjects)

    def own_counts(self):
        return self.counts(self.where(self.subjects, self.relations, self.objects))

    def own_blocks(self):
        return self.blocks(self.where(self.subjects, self.relations, self.objects))

    def reverse_counts(self):
        return self.counts(self.where(self.objects, self.relations, self.subjects))

    def pair_counts(self):
        return [self.counts(events) for events in self.both_ways()]

    def pair_blocks(self):
        forward, backward = self.both_ways()
        return self.blocks(forward + backward)

    def rule_mass(self):
        return [
            sum(
                self.counts([event])[half_life] * self.world.rule(event.relation, side, effect, window)
                for side, events in enumerate(self.both_ways())
                for event in events
                for effect in self.relations
            )
            for half_life, window in ((FASTEST, FAST), (MIDDLE, FAST), (SLOWER, SLOW))
        ]

    def by_chance(self):
        doing, getting = (
            [self.counts(self.where(relations=relations, **end))[SLOWER] for relations in (None, self.relations)]
            for end in ({"subjects": self.subjects}, {"objects": self.objects})
        )
        active = len({e.subject for e in self.events} & self.subjects) * len(
            {e.object for e in self.events} & self.objects
        )
        return [*(do * get / (self.counts(self.events)[SLOWER] + 1) for get in getting for do in doing), active]

    def relation_share(self):
        return (self.counts(self.where(relations=self.relations)) / (self.counts(self.events) + 1))[[FAST, SLOWEST]]

    def by_role(self, relations, rows):
        roles = ("subjects", "objects")
        return [[self.counts(self.where(relations=relations, **{r: {end}}))[rows] for end in self.ends] for r in roles]

    def activity(self):
        return self.by_role(None, [FASTEST, FAST, MIDDLE, SLOWER, SLOWEST, DISTINCT])

    def habits(self):
        return self.by_role(self.relations, [FAST, SLOW, SLOWEST, DISTINCT])

    def recurrence(self):
        (relation,) = self.relations
        return [[self.world.rule(relation, side, relation, window) for side in (0, 1)] for window in (FAST, SLOW)]

    def same_country(self):
        return len({self.world.country_of[end] for end in self.ends}) == 1

    def is_self(self):
        return self.subjects == self.objects


class World:
    """A random log, seen from an origin inside it, so that a signal that read the future would show."""

    def __init__(self, seed):
        rng = random.Random(seed)
        rows = [(rng.randrange(6), rng.randrange(3), rng.randrange(6), 2 * rng.randrange(60)) for _ in range(120)]
        self.log, self.origin = Log.of(Events.from_rows(rows).facts()), 90
        self.scales, self.country_of = Scales.of(self.log, CONFIG), np.arange(self.log.entities) // 2
        events = (
            Event(*(int(column[row]) for column in (*self.log.triples, self.log.time)))
            for row in range(len(self.log.time))
        )
        self.events = [event for event in events if event.time < self.origin]
        replay = Replay(self.log, self.scales, CONFIG)
        replay.before(40)
        self.past = replay.before(self.origin)
        self.transitions = next(transitions_before(self.log, self.scales, np.array([self.origin]), CONFIG))
        self.candidates = find_candidates(self.past, self.transitions)
        self.followed = {window: self.count_followed(int(self.scales.half_lives[window])) for window in (FAST, SLOW)}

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

    def cells(self, subjects, relations, objects):
        partition = Partition(
            *(Grouping(np.array([-1, *each]), max(each) + 1) for each in (subjects, relations, objects))
        )
        count = partition.subject.groups * partition.relation.groups * partition.object.groups
        return Cells(self.past, self.transitions, partition, np.arange(count))

    def assert_as_defined(self, cells, table):
        measured, groupings = (
            measure(cells),
            (cells.partition.subject, cells.partition.relation, cells.partition.object),
        )
        assert all(values.any() for values in measured.values())
        for place in random.Random(0).sample(range(len(cells)), min(12, len(cells))):
            members = (each.group_of == groups[place] for each, groups in zip(groupings, cells.groups, strict=True))
            definitions = Definitions(self, *(set(np.flatnonzero(each).tolist()) for each in members))
            for signal in table:
                defined = np.ravel(getattr(definitions, signal.name)())
                np.testing.assert_allclose(measured[signal.name][:, place], defined, 1e-4, 1e-7, err_msg=signal.name)


@pytest.mark.parametrize("seed", range(3))
def test_a_single_events_signals_equal_their_definitions(seed):
    world = World(seed)
    world.assert_as_defined(
        SingleEvents(world.past, world.transitions, world.candidates.keys, world.country_of), EVENT_SIGNALS
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_groups_signals_equal_their_definitions(seed):
    world = World(seed)
    world.assert_as_defined(world.cells([0, 0, 1, 1, 1, -1], [0, 1, 0], [0, 1, 1, 0, 2, 2]), CELL_SIGNALS)


@pytest.mark.parametrize("seed", range(3))
def test_no_signal_of_a_group_is_below_that_of_a_part(seed):
    world = World(seed)
    parts, wholes = world.cells(range(6), range(3), range(6)), world.cells([0, 0, 0, 1, 1, 1], [0, 0, 1], [0] * 6)
    of_parts, of_wholes = measure(parts), measure(wholes)
    for name, values in of_parts.items():
        assert (of_wholes[name][:, wholes.partition.keys(parts.groups)] >= values * (1 - 1e-5)).all(), name


@pytest.mark.parametrize("group", EVENT_SIGNALS.groups)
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

    assert len({chance(), chance(seed=1), chance(without="rules+own_blocks"), chance(seed=0)}) == 3
    with pytest.raises(OnsepError, match="No signal or group is called 'rule'"):
        chance(without="rule")


def test_the_page_of_signals_is_current():
    docs = Path(__file__).parent.parent / "docs"
    assert runpy.run_path(str(docs / "write_signals.py"))["page"]() == (docs / "signals.md").read_text(encoding="utf-8")
