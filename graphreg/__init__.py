"""Predict people's choices under distribution shift, with the objective that their causal graph implies.

>>> import graphreg
>>> graph = graphreg.parse_graph("edges: [e -> x, y -> x, e <-> y]")
>>> graphreg.derive(graph).invariance
'conditional'

Each name is imported when it is first used, so work on graphs never waits for torch or pandas.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": ("DataError", "GraphFileError", "GraphregError", "ObjectiveError"),
    "graph": ("CausalGraph", "Node", "Role"),
    "objective": ("Constraint", "Objective", "Partition", "derive"),
    "formats": ("dump_graph", "from_networkx", "load_graph", "load_graphs", "parse_graph", "save_graph", "to_networkx"),
    "drawing": ("draw",),
    "data": ("ReadOptions",),
    "population": ("partition",),
    "penalties": ("InvariancePenalty",),
    "scm": ("SCM", "load_scm", "random_scm", "verify"),
    "scm.pgmpy_graphs": ("from_pgmpy", "to_pgmpy"),
    "diagnostics.checking": ("check",),
    "diagnostics.evaluation": ("evaluate",),
    "diagnostics.inference": ("infer_graphs",),
    "diagnostics.report": ("write_report",),
    "estimators": ("GraphRegClassifier", "GraphRegRegressor", "load_model"),
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
_PUBLIC_MODULES = ("penalties", "scm")

__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name in _HOME_OF:
        return getattr(import_module(f"graphreg.{_HOME_OF[name]}"), name)
    if name in _PUBLIC_MODULES:
        return import_module(f"graphreg.{name}")
    raise AttributeError(f"module 'graphreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_MODULES, "__version__"]
