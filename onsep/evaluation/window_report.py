"""A backtest of the outlook as one self-contained HTML page."""

from ..pages import render
from . import plots
from .window_scores import LIKELY, LISTED, OUTLOOK, OutlookEvaluation


def outlook_report(run: OutlookEvaluation, title: str = "events") -> str:
    starts, bins = [start for start, _ in run.windows], run.calibration()
    by_window = {method: run.by_window(method)[:, 0] for method in (OUTLOOK, *run.baselines)}
    return render(
        "outlook_report.html",
        title=title,
        run=run.to_dict(),
        listed=LISTED,
        likely=LIKELY,
        over_time=plots.lines(starts, by_window, "average precision"),
        calibration=plots.calibration(bins, "stated chance", "share that happened") if len(bins) else None,
    )
