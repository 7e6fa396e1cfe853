"""Self-contained HTML pages, from the Jinja2 templates in this folder. Every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..base.words import about, decimal, percent
from ..data.citations import in_brackets


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "about": about,
        "cell": _cell,
        "percent": percent,
        "in_brackets": in_brackets,
        "short": _short,
    }
    return environment.get_template(template).render(values)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return decimal(value)
    return "" if value is None else str(value)


def _short(count: int) -> str:
    """At most four characters, to fit over a bar."""
    size, suffix = (1e6, "M") if count >= 999_500 else (1e3, "k")
    return str(count) if count < 1000 else f"{count / size:.{int(count < 9.95 * size)}f}{suffix}"
