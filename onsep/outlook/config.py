"""Everything about the outlook that can be varied without editing it. The defaults were chosen on validation splits."""

import math
from typing import Any

from attrs import asdict, field, frozen

from ..settings import number

_FIT = "shapes the fit"


def _at_least(default: float, least: float, help: str) -> Any:
    return number(default, least, math.inf, help)


def _after_the_fit(default: float, least: float, most: float, help: str) -> Any:
    return number(default, least, most, help, **{_FIT: False})


def _names(given: Any) -> tuple[str, ...]:
    return tuple(filter(None, given.split("+"))) if isinstance(given, str) else tuple(given)


@frozen(kw_only=True)
class OutlookConfig:
    seed: int = number(0, 0, 2**32, "Seeds the samples and the networks.")
    without: tuple[str, ...] = field(
        default=(), converter=_names, metadata={"help": "Signals or groups of them to hide from the networks, as A+B."}
    )

    # What is learned from.
    least_events: int = _after_the_fit(500, 100, math.inf, "A log with fewer events gets smoothed rates instead.")
    least_snapshots: int = _after_the_fit(12, 8, math.inf, "So does one with fewer snapshots.")
    refit_growth: float = _after_the_fit(1.4, 1.01, 100, "It is fitted again when size times span grows by this.")
    most_events: int = _at_least(2_000_000, 1000, "Only the latest events are read.")
    origins: int = _at_least(48, 2, "Past times from which it learns to forecast.")
    first_origin: float = number(0.3, 0.0, 0.9, "How far through the events the first of them lies.")
    least_cases: int = _at_least(700, 1, "Single events drawn at each origin, before those added for the log's size.")
    most_cases: int = _at_least(10_000, 1, "The most of them.")
    partitions: int = _at_least(2, 1, "Ways to group events that are drawn at each origin.")
    cells: int = _at_least(1500, 1, "The most cells drawn from each of those.")
    empty_cell_weight: float = _at_least(0.2, 0.001, "The weight with which a cell without events is drawn.")
    most_horizons: int = _at_least(10, 1, "Parts into which the future is cut.")
    spans_per_horizon: int = _at_least(4, 2, "The log must be this many times as long as the furthest horizon.")

    # The single events that are looked at.
    past_events: int = _at_least(40_000, 1, "The most active past events.")
    other_events: int = _at_least(30_000, 1, "Those that rules and habits point at.")
    most_pairs: int = _at_least(40_000, 10, "Pairs among which those are sought.")
    searched_cells: int = _at_least(2**20, 2**12, "The most pairs times relations in that search.")
    pairs_per_new_pair: int = _at_least(4, 2, "One in so many of those pairs has never met.")
    hubs: int = _at_least(512, 2, "The busiest entities, among which paths are followed.")
    habit_weight: float = _at_least(0.1, 0, "The weight of habits in the choice, against an event's own past.")
    rule_weight: float = _at_least(0.3, 0, "The same for rules.")
    rule_relations: int = number(256, 1, 1024, "The commonest relations, which get rules.")
    rule_smoothing: float = _at_least(10.0, 0.001, "Cases' worth of the usual rate, toward which a rule is drawn.")
    blocks_per_half_life: int = _at_least(6, 1, "A burst within such a block of time counts once.")

    # The networks.
    event_width: int = _at_least(96, 2, "The first hidden layer for single events.")
    event_second_width: int = _at_least(48, 2, "The second.")
    cell_width: int = _at_least(48, 2, "The first hidden layer for any cell.")
    cell_second_width: int = _at_least(32, 2, "The second.")
    event_epochs: float = _at_least(1.5, 0.01, "Passes over the cases of single events.")
    cell_epochs: float = _at_least(5.0, 0.01, "Passes over the cases of cells.")
    least_rows: int = _at_least(30_000, 1, "Few cases are read until this many rows have been.")
    most_epochs: float = _at_least(12.0, 0.01, "But no more often than this.")
    least_batch: int = _at_least(256, 1, "Cases in an update.")
    most_batch: int = _at_least(768, 1, "A batch grows to this once there are enough updates.")
    enough_updates: int = _at_least(600, 1, "That number of updates.")
    matrix_rate: float = _at_least(0.008, 0, "The learning rate of hidden layers.")
    monotone_rate: float = _at_least(0.0075, 0, "The same in the monotone network.")
    outer_rate: float = _at_least(0.025, 0, "That of biases and output layers.")
    noise: float = _at_least(0.45, 0, "The most noise on an input in training, as a share of its spread.")
    noisy_events: int = _at_least(3000, 1, "A log with more events gets less noise.")
    hazard_clip: float = _at_least(5.0, 0.01, "The largest gradient from one case's hazard.")
    count_clip: float = _at_least(10.0, 0.01, "The same from its count.")
    hazard_power: float = number(0.2, 0.0, 1, "Events come in bursts, so a hazard starts as this power of the count.")
    rate_floor: float = _at_least(0.3, 0.001, "Events that are added to a cell's recent counts.")

    # Busy cells.
    busy_count: float = _after_the_fit(5.0, 0, math.inf, "With more events in a window, a cell's own windows count.")
    half_trusted: float = _after_the_fit(25.0, 0.001, math.inf, "At so many more, they count as much as the model.")
    busy_windows: int = _after_the_fit(12, 3, math.inf, "How many of them are read.")
    fading: float = _after_the_fit(0.4, 0.001, 1, "Each one's weight in the level, against the one after it.")

    def shaping_the_fit(self) -> dict[str, Any]:
        return asdict(self, filter=lambda attribute, _: bool(attribute.metadata.get(_FIT, True)))
