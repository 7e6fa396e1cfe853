"""Self-contained HTML pages, from the Jinja2 templates in this folder. Every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..words import decimal


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["cell"] = _cell
    return environment.get_template(template).render(values)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return decimal(value)
    return "" if value is None else str(value)
