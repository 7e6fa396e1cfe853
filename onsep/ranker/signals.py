"""What is known of a candidate. To add a signal, add a row here and fill in its field in one of the scans.

The network's inputs, the ablation and docs/signals.md are all made from this table. "The entity" is the one
that the query names, and "the link" is the query's.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from .ages import DECAYS, SCALES

# How an event between the entity and the candidate compares with the link.
SAME_LINK, INVERSE_LINK, SAME_SIDE, OTHER_SIDE = range(4)
KINDS = 4
_BY_SIDE = (2,)  # the candidate on the entity's side of events, then on the answer's side


class Signal(NamedTuple):
    name: str
    group: str
    meaning: str
    shape: tuple[int, ...] = ()


# Summed for every entity that a scan meets. The prior chooses the candidates from these.
GATHERED = (
    Signal("direct", "pair", "Events with the entity, for each kind of link, at five time scales.", (KINDS, SCALES)),
    Signal("latest", "pair", "1 / the age of the latest event with the entity, for each kind of link.", (KINDS,)),
    Signal("earliest", "pair", "The age of the first event with the entity, by the link and by any other.", (2,)),
    Signal("near", "pair", "Its share of the entity's events, weighted by 1 / age: how close a partner it is."),
    Signal("near_fast", "pair", "Events with the entity in the last few snapshots."),
    Signal(
        "rule", "rules", "Events with the entity, weighted by their rule's reliability, at three decays.", (DECAYS,)
    ),
    Signal("rule_best", "rules", "The largest reliability / age of one such event."),
    Signal("rule_by_age", "rules", "Those events, weighted by reliability and by how often their age proved right."),
    Signal("hop", "paths", "Its share of the events of the entity's closest partners, weighted by their closeness."),
    Signal("hop_fast", "paths", "The same, in the last few snapshots."),
    Signal("hop_same", "paths", "The same, where the partner reached it by the link."),
    Signal("hop_rule", "rules", "The same, weighted by the reliability of the two-hop rule."),
    Signal("hop_first", "paths", "The same, through partners that the entity reached by the link."),
    Signal("popular", "popularity", "How often anyone reached it by the link, weighted by 1 / sqrt(age)."),
    Signal("popular_fast", "popularity", "The same, in the last few snapshots."),
    Signal("popular_peers", "paths", "The same, among entities that share partners with the entity."),
    Signal("popular_home", "names", "The same, among entities whose names hold the entity's home words."),
    Signal("popular_kin", "names", "The same, among entities whose names start with the entity's first word."),
    Signal("recent", "popularity", "Its part in the latest events of any kind."),
    Signal("home", "names", "Its share of the events of names that hold one of the entity's home words."),
    Signal("home_same", "names", "The same, where it was reached by the link."),
    Signal("home_partner", "names", "How often it was the other party in those events."),
    Signal("home_partner_same", "names", "The same, where it was reached by the link."),
    Signal("prior", "prior", "The fixed mix that chose it as a candidate."),
)
# Read only for the candidates that were chosen.
CHOSEN = (
    Signal("is_self", "pair", "1 if it is the entity itself."),
    Signal("degree", "activity", "The number of its events on each side, in hundreds.", _BY_SIDE),
    Signal("active_fast", "activity", "Its events with anyone in the last few snapshots.", _BY_SIDE),
    Signal("active_mid", "activity", "The same, halving every 7 snapshots.", _BY_SIDE),
    Signal("active_latest", "activity", "1 / the age of its latest event.", _BY_SIDE),
    Signal("active_span", "activity", "1 / the age of the oldest of its latest events.", _BY_SIDE),
    Signal("active_rule", "rules", "Its latest events with others, weighted by how often they foretold this link."),
    Signal("active_rule_fast", "rules", "The same, in the last few snapshots."),
    Signal("active_same", "activity", "In how many of its latest events it was reached by the link."),
    Signal("active_same_latest", "activity", "1 / the age of the latest of those."),
    Signal("seniority", "activity", "The age of its first event."),
    Signal("common", "paths", "Its latest events with the entity's partners, weighted by their closeness."),
    Signal("common_fast", "paths", "The same, in the last few snapshots."),
    Signal("common_home", "names", "Its latest events with names that hold the entity's home words."),
    Signal("shared_words", "names", "How many words its name shares with the entity's."),
    Signal("shared_affinity", "names", "The same, weighted by each word's affinity."),
    Signal("word_home", "names", "How well its name fits the entity's home words."),
    Signal("word_own", "names", "How often the entity reached names with its first word by the link."),
    Signal("word_link", "names", "How often anyone did."),
    Signal("word_kin", "names", "How often names that start as the entity's does did."),
    Signal("affinity", "names", "The largest affinity among the words of its name."),
)
SIGNALS = GATHERED + CHOSEN


def _record(signals: Sequence[Signal]) -> np.dtype[np.void]:
    return np.dtype([(signal.name, np.float32, signal.shape) for signal in signals], align=True)


# The scans see a candidate as a record with these fields. The network sees the same memory as a row of numbers.
GATHERED_RECORD, RECORD = _record(GATHERED), _record(SIGNALS)
_NAME_OF_COLUMN = [signal.name for signal in SIGNALS for _ in np.ndindex(signal.shape)]
COLUMNS = len(_NAME_OF_COLUMN)
PRIOR_COLUMN = _NAME_OF_COLUMN.index("prior")


def columns_of(groups: Collection[str]) -> list[int]:
    names = {signal.name for signal in SIGNALS if signal.group in groups}
    return [column for column, name in enumerate(_NAME_OF_COLUMN) if name in names]
