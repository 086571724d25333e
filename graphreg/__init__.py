"""Predict people's choices under distribution shift, with the objective that their causal graph implies.

>>> import graphreg
>>> graph = graphreg.parse_graph("edges: [e -> x, y -> x, e <-> y]")
>>> graphreg.derive(graph).invariance
'conditional'

Each name is imported when it is first used, so work on graphs never waits for torch or pandas.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphreg import notebook

if TYPE_CHECKING:
    from graphreg.checking.check import check as check
    from graphreg.drawing import draw as draw, to_graphviz as to_graphviz
    from graphreg.errors import (
        DataError as DataError,
        GraphFileError as GraphFileError,
        GraphregError as GraphregError,
        ObjectiveError as ObjectiveError,
    )
    from graphreg.estimators import (
        GraphRegClassifier as GraphRegClassifier,
        GraphRegRegressor as GraphRegRegressor,
        load_model as load_model,
    )
    from graphreg.evaluation.contest import evaluate as evaluate
    from graphreg.evaluation.report import write_report as write_report
    from graphreg.formats import (
        dump_graph as dump_graph,
        from_networkx as from_networkx,
        load_graph as load_graph,
        load_graphs as load_graphs,
        parse_graph as parse_graph,
        save_graph as save_graph,
        to_networkx as to_networkx,
    )
    from graphreg.graph import CausalGraph as CausalGraph, Node as Node, Role as Role
    from graphreg.inference.infer import infer_graphs as infer_graphs
    from graphreg.objective import (
        Constraint as Constraint,
        Objective as Objective,
        Partition as Partition,
        derive as derive,
    )
    from graphreg.penalties import InvariancePenalty as InvariancePenalty
    from graphreg.population import partition as partition
    from graphreg.scm import SCM as SCM, load_scm as load_scm, random_scm as random_scm, verify as verify
    from graphreg.scm.files.pgmpy_models import from_pgmpy as from_pgmpy, to_pgmpy as to_pgmpy
    from graphreg.tables import ReadOptions as ReadOptions

__version__ = "0.1.0"

_HOMES = {
    "errors": ("DataError", "GraphFileError", "GraphregError", "ObjectiveError"),
    "graph": ("CausalGraph", "Node", "Role"),
    "objective": ("Constraint", "Objective", "Partition", "derive"),
    "formats": ("dump_graph", "from_networkx", "load_graph", "load_graphs", "parse_graph", "save_graph", "to_networkx"),
    "drawing": ("draw", "to_graphviz"),
    "tables": ("ReadOptions",),
    "population": ("partition",),
    "penalties": ("InvariancePenalty",),
    "scm": ("SCM", "load_scm", "random_scm", "verify"),
    "scm.files.pgmpy_models": ("from_pgmpy", "to_pgmpy"),
    "checking.check": ("check",),
    "evaluation.contest": ("evaluate",),
    "inference.infer": ("infer_graphs",),
    "evaluation.report": ("write_report",),
    "estimators": ("GraphRegClassifier", "GraphRegRegressor", "load_model"),
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
_PUBLIC_MODULES = ("penalties", "scm")

__all__ = sorted(_HOME_OF)


def _markup(subject: Any) -> str | None:
    from graphreg.pages.fragments import markup

    return markup(subject)


notebook.markup = _markup


def __getattr__(name: str) -> Any:
    if name in _HOME_OF:
        return getattr(import_module(f"graphreg.{_HOME_OF[name]}"), name)
    if name in _PUBLIC_MODULES:
        return import_module(f"graphreg.{name}")
    raise AttributeError(f"module 'graphreg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PUBLIC_MODULES, "__version__"]
