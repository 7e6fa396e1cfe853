"""`onsep check`."""

from typing import Any

import click

from ..errors import BackendError
from .backend import backend_options, load_scorer
from .options import format_option
from .output import note, say_json, say_rows


@click.command()
@format_option
@backend_options
def check(form: str, **options: Any) -> None:
    """Try a backend for a few seconds: can it score labels, how exactly and how fast?"""
    from attrs import asdict

    from ..scoring import check as trial
    from ..scoring.registry import backend_names

    if (scorer := load_scorer(options)) is None:
        raise click.UsageError(f"Name the backend to check with --backend: {', '.join(backend_names())}.")
    result = trial.check(scorer)
    if form == "json":
        say_json(asdict(result))
    else:
        say_rows(form, ("check", "result"), asdict(result).items())
    if result.label_mass < 0.01:
        raise BackendError("The model puts almost no probability on the labels. Try a base model, or another route.")
    note(
        "It can score labels."
        if result.finds_pattern
        else "It scores labels, but missed a plain pattern. Try another model."
    )
