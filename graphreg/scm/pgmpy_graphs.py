"""Graphs, without mechanisms, to and from pgmpy."""

from typing import Any

from graphreg.formats import from_networkx, to_networkx
from graphreg.graph import CausalGraph, Role
from graphreg.scm.pgmpy_networks import pgmpy


def to_pgmpy(graph: CausalGraph) -> Any:
    """Return a graph as a ``pgmpy.base.DAG``, with its latents and with its label as the outcome.

    Nodes carry the attributes of `to_networkx`, so `from_pgmpy` gives the same graph back.
    """
    converted = to_networkx(graph)
    dag = pgmpy("base").DAG(converted.edges)
    dag.name = graph.name
    for name, attributes in converted.nodes(data=True):
        dag.add_node(name)
        dag.nodes[name].update(attributes)
    dag.latents = {name for name, role in converted.nodes(data="role") if role == Role.LATENT}
    dag.outcomes = set(graph.with_role(Role.LABEL))
    return dag


def from_pgmpy(model: Any, *, environment: str | None = None, label: str | None = None) -> CausalGraph:
    """Return the graph of a pgmpy DAG, ADMG or Bayesian network. `load_scm` keeps a network's mechanisms too.

    Parameters
    ----------
    model : pgmpy.base.DAG or pgmpy.base.ADMG
    environment, label : str, optional
        Nodes to take as the environment and the label.
    """
    return from_networkx(model, environment=environment, label=label)
