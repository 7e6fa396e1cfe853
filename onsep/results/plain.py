"""Results as JSON."""

from typing import Any

from attrs import asdict

_NAME_FIELDS = ("subject", "relation", "object", "effect", "cause")
INNER = {"inner": True}  # the metadata of a field that other parts of onsep need, and readers of JSON do not


def as_json(result: Any) -> dict[str, Any]:
    """A field that the log lacks is null."""
    return asdict(
        result,
        filter=lambda attribute, _: attribute.metadata != INNER,
        value_serializer=lambda _, attribute, value: (
            value or None if attribute and attribute.name in _NAME_FIELDS else value
        ),
    )
