"""Filling in the prompt templates of `onsep.prompts`, or a user's replacements for them."""

import hashlib
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from string import Formatter
from typing import Any

from ..data.names import in_words
from ..errors import InputError
from ..scoring.scorer import Request

_LONGEST_NAME = 80
_EVENT_FIELDS = {"time", "entity", "relation", "label", "other"}


class TemplateFiles:
    """The bundled templates, with those of a `folder` in their place."""

    def __init__(self, folder: str | Path | None = None) -> None:
        self._folder = folder
        bundled = {file.name: _text(file) for file in files("onsep.prompts").iterdir() if file.name.endswith(".txt")}
        own = {} if folder is None else _replacements(Path(folder), bundled)
        self.texts = bundled | own
        self._edited = {name for name in own if own[name] != bundled[name]}

    def require_read(self, names: Sequence[str]) -> None:
        """A run that reads these templates must not pass for a trial of other ones."""
        if unread := sorted(self._edited.difference(names)):
            text = f"This run reads {' and '.join(names) or 'no template'}, so it ignores {', '.join(unread)}"
            if names and self._edited.isdisjoint(names):
                raise InputError(f"{text} in {self._folder}. Edit one that it reads, or change --prompt or --method.")
            logging.getLogger(__name__).warning(f"{text} in {self._folder}.")

    def describe(self, names: Sequence[str]) -> dict[str, dict[str, Any]]:
        digests = {name: hashlib.sha256(self.texts[name].encode()).hexdigest() for name in names}
        return {name: {"edited": name in self._edited, "sha256": digest} for name, digest in digests.items()}


def _replacements(folder: Path, bundled: Mapping[str, str]) -> dict[str, str]:
    if not folder.is_dir():
        raise InputError(f"The template folder {folder} does not exist.")
    known = ", ".join(sorted(bundled))
    for path in sorted(folder.glob("[!.]*.[tT][xX][tT]")):
        if path.name not in bundled:
            raise InputError(f"{path} is named like no template. Rename it to one of {known}, or move it away.")
    if not (own := {name: _text(folder / name) for name in bundled if (folder / name).is_file()}):
        raise InputError(f"The folder {folder} has no template. Name each file as the one that it replaces: {known}.")
    return own


def _text(file: Traversable) -> str:
    try:
        return file.read_text(encoding="utf-8-sig").rstrip("\n") + "\n"
    except UnicodeDecodeError:
        raise InputError(f"Cannot use the template {file}: it is not UTF-8. Save it in that encoding.") from None


class Templates:
    """A forecast template is optional heading lines, then the line to repeat for each event.

    The query is that line, cut before `{label}`. A backslash at a line's end joins it to the next. The causal
    template has `{label}` twice: in the line to repeat for each cause, and where the answer goes.
    """

    def __init__(self, prompt: str, source: TemplateFiles) -> None:
        self.names: tuple[str, ...] = (f"{prompt}.txt", "causal.txt")
        self._heading, self._event, after = _read(f"{prompt}.txt", source, _EVENT_FIELDS, labels=1)
        if after.strip():
            raise InputError(f"In {prompt}.txt, the line with {{label}} must be the last.")
        self.named = prompt == "names"
        self.timed = "{time" in self._event
        self._query, rest = self._event.split("{label}")
        self.terminator = _terminator(rest + self._event)
        self._task, self._cause, question = _read("causal.txt", source, {"effect", "cause", "label"}, labels=2)
        self._question, rest = question.split("{label}")
        self.causal_terminator = _terminator(rest)

    def forecast(self, events: Iterable[Mapping[str, object]], query: Mapping[str, object]) -> str:
        lines = "".join(map(self._event.format_map, events))
        return self._heading.format_map(query) + lines + self._query.format_map(query)

    def causal(self, effect: str, causes: Sequence[str]) -> str:
        shared = {"effect": in_words(effect), "cause": ""}
        lines = (self._cause.format_map(shared | {"label": i, "cause": in_words(c)}) for i, c in enumerate(causes))
        return self._task.format_map(shared) + "".join(lines) + self._question.format_map(shared)


class NameTemplates:
    """The questions that `plus` asks with real names. In each, the answer goes where the last `{label}` stands."""

    names: tuple[str, ...] = ("related.txt", "region.txt")

    def __init__(self, source: TemplateFiles) -> None:
        self._heading, self._partner, _ = _read("related.txt", source, {"entity", "label"}, labels=1)
        self._examples, self._place, _ = _read("region.txt", source, {"entity", "label"}, labels=1)

    def related(self, entity: str, partners: Sequence[str], candidates: Sequence[str]) -> Request:
        lines = "".join(self._partner.format(entity=shown(entity), label=shown(partner)) for partner in partners)
        return _request(self._heading.format(entity=shown(entity)) + lines, self._partner, entity, candidates)

    def region(self, entity: str, regions: Sequence[str]) -> Request:
        return _request(self._examples.format(entity=shown(entity)), self._place, entity, regions)


def shown(name: str) -> str:
    """A name as a prompt has it: on one line, and of a bounded length."""
    return in_words(name)[:_LONGEST_NAME].strip() or "?"


def _request(start: str, line: str, entity: str, labels: Sequence[str]) -> Request:
    question, rest = line.split("{label}")
    return Request(start + question.format(entity=shown(entity)), dict.fromkeys(map(shown, labels)), _terminator(rest))


def _terminator(after_label: str) -> str:
    """The whole run of punctuation, since tokenizers merge it: "][" is one token, and "]" another."""
    return re.split(r"[\w\s{}]", after_label)[0] or after_label[0]


def _read(name: str, source: TemplateFiles, known: set[str], labels: int) -> tuple[str, str, str]:
    """The text before the first line with `{label}`, that line, and the text after it."""
    lines = [line.removesuffix("\\\n") for line in source.texts[name].splitlines(keepends=True)]
    try:
        fields = [field for _, field, _, _ in Formatter().parse("".join(lines)) if field is not None]
        if set(fields) - known or sum("{label}" in line for line in lines) != labels or fields.count("label") != labels:
            raise ValueError(f"it needs {labels} line(s) with one {{label}}, and may use only {sorted(known)}")
        if any(re.search(r"{label}($|\d|{)", line.replace("\n", " ")) for line in lines):
            raise ValueError('a character must end each {label}, or "1" could not be told from "12"')
    except ValueError as error:
        raise InputError(f"Cannot use the template {name}: {error}.") from None
    at = next(i for i, line in enumerate(lines) if "{label}" in line)
    return "".join(lines[:at]), lines[at], "".join(lines[at + 1 :])
