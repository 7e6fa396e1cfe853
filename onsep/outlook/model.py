"""One level's model: from features and estimates, through the network, to rates."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..learning.fits import State, part_of, under
from ..learning.layers import Parameters
from ..learning.signal_table import SignalTable
from .estimates import ESTIMATES
from .features import FEATURES
from .network import Inputs, pretrained
from .past import Past
from .signals import SIGNALS, Context, signals_of
from .transitions import Transitions


class Model(NamedTuple):
    parameters: Parameters
    transitions: Transitions | None

    @classmethod
    def untuned(cls) -> Model:
        return cls(pretrained(), None)

    @property
    def reads_signals(self) -> bool:
        """Only tuning can teach it that."""
        return len(self.parameters["weights0"]) > FEATURES.width

    def to_state(self) -> State:
        rules = self.transitions._asdict() if self.transitions else {}
        return under("network", self.parameters) | under("rules", rules)

    @classmethod
    def from_state(cls, state: State) -> Model:
        rules = part_of(state, "rules")
        return cls(part_of(state, "network"), Transitions(**rules) if rules else None)


def inputs_of(
    context: Context, measure: str, keys: Array, horizons: int, without: Collection[str], with_signals: bool = True
) -> Inputs:
    """For some sorted keys of the context's level."""
    panels, timeline = context.panels, context.panels.timelines[measure]
    panel = panels.of(context.level, measure)
    # Most rare cells have the same past as many others, and it is read once.
    cells = panel.cells_of(keys)
    _, firsts, alike = np.unique(panel.fingerprints(cells, context.origin), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    past = Past(panel, cells[firsts[order]], timeline, context.origin, horizons)
    inputs = Inputs.of(past, context.whole(measure, horizons), without).take(np.argsort(order)[alike])
    if not with_signals:
        return inputs
    return inputs._replace(features=np.vstack([inputs.features, signals_of(context, keys, without)]))


def require_known(names: Collection[str]) -> None:
    SignalTable(*ESTIMATES, *FEATURES, *SIGNALS).require(names)
