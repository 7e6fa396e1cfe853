"""The options that commands share, and the objects built from them."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import attrs
import click

from ..settings import Settings
from .output import note, progress_bar

if TYPE_CHECKING:
    from ..data.events import Events
    from ..forecaster import Forecaster
    from ..scoring.scorer import LogitScorer

Command = TypeVar("Command", bound=Callable[..., Any])
Options = dict[str, Any]
FILE = click.Path(dir_okay=False, path_type=Path)
_COUNT = click.IntRange(min=1)
_SETTINGS = attrs.fields_dict(Settings)
_IN_THE_PAPER = ("prompt", "history_length", "lambda_", "k", "alpha", "theta", "beta", "conf_min")

_READING: dict[str, Options] = {
    "columns": {"metavar": "SUBJECT,RELATION,OBJECT,TIME", "help": "Column names, or numbers from 1."},
    "date_order": {"type": click.Choice(["dmy", "mdy", "ymd"]), "help": "How to read dates such as 01/02/2024."},
    "snapshot": {"type": click.Choice(["day", "week", "month"]), "help": "How dates are grouped.  [default: day]"},
    "encoding": {"help": "A text file's encoding.  [default: utf-8]"},
}
# Each goes to the backend's constructor, if it is given.
_BACKEND: dict[str, Options] = {
    "model": {"help": "A hub name, folder, GGUF file, or the server's name for the model."},
    "device": {"help": "hf: cpu, cuda, cuda:N or mps.  [default: the best at hand]"},
    "dtype": {"type": click.Choice(["float32", "bfloat16", "float16"]), "help": "hf: the weights' type."},
    "load_in_4bit": {"is_flag": True, "default": None, "help": "hf: quantize to NF4 while loading."},
    "trust_remote_code": {"is_flag": True, "default": None, "help": "hf: run code that comes with the model."},
    "gpu_layers": {"type": int, "help": "llamacpp: layers to offload.  [default: all]"},
    "context": {"type": _COUNT, "help": "llamacpp: the most tokens in a prompt.  [default: the model's]"},
    "threads": {"type": _COUNT, "help": "llamacpp: CPU threads.  [default: all]"},
    "base_url": {"help": "openai: the server, such as http://127.0.0.1:8080/v1."},
    "route": {"type": click.Choice(["auto", "completions", "chat"]), "help": "openai: which API to use."},
    "top_logprobs": {"type": _COUNT, "help": "openai: tokens listed in each reply.  [default: 20]"},
    "concurrency": {"type": _COUNT, "help": "openai: requests at a time.  [default: 4]"},
    "timeout": {"type": float, "help": "openai: seconds to wait for a reply.  [default: 120]"},
    "max_requests": {"type": _COUNT, "help": "openai: stop after this many requests."},
    "max_tokens": {"type": _COUNT, "help": "openai: stop after this many prompt tokens."},
}


class _BackendOption(click.Option):
    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        from ..scoring.registry import backend_names  # scanning entry points is too slow for every start

        self.help = f"The language model's backend: {', '.join(backend_names())} or none."
        return super().get_help_record(ctx)


def _flag(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def _group(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _setting(field: "attrs.Attribute[Any]") -> Callable[[Any], Any]:
    kind = click.Choice(field.metadata["choices"]) if "choices" in field.metadata else field.type
    return click.option(_flag(field.name), field.name, type=kind, default=field.default, help=field.metadata["help"])


reading_options = _group(
    *(click.option(_flag(name), **spec) for name, spec in _READING.items()),
    click.option("--dropped", type=FILE, help="Write the line and reason of every dropped row to this new CSV file."),
)
backend_options = _group(
    click.option("--backend", cls=_BackendOption, default="none"),
    *(click.option(_flag(name), **spec) for name, spec in _BACKEND.items()),
    click.option("--workers", type=_COUNT, help="Run the backend on this many Ray workers."),
)
experiment_options = _group(
    backend_options,
    click.option("--no-cache", is_flag=True, help="Neither read nor write anything in the cache folder."),
    click.option("--dry-run", is_flag=True, help="Call no model; estimate the requests and tokens instead."),
    click.option("--templates", type=click.Path(file_okay=False), help="A folder of replacement prompt templates."),
    *(_setting(field) for name, field in _SETTINGS.items() if name in _IN_THE_PAPER),
)
forecaster_options = _group(
    experiment_options,
    *(_setting(field) for name, field in _SETTINGS.items() if name not in _IN_THE_PAPER),
    click.option("--rules", type=FILE, help="Preload rules written by `onsep rules --format json`."),
    click.option("--no-mining", is_flag=True, help="Let the model mine no further rules."),
)
backtest_options = _group(
    click.option("--sample", type=_COUNT, help="Score this many queries, drawn at random."),
    click.option("--seed", type=click.IntRange(min=0), default=0, help="Seeds the sample."),
    click.option("--max-events", type=_COUNT, help="End the period with the snapshot that reaches this many events."),
)
format_option = click.option(
    "--format", "form", type=click.Choice(["table", "json", "csv"]), default="table", help="How to write the results."
)


def load_events(sources: Sequence[str], options: Options, protect: Sequence[Path] = ()) -> "Events":
    """Read the events, and say what became of their rows."""
    from ..data.names import lookalikes
    from ..data.read import read_events
    from .output import new_file, write_csv

    events = read_events(*sources, **{name: options[name] for name in _READING})
    for intake in events.intake:
        note(
            f"{intake.source} ({', '.join(intake.columns)}): {intake.kept:,} rows kept, "
            f"{intake.duplicates:,} duplicate, {len(intake.dropped):,} dropped."
        )
        for reason, count in Counter(row.reason for row in intake.dropped).most_common():
            lines = [str(row.line) for row in intake.dropped if row.reason == reason][:5]
            more = ", ... (--dropped FILE lists all)" if count > len(lines) else ""
            note(f"  {count:,} with {reason}: line {', '.join(lines)}{more}")
    if (twice := sum(intake.kept for intake in events.intake) - len(events)) > 0:
        note(f"{twice:,} events stand in more than one file, and count once.")
    if events.intake and (alike := lookalikes(events.entities) + lookalikes(events.relations)):
        note(
            f"{len(alike):,} names are spelled in more than one way, such as {min(alike)}. Each spelling counts as "
            "its own name. If they mean the same, spell them alike in the file."
        )
    if options["dropped"]:
        with new_file(options["dropped"], [*sources, *protect]) as file:
            rows = [(intake.source, *row) for intake in events.intake for row in intake.dropped]
            write_csv(file, ("file", "line", "reason"), rows)
    return events


def load_protocol(options: Options) -> Options:
    """The keywords of `evaluate`."""
    given = {name: options[name] for name in ("split", "sample", "seed", "max_events", "multi_step") if name in options}
    return given | {"mine": not options.get("no_mining"), "progress": True}


def load_scorer(options: Options) -> "LogitScorer | None":
    from ..scoring.registry import make_scorer, spread

    given = {name: options[name] for name in _BACKEND if options[name] is not None}
    if options["workers"] and (options["max_requests"] or options["max_tokens"]):
        raise click.UsageError("A cap cannot be shared among --workers. Use --concurrency instead.")
    if options["backend"] != "none":
        make = partial(make_scorer, options["backend"], **given)
        return spread(make, options["workers"]) if options["workers"] else make()
    if given:
        raise click.UsageError(f"{_flag(next(iter(given)))} needs a --backend, such as --backend hf.")
    return None


def load_forecaster(options: Options) -> "Forecaster":
    from ..forecaster import Forecaster
    from ..paths import cache_folder
    from ..rules.base import read_rules
    from ..scoring.cache import CachedScorer
    from ..scoring.check import require_scores
    from ..scoring.estimate import Estimator

    settings = Settings(**{name: options[name] for name in _SETTINGS if name in options})
    rules = read_rules(options["rules"]) if options.get("rules") else []
    scorer = Estimator() if options["dry_run"] else load_scorer(options)
    if scorer and not options["no_cache"] and not options["dry_run"]:
        scorer = CachedScorer(scorer)
    fits = None if options["no_cache"] else cache_folder() / "fits"
    forecaster = Forecaster(scorer, settings, rules=rules, templates=options["templates"], fits=fits)
    if forecaster.ranker:
        forecaster.ranker.on_progress = progress_bar("Fitting")
        if not scorer:
            note("Running without a language model. To consult one, add --backend hf, llamacpp or openai.")
    if forecaster.scorer:
        if not options["dry_run"]:
            require_scores(forecaster.scorer.inner)
        forecaster.scorer.on_progress = progress_bar("Prompts")
    return forecaster
