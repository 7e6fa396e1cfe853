"""Forecast events from a timestamped log of (subject, relation, object)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .briefing.brief import brief as brief
    from .briefing.records import Briefing as Briefing
    from .data.events import Events as Events
    from .data.history import History as History
    from .data.history import Key as Key
    from .errors import OnsepError as OnsepError
    from .evaluation.backtest import evaluate as evaluate
    from .evaluation.ranks import Evaluation as Evaluation
    from .evaluation.record import Scorecard as Scorecard
    from .evaluation.record import record as record
    from .evaluation.record import score as score
    from .evaluation.report import report as report
    from .evaluation.trials import Trial as Trial
    from .evaluation.trials import sweep as sweep
    from .evaluation.window_report import outlook_report as outlook_report
    from .evaluation.window_scores import OutlookEvaluation as OutlookEvaluation
    from .evaluation.windows import evaluate_outlook as evaluate_outlook
    from .forecaster import Forecaster as Forecaster
    from .io.read import example_events as example_events
    from .io.read import read_events as read_events
    from .io.store import Store as Store
    from .io.summary import info as info
    from .methods.protocol import Extras as Extras
    from .methods.protocol import Method as Method
    from .methods.protocol import Setup as Setup
    from .outlook.records import Outlook as Outlook
    from .outlook.records import Prospect as Prospect
    from .probability import Parts as Parts
    from .records import Evidence as Evidence
    from .records import Forecast as Forecast
    from .records import PairQuery as PairQuery
    from .records import Query as Query
    from .records import RelationForecast as RelationForecast
    from .rules import Influence as Influence
    from .rules import Rule as Rule
    from .rules import read_rules as read_rules
    from .scoring.cache import CachedScorer as CachedScorer
    from .scoring.scorer import Declined as Declined
    from .scoring.scorer import LogitScorer as LogitScorer
    from .scoring.scorer import Request as Request
    from .scoring.scorer import Scores as Scores
    from .scoring.scorer import TooLong as TooLong
    from .settings import Settings as Settings

# Imported on first use, so that `onsep --help` does not wait for numpy.
_HOMES = {
    "Briefing": "briefing.records",
    "CachedScorer": "scoring.cache",
    "Declined": "scoring.scorer",
    "Evaluation": "evaluation.ranks",
    "Events": "data.events",
    "Evidence": "records",
    "Extras": "methods.protocol",
    "Forecast": "records",
    "Forecaster": "forecaster",
    "History": "data.history",
    "Influence": "rules",
    "Key": "data.history",
    "LogitScorer": "scoring.scorer",
    "Method": "methods.protocol",
    "OnsepError": "errors",
    "Outlook": "outlook.records",
    "OutlookEvaluation": "evaluation.window_scores",
    "PairQuery": "records",
    "Parts": "probability",
    "Prospect": "outlook.records",
    "Query": "records",
    "RelationForecast": "records",
    "Request": "scoring.scorer",
    "Rule": "rules",
    "Scorecard": "evaluation.record",
    "Scores": "scoring.scorer",
    "Settings": "settings",
    "Setup": "methods.protocol",
    "Store": "io.store",
    "TooLong": "scoring.scorer",
    "Trial": "evaluation.trials",
    "brief": "briefing.brief",
    "evaluate": "evaluation.backtest",
    "evaluate_outlook": "evaluation.windows",
    "example_events": "io.read",
    "info": "io.summary",
    "outlook_report": "evaluation.window_report",
    "read_events": "io.read",
    "read_rules": "rules",
    "record": "evaluation.record",
    "report": "evaluation.report",
    "score": "evaluation.record",
    "sweep": "evaluation.trials",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'onsep' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
