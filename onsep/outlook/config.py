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

    holidays: str | None = field(default=None, metadata={"help": "A country or a region, such as US or DE-BY."})

    # What is learned from.
    least_events: int = _after_the_fit(300, 50, math.inf, "A short log with fewer events gets smoothed rates instead.")
    least_steps: int = _after_the_fit(12, 8, math.inf, "So does any with events in fewer steps.")
    refit_growth: float = _after_the_fit(1.4, 1.01, 100, "It is fitted again when size times span grows by this.")
    most_events: int = _at_least(3_000_000, 1000, "Cells are read from the latest rows. The calendar reads all.")
    origins: int = _at_least(32, 2, "The fewest past times from which a level learns to forecast.")
    most_origins: int = number(200, 2, 10_000, "The most, for a level with few cells.")
    small_level_cases: int = _at_least(1800, 1, "A level with very few cells gets origins for this many cases.")
    event_origins: int = number(64, 2, 10_000, "The most for single events between two entities.")
    first_origin: float = number(0.25, 0.0, 0.9, "How far through the events the first of them lies.")
    origin_power: float = _at_least(1.3, 0.1, "Above 1, they lie more densely of late.")
    case_half_life: float = _at_least(3.0, 0.001, "Of a case's weight, as a share of the log's span.")
    least_cases: int = _at_least(700, 1, "Cells drawn at each origin, before those added for the log's size.")
    event_cases: int = _at_least(240_000, 1, "The most cases of single events that rules bear on.")
    cell_cases: int = _at_least(80_000, 1, "The most of any other level.")
    faint_weight: float = _at_least(0.2, 0.001, "The weight with which a cell without recent events is drawn.")
    most_horizons: int = _at_least(10, 3, "Parts into which the future is cut.")
    spans_per_horizon: int = _at_least(3, 2, "The log must be this many times as long as the furthest horizon.")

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
    rule_events: int = _at_least(400_000, 100, "The latest events, on which rules are measured.")
    rule_smoothing: float = _at_least(10.0, 0.001, "Cases' worth of the usual rate, toward which a rule is drawn.")
    blocks_per_half_life: int = _at_least(6, 1, "A burst within such a block of time counts once.")

    # The mix of rates.
    mix_cases: int = _at_least(30_000, 1, "The most cases from which it is fitted.")
    merit_power: float = _at_least(12.0, 0, "With which an estimate's first weight falls as its error rises.")
    mix_spread: float = _at_least(0.1, 1e-6, "How far a level's weight is expected to lie from its first.")
    class_spread: float = _at_least(0.08, 1e-6, "And a class's from its level's.")
    overlap: float = _at_least(2.0, 0, "Origins within so many horizons of each other count as one.")
    mix_prior: float = _at_least(3.0, 0, "Events that speak for the weights with which those start.")
    optimism: float = _at_least(14.0, 0, "With so few independent cases, the fitted variance is doubled.")
    group_strength: float = _at_least(5.0, 0.001, "Days with events before a group's rhythm outweighs the log's.")

    # The networks.
    least_network_cases: int = _at_least(1500, 1, "With fewer cases, a network corrects only the hazards.")
    event_width: int = _at_least(96, 2, "The first hidden layer for single events. The second is half as wide.")
    cell_width: int = _at_least(48, 2, "The same for other levels.")
    event_epochs: float = _at_least(2.0, 0.01, "Passes over the cases of single events.")
    cell_epochs: float = _at_least(2.0, 0.01, "Passes over those of other levels.")
    least_rows: int = _at_least(30_000, 1, "Few cases are read until this many rows have been.")
    most_epochs: float = _at_least(6.0, 0.01, "But no more often than this.")
    least_batch: int = number(256, 1, 2048, "Cases in an update.")
    most_batch: int = number(768, 1, 2048, "A batch grows to this once there are enough updates.")
    enough_updates: int = _at_least(500, 1, "That number of updates.")
    matrix_rate: float = _at_least(0.016, 0, "The learning rate of hidden layers.")
    outer_rate: float = _at_least(0.01, 0, "That of biases and output layers.")
    noise: float = _at_least(0.7, 0, "The most noise on an input in training, as a share of its spread.")
    noisy_events: int = _at_least(300, 1, "A log with more distinct events gets less noise.")
    network_recency: float = _at_least(0.5, 0, "The power to which a case's weight is raised in training.")
    hazard_clip: float = _at_least(5.0, 0.01, "The largest gradient from one case's hazard.")
    count_clip: float = _at_least(100.0, 0.01, "The same from its count.")
    count_shape: float = _at_least(4.0, 0.01, "Of the negative binomial loss on counts.")
    count_weight: float = _at_least(0.3, 0, "Of that loss, beside the hazards'.")
    half_trusted: float = _at_least(3.0, 0.001, "At so many events a day, a correction to a count is halved.")

    # Shifts.
    shift_evidence: float = _after_the_fit(25.0, 1, math.inf, "The F statistic at which one is as likely as not.")
    shift_sharpness: float = _after_the_fit(4.0, 0.1, 100, "The power of that with which its odds rise.")
    shift_doubt: float = _after_the_fit(2.0, 0, 100, "The weight of a level's swings against a rise.")
    shift_margin: float = _after_the_fit(1.0, 0, 100, "Standard errors by which a forecast may lag behind one.")

    # Groups and ranges.
    new_share: float = _after_the_fit(0.7, 0, 10, "The events of new cells, beside those that were new of late.")
    swapped_share: float = _after_the_fit(0.35, 0, 1, "The share of them that reverse a known pair, if any can.")
    chance_share: float = _after_the_fit(0.07, 0, 1, "Those that join any names by chance, beside them.")
    new_hazard: float = _after_the_fit(0.7, 0, 1, "The hazard that each of those adds.")
    group_scale: float = _after_the_fit(3.0, 0.01, math.inf, "The hazard at which a further member adds half its own.")
    least_group_hazard: float = _after_the_fit(0.1, 0, 1, "The least share of its own that it adds.")
    scatter_prior: float = _after_the_fit(
        6.0, 0.01, math.inf, "Windows before a cell's own scatter outweighs its level's."
    )
    scatter_fading: float = _after_the_fit(0.95, 0.01, 1, "Each one's weight, against the one after it.")
    flare_swings: float = _after_the_fit(2.0, 0, 100, "Added to a level's swings where a cell is above its usual.")
    scatter_gain: float = _after_the_fit(1.4, 0.01, 100, "A forecast's squared error, beside that scatter.")

    def shaping_the_fit(self) -> dict[str, Any]:
        return asdict(self, filter=lambda attribute, _: bool(attribute.metadata.get(_FIT, True)))
