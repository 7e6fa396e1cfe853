"""The layout that docs/architecture.md describes. Imports inside functions count like any other."""

import ast
import inspect
import tomllib
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

from onsep.backends.hf import HFScorer

import onsep

PACKAGE = Path(onsep.__file__).parent
# Each may import only from those before it.
LAYERS = [
    *("errors", "settings", "base", "data", "pages", "reading", "results", "scoring", "paper", "learning", "ranker"),
    *("methods", "outlook", "unusual", "store", "forecaster", "evaluation", "briefing", "testing", "cli", "__main__"),
]
MODELS = {"scoring", "paper", "ranker", "methods", "outlook"}


def name_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


PATHS = {name_of(path): path for path in PACKAGE.rglob("*.py") if path.parent.name not in ("backends", "prompts")}
TREES = {name: ast.parse(path.read_text(encoding="utf-8")) for name, path in PATHS.items()}


def imports_of(module):
    package = ".".join(PATHS[module].relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (inner if (inner := f"{source}.{alias.name}") in PATHS else source for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


IMPORTS = {module: set(imports_of(module)) & set(PATHS) for module in PATHS if module != "onsep"}


def layer_of(module):
    return module.split(".")[1]


def crossings():
    pairs = [(own, other) for own, others in IMPORTS.items() for other in others if layer_of(own) != layer_of(other)]
    assert len(pairs) > 100
    return pairs


def test_imports_run_one_way():
    assert not [pair for pair in crossings() if LAYERS.index(layer_of(pair[0])) < LAYERS.index(layer_of(pair[1]))]


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(IMPORTS)


def test_the_store_and_the_outlook_import_no_other_model():
    assert not [
        pair for pair in crossings() if layer_of(pair[0]) in ("store", "outlook") and layer_of(pair[1]) in MODELS
    ]


def test_the_outlook_has_one_door():
    assert {other for _, other in crossings() if layer_of(other) == "outlook"} == {"onsep.outlook"}


def test_few_modules_lie_loose_and_no_package_hides_a_public_name():
    assert len(list(PACKAGE.glob("*.py"))) <= 6
    assert not set(onsep.__all__) & set(LAYERS)


def test_every_package_is_shipped():
    listed = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["tool"]["setuptools"]
    assert {name for name, path in PATHS.items() if path.name == "__init__.py"} <= set(listed["packages"])


def test_public_signatures_can_be_read():
    """An annotation is evaluated when a notebook asks for help, so it may not need a name that is imported lazily."""
    public = [HFScorer, *(getattr(onsep, name) for name in onsep.__all__)]
    members = [member for each in public if inspect.isclass(each) for member in vars(each).values()]
    functions = list(filter(inspect.isfunction, public + members))
    assert len(list(map(inspect.signature, functions))) > 100
