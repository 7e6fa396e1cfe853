"""What every command's options are made of."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Options = dict[str, Any]
FILE = click.Path(dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)


def _format_option(*forms: str) -> Callable[[Any], Any]:
    return click.option("--format", "form", type=click.Choice(forms), default="table", help="How to write the results.")


format_option = _format_option("table", "json", "csv")
figures_format_option = _format_option("table", "json", "csv", "markdown", "latex")


def flag(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def group[Command: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate
