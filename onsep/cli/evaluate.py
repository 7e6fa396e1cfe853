"""`onsep evaluate`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .files import Output, new_file
from .forecasting import backtest_options, forecaster_options, load_forecaster, load_protocol, question_option
from .options import FILE, format_option
from .output import report_usage, say, say_json, say_rows
from .reading import load_events, reading_options

if TYPE_CHECKING:
    from ..records import Forecast, RelationForecast


@click.command()
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@click.option("--split", type=click.Choice(["test", "valid"]), default="test", help="The period to forecast.")
@question_option
@backtest_options
@click.option("--multi-step", is_flag=True, help="Forecast the whole period without observing any of it.")
@click.option("--predictions", type=FILE, help="Write every ranking to this JSON Lines file.")
@click.option("--report", type=FILE, help="Write a self-contained HTML report to this file.")
@click.option("--against", metavar="METHOD", help="Also run this method, and give the paired difference.")
@format_option
@reading_options
@forecaster_options
def evaluate(
    sources: tuple[str, ...],
    predictions: Path | None,
    report: Path | None,
    against: str | None,
    form: str,
    **options: Any,
) -> None:
    """Backtest a method: forecast each snapshot, then observe it."""
    from ..evaluation import backtest

    events, protocol = load_events(sources, options), load_protocol(options)
    forecaster = load_forecaster(options, events)
    rival = forecaster.variant(method=against) if against else None
    with ExitStack() as stack:
        # Opened first, so that a bad path fails before the work and not after it.
        lines, page = (
            stack.enter_context(new_file(path, kind)) if path and not options["dry_run"] else None
            for path, kind in ((predictions, Output.PREDICTIONS), (report, Output.REPORT))
        )

        def record(forecast: "Forecast | RelationForecast", answers: list[str]) -> None:
            if lines:
                print(json.dumps(forecast.to_dict() | {"answers": answers}), file=lines)

        if page:
            from ..evaluation.report import report as make_report  # matplotlib is slow to import

            title, others = ", ".join(Path(source).name for source in sources), [against] if against else []
            html, runs = make_report(forecaster, events, title, against=others, on_forecast=record, **protocol)
            page.write(html)
            run, other = runs[forecaster.method_name], runs.get(against or "")
        else:
            run = backtest.evaluate(forecaster, events, on_forecast=record, **protocol)
            other = backtest.evaluate(rival, events, **protocol) if rival else None
    result = run.to_dict()
    if other:
        result["against"] = {"method": against, "metrics": other.metrics, "paired": run.minus(other)}
    report_usage(forecaster, form)
    _show(result, form)


def _show(result: dict[str, Any], form: str) -> None:
    if form == "json":
        say_json(result)
        return
    metrics, protocol, other = result["metrics"], result["protocol"], result.get("against")
    header = ["metric", "value", "low", "high"]
    rows = [[name, metrics[name], *bounds] for name, bounds in result["intervals"].items()]
    if other:
        header += [other["method"], "difference", "difference_low", "difference_high"]
        for row in rows:
            paired = other["paired"][row[0]]
            row += [other["metrics"][row[0]], paired["difference"], *paired["interval"]]
    extras = {name: value for name, value in metrics.items() if name not in result["intervals"]}
    extras |= {f"{name}_mrr": part["mrr"] for name, part in ({"raw": result["raw"]} | result["by_direction"]).items()}
    extras |= {"consulted_share": result["usage"]["consulted_share"]} if result["model"] else {}
    rows += [[name, value] + [None] * (len(header) - 2) for name, value in extras.items()]
    if form == "table":
        say(f"{result['settings']['method']} with {result['model'] or 'no model'}")
        period = f"{protocol['split']} split, {protocol['from']} to {protocol['to']}"
        say(f"{period}; {protocol['steps']}-step; time-aware filter; 95% intervals")
    say_rows(form, header, rows)
