"""Forecast events from a timestamped log of (subject, relation, object)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    __version__: str
    from .base.probability import Parts as Parts
    from .briefing.compose import brief as brief
    from .briefing.records import Scorecard as Scorecard
    from .briefing.sections import Briefing as Briefing
    from .briefing.track_record import record as record
    from .briefing.track_record import score as score
    from .data.history import History as History
    from .data.history import Key as Key
    from .errors import OnsepError as OnsepError
    from .evaluation.backtest import evaluate as evaluate
    from .evaluation.ranks import Evaluation as Evaluation
    from .evaluation.reports import outlook_report as outlook_report
    from .evaluation.reports import report as report
    from .evaluation.trials import Trial as Trial
    from .evaluation.trials import sweep as sweep
    from .evaluation.trials import sweep_outlook as sweep_outlook
    from .evaluation.window_results import OutlookEvaluation as OutlookEvaluation
    from .evaluation.windows import evaluate_outlook as evaluate_outlook
    from .forecaster import Forecaster as Forecaster
    from .methods.protocol import Extras as Extras
    from .methods.protocol import Method as Method
    from .methods.protocol import Setup as Setup
    from .outlook import OutlookConfig as OutlookConfig
    from .reading.rows import Events as Events
    from .results.forecasts import Evidence as Evidence
    from .results.forecasts import Forecast as Forecast
    from .results.forecasts import PairQuery as PairQuery
    from .results.forecasts import Query as Query
    from .results.forecasts import RelationForecast as RelationForecast
    from .results.outlooks import Outlook as Outlook
    from .results.outlooks import Prospect as Prospect
    from .results.rules import Influence as Influence
    from .results.rules import Rule as Rule
    from .results.rules import read_rules as read_rules
    from .results.surprises import Unusual as Unusual
    from .scoring.cache import CachedScorer as CachedScorer
    from .scoring.scorer import Declined as Declined
    from .scoring.scorer import LogitScorer as LogitScorer
    from .scoring.scorer import Request as Request
    from .scoring.scorer import Scores as Scores
    from .scoring.scorer import TooLong as TooLong
    from .scoring.uniform import UniformScorer as UniformScorer
    from .settings import Settings as Settings
    from .store.sources import example_events as example_events
    from .store.sources import read_events as read_events
    from .store.store import Store as Store
    from .store.store import info as info

# Imported on first use, so that `onsep --help` does not wait for numpy.
_HOMES = {
    "Briefing": "briefing.sections",
    "CachedScorer": "scoring.cache",
    "Declined": "scoring.scorer",
    "Evaluation": "evaluation.ranks",
    "Events": "reading.rows",
    "Evidence": "results.forecasts",
    "Extras": "methods.protocol",
    "Forecast": "results.forecasts",
    "Forecaster": "forecaster",
    "History": "data.history",
    "Influence": "results.rules",
    "Key": "data.history",
    "LogitScorer": "scoring.scorer",
    "Method": "methods.protocol",
    "OnsepError": "errors",
    "Outlook": "results.outlooks",
    "OutlookConfig": "outlook",
    "OutlookEvaluation": "evaluation.window_results",
    "PairQuery": "results.forecasts",
    "Parts": "base.probability",
    "Prospect": "results.outlooks",
    "Query": "results.forecasts",
    "RelationForecast": "results.forecasts",
    "Request": "scoring.scorer",
    "Rule": "results.rules",
    "Scorecard": "briefing.records",
    "Scores": "scoring.scorer",
    "Settings": "settings",
    "Setup": "methods.protocol",
    "Store": "store.store",
    "TooLong": "scoring.scorer",
    "Trial": "evaluation.trials",
    "UniformScorer": "scoring.uniform",
    "Unusual": "results.surprises",
    "brief": "briefing.compose",
    "evaluate": "evaluation.backtest",
    "evaluate_outlook": "evaluation.windows",
    "example_events": "store.sources",
    "info": "store.store",
    "outlook_report": "evaluation.reports",
    "read_events": "store.sources",
    "read_rules": "results.rules",
    "record": "briefing.track_record",
    "report": "evaluation.reports",
    "score": "briefing.track_record",
    "sweep": "evaluation.trials",
    "sweep_outlook": "evaluation.trials",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'onsep' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
