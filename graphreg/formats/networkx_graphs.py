"""Graphs to and from networkx, whose directed graphs include pgmpy's."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from graphreg.formats.attributes import apply_attribute, apply_setting, graph_attributes
from graphreg.formats.confounders import CONFOUNDER, fold_confounders, with_confounders
from graphreg.formats.draft import FLAG_KEYS, UNDIRECTED, Draft, NodeDraft, stated
from graphreg.graph import CausalGraph, Role, clean_name

if TYPE_CHECKING:
    import networkx as nx


def to_networkx(graph: CausalGraph) -> "nx.DiGraph":
    """Return a graph as a ``networkx.DiGraph``, on which networkx's d-separation gives the same answers.

    Each node has the attribute ``role``, and the other keys of a graph file where they are set. A latent also
    has DoWhy's ``observed="no"``. Each ``a <-> b`` becomes a latent parent of both with ``confounder=True``.

    >>> list(to_networkx(CausalGraph([("e", "x")], confounded=[("x", "y")])).edges)
    [('U1', 'x'), ('U1', 'y'), ('e', 'x')]
    """
    import networkx as nx

    directed, confounders = with_confounders(graph)
    converted = nx.DiGraph(name=graph.name, **graph_attributes(graph))
    for node in directed.nodes:
        attributes = {
            "role": node.role.value,
            **stated(node, graph.environments),
            "observed": "no" if node.role is Role.LATENT else None,
            CONFOUNDER: node.name in confounders,
        }
        converted.add_node(node.name, **{key: value for key, value in attributes.items() if value})
    converted.add_edges_from(directed.edges)
    return converted


def from_networkx(graph: "nx.DiGraph", *, environment: str | None = None, label: str | None = None) -> CausalGraph:
    """Return the causal graph that a directed graph of networkx or pgmpy describes.

    Parameters
    ----------
    graph : networkx.DiGraph
        Nodes are named by `str`. The attributes that `to_networkx` writes are read, and so are pgmpy's latents, its
        outcome if there is only one, and the bidirected edges of its ADMG. Other attributes mean nothing.
    environment, label : str, optional
        Nodes to take as the environment and the label.

    Raises
    ------
    GraphFileError
        If the graph is undirected or has a cycle, or if two nodes have the same name.
    """
    if not hasattr(graph, "is_directed"):
        raise TypeError(f"expected a graph of networkx or pgmpy, not {type(graph).__name__}.")
    draft = Draft(None)
    if not graph.is_directed() or getattr(graph, "undirected_edges", None):
        raise draft.error(UNDIRECTED, None)
    latents, outcomes = (set(getattr(graph, role, ())) for role in ("latents", "outcomes"))
    marked = []
    for key, attributes in graph.nodes(data=True):
        if clean_name(str(key)) in draft.nodes:
            raise draft.error(f'two nodes have the name "{key}" as text. Rename one.', None)
        node = draft.node(str(key), None)
        _describe(draft, node, attributes)
        node.role = Role.LATENT if key in latents else node.role or (Role.LABEL if outcomes == {key} else None)
        marked += [node.name] if attributes.get(CONFOUNDER) else []
    for a, b, kind in graph.edges(data="type"):
        draft.connect([str(a)], "<->" if kind == "bidirected" else "->", [str(b)], None)
    fold_confounders(draft, marked)
    if isinstance(kinds := graph.graph.get("kinds"), str):
        apply_setting(draft, "kinds", kinds, None)
    draft.name = str(graph.name or "").strip()
    chosen = {"environment": environment, "label": label}
    return draft.build("graph").with_roles(**{role: str(name) for role, name in chosen.items() if name is not None})


def _describe(draft: Draft, node: NodeDraft, attributes: Mapping[str, Any]) -> None:
    for key in ("observed", "latent", "role", *FLAG_KEYS, "probability", "columns"):
        if (value := attributes.get(key)) is None:
            continue
        if key != "columns" or isinstance(value, str):
            apply_attribute(draft, node, key, str(value), None)
        elif columns := [str(column) for column in value]:
            draft.columns(node, columns, None)
