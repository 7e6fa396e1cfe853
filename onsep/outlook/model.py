"""What is learned for one level: its cells' rhythms, a mix of their rates, and a network that corrects the mix."""

import json
from typing import NamedTuple

import numpy as np
from attrs import frozen

from ..base.arrays import Array
from ..learning.fits import State, part_of, under
from .cells import Cells, Shrinkage
from .config import OutlookConfig
from .mixing import Estimators, Mix
from .network import Network
from .ranges import Spreads, chance_of
from .rates import NO_PAST, class_of, lagged_rates, rates_of, sizes_of, usual_of, usual_rate_weights
from .scales import Scale
from .signals import Context, network_inputs

_LARGEST_CORRECTION = 12  # of a logarithm
_SUREST_DAY = 0.995
_LEAST_COUNT = np.float32(1e-4)


class Readings(NamedTuple):
    """By cell: all that the model reads of it."""

    signals: Array
    rates: Array  # the plain estimates
    lagged: Array
    sizes: Array  # the same for amounts, or none
    classes: Array
    ahead: Array  # its own exposure in each horizon
    firsts: Array  # its hazard for each expected event, were it to go on as it has

    @property
    def of_rates(self) -> Estimators:
        return Estimators(self.rates, self.lagged)

    @property
    def of_sizes(self) -> Estimators:
        return Estimators(self.sizes, self.lagged[:, :0])

    @classmethod
    def of(cls, cells: Cells, context: Context | None, without: tuple[str, ...]) -> "Readings":
        own, unit = cells.own, cells.past.scales.unit
        sizes = np.zeros((len(cells), 0), np.float32) if cells.past.log.amount is None else sizes_of(cells)
        by_day = _sureness(own.days[1], cells.behind[Scale.SLOW] / unit) / own.day_size
        by_step = _sureness(own.steps[0], cells.behind[Scale.SLOWER]) * own.steps[0] / (own.counts[Scale.SLOWER] + 1e-9)
        firsts = np.max([by_day, by_step, own.novelty[-1] / (own.counts[Scale.SLOWER] + 1)], axis=0)
        signals = network_inputs(cells, context, without).T
        rates = rates_of(cells)
        return cls(
            signals,
            rates,
            lagged_rates(cells, usual_of(rates)),
            sizes,
            class_of(cells),
            cells.ahead,
            firsts.astype(np.float32),
        )


class Rates(NamedTuple):
    """(cells, horizons), for each unit of a cell's own exposure."""

    hazards: Array  # of its first event
    counts: Array
    amounts: Array | None  # without their signs


@frozen(eq=False)
class Model:
    shrinkages: dict[str, Shrinkage]  # by cycle
    rates: Mix
    sizes: Mix | None
    network: Network | None  # its outputs are the logarithms of corrections to the fields of `Rates`
    spreads: Spreads

    @classmethod
    def unlearned(cls, readings: Readings) -> "Model":
        horizons, sizes = readings.ahead.shape[1], readings.sizes.shape[1]
        rates = Mix.everywhere(usual_rate_weights(readings.rates.shape[1]), horizons)
        own_size = Mix.everywhere(np.eye(1, sizes, dtype=np.float32)[0], horizons) if sizes else None
        return cls({}, rates, own_size, None, Spreads.usual(horizons))

    def mixed(self, readings: Readings) -> Rates:
        counts = self.rates(readings.of_rates, readings.classes)
        amounts = self.sizes and counts * self.sizes(readings.of_sizes, readings.classes)
        return Rates(counts * readings.firsts[:, None], counts, amounts)

    def __call__(self, readings: Readings, config: OutlookConfig, unit: float) -> Rates:
        mixed = self.mixed(readings)
        if self.network is None:
            return mixed
        outputs = np.hsplit(self.network(inputs_of(readings, mixed)), 2 + (mixed.amounts is not None))
        trust = trust_in_network(mixed, config, unit)
        hazards = mixed.hazards * corrections(outputs[0])
        counts = mixed.counts * corrections(trust * outputs[1])
        # The mix knows nothing of a new cell, which must expect at least the first event that its hazard brings.
        first_events = np.diff(chance_of(np.cumsum(hazards * readings.ahead, axis=1)), prepend=np.float32(0))
        first_events[readings.classes != NO_PAST] = 0
        shortfall = np.maximum(1, first_events / (counts * readings.ahead + np.float32(1e-20)))
        amounts = None if mixed.amounts is None else mixed.amounts * corrections(trust * outputs[2]) * shortfall
        return Rates(hazards, counts * shortfall, amounts)

    def to_state(self) -> State:
        state = {"shrinkages": np.array(json.dumps(self.shrinkages)), "rates": self.rates.weights}
        state |= {"sizes": self.sizes.weights} if self.sizes else {}
        return state | self.spreads._asdict() | under("network", self.network.arrays if self.network else {})

    @classmethod
    def from_state(cls, state: State) -> "Model":
        return cls(
            {cycle: Shrinkage(*own) for cycle, own in json.loads(str(state["shrinkages"])).items()},
            Mix(state["rates"]),
            Mix(state["sizes"]) if "sizes" in state else None,
            Network(arrays) if (arrays := part_of(state, "network")) else None,
            Spreads._make(state[name] for name in Spreads._fields),
        )


def _sureness(busy: Array, stretches: Array) -> Array:
    """What comes in nearly every stretch of time is surer than a Poisson process at its rate would make it."""
    share = np.clip((busy - 0.6) / (stretches + 0.4), 1e-3, _SUREST_DAY)
    return np.asarray(-np.log1p(-share) / share)


def inputs_of(readings: Readings, mixed: Rates) -> Array:
    return np.hstack([readings.signals, np.log(mixed.counts * readings.ahead + _LEAST_COUNT)])


def trust_in_network(mixed: Rates, config: OutlookConfig, unit: float) -> Array:
    """(cells, 1). The mix carries busy cells, whose few series could only teach the network their accidents."""
    daily = mixed.counts[:, mixed.counts.shape[1] // 2, None] * np.float32(unit)
    return np.asarray(1 / (1 + daily / np.float32(config.half_trusted)))


def corrections(outputs: Array) -> Array:
    return np.asarray(np.exp(np.clip(outputs, -_LARGEST_CORRECTION, _LARGEST_CORRECTION)))
