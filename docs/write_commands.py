"""Write commands.md from the command line's own help: python docs/write_commands.py"""

import re
from collections import defaultdict
from importlib.metadata import distribution
from inspect import cleandoc
from pathlib import Path
from unittest.mock import patch

import click

from onsep.cli import main

INTRODUCTION = """\
EVENTS is a file, a benchmark's folder or name, or a store. Results go to standard output, and notes and progress to
standard error. `write_commands.py` makes this page from `onsep COMMAND --help`."""
_LOWER_BOUND = re.compile(r"; x>=?[01]\b|\[x>=?[01]\]")  # such as that of a count, which goes without saying


def table(records: list[tuple[str, str]]) -> str:
    cells = [
        (flag.replace("|", "\\|").replace(" RANGE", ""), _LOWER_BOUND.sub("", text).replace("  [", " [").strip())
        for flag, text in records
    ]
    return "\n".join(["| Option | Meaning |", "|---|---|", *(f"| `{flag}` | {text} |" for flag, text in cells)])


def prose(help_: str) -> str:
    """Click keeps the layout of a paragraph that starts with a backspace."""
    text, _, fixed = cleandoc(help_).partition("\b\n")
    return text + (f"```\n{fixed}\n```" if fixed else "")


@patch("onsep.scoring.registry.entry_points", distribution("onsep").entry_points.select)  # without installed plugins
def page() -> str:
    """An option that several commands take is listed once."""
    root = click.Context(main, info_name="onsep", show_default=True)
    contexts = [
        click.Context(command, root, name, **command.context_settings) for name, command in main.commands.items()
    ]
    takers = defaultdict(list)
    for context in contexts:
        for option in context.command.params:
            if isinstance(option, click.Option):
                takers[option.get_help_record(context)].append(context.info_name)
    groups = defaultdict(list)
    for record, names in takers.items():
        groups[tuple(names)].append(record)
    parts = ["# Commands", INTRODUCTION]
    for context in contexts:
        own = groups.pop((context.info_name,), None)
        parts += [
            f"## {context.info_name}",
            f"`{context.get_usage().removeprefix('Usage: ')}`",
            prose(context.command.help),
        ]
        parts += [table(own)] if own else []
    parts.append("## Shared options")
    for names, records in sorted(groups.items(), key=lambda group: -len(group[0])):
        parts += [f"### {', '.join(names)}", table(records)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("commands.md").write_text(page(), encoding="utf-8")
