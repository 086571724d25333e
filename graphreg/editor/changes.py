"""What each gesture on the canvas does to a graph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from graphreg.errors import GraphregError
from graphreg.graph import CausalGraph, Node, Role, Unsure, clean_name, default_role
from graphreg.graph.formats.draft import FLAG_KEYS
from graphreg.graph.nodes import role_named
from graphreg.graph.unsure import OPTIONS

Edge = Sequence[Any]  # as in `CausalGraph.all_edges`


def with_new_node(graph: CausalGraph) -> tuple[CausalGraph, str]:
    """Add a node, and return its name. The first are those that every graph needs."""
    usual = [*["e"] * (not graph.environments), *["y"] * (not graph.label), "x", "r"]
    name = next(name for names in (usual, (f"x{number}" for number in count(2))) for name in names if name not in graph)
    return graph.replace(Node(name, default_role(name))), name


def with_node(graph: CausalGraph, name: str, fields: Mapping[str, Any]) -> CausalGraph:
    """Change some fields of a node. A node that becomes the label takes that role from the last one."""
    node = graph.node(name)
    if "role" in fields:
        node = node._recast(role_named(fields["role"]))
    node = replace(node, **{key: fields[key] for key in ("columns", "probability", *FLAG_KEYS) if key in fields})
    node = replace(node, probability=node.probability or None, columns=node.columns if node.role.logged else ())
    rival = graph.label if node.role is Role.LABEL and graph.label != name else None
    return graph.replace(node, *[graph.node(rival)._recast(Role.FEATURE)] if rival else ())


def renamed(graph: CausalGraph, old: str, written: str) -> CausalGraph:
    """Give a node another name. One that was a plain feature takes the role that the name has by default."""
    if not (new := clean_name(written)) or (new in graph and new != old):
        raise GraphregError(f"There is a node {new} already. Choose another name." if new else "Give the node a name.")

    def now(name: str) -> str:
        return new if name == old else name

    node = graph.node(old)
    role = default_role(new, {each.role for each in graph.nodes}) if node.role is Role.FEATURE else node.role
    node = replace(node, columns=node.patterns) if old in graph.kinds else node  # its name was its column's
    nodes = [*(each for each in graph.nodes if each is not node), replace(node, name=new, role=role)]
    positions = {now(name): point for name, point in (graph.positions or {}).items()}
    edges = [(now(a), arrow, now(b), maybe) for a, arrow, b, maybe in graph.all_edges]
    return _with_edges(graph, edges, nodes=nodes, positions=positions)


def with_edge(graph: CausalGraph, old: Edge | None, new: Edge | None) -> CausalGraph:
    """Put one edge in the place of another. Either may be none."""
    if new and (graph.node(new[0]) is graph.node(new[2]) or new[1] not in OPTIONS):
        raise GraphregError(f"An edge joins two different nodes, by one of {' '.join(OPTIONS)}.")
    kept = [edge for edge in graph.all_edges if edge != tuple(old or ())]
    return _with_edges(graph, [*kept, new] if new else kept)


def _with_edges(graph: CausalGraph, edges: Sequence[Edge], **others: Any) -> CausalGraph:
    sure = [(a, arrow, b) for a, arrow, b, maybe in edges if not maybe]
    return graph.replace(
        edges=[(a, b) if arrow == "->" else (b, a) for a, arrow, b in sure if arrow in ("->", "<-")],
        confounded=[(a, b) for a, arrow, b in sure if arrow == "<->"],
        unsure=[Unsure(a, arrow, b, bool(maybe)) for a, arrow, b, maybe in edges if maybe or OPTIONS[arrow][1:]],
        **others,
    )
