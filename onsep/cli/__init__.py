"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import sys
from contextlib import ExitStack
from typing import Any

import click

from ..errors import OnsepError
from .backend import BackendGroup, check
from .brief import brief
from .evaluate import evaluate
from .outlook import outlook, unusual
from .output import use_utf8
from .output_files import PENDING
from .predict import predict
from .reading import ARGUMENTS, fetch
from .rules_command import rules
from .score import score
from .store_commands import export, forget, info, observe
from .sweep import reproduce, sweep


class _Commands(BackendGroup):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[ARGUMENTS] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with ExitStack() as ctx.meta[PENDING]:
                return super().invoke(ctx)
        except OnsepError as error:
            raise click.ClickException(error.for_commands) from None
        except BrokenPipeError:
            raise  # click ends quietly on this
        except OSError as error:
            raise click.ClickException(f"{error}. Check the path, its permissions and the free space.") from None


@click.group(
    cls=_Commands,
    commands=[
        outlook,
        unusual,
        predict,
        brief,
        score,
        evaluate,
        rules,
        observe,
        forget,
        info,
        export,
        sweep,
        reproduce,
        check,
        fetch,
    ],
    context_settings={"show_default": True},
)
@click.version_option(package_name="onsep")
def main() -> None:
    """Forecast events from a timestamped log: whether, how many, how much, and who."""
    use_utf8()
    # Collecting among the objects that imports make, and again at exit, takes a fifth of a short command.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # it would list all that is left as leaked
        gc.freeze()
