"""`onsep sweep`."""

from itertools import product
from pathlib import Path
from typing import Any

import attrs
import click

from ..errors import InputError
from ..settings import Settings
from .options import FILE, forecaster_options, format_option, load_events, load_forecaster, reading_options
from .output import new_file, report_usage, say_json, say_rows


@click.command()
@click.argument("sources", metavar="EVENTS...", nargs=-1, required=True)
@click.option(
    "--grid", metavar="NAME=A,B,...", multiple=True, required=True, help="A setting and its values. Repeatable."
)
@click.option("--sample", type=click.IntRange(min=1), help="Score this many queries, drawn at random.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds the sample.")
@click.option("--plot", type=FILE, help="Draw MRR with its intervals in this SVG file.")
@format_option
@reading_options
@forecaster_options
def sweep(sources: tuple[str, ...], grid: tuple[str, ...], plot: Path | None, form: str, **options: Any) -> None:
    """Backtest every combination of some settings on the validation split. Cached scores are reused."""
    from contextlib import nullcontext

    from ..evaluation.backtest import evaluate

    axes = dict(map(_axis, grid))
    points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
    for point in points:
        Settings(**point)  # a bad value fails before the work
    events, base = load_events(sources, options), load_forecaster(options)
    protocol = {"sample": options["sample"], "seed": options["seed"], "mine": not options["no_mining"]}
    results = []
    with new_file(plot, sources) if plot and not options["dry_run"] else nullcontext() as file:
        for point in points:
            forecaster = base.variant(**point)
            results.append(evaluate(forecaster, events, split="valid", progress=True, **protocol).to_dict())
        if file:
            from ..evaluation.plots import sweep_svg

            labels = [", ".join(map(str, point.values())) for point in points]
            file.write(sweep_svg(", ".join(name.rstrip("_") for name in axes), labels, results))
    report_usage(forecaster, form)
    if form == "json":
        say_json({"runs": results})
        return
    metrics = ("mrr", "hits@1", "hits@3", "hits@10")
    rows = [
        (*point.values(), *(result["metrics"][m] for m in metrics), *result["intervals"]["mrr"])
        for point, result in zip(points, results, strict=True)
    ]
    say_rows(form, (*(name.rstrip("_") for name in axes), *metrics, "mrr_low", "mrr_high"), rows)


def _axis(text: str) -> tuple[str, list[Any]]:
    fields = {name.rstrip("_"): field for name, field in attrs.fields_dict(Settings).items()}
    name, _, values = text.partition("=")
    try:
        field: Any = fields[name.strip().replace("-", "_")]
        return field.name, [type(field.default)(value.strip()) for value in values.split(",")]
    except (KeyError, ValueError):
        raise InputError(
            f"Cannot read --grid {text}. Write lambda=0,0.1,0.5, with one of {', '.join(fields)}."
        ) from None
