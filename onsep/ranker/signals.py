"""What is known of a candidate. To add a signal, add a row here and fill in its field in one of the scans.

The network's inputs, the ablation and docs/signals.md are all made from this table. "The entity" is the one
that the query names, and "the link" is the query's. A turn is a snapshot in which the entity had an event.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from .ages import DECAYS, SCALES

# How an event between the entity and the candidate compares with the link.
SAME_LINK, INVERSE_LINK, SAME_SIDE, OTHER_SIDE = range(4)
KINDS = 4
_BY_SIDE = (2,)  # the candidate on the entity's side of events, then on the answer's side
MEETINGS = 3  # the latest snapshots in which a pair met, each with its own column


class Unit(NamedTuple):
    """The network reads log(1 + gain * signal): small values about linearly, and large ones by their logarithm."""

    name: str
    gain: float
    meaning: str


# One gain for all signals cost accuracy: it hid the differences among counts, and among small shares.
TALLY = Unit("tally", 1, "A number of events.")
COUNT = Unit("count", 4, "A number of events, each weighted by its age.")
SHARE = Unit("share", 2000, "A share or a likeness, which is often tiny.")
RULE = Unit("rule", 60, "A sum of reliabilities.")
RECENCY = Unit("recency", 200, "1 / sqrt(age) of an event, or 0 if there is none.")
SPAN = Unit("span", 5, "The age of an event, in hundreds.")


class Signal(NamedTuple):
    name: str
    group: str
    unit: Unit
    meaning: str
    shape: tuple[int, ...] = ()


# Summed for every entity that a scan meets. The prior chooses the candidates from these.
GATHERED = (
    Signal("near", "pair", SHARE, "Its share of the entity's events, weighted by 1 / age: how close a partner it is."),
    Signal("rule_by_age", "rules", RULE, "Those events, by their rule's reliability and by how much their age says."),
    Signal("hop", "paths", SHARE, "Its share of the events of the entity's closest partners, by their closeness."),
    Signal("hop_same", "paths", SHARE, "The same, where the partner reached it by the link."),
    Signal("hop_rule", "rules", SHARE, "The same, weighted by the reliability of the two-hop rule."),
    Signal("hop_first", "paths", SHARE, "The same, through partners that the entity reached by the link."),
    Signal("hop_together", "paths", SHARE, "Its share of those events at the time when the entity last met each."),
    Signal("peers", "paths", SHARE, "Its part in the latest events of the entity's peers, those with the largest hop."),
    Signal("peers_same", "paths", SHARE, "The same, where it was reached by the link."),
    Signal("popular", "popularity", COUNT, "How often anyone lately reached it by the link, by 1 / sqrt(age)."),
    Signal("popular_fast", "popularity", COUNT, "The same, in the last few snapshots."),
    Signal("popular_new", "novelty", COUNT, "The same, where the two had never met."),
    Signal("popular_peers", "paths", SHARE, "The same, among entities that share partners with the entity."),
    Signal("recent", "popularity", COUNT, "Its part in the latest events of any kind."),
    Signal("home", "names", SHARE, "Its share of the events of names that hold one of the entity's home words."),
    Signal("home_same", "names", SHARE, "The same, where it was reached by the link."),
    Signal("home_partner", "names", SHARE, "How often it was the other party in those events."),
    Signal("prior", "prior", SHARE, "The fixed mix that chose it as a candidate."),
)
# Summed for each of the entity's partners.
PAIR = (
    Signal("direct", "pair", COUNT, "Events with the entity, by kind of link, at six time scales.", (KINDS, SCALES)),
    Signal("latest", "pair", RECENCY, "The latest event with the entity, for each kind of link.", (KINDS,)),
    Signal("earliest", "pair", SPAN, "The first event with the entity, by the link and by any other.", (2,)),
    Signal("turns", "turns", COUNT, "Events with the entity, by side, aged by the entity's own turns.", (2, 3)),
    Signal("link_turns", "turns", COUNT, "The same by the link, aged by the turns in which it used the link.", (3,)),
    Signal("follows", "turns", COUNT, "How often it came next after the entity's latest partner."),
    Signal("rule", "rules", RULE, "Events with the entity, by their rule's reliability, at three decays.", (DECAYS,)),
    Signal("rule_best", "rules", RULE, "The largest reliability / age of one such event."),
)
# Read only for the candidates that were chosen.
CHOSEN = (
    Signal("is_self", "pair", COUNT, "1 if it is the entity itself."),
    Signal("pair_count", "meetings", TALLY, "The number of all its events with the entity."),
    Signal("pair_age", "meetings", SPAN, "The first of them."),
    Signal("meetings", "meetings", COUNT, "The latest snapshots in which the two met, at two time scales.", (2,)),
    Signal("last_meetings", "meetings", RECENCY, "Each of the last three of those.", (MEETINGS,)),
    Signal("habit_count", "habit", TALLY, "How often anyone ever reached it by the link."),
    Signal("habit_latest", "habit", RECENCY, "The latest of those events."),
    Signal("habit_span", "habit", RECENCY, "The oldest of the latest few."),
    Signal("habit_mid", "habit", COUNT, "The latest few, halving every 7 snapshots."),
    Signal("habit_others", "habit", COUNT, "Those of them that were with others, by 1 / sqrt(age)."),
    Signal("habit_new", "novelty", TALLY, "In how many of these the two had never met."),
    Signal("habit_partners", "habit", SHARE, "How close those others are to the entity."),
    Signal("habit_peers", "habit", SHARE, "How much they share partners with the entity."),
    Signal("habit_home", "names", SHARE, "How well their names fit the entity's home words."),
    Signal("habit_kin", "names", TALLY, "How many of their names start as the entity's does."),
    Signal("degree", "activity", TALLY, "The number of its events on each side.", _BY_SIDE),
    Signal("seniority", "activity", SPAN, "Its first event."),
    Signal("active_fast", "activity", COUNT, "Its latest events with anyone, in the last few snapshots.", _BY_SIDE),
    Signal("active_mid", "activity", COUNT, "The same, halving every 7 snapshots.", _BY_SIDE),
    Signal("active_latest", "activity", RECENCY, "Its latest event.", _BY_SIDE),
    Signal("active_span", "activity", RECENCY, "The oldest of its latest events.", _BY_SIDE),
    Signal("active_long", "activity", RECENCY, "Its hundredth event from the end.", _BY_SIDE),
    Signal("active_new", "novelty", TALLY, "How many of its latest events were with a new partner.", _BY_SIDE),
    Signal("mutual", "turns", COUNT, "Those that were with the entity, by 1 / their place from the end.", _BY_SIDE),
    Signal("active_rule", "rules", RULE, "Those with others, weighted by how often they foretold this link."),
    Signal("active_rule_fast", "rules", RULE, "The same, in the last few snapshots."),
    Signal("common", "paths", SHARE, "Its latest events with the entity's partners, weighted by their closeness."),
    Signal("common_fast", "paths", SHARE, "The same, in the last few snapshots."),
    Signal("common_home", "names", SHARE, "Its latest events with names that hold the entity's home words."),
    Signal("shared_affinity", "names", SHARE, "The affinities of the words that its name shares with the entity's."),
    Signal("word_home", "names", SHARE, "How well its name fits the entity's home words."),
    Signal("word_own", "names", COUNT, "How often the entity reached names with its first word by the link."),
    Signal("word_link", "names", COUNT, "How often anyone did."),
    Signal("affinity", "names", SHARE, "The largest affinity among the words of its name."),
)
SIGNALS = GATHERED + PAIR + CHOSEN


def _record(signals: Sequence[Signal]) -> np.dtype[np.void]:
    return np.dtype([(signal.name, np.float32, signal.shape) for signal in signals], align=True)


# The scans see a candidate as a record with these fields. The network sees the same memory as a row of numbers.
GATHERED_RECORD, PAIR_RECORD, RECORD = _record(GATHERED), _record(PAIR), _record(SIGNALS)
_NAME_OF_COLUMN = [signal.name for signal in SIGNALS for _ in np.ndindex(signal.shape)]
COLUMNS = len(_NAME_OF_COLUMN)
GATHERED_COLUMNS = _NAME_OF_COLUMN.index(PAIR[0].name)
SUMMED_COLUMNS = _NAME_OF_COLUMN.index(CHOSEN[0].name)
PAIR_COLUMNS = SUMMED_COLUMNS - GATHERED_COLUMNS
GAINS = np.array([signal.unit.gain for signal in SIGNALS for _ in np.ndindex(signal.shape)], np.float32)
PRIOR_COLUMN = _NAME_OF_COLUMN.index("prior")


def columns_of(chosen: Collection[str]) -> list[int]:
    """Of the signals whose name or group is among `chosen`."""
    names = {signal.name for signal in SIGNALS if signal.group in chosen or signal.name in chosen}
    return [column for column, name in enumerate(_NAME_OF_COLUMN) if name in names]
