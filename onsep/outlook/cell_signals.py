"""What is known of a cell.

Every signal here can only grow when the cell takes in more events. A network whose weights are all positive
therefore never gives a group a lower chance than a part of it.
"""

import numpy as np

from ..data.index import ranges_of
from ..data.links import SIDES, link_of
from .grain import Field, Grain
from .log import NONE, Array, Triples, distinct, places, starts_of_runs, sums_at, sums_by
from .past import Past
from .scales import FAST, FASTEST, MIDDLE, SLOWER, SLOWEST
from .transitions import JUDGED, LATER, SOON, Transitions

_BLOCKS_PER_HALF_LIFE = 6
# Each rule signal reads the pair's events at a half-life, through one of the tables.
_RULE_SIGNALS = ((FASTEST, SOON), (MIDDLE, SOON), (SLOWER, LATER), (MIDDLE, JUDGED))
_CHUNK = 2**22


def cell_signals(past: Past, grain: Grain, keys: Array, transitions: Transitions) -> Array:
    """(signals, cells), for sorted and distinct `keys`."""
    forward, backward = past.triples, past.triples.reversed()
    cell_of = places(keys, grain.keys(forward))
    pairs = grain.pair_of(keys)
    pairs_of = [places(distinct(pairs), grain.pair_keys(triples)) for triples in (forward, backward)]
    pair_of_cell = np.cumsum(starts_of_runs(pairs)) - 1
    return np.vstack(
        [
            _sums(cell_of, past.counts, len(keys)),
            block_counts(past, [cell_of[past.triple_of]], len(keys)),
            _sums(places(keys, grain.keys(backward)), past.counts, len(keys)),
            *(_sums(rows, past.counts, len(keys))[:, pair_of_cell] for rows in pairs_of),
            block_counts(past, [rows[past.triple_of] for rows in pairs_of], len(keys))[:, pair_of_cell],
            _rule_mass(past, grain, keys, transitions, pairs_of, pair_of_cell),
            _breadth(past, grain, grain.groups_of(keys)),
        ]
    )


def _sums(rows: Array, values: Array, size: int) -> Array:
    used = np.flatnonzero(rows != NONE)
    return sums_by(rows[used], values.take(used, axis=1), size)


def block_counts(past: Past, rows_of_events: list[Array], size: int) -> Array:
    """Decayed counts in which a burst counts once: of the blocks of time with any event. Then the latest's 1 / age."""
    is_new_time = starts_of_runs(past.log.time)
    ages, step = past.origin - past.log.time[is_new_time], np.cumsum(is_new_time) - 1
    # Rows and steps in one number, since sorting plain numbers is far quicker than finding their order.
    packed = distinct(np.concatenate([(rows << 32 | step)[rows != NONE] for rows in rows_of_events]))
    row, step = packed >> 32, packed & 0xFFFFFFFF
    half_lives, counts = past.scales.half_lives, []
    for half_life in half_lives:
        length = max(half_lives[FASTEST], half_life / _BLOCKS_PER_HALF_LIFE)
        block = ((ages - 1) / length).astype(np.int32)
        firsts = np.flatnonzero(starts_of_runs(row, block[step]))
        counts.append(np.bincount(row[firsts], np.exp2(-block * length / half_life)[step[firsts]], size))
    latest = np.zeros(size)
    latest[row] = (half_lives[FASTEST] / ages)[step]  # the last write wins
    return np.array([*counts, latest], np.float32)


def _rule_mass(
    past: Past, grain: Grain, keys: Array, transitions: Transitions, pairs_of: list[Array], pair_of_cell: Array
) -> Array:
    """How strongly the earlier events of a cell's pairs point at its relations."""
    slot = transitions.slots(past.log.relations).group_of[past.triples.relation]
    links = transitions.tables.shape[1]
    effects, effect_of_cell = np.unique(grain.groups_of(keys).relation, return_inverse=True)
    members = grain.relation.group_of[transitions.relations, None] == effects
    tables = transitions.tables @ members.astype(np.float32)

    # The weight of each link for each pair of groups, with a pair's links side by side.
    used = [np.flatnonzero((rows != NONE) & (slot != NONE)) for rows in pairs_of]
    causes = np.concatenate([pairs_of[side][used[side]] * links + link_of(slot[used[side]], side) for side in SIDES])
    causes, cause_of = np.unique(causes, return_inverse=True)
    half_lives = [half_life for half_life, _ in _RULE_SIGNALS]
    weights = sums_by(cause_of, past.counts[half_lives].take(np.concatenate(used), axis=1), len(causes))
    starts = causes.searchsorted(pair_of_cell * links)
    sizes = causes.searchsorted((pair_of_cell + 1) * links) - starts
    table_rows = causes % links * len(effects)

    mass = np.zeros((len(_RULE_SIGNALS), len(keys)), np.float32)
    cuts = np.cumsum(sizes).searchsorted(np.arange(_CHUNK, sizes.sum(), _CHUNK))
    for cells in np.split(np.arange(len(keys)), cuts):
        cells = cells[sizes[cells] > 0]
        cause = ranges_of(starts[cells], sizes[cells])
        entry = table_rows[cause] + effect_of_cell[cells].repeat(sizes[cells])
        firsts = np.cumsum(sizes[cells]) - sizes[cells]
        for signal, (_, table) in enumerate(_RULE_SIGNALS):
            if len(cells) and tables[table].any():
                mass[signal, cells] = np.add.reduceat(weights[signal][cause] * tables[table].ravel()[entry], firsts)
    return mass


def _breadth(past: Past, grain: Grain, groups: Triples) -> Array:
    """What a cell would get if its subjects and objects met at random, which is all there is for a new pair."""
    everyone = np.ones(past.log.entities, np.bool_)
    # Its pairs, as products of subjects and objects that do not overlap.
    parts = [(everyone, everyone)]
    if grain.involved is not None:
        parts = [(grain.involved, everyone), (~grain.involved, grain.involved)]
    total = past.counts[SLOWER].sum() + 1
    signals = np.zeros((5, len(groups.subject)))
    for subjects, objects in parts:
        doers, doing, doer_count = _side(past, grain, grain.subject.only(subjects), past.triples, groups)
        getters, getting, getter_count = _side(
            past, grain, grain.object.only(objects), past.triples.reversed(), groups.reversed()
        )
        products = [doers * getters, doing * getters, doers * getting, doing * getting]
        signals += [*(product / total for product in products), doer_count * getter_count]
    shares = [
        grain.relation.totals(past.by_relation[scale]) / (past.counts[scale].sum() + 1) for scale in (FAST, SLOWEST)
    ]
    return np.vstack([signals, *(share[groups.relation] for share in shares)]).astype(np.float32)


def _side(past: Past, grain: Grain, ends: Field, triples: Triples, groups: Triples) -> tuple[Array, Array, Array]:
    """For each cell's subjects: their events, those of the cell's relations, and how many of them have any."""
    activity = (past.as_subject if triples.subject is past.triples.subject else past.as_object)[SLOWER]
    end, relation = ends.group_of[triples.subject], grain.relation.group_of[triples.relation]
    keys = np.where((end != NONE) & (relation != NONE), end * grain.relation.groups + relation, NONE)
    (own,) = sums_at(keys, past.counts[[SLOWER]], groups.subject * grain.relation.groups + groups.relation)
    return ends.totals(activity)[groups.subject], own, ends.totals(activity > 0)[groups.subject]
