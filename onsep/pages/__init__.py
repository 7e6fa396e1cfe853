"""Self-contained HTML pages, from the Jinja2 templates in this folder. Every value is escaped."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..base.words import decimal, percent
from ..data.citations import in_brackets


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "cell": _cell,
        "percent": percent,
        "in_brackets": in_brackets,
        "short": _short,
        "words": _words,
    }
    return environment.get_template(template).render(values)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return decimal(value)
    return "" if value is None else str(value)


def _short(count: int) -> str:
    """At most four characters, to fit over a bar."""
    return str(count) if count < 1000 else f"{count / 1000:.{int(count < 9950)}f}k"


def _words(name: str) -> str:
    """Benchmarks write `_` for a space. What stands in brackets may be an address, and stays."""
    return re.sub(r"(\[.*\])|_", lambda found: found[1] or " ", name)
