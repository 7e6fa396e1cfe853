"""The errors that users are meant to read. Each message names the cause and the remedy.

A message is written for the command line. In Python, its options read as the arguments that they stand for.
"""

import re

_KEYWORDS = {
    name: name.replace("-", "_")
    for name in (
        *("columns", "ids", "date-order", "time-format", "decimal", "snapshot", "timezone", "until", "keep"),
        *("encoding", "once", "within", "at", "by", "groups", "involving", "subject", "relation", "object", "top"),
        *("at-least", "sort", "each", "level", "holidays", "calendar", "batch", "wide", "overlap", "since"),
        *("method", "prompt", "history-length", "closeness"),
        *("model", "device", "dtype", "load-in-4bit", "trust-remote-code", "compile", "gpu-layers", "base-url"),
        *("route", "concurrency", "timeout", "max-requests", "max-tokens", "send-key-over-http"),
    )
} | {"from": "start", "to": "end", "backend": "scorer"}
_CHOICES = "shared|separate|dmy|mdy|ymd|second|minute|hour|day|week|month|number|auto|compact|names|UTC|add|replace"
# A value is in quotes, is one of the words that options take, or has a digit or an inner sign.
_VALUE = rf"""'[^']*'|"[^"]*"|(?:{_CHOICES})\b|[^\s()]*(?:\d|[,=/][^\s()]*\w)=?"""
_OPTION = re.compile(rf"(?<![\w'/-])--({'|'.join(_KEYWORDS)})(?![\w-])(?: ({_VALUE}))?")
_CALLS = {"`onsep observe`": "`Store.observe`", "`onsep info`": "`info`"}


class OnsepError(Exception):
    """Base of every expected failure."""

    @property
    def for_commands(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        text = _OPTION.sub(_as_argument, self.for_commands)
        for command, call in _CALLS.items():
            text = text.replace(command, call)
        return text


class InputError(OnsepError, ValueError):
    """A file, name or setting that cannot be used."""


class BackendError(OnsepError):
    """A model or server that cannot score labels."""


def _as_argument(option: re.Match[str]) -> str:
    name, value = _KEYWORDS[option[1]], option[2]
    if value is None:
        return f"`{name}`"
    value = value[1:-1] if value[0] in "'\"" else value
    if name == "columns" and "=" in value:
        return f"columns={dict(pair.partition('=')[::2] for pair in value.split(','))}"
    return f"{name}={value if value.isdecimal() else repr(value)}"
