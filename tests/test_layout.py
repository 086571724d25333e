"""Rules of the layout that import-linter's contracts cannot state."""

import ast
import re
import tomllib
from pathlib import Path

import grimp
import networkx as nx

import graphreg

EXPERIMENTS = Path(__file__).parents[1] / "experiments"


def test_no_module_is_in_an_import_circle():
    """Imports inside functions count too, and those for annotations. The root loads each name on demand."""
    imports = grimp.build_graph("graphreg", cache_dir=None)
    modules = imports.modules - {"graphreg"}
    graph = nx.DiGraph({name: imports.find_modules_directly_imported_by(name) for name in modules})
    assert graph.has_edge("graphreg.scm.model", "graphreg.scm.sampling")
    assert [circle for circle in nx.strongly_connected_components(graph) if len(circle) > 1] == []


def test_a_wheel_would_hold_every_package():
    """They are listed by hand, since `graphs/` lies outside the package's folder."""
    root = EXPERIMENTS.parent
    listed = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["packages"]
    found = {".".join(file.parent.relative_to(root).parts) for file in (root / "graphreg").rglob("*.py")}
    assert set(listed) == found | {"graphreg.graphs"}


def dotted_names(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{each.name}".lstrip(".") for each in node.names)
        elif isinstance(node, ast.Attribute):
            yield ast.unparse(node)


def test_the_experiments_use_public_names_alone():
    public = {
        f"{module.__name__}.{name}"
        for module in (graphreg, graphreg.penalties, graphreg.scm)
        for name in module.__all__
    }
    public |= {"graphreg.penalties", "graphreg.scm", "graphreg.__version__"}
    used = {name for file in EXPERIMENTS.rglob("*.py") for name in dotted_names(file)}
    ours = {match[0] for name in used if (match := re.match(r"graphreg(\.penalties|\.scm)?\.\w+", name))}
    assert "graphreg.GraphRegClassifier" in ours
    assert ours - public == set()
    private = {name for name in used if re.search(r"(?<!^self)\._(?!fields$)[a-z]", name)}  # _fields is NamedTuple's
    assert private == set()
