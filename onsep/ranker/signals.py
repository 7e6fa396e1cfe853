"""What is known of a candidate. To add a signal, add a row here and fill in its field in one of the scans.

The network's inputs, the ablation and docs/signals.md are all made from this table. "The entity" is the one
that the query names, and "the link" is the query's. A turn is a snapshot in which the entity had an event.
"""

from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..learning.signal_table import Signal, SignalTable
from .kernels.structures import DECAYS, SCALES

# How an event between the entity and the candidate compares with the link.
SAME_LINK, INVERSE_LINK, SAME_SIDE, OTHER_SIDE = range(4)
LINK_KINDS = 4
_BY_SIDE = (2,)  # the candidate on the entity's side of events, then on the answer's side
EARLIER_EVENTS = 2  # of a pair, before its latest, each with its own column


class Unit(NamedTuple):
    """The network reads log(1 + gain * signal): small values about linearly, and large ones by their logarithm."""

    name: str
    gain: float
    meaning: str


# One gain for all signals cost accuracy: it hid the differences among counts, and among small shares.
TALLY = Unit("tally", 1, "A number of events.")
DECAYED = Unit("decayed", 4, "A number of events, each weighted by its age.")
SHARE = Unit("share", 2000, "A share or a likeness, which is often tiny.")
RULE = Unit("rule", 60, "A sum of reliabilities.")
RECENCY = Unit("recency", 200, "1 / sqrt(age) of an event, or 0 if there is none.")
HOW_OLD = Unit("how old", 5, "The age of an event, in hundreds.")


@frozen
class RankerSignal(Signal):
    unit: Unit


def _row(name: str, group: str, unit: Unit, meaning: str, shape: tuple[int, ...] = ()) -> RankerSignal:
    return RankerSignal(name, group, meaning, unit, shape=shape)


# Summed for every entity that a scan meets. The prior chooses the candidates from these.
GATHERED = SignalTable(
    _row("near", "pair", SHARE, "Its share of the entity's events, weighted by 1 / age: how close a partner it is."),
    _row("rule_by_age", "rules", RULE, "Those events, by their rule's reliability and by how much their age says."),
    _row("hop", "paths", SHARE, "Its share of the events of the entity's closest partners, by their closeness."),
    _row("hop_same", "paths", SHARE, "The same, where the partner reached it by the link."),
    _row("hop_rule", "rules", SHARE, "The same, weighted by the reliability of the two-hop rule."),
    _row("hop_first", "paths", SHARE, "The same, through partners that the entity reached by the link."),
    _row("hop_together", "paths", SHARE, "Its share of those events at the time when the entity last met each."),
    _row("peers", "paths", SHARE, "Its part in the latest events of the entity's peers, those with the largest hop."),
    _row("peers_same", "paths", SHARE, "The same, where it was reached by the link."),
    _row("popular", "popularity", DECAYED, "How often anyone lately reached it by the link, by 1 / sqrt(age)."),
    _row("popular_fast", "popularity", DECAYED, "The same, in the last few snapshots."),
    _row("popular_new", "novelty", DECAYED, "The same, where the two had never met."),
    _row("popular_peers", "paths", SHARE, "The same, among entities that share partners with the entity."),
    _row("recent", "popularity", DECAYED, "Its part in the latest events of any kind."),
    _row("home", "names", SHARE, "Its share of the events of names that hold one of the entity's home words."),
    _row("home_same", "names", SHARE, "The same, where it was reached by the link."),
    _row("home_partner", "names", SHARE, "How often it was the other party in those events."),
    _row("prior", "prior", SHARE, "The fixed mix that chose it as a candidate."),
)
# Summed for each of the entity's partners.
PAIR = SignalTable(
    _row(
        "direct", "pair", DECAYED, "Events with the entity, by kind of link, at six time scales.", (LINK_KINDS, SCALES)
    ),
    _row("latest", "pair", RECENCY, "The latest event with the entity, for each kind of link.", (LINK_KINDS,)),
    _row("earliest", "pair", HOW_OLD, "The first event with the entity, by the link and by any other.", (2,)),
    _row("pair_count", "pair", TALLY, "The number of events with the entity, by side.", (2,)),
    _row("earlier", "pair", RECENCY, "The second latest of them, and the third, by side.", (2, EARLIER_EVENTS)),
    _row("turns", "turns", DECAYED, "Events with the entity, by side, aged by the entity's own turns.", (2, 3)),
    _row("link_turns", "turns", DECAYED, "The same by the link, aged by the turns in which it used the link.", (3,)),
    _row("follows", "turns", DECAYED, "How often it came next after the entity's latest partner."),
    _row("rule", "rules", RULE, "Events with the entity, by their rule's reliability, at three decays.", (DECAYS,)),
    _row("rule_best", "rules", RULE, "The largest reliability / age of one such event."),
)
# Read only for the candidates that were chosen.
CHOSEN = SignalTable(
    _row("is_self", "pair", DECAYED, "1 if it is the entity itself."),
    _row("degree", "activity", TALLY, "The number of its events on each side.", _BY_SIDE),
    _row("seniority", "activity", HOW_OLD, "Its first event."),
    _row("active_fast", "activity", DECAYED, "Its latest events with anyone, in the last few snapshots.", _BY_SIDE),
    _row("active_mid", "activity", DECAYED, "The same, halving every 7 snapshots.", _BY_SIDE),
    _row("active_latest", "activity", RECENCY, "Its latest event.", _BY_SIDE),
    _row("active_span", "activity", RECENCY, "The oldest of its latest events.", _BY_SIDE),
    _row("active_long", "activity", RECENCY, "Its hundredth event from the end.", _BY_SIDE),
    _row("active_new", "novelty", TALLY, "How many of its latest events were with a new partner.", _BY_SIDE),
    _row("mutual", "turns", DECAYED, "Those that were with the entity, by 1 / their place from the end.", _BY_SIDE),
    _row("active_rule", "rules", RULE, "Those with others, weighted by how often they foretold this link."),
    _row("active_rule_fast", "rules", RULE, "The same, in the last few snapshots."),
    _row("common", "paths", SHARE, "Its latest events with the entity's partners, weighted by their closeness."),
    _row("common_fast", "paths", SHARE, "The same, in the last few snapshots."),
    _row("common_home", "names", SHARE, "Its latest events with names that hold the entity's home words."),
    _row("shared_affinity", "names", SHARE, "The affinities of the words that its name shares with the entity's."),
    _row("word_home", "names", SHARE, "How well its name fits the entity's home words."),
    _row("word_own", "names", DECAYED, "How often the entity reached names with its first word by the link."),
    _row("word_link", "names", DECAYED, "How often anyone did."),
    _row("affinity", "names", SHARE, "The largest affinity among the words of its name."),
)
SIGNALS = SignalTable(*GATHERED, *PAIR, *CHOSEN)


def _record(signals: SignalTable[RankerSignal]) -> np.dtype[np.void]:
    return np.dtype([(signal.name, np.float32, signal.shape) for signal in signals], align=True)


# The scans see a candidate as a record with these fields. The network sees the same memory as a row of numbers.
GATHERED_RECORD, PAIR_RECORD, RECORD = _record(GATHERED), _record(PAIR), _record(SIGNALS)
SIGNAL_COLUMNS, GATHERED_COLUMNS, PAIR_COLUMNS = SIGNALS.width, GATHERED.width, PAIR.width
SUMMED_COLUMNS = GATHERED_COLUMNS + PAIR_COLUMNS
GAINS = np.array([signal.unit.gain for signal in SIGNALS.by_column()], np.float32)
(PRIOR_COLUMN,) = SIGNALS.columns_of(["prior"])
