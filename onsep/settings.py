"""Every hyperparameter of the methods that say who, in one validated record. Names follow the paper."""

import math
from numbers import Integral, Real
from typing import Any

from attrs import Attribute, field, frozen

from .errors import InputError

METHODS = ("plus", "onsep", "icl", "frequency", "recency", "popularity")
METHOD_GROUP = "onsep.methods"  # entry points that add to those
MINING = ("k", "alpha", "theta", "beta", "mining_budget")  # settings that only mining reads
PROMPTS = ("compact", "paper", "names")


def number(default: float, low: float, high: float, help: str, **metadata: Any) -> Any:
    """A field that holds a number within bounds. It must be whole if its default is."""
    whole = isinstance(default, int)

    def check(_: object, attribute: Attribute[float], value: Any) -> None:
        numeric = isinstance(value, Integral if whole else Real)
        if not numeric or not low <= value <= high or value == math.inf:
            span = f"{low} or more" if high == math.inf else f"from {low} to {high}"
            kind = "a whole number" if whole else "a number"
            raise InputError(f"{attribute.name.rstrip('_')} must be {kind}, {span}, not {value!r}.")

    return field(default=default, validator=check, metadata={"help": help, **metadata})


def _choice(default: str, choices: tuple[str, ...], help: str) -> Any:
    def check(_: object, attribute: Attribute[str], value: str) -> None:
        if value not in choices:
            raise InputError(f"{attribute.name} must be one of {', '.join(choices)}, not {value!r}.")

    return field(default=default, validator=check, metadata={"help": help, "choices": choices})


def _check_method(_: object, attribute: Attribute[str | None], value: str | None) -> None:
    if value is not None and value not in METHODS:
        from importlib.metadata import entry_points  # scanning them is too slow for every start

        if value not in (added := sorted(entry_points(group=METHOD_GROUP).names)):
            raise InputError(f"method must be one of {', '.join([*METHODS, *added])}, not {value!r}.")


@frozen(kw_only=True)
class Settings:
    method: str | None = field(
        default=None,
        validator=_check_method,
        metadata={
            "help": f"How to forecast: {', '.join(METHODS)}, or a method that a plugin adds.  "
            "[default: onsep with a --backend, and else plus]"
        },
    )
    prompt: str = _choice("compact", PROMPTS, "How the model is asked. Only names sends it the names of entities.")
    history_length: int = number(100, 1, 10_000, "L, the most events in a chain.")
    lambda_: float = number(0.1, 0, 1, "Weight of the long-term branch (eq. 6).")
    k: int = number(10, 0, math.inf, "Causes kept from each causal selection. 0 is no selection, and keeps all.")
    alpha: float = number(0.1, 0, 1, "Weight of the model against coverage (eq. 3).")
    theta: float = number(0.25, 0, 1, "Weight of a rule's earlier confidence (eq. 4).")
    beta: float = number(0.2, 0, math.inf, "Growth of a rule that is seen again (eq. 5).")
    conf_min: float = number(0.3, 0, 1, "Rules under this confidence are dropped.")
    mining_budget: int = number(100, 0, math.inf, "Most prompts spent on learning from a file's history.")
    closeness: float = number(
        0.85, 0, 1, "plus consults the model if the runner-up has this share of the leader's probability. 0 is always."
    )
    ranker_seed: int = number(0, 0, 2**32, "Seeds the ranker of plus.")
    networks: int = number(1, 1, 16, "plus averages this many networks: steadier, and that many times as slow to fit.")
