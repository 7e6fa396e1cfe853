"""Forecast events from a timestamped log of (subject, relation, object)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.events import Events as Events
    from .errors import OnsepError as OnsepError
    from .evaluation.backtest import evaluate as evaluate
    from .evaluation.trials import sweep as sweep
    from .forecast.records import Forecast as Forecast
    from .forecast.records import Query as Query
    from .forecaster import Forecaster as Forecaster
    from .io.read import example_events as example_events
    from .io.read import read_events as read_events
    from .io.store import Store as Store
    from .rules.base import read_rules as read_rules
    from .scoring.cache import CachedScorer as CachedScorer
    from .scoring.scorer import LogitScorer as LogitScorer
    from .scoring.scorer import Request as Request
    from .scoring.scorer import Scores as Scores
    from .scoring.scorer import TooLong as TooLong
    from .settings import Settings as Settings

# Imported on first use, so that `onsep --help` does not wait for numpy.
_HOMES = {
    "CachedScorer": "scoring.cache",
    "Events": "data.events",
    "Forecast": "forecast.records",
    "Forecaster": "forecaster",
    "LogitScorer": "scoring.scorer",
    "OnsepError": "errors",
    "Query": "forecast.records",
    "Request": "scoring.scorer",
    "Scores": "scoring.scorer",
    "Settings": "settings",
    "Store": "io.store",
    "TooLong": "scoring.scorer",
    "evaluate": "evaluation.backtest",
    "example_events": "io.read",
    "read_events": "io.read",
    "read_rules": "rules.base",
    "sweep": "evaluation.trials",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'onsep' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
