"""`onsep sweep` and `onsep reproduce`: many backtests, as one table and one plot."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import click

from ..errors import InputError
from ..settings import Settings
from .backend import report_usage
from .evaluate import refuse_misplaced, windows_option
from .forecasting import (
    backtest_options,
    experiment_options,
    forecaster_options,
    load_forecaster,
    load_outlook_forecaster,
    load_protocol,
)
from .options import FILE, figures_format_option
from .outlook import load_pattern, pattern_options
from .output import note, say_json, say_rows
from .output_files import new_plot
from .reading import load_events, note_span, reading_options

if TYPE_CHECKING:
    from ..evaluation.trials import Trial
    from ..reading.rows import Events

_METRICS = ("mrr", "hits@1", "hits@3", "hits@10")
_OUTLOOK_METRICS = ("average_precision", "deviance", "log_score", "interval_score", "calibration_error")
plot_option = click.option(
    "--plot", type=FILE, help="Draw the paired changes, with their intervals, in this PNG, SVG or PDF file."
)


@click.command()
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@click.option(
    "--grid", metavar="NAME=A,B,...", multiple=True, required=True, help="A setting and its values. Repeatable."
)
@click.option("--within", metavar="SPAN", help="Vary the outlook's configuration, on windows of this length.")
@windows_option
@pattern_options
@plot_option
@backtest_options
@figures_format_option
@reading_options
@forecaster_options
def sweep(sources: tuple[str, ...], grid: tuple[str, ...], plot: Path | None, form: str, **options: Any) -> None:
    """Backtest every combination of some settings on the validation split.

    Each is paired with the combination that the other options give, or else with the first.
    """
    from ..evaluation import trials
    from ..outlook import OutlookConfig

    refuse_misplaced(within := options["within"], shared=("plot",))
    axes = dict(_axis(text, OutlookConfig if within else Settings) for text in grid)
    events = load_events(sources, options)
    base = load_outlook_forecaster(options) if within else load_forecaster(options, events)
    found: Sequence[Trial[Any]]
    with new_plot(None if options["dry_run"] else plot) as file:
        if within:
            protocol = {"windows": options["windows"], "progress": True, **load_pattern(options)}
            found = trials.sweep_outlook(base, events, within, axes, **protocol)
        else:
            found = trials.sweep(base, events, axes, **load_protocol(options))
        report_usage(base, form)
        if not within:
            note(f"Apart from what the grid varies, each run is {base.run}.")
        _show(found, _OUTLOOK_METRICS if within else _METRICS, "average_precision" if within else "mrr", form, file)


@click.command(context_settings={"default_map": {"prompt": "paper"}})
@click.argument("experiment", type=click.Choice(["table2", "table3", "sweeps", "models"]))
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder that holds the benchmarks' folders.  [default: those from onsep fetch]",
)
@click.option("--models", metavar="A,B,...", help="The models to compare, in place of --model.")
@plot_option
@backtest_options
@figures_format_option
@experiment_options
def reproduce(
    experiment: str, data: Path | None, models: str | None, plot: Path | None, form: str, **options: Any
) -> None:
    """Run one of the paper's experiments, and show its figures beside the paper's.

    \b
    table2  ONSEP against ICL on ICEWS14, ICEWS05-15 and ICEWS18
    table3  the rules of ICEWS14, carried to ICEWS18
    sweeps  lambda, L, k, alpha, theta and beta, on the validation split
    models  ONSEP against ICL for each of --models

    The controls are the same method with a scorer that reads nothing (uniform), and the recency counter.
    """
    from ..evaluation import experiments as paper
    from ..store.sources import read_events

    if (experiment == "models") != bool(models) or (models and options["model"]):
        raise click.UsageError("The experiment models needs --models A,B, and the others take one --model.")

    def read(name: str) -> Events:
        events = read_events(data / name if data else name)
        note_span(events)
        return events

    protocol, found = load_protocol(options), []
    with new_plot(None if options["dry_run"] else plot) as file:
        for model in models.split(",") if models else [options["model"]]:
            forecaster = load_forecaster(options | {"method": "onsep", "model": model})
            if models:
                found += paper.against_icl(forecaster, read("ICEWS14"), {"model": model}, **protocol)
            else:
                found += getattr(paper, experiment)(forecaster, read, **protocol)
            report_usage(forecaster, form)
            note(f"Ran {forecaster.run}, beside its baseline and controls.")
            del forecaster  # two models may not fit in memory together
        _show(found, _METRICS, "hits@1", form, file)
    if models:
        gains = [f"{name} {f['onsep']['hits@1'] - f['icl']['hits@1']:+.3f}" for name, f in paper.published(9).items()]
        note(f"The paper's changes in Hits@1: {', '.join(gains)}.")


def _show(
    trials: Sequence[Trial[Any]], metrics: Sequence[str], metric: str, form: str, plot: Callable[[Any], None] | None
) -> None:
    results = [trial.to_dict() for trial in trials]
    if plot:
        from ..pages.plots import changes

        plot(changes(results, metric))
    if form == "json":
        say_json({"runs": results})
        return
    header = [*(name.rstrip("_") for name in trials[0].labels), *metrics, f"{metric}_change", "low", "high"]
    header += [f"paper_{metric}", "paper_change"] if trials[0].published else []
    rows = []
    for result in results:
        paired, theirs = result["paired"][metric], result.get("published", {}).get(metric, {})
        values = [*result["labels"].values(), *(result["metrics"][name] for name in metrics)]
        row = [*values, paired["difference"], *paired["interval"], *theirs.values()]
        rows.append(row + [None] * (len(header) - len(row)))
    say_rows(form, header, rows)


def _axis(text: str, record: Any) -> tuple[str, list[Any]]:
    fields = {name.rstrip("_"): field for name, field in attrs.fields_dict(record).items()}
    name, _, values = text.partition("=")
    try:
        field: Any = fields[name.strip().replace("-", "_")]
        kind = type(field.default) if isinstance(field.default, int | float) else str
        return field.name, [kind(value.strip()) for value in values.split(",")]
    except KeyError, ValueError:
        raise InputError(f"Cannot read --grid {text}. Write NAME=A,B, with one of {', '.join(fields)}.") from None
