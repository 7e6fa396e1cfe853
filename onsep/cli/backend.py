"""The options that choose a language model, and `onsep check`, which tries one."""

from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ..errors import BackendError, InputError
from .options import COUNT, Options, flag, format_option, group
from .output import note, say_json, say_rows

if TYPE_CHECKING:
    from ..forecaster import Forecaster
    from ..scoring.scorer import LogitScorer

# Each goes to the backend's constructor, if it is given.
_BACKEND: dict[str, Options] = {
    "model": {"help": "A hub name, folder, GGUF file, or the server's name for the model."},
    "device": {"help": "hf: cpu, cuda, cuda:N, mps, or auto to span cards.  [default: the best at hand]"},
    "dtype": {"type": click.Choice(["float32", "bfloat16", "float16"]), "help": "hf: the weights' type."},
    "load_in_4bit": {"is_flag": True, "default": None, "help": "hf: quantize to NF4 while loading."},
    "trust_remote_code": {"is_flag": True, "default": None, "help": "hf: run code that comes with the model."},
    "compile": {
        "type": bool,
        "metavar": "yes|no",
        "help": "hf: compile the model's layers.  [default: on CUDA, once a job is long enough to repay it]",
    },
    "gpu_layers": {"type": int, "help": "llamacpp: layers to offload.  [default: all]"},
    "context": {"type": COUNT, "help": "llamacpp: the most tokens in a prompt.  [default: the model's]"},
    "threads": {"type": COUNT, "help": "llamacpp: CPU threads.  [default: all]"},
    "base_url": {"help": "openai: the server, such as http://127.0.0.1:8080/v1."},
    "route": {"type": click.Choice(["auto", "completions", "chat"]), "help": "openai: which API to use."},
    "billed": {
        "type": bool,
        "metavar": "yes|no",
        "help": "openai: send a prompt 3 times at most.  [default: yes, unless the server is your own]",
    },
    "top_logprobs": {"type": COUNT, "help": "openai: tokens listed in each reply.  [default: 20]"},
    "concurrency": {"type": COUNT, "help": "openai: requests at a time.  [default: 4]"},
    "timeout": {"type": float, "help": "openai: seconds to wait for a reply.  [default: 120]"},
    "max_requests": {"type": COUNT, "help": "openai: stop after this many requests."},
    "max_tokens": {"type": COUNT, "help": "openai: stop after this many prompt tokens."},
    "send_key_over_http": {"is_flag": True, "default": None, "help": "openai: let the key travel unencrypted."},
}


class _BackendOption(click.Option):
    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        from ..scoring.registry import backend_names  # scanning entry points is too slow for every start

        self.help = f"The language model's backend: {', '.join(backend_names())} or none."
        return super().get_help_record(ctx)


backend_options = group(
    click.option("--backend", cls=_BackendOption, default="none"),
    *(click.option(flag(name), **spec) for name, spec in _BACKEND.items()),
    click.option("--workers", type=COUNT, help="Run the backend on this many Ray workers."),
)


class BackendGroup(click.Group):
    """Gives a command the options of the backend that its arguments name. No other backend is imported."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        backend = _named_backend(rest)
        if command and backend and any(isinstance(parameter, _BackendOption) for parameter in command.params):
            command = _with_own_options(command, backend)
        return name, command, rest


def _named_backend(arguments: list[str]) -> str | None:
    name = None
    for before, argument in zip(["", *arguments], arguments, strict=False):
        if before == "--backend" or argument.startswith("--backend="):
            name = argument.removeprefix("--backend=")
    return name


def _with_own_options(command: click.Command, backend: str) -> click.Command:
    from ..scoring.registry import own_options

    taken = {spelling for parameter in command.params for spelling in parameter.opts}
    command = copy(command)
    for option in own_options(backend):
        if clashes := taken.intersection(option.opts):
            raise InputError(f"The {backend} backend adds {min(clashes)}, which onsep has. It must use another name.")
        command.params = [*command.params, _collected(option)]
    return command


def _collected(option: click.Option) -> click.Option:
    """A copy whose value, if it has one, goes into the command's `own_options`."""

    def collect(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
        value = option.callback(ctx, parameter, value) if option.callback else value
        if value is not None:
            ctx.params.setdefault("own_options", {})[option.name] = value

    collected = copy(option)
    collected.expose_value, collected.callback = False, collect
    return collected


def load_scorer(options: Options) -> LogitScorer | None:
    from ..scoring.registry import deferred_scorer, make_scorer, spread

    backend = options["backend"]
    given = {name: options[name] for name in _BACKEND if options[name] is not None} | options.get("own_options", {})
    if options["workers"] and (options["max_requests"] or options["max_tokens"]):
        raise click.UsageError("A cap cannot be shared among --workers. Use --concurrency instead.")
    if backend == "none":
        if given:
            raise click.UsageError(f"{flag(next(iter(given)))} needs a --backend, such as --backend hf.")
        return None
    if options["workers"]:
        no_gpu = backend == "openai" or options["device"] == "cpu" or options["gpu_layers"] == 0
        gpus = "none" if no_gpu else "all" if options["device"] == "auto" else "one"
        return spread(partial(make_scorer, backend, **given), options["workers"], gpus)
    cached = not options.get("no_cache", True)  # a command without that option uses no cache
    return deferred_scorer(backend, **given) if cached else make_scorer(backend, **given)


def report_usage(forecaster: Forecaster, form: str) -> None:
    """Say what the model was asked. A dry run has nothing else to show, so it ends here."""
    usage, scorer = forecaster.usage, forecaster.scorer and forecaster.scorer.inner
    if click.get_current_context().params["dry_run"]:
        _show_estimate(scorer, form)
        raise click.exceptions.Exit
    if usage.prompts and not usage.prompt_tokens:
        note(f"Model: {usage.prompts:,} prompts.")
    elif usage.prompts:
        requests = f", {usage.http_requests:,} HTTP requests" if usage.http_requests else ""
        note(
            f"Model: {usage.prompts:,} prompts of {usage.prompt_tokens:,} tokens; "
            f"{usage.computed_tokens:,} tokens computed{requests}."
        )
    if usage.unseen_mass:
        note(f"The server never showed {usage.unseen_mass:.1%} of the labels' probability; that part is estimated.")
    if usage.shortened_prompts:
        note(f"{usage.shortened_prompts:,} prompts were too long for the model and lost their oldest events.")
    if usage.declined_prompts:
        note(usage.refusals())
    if (record := forecaster.extras.model_record()) and record["trials"]:
        note(record["summary"])


def _show_estimate(scorer: LogitScorer | None, form: str) -> None:
    """What a dry run has tallied on `scorer`."""
    from attrs import asdict

    from ..scoring.estimate import ROUTES, Estimator

    estimator = scorer if isinstance(scorer, Estimator) else Estimator()
    if form == "json":
        bills = {r: asdict(estimator.digits[r]) | {"whole_numbers": asdict(estimator.whole_numbers[r])} for r in ROUTES}
        say_json({"estimate": bills})
    else:
        kinds = {"digits": estimator.digits, "whole_numbers": estimator.whole_numbers}
        rows = [(r, kind, each[r].requests, each[r].prompt_tokens) for r in ROUTES for kind, each in kinds.items()]
        say_rows(form, ("route", "tokenizer", "requests", "prompt_tokens"), rows)
    note(
        "An estimate, with an empty cache. `onsep check` names your server's route and tokenizer. Cap a real run "
        "with --max-requests or --max-tokens."
    )


@click.command()
@format_option
@backend_options
def check(form: str, **options: Any) -> None:
    """Try a backend for a few seconds: can it score labels, how exactly and how fast?"""
    from attrs import asdict

    from ..paper.position import position_bias
    from ..scoring import check as trial
    from ..scoring.registry import backend_names

    if (scorer := load_scorer(options)) is None:
        raise click.UsageError(f"Name the backend to check with --backend: {', '.join(backend_names())}.")
    result = trial.check(scorer)
    bias = position_bias(scorer)
    if form == "json":
        say_json(asdict(result) | asdict(bias))
    else:
        say_rows(form, ("check", "result"), (asdict(result) | asdict(bias)).items())
    if result.label_mass < 0.01:
        raise BackendError("The model puts almost no probability on the labels. Try a base model, or another route.")
    note(
        "It can score labels."
        if result.finds_pattern
        else "It scores labels, but missed a plain pattern. Try another model."
    )
    note(
        f"Asked for an event's cause, it chose the obvious one in {bias.finds_cause:.0%} of lists, where chance gives "
        f"25%. Its bias for a place in the list is {bias.position_bias:.2f}, from 0 for none to 1 for all."
    )
