"""Results as JSON."""

from typing import Any

from attrs import fields, has

_NAME_FIELDS = ("subject", "relation", "object", "effect", "cause")
_JSON_NAMES = {"start": "from", "end": "to"}
INNER = {"inner": True}  # the metadata of a field that other parts of onsep need, and readers of JSON do not


def as_json(result: Any) -> dict[str, Any]:
    """A field that the log lacks is null."""
    values = {own.name: getattr(result, own.name) for own in fields(type(result)) if own.metadata != INNER}
    return {
        _JSON_NAMES.get(name, name): value or None if name in _NAME_FIELDS else _plain(value)
        for name, value in values.items()
    }


def _plain(value: Any) -> Any:
    if has(type(value)):
        return as_json(value)
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
