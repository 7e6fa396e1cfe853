"""Imports run one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import onsep

PACKAGE = Path(onsep.__file__).parent
# Each may import only from those before it.
LAYERS = [
    *("errors", "paths", "probability", "threads", "spreadsheets", "words", "optimizers", "settings"),
    *("data", "pages", "fits", "rules", "records", "scoring", "paper", "ranker", "outlook", "naming", "evidence"),
    *("methods", "io", "forecaster", "evaluation", "briefing", "testing", "cli", "__main__"),
]


def imports_of(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way():
    checked = 0
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if own in ("__init__", "backends", "prompts"):
            continue
        for imported in imports_of(path):
            if imported.startswith("onsep."):
                checked += 1
                assert LAYERS.index(imported.split(".")[1]) <= LAYERS.index(own), f"{path.name} imports {imported}"
    assert checked > 100
