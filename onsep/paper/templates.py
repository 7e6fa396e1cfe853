"""Filling in the prompt templates of `onsep.prompts`, or a user's replacements for them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from string import Formatter

from ..data.names import in_words
from ..errors import InputError

_EVENT_FIELDS = {"time", "entity", "relation", "label", "other"}


class Templates:
    """A forecast template is optional heading lines, then the line to repeat for each event.

    The query is that line, cut before `{label}`. A backslash at a line's end joins it to the next. The causal
    template has `{label}` twice: in the line to repeat for each cause, and where the answer goes.
    """

    def __init__(self, prompt: str, folder: str | Path | None = None) -> None:
        if folder is not None and not Path(folder).is_dir():
            raise InputError(f"The template folder {folder} does not exist.")
        self._heading, self._event, after = _read(f"{prompt}.txt", folder, _EVENT_FIELDS, labels=1)
        if after.strip():
            raise InputError(f"In {prompt}.txt, the line with {{label}} must be the last.")
        self.timed = "{time" in self._event
        self._query, rest = self._event.split("{label}")
        self.terminator = _terminator(rest + self._event)
        self._task, self._cause, question = _read("causal.txt", folder, {"effect", "cause", "label"}, labels=2)
        self._question, rest = question.split("{label}")
        self.causal_terminator = _terminator(rest)

    def forecast(self, events: Iterable[Mapping[str, object]], query: Mapping[str, object]) -> str:
        lines = "".join(map(self._event.format_map, events))
        return self._heading.format_map(query) + lines + self._query.format_map(query)

    def causal(self, effect: str, causes: Sequence[str]) -> str:
        shared = {"effect": in_words(effect), "cause": ""}
        lines = (self._cause.format_map(shared | {"label": i, "cause": in_words(c)}) for i, c in enumerate(causes))
        return self._task.format_map(shared) + "".join(lines) + self._question.format_map(shared)


def _terminator(after_label: str) -> str:
    """The whole run of punctuation, since tokenizers merge it: "][" is one token, and "]" another."""
    return re.split(r"[\w\s{}]", after_label)[0] or after_label[0]


def _read(name: str, folder: str | Path | None, known: set[str], labels: int) -> tuple[str, str, str]:
    """The text before the first line with `{label}`, that line, and the text after it."""
    own = Path(folder or "") / name
    source = own if folder is not None and own.exists() else files("onsep.prompts") / name
    try:
        lines = (source.read_text(encoding="utf-8-sig").rstrip("\n") + "\n").splitlines(keepends=True)
        lines = [line.removesuffix("\\\n") for line in lines]
        fields = [field for _, field, _, _ in Formatter().parse("".join(lines)) if field is not None]
        if set(fields) - known or sum("{label}" in line for line in lines) != labels or fields.count("label") != labels:
            raise ValueError(f"it needs {labels} line(s) with one {{label}}, and may use only {sorted(known)}")
        if any(re.search(r"{label}($|\d|{)", line.replace("\n", " ")) for line in lines):
            raise ValueError('a character must end each {label}, or "1" could not be told from "12"')
    except ValueError as error:
        raise InputError(f"Cannot use the template {source}: {error}.") from None
    at = next(i for i, line in enumerate(lines) if "{label}" in line)
    return "".join(lines[:at]), lines[at], "".join(lines[at + 1 :])
