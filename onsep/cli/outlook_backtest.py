"""`onsep evaluate --within`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .files import Output, new_file
from .forecasting import load_forecaster
from .options import Options
from .outlook import load_pattern
from .output import report_usage, say, say_json, say_rows

if TYPE_CHECKING:
    from ..data.events import Events


def evaluate_windows(events: "Events", title: str, report: Path | None, form: str, options: Options) -> None:
    from ..evaluation.windows import evaluate_outlook

    pattern, forecaster = load_pattern(options), load_forecaster(options | {"method": "frequency"})
    with new_file(report, Output.REPORT) if report and not options["dry_run"] else nullcontext() as page:
        protocol = {name: options[name] for name in ("split", "start", "end", "windows")}
        run = evaluate_outlook(forecaster, events, options["within"], progress=True, **protocol, **pattern)
        result = run.to_dict()
        if page:
            from ..evaluation.window_report import outlook_report  # matplotlib is slow to import

            page.write(outlook_report(run, title))
    report_usage(forecaster, form)
    if form == "json":
        say_json(result)
    else:
        _show(result, form)


def _show(result: dict[str, Any], form: str) -> None:
    metrics, protocol, rows = result["metrics"], result["protocol"], list[tuple[object, ...]]()
    for name in [name for name in metrics if name != "windows"]:
        rows.append((name, "outlook", metrics[name], None, None, None))
        for method, baseline in result["baselines"].items():
            paired = baseline["paired"].get(name, {"difference": None, "interval": [None, None]})
            rows.append(
                (name * (form == "csv"), method, baseline["metrics"][name], paired["difference"], *paired["interval"])
            )
    if form == "table":
        say(f"outlook for {protocol['pattern']}, by {protocol['by']}, with {result['model'] or 'no model'}")
        period = f"{protocol['from']} to {protocol['to']}"
        say(f"{metrics['windows']} windows of {protocol['within']}, {period}; 95% intervals")
    say_rows(form, ("metric", "method", "value", "outlook_minus_it", "low", "high"), rows)
    if form == "table":
        say("Lower is better for brier, log_score, interval_score and calibration_error.")
