"""`onsep evaluate`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..base.words import counted
from ..data.fields import AMOUNT, MEASURES
from .backend import report_usage
from .forecasting import (
    backtest_options,
    forecaster_options,
    load_forecaster,
    load_outlook_forecaster,
    load_protocol,
    question_option,
)
from .options import COUNT, FILE, Options, figures_format_option
from .outlook import PATTERN, at_least_option, calendar_options, load_pattern, pattern_options, plot_option
from .output import note, say, say_heading, say_json, say_rows
from .output_files import Output, new_file, new_plot
from .reading import load_events, reading_options
from .watchlist import load_narrowing, narrowing_options, read_watchlist, spelled

if TYPE_CHECKING:
    from ..reading.rows import Events

_FOR_RANKINGS = (
    *("question", "direction", "queries", "candidates", "only_new", "sample", "max_events", "multi_step", "frozen"),
    *("tgb", "against", "method", "rules", "backend", "dry_run", "templates", "trace"),
)
_FOR_WINDOWS = (*PATTERN, "windows", "measure", "at_least", "holidays", "calendar", "plot")
windows_option = click.option("--windows", type=COUNT, default=12, help="With --within: the most windows to forecast.")


@click.command()
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@click.option("--split", type=click.Choice(["test", "valid"]), default="test", help="The period to forecast.")
@click.option("--from", "start", metavar="TIME", help="Start the period here instead.")
@click.option("--to", "end", metavar="TIME", help="End the period here instead.")
@question_option
@click.option("--direction", type=click.Choice(["both", "object", "subject"]), help="What to ask for.  [default: both]")
@click.option("--queries", type=FILE, help="Score only the questions of this CSV watchlist.")
@narrowing_options
@click.option("--frozen", is_flag=True, help="Learn no weights after the training split.")
@click.option("--tgb", is_flag=True, help="Use the Temporal Graph Benchmark's splits and ranks, frozen.")
@click.option("--within", metavar="SPAN", help="Backtest the outlook, on windows of this length.")
@windows_option
@click.option(
    "--measure",
    type=click.Choice(MEASURES),
    help="What the verdict and --at-least speak of.  [default: any amount, or with --at-least the count]",
)
@at_least_option
@calendar_options
@pattern_options
@backtest_options
@click.option("--multi-step", is_flag=True, help="Forecast the whole period without observing any of it.")
@click.option("--predictions", type=FILE, help="Write every forecast, with what happened, to this JSON Lines file.")
@plot_option
@click.option("--report", type=FILE, help="Write a self-contained HTML report to this file.")
@click.option(
    "--against",
    metavar="METHOD",
    help="Also run this method, or uniform in the model's place, and give the paired difference.",
)
@figures_format_option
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
    """Backtest a method, or with --within the outlook: forecast a snapshot or a window, then observe it."""
    from ..evaluation import backtest

    refuse_misplaced(options["within"])
    events, protocol = load_events(sources, options), load_protocol(options)
    title = ", ".join(Path(source).name for source in sources)
    if options["within"]:
        evaluate_windows(events, title, report, predictions, form, options)
        return
    protocol |= load_narrowing(events, options) | {
        name: options[name] for name in ("direction", "frozen", "tgb") if options[name]
    }
    if options["queries"]:
        asked, _ = spelled(read_watchlist(options["queries"], options["encoding"]), events, allow_new=False)
        protocol["queries"] = [question.query() for question in asked]
    forecaster = load_forecaster(options, events)
    rival = backtest.rival(forecaster, against) if against else None
    with ExitStack() as stack:
        # Opened first, so that a bad path fails before the work and not after it.
        lines, page = (
            stack.enter_context(new_file(path, kind)) if path and not options["dry_run"] else None
            for path, kind in ((predictions, Output.PREDICTIONS), (report, Output.REPORT))
        )

        def record(prediction: dict[str, Any]) -> None:
            if (prediction["method"], prediction["model"]) in recorded:  # a report runs its baselines too
                print(json.dumps(prediction), file=lines)

        recorded = {(each.run.method, each.run.model) for each in (forecaster, rival) if each}
        protocol["on_prediction"] = record if lines else None
        if page:
            from ..evaluation.reports import report as make_report  # matplotlib is slow to import

            others = [against] if against else []
            html, runs = make_report(forecaster, events, title, against=others, **protocol)
            page.write(html)
            run, other = runs[forecaster.method_name], runs.get(against or "")
        else:
            run = backtest.evaluate(forecaster, events, **protocol)
            other = backtest.evaluate(rival, events, **protocol) if rival else None
    result = run.to_dict()
    if other:
        result["verdict"] = run.verdict({str(against): other})
        result["against"] = {"method": against, "metrics": other.metrics, "paired": run.minus(other)}
    report_usage(forecaster, form)
    for caveat in result["caveats"]:
        note(caveat)
    say_heading(form, str(forecaster.run))
    if other:
        say_heading(form, result["verdict"])
    _show(result, form)


def refuse_misplaced(within: str | None, shared: tuple[str, ...] = ()) -> None:
    """An option that this kind of backtest would ignore is a misunderstanding."""
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") is click.core.ParameterSource.COMMANDLINE
        if given and option.name in (_FOR_RANKINGS if within else _FOR_WINDOWS) and option.name not in shared:
            raise click.UsageError(f"{option.opts[0]} {'does not go with' if within else 'needs'} --within.")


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
    for kind, part in result["by_kind"].items():
        extras |= {f"{kind.replace(' ', '_')}_{name}": part[name] for name in ("share", "mrr")}
    extras |= {"consulted_share": result["usage"]["consulted_share"]} if result["model"] else {}
    rows += [[name, value] + [None] * (len(header) - 2) for name, value in extras.items()]
    period = f"{protocol['split']} split, {protocol['from']} to {protocol['to']}"
    say_heading(form, f"{period}; {protocol['steps']}-step; time-aware filter; 95% intervals")
    say_rows(form, header, rows)


def evaluate_windows(
    events: Events, title: str, report: Path | None, predictions: Path | None, form: str, options: Options
) -> None:
    from ..evaluation.windows import evaluate_outlook

    pattern, forecaster = load_pattern(options), load_outlook_forecaster(options)
    with ExitStack() as stack:
        lines, page = (
            stack.enter_context(new_file(path, kind)) if path else None
            for path, kind in ((predictions, Output.FORECASTS), (report, Output.REPORT))
        )
        plot = stack.enter_context(new_plot(options["plot"]))
        asked = ("split", "start", "end", "windows", "measure", "at_least", "holidays", "calendar")
        protocol = {name: options[name] for name in asked}
        run = evaluate_outlook(forecaster, events, options["within"], progress=True, **protocol, **pattern)
        if lines:
            lines.writelines(f"{json.dumps(line)}\n" for line in run.lines())
        if plot:
            plot(run.plot())
        result = run.to_dict()
        if page:
            from ..evaluation.reports import outlook_report  # matplotlib is slow to import

            page.write(outlook_report(run, title))
    for caveat in result["caveats"]:
        note(caveat)
    if form == "json":
        say_json(result)
    else:
        _show_windows(result, form)


def _show_windows(result: dict[str, Any], form: str) -> None:
    metrics, protocol, rows = result["metrics"], result["protocol"], list[tuple[object, ...]]()
    is_about_amounts = form == "table" and protocol["measure"] == AMOUNT and not protocol["at_least"]
    for name in [name for name in metrics if name != "windows" and metrics[name] is not None]:
        if is_about_amounts and not name.startswith(AMOUNT):
            continue
        rows.append((name, "outlook", metrics[name], None, None, None))
        for method, baseline in result["baselines"].items():
            paired = baseline["paired"].get(name, {"difference": None, "interval": [None, None]})
            rows.append(
                (name * (form == "csv"), method, baseline["metrics"][name], paired["difference"], *paired["interval"])
            )
    if form == "table":
        say(result["verdict"])
        say()
        at_least = f", at least {protocol['at_least']}" if protocol["at_least"] else ""
        by = f", by {protocol['by']}" if protocol["by"] else ""
        say(f"outlook for {protocol['pattern']}{by}{at_least}")
        has_intervals = any(row[-1] is not None for row in rows)
        period = f"{protocol['from']} to {protocol['to']}"
        intervals = "95% intervals over windows" if has_intervals else "too few for intervals"
        say(f"{counted(metrics['windows'], 'window')} of {protocol['within']}, {period}; {intervals}")
    say_rows(form, ("metric", "method", "value", "outlook_minus_it", "low", "high"), rows)
    if form == "table":
        others = ", except for precision and for coverage, which should be at least .8"
        say(f"Lower is better{'. --measure count gives the counts' if is_about_amounts else others}.")
