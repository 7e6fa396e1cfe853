"""The options that set up a forecaster and a backtest, and the objects built from them."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import attrs
import click

from ..settings import Settings
from .backend import backend_options, load_scorer
from .options import COUNT, FILE, Options, flag, group
from .output import note, progress_bar
from .output_files import PENDING, Output, new_file

if TYPE_CHECKING:
    from ..evaluation.cost import Cost
    from ..forecaster import Forecaster
    from ..reading.rows import Events
    from ..results.rules import Rule
    from ..scoring.usage import OnPrompt

_SETTINGS = attrs.fields_dict(Settings)
_IN_THE_PAPER = ("prompt", "history_length", "lambda_", "k", "alpha", "theta", "beta", "conf_min")


def _setting(field: attrs.Attribute[Any]) -> Callable[[Any], Any]:
    kind = click.Choice(field.metadata["choices"]) if "choices" in field.metadata else None  # or else the default's
    return click.option(flag(field.name), field.name, type=kind, default=field.default, help=field.metadata["help"])


no_cache_option = click.option("--no-cache", is_flag=True, help="Use no cached scores or fits, and keep none.")
experiment_options = group(
    backend_options,
    click.option("--dry-run", is_flag=True, help="Call no model; estimate the requests and tokens instead."),
    click.option("--templates", type=click.Path(file_okay=False), help="A folder of replacement prompt templates."),
    click.option("--trace", type=FILE, help="Write every prompt and the model's answer to this JSON Lines file."),
    no_cache_option,
    *(_setting(field) for name, field in _SETTINGS.items() if name in _IN_THE_PAPER),
)
forecaster_options = group(
    experiment_options,
    *(_setting(field) for name, field in _SETTINGS.items() if name not in _IN_THE_PAPER),
    click.option("--rules", type=FILE, help="Preload rules written by `onsep rules --format json`."),
    click.option("--no-mining", is_flag=True, help="Let the model mine no further rules."),
)
question_option = click.option(
    "--question", type=click.Choice(["who", "what"]), default="who", help="Rank entities (who) or relations (what)."
)
backtest_options = group(
    click.option("--sample", type=COUNT, help="Score this many queries, drawn at random."),
    click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds the sample."),
    click.option("--max-events", type=COUNT, help="End the period with the snapshot that reaches this many events."),
)


def load_protocol(options: Options) -> Options:
    """The keywords of `evaluate`."""
    given = {
        name: options[name]
        for name in ("split", "start", "end", "sample", "seed", "max_events", "multi_step", "question")
        if name in options
    }
    on_cost = None if options["dry_run"] else note_cost
    return given | {"mine": not options.get("no_mining"), "progress": True, "on_cost": on_cost}


def note_cost(cost: Cost | None) -> None:
    if cost:
        note(f"{cost} Ctrl-C loses no cached score. To ask less, lower --sample or --history-length, where they apply.")


def load_outlook_forecaster(options: Options) -> Forecaster:
    from ..forecaster import Forecaster

    return Forecaster(fits=_fits(options), on_progress=progress_bar("Fitting"))


def load_forecaster(options: Options, events: Events | None = None) -> Forecaster:
    from ..forecaster import Forecaster
    from ..results.rules import read_rules
    from ..scoring.cache import CachedScorer
    from ..scoring.check import require_scores
    from ..scoring.estimate import Estimator

    settings = Settings(**{name: options[name] for name in _SETTINGS if name in options})
    rules = read_rules(options["rules"]) if options.get("rules") else []
    scorer = Estimator() if options["dry_run"] else load_scorer(options)
    if scorer and not options["no_cache"] and not options["dry_run"]:
        scorer = CachedScorer(scorer)
    forecaster = Forecaster(
        scorer,
        settings,
        rules=rules,
        templates=options["templates"],
        on_prompt=_tracer(options),
        fits=_fits(options),
        on_progress=progress_bar("Fitting"),
    )
    if rules and events:
        _note_matches(rules, events)
    if forecaster.method_name == "plus" and not scorer:
        note("Running without a language model. For the paper's method, add --backend hf, llamacpp or openai.")
    elif forecaster.method_name in ("onsep", "icl"):
        _note_once("On our benchmarks, --method plus is more accurate than the paper's methods, and needs no model.")
    if forecaster.scorer:
        if not options["dry_run"]:
            require_scores(forecaster.scorer.inner)
        forecaster.scorer.on_progress = progress_bar("Prompts")
    return forecaster


def _note_once(text: str) -> None:
    """A command may load one forecaster after another."""
    said = click.get_current_context().meta.setdefault(__name__, set())
    if text not in said:
        said.add(text)
        note(text)


def _tracer(options: Options) -> OnPrompt | None:
    if not options["trace"] or options["dry_run"]:
        return None
    if options["backend"] == "none":
        raise click.UsageError("--trace needs a --backend. To see the prompts without a model, add --backend uniform.")
    meta = click.get_current_context().meta
    if Output.TRACE.name not in meta:
        meta[Output.TRACE.name] = meta[PENDING].enter_context(new_file(options["trace"], Output.TRACE))
    return lambda line: print(json.dumps(line), file=meta[Output.TRACE.name])


def _fits(options: Options) -> Path | Literal[False]:
    from ..base.paths import cache_folder

    return False if options["no_cache"] else cache_folder() / "fits"


def _note_matches(rules: Sequence[Rule], events: Events) -> None:
    from ..data.events import NAMELESS
    from ..data.names import loosely

    known = set(map(loosely, events.relations or [NAMELESS]))
    matching = {name for rule in rules for name in (rule.effect, rule.cause)}
    matching = {name for name in matching if loosely(name) in known}
    count = sum(rule.effect in matching and rule.cause in matching for rule in rules)
    note(f"{count:,} of the {len(rules):,} preloaded rules are about relations that these events have.")
