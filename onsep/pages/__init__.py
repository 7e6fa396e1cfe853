"""Self-contained HTML pages, from the Jinja2 templates in this folder. Every value is escaped."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ..base.words import about, decimal, percent
from ..data.citations import in_brackets

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RUN = re.compile(f"[{_RIGHT_TO_LEFT}](?:[{_RIGHT_TO_LEFT}\\d _-]*[{_RIGHT_TO_LEFT}\\d])?")


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "about": about,
        "cell": _cell,
        "percent": percent,
        "in_brackets": in_brackets,
        "isolated": _isolated,
        "short": _short,
    }
    return environment.get_template(template).render(values)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return decimal(value)
    return "" if value is None else str(value)


def _isolated(text: object) -> Markup:
    """Each name in a right-to-left script is set apart, so that it cannot turn its neighbours round."""
    return Markup(_RUN.sub(r"<bdi>\g<0></bdi>", str(escape(text))))


def _short(figure: float) -> str:
    """At most four characters, to fit over a bar."""
    for size, suffix in ((1e12, "T"), (1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if abs(figure) >= 0.9995 * size:
            return f"{figure / size:.{int(abs(figure) < 9.95 * size)}f}{suffix}"
    return f"{figure:.0f}" if abs(figure) >= 10 else f"{figure:.2g}"
