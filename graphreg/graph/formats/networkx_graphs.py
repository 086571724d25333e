"""Graphs to and from networkx, whose directed graphs include pgmpy's, and which writes our GML and GraphML."""

import re
from collections.abc import Callable, Iterable, Mapping
from io import BytesIO
from itertools import count
from typing import TYPE_CHECKING, Any

from graphreg.errors import GraphFileError
from graphreg.graph import CausalGraph, Node, Role, clean_name
from graphreg.graph.formats.attributes import MARK_KEYS, apply_setting, graph_attributes, join_columns, node_attributes
from graphreg.graph.formats.dot_graph import unquote
from graphreg.graph.formats.draft import FLAG_KEYS, Draft, stated
from graphreg.graph.formats.sketch import CONFOUNDER, NAME_KEYS, PGMPY_ROLES, Attributes, Sketch, SketchedEdge

if TYPE_CHECKING:
    import networkx as nx

_NODE_KEYS = ("observed", "latent", "role", *FLAG_KEYS, "probability", "columns", "roles", CONFOUNDER, "shape")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_Defaults = dict[str, Any]


def to_networkx(graph: CausalGraph) -> "nx.DiGraph":
    """Return a graph as a ``networkx.DiGraph``, on which networkx's d-separation gives the same answers.

    Each node has the attribute ``role``, and the other keys of a graph file where they are set. A latent also
    has DoWhy's ``observed="no"``. Each ``a <-> b`` becomes a latent parent of both with ``confounder=True``.

    >>> list(to_networkx(CausalGraph([("e", "x")], confounded=[("x", "y")])).edges)
    [('U1', 'x'), ('U1', 'y'), ('e', 'x')]
    """
    return _directed(graph, lambda node: {"role": node.role.value, **stated(node, graph.environments)}, True)


def write_gml(graph: CausalGraph) -> str:
    """Write a graph as GML that DoWhy and networkx read too."""
    import networkx as nx

    return "\n".join(nx.generate_gml(_in_text(graph))) + "\n"


def write_graphml(graph: CausalGraph) -> str:
    """Write a graph as GraphML that networkx and igraph read too."""
    import networkx as nx

    nx.write_graphml_xml(_in_text(graph), file := BytesIO(), named_key_ids=True)
    return file.getvalue().decode()


def _in_text(graph: CausalGraph) -> "nx.DiGraph":
    return _directed(graph, lambda node: node_attributes(node, graph.environments), "true")


def _directed(graph: CausalGraph, attributes: Callable[[Node], Mapping[str, Any]], true: bool | str) -> "nx.DiGraph":
    """Give each node its `attributes`, and put a new latent, marked as `true`, in place of each ``a <-> b``."""
    import networkx as nx

    graph.require_sure("this format")
    free = (name for number in count(1) if (name := f"U{number}") not in graph)
    hidden = dict(zip(free, graph.confounded, strict=False))
    converted = nx.DiGraph(name=graph.name, **graph_attributes(graph))
    for node in sorted([*graph.nodes, *(Node(name, Role.LATENT) for name in hidden)], key=lambda node: node.name):
        converted.add_node(node.name, **attributes(node))
        if node.role is Role.LATENT:
            converted.nodes[node.name]["observed"] = "no"  # DoWhy's mark
    for name, pair in hidden.items():
        converted.nodes[name][CONFOUNDER] = true
        converted.add_edges_from((name, end) for end in pair)
    converted.add_edges_from(graph.edges)
    return converted


def from_networkx(graph: "nx.DiGraph", *, environment: str | None = None, label: str | None = None) -> CausalGraph:
    """Return the causal graph that a directed graph of networkx or pgmpy describes.

    Parameters
    ----------
    graph : networkx.DiGraph
        Nodes are named by `str`. The attributes that `to_networkx` writes are read, and so are pgmpy's latents, its
        outcome if there is only one, and the bidirected edges of its ADMG. So is what networkx keeps of a DOT or
        GraphML file: the ends of arrows, and the names of numbered nodes. Other attributes mean nothing.
    environment, label : str, optional
        Nodes to take as the environment and the label.

    Raises
    ------
    GraphFileError
        If the graph is undirected or has a cycle, or if two nodes have the same name. Also if it holds a DOT default,
        such as ``edge [dir=both]``, that changes its meaning and may not reach all: `load_graph` reads such a file.
    """
    if not hasattr(graph, "is_directed"):
        raise TypeError(f"expected a graph of networkx or pgmpy, not {type(graph).__name__}.")
    if not graph.is_directed() or getattr(graph, "undirected_edges", None):
        raise GraphFileError("the graph's edges have no direction. Give a DiGraph.")
    (node_known, node_loose), (edge_known, edge_loose) = (_defaults(graph, kind) for kind in ("node", "edge"))
    if node_loose or edge_loose:
        plain = _outcome(graph, node_known, edge_known)
        for kind, nodes, edges in (("node", node_loose, {}), ("edge", {}, edge_loose)):
            if _outcome(graph, node_known | nodes, edge_known | edges) != plain:
                written = ", ".join(f"{key}={value}" for key, value in (nodes | edges).items())
                raise GraphFileError(
                    f"the DOT default {kind} [{written}] changes what the graph means, and networkx does not keep "
                    f"which {kind}s come after it. Read the file with graphreg.load_graph, or put the attributes on "
                    f"each {kind}."
                )
    built, names = _read(graph, node_known, edge_known)
    chosen = {"environment": environment, "label": label}
    return built.with_roles(**{role: names.get(str(key), key) for role, key in chosen.items()})


def _read(graph: "nx.DiGraph", nodes: _Defaults, edges: _Defaults) -> tuple[CausalGraph, dict[str, str]]:
    """Return the graph under some defaults, and the names of its numbered nodes."""
    draft = Draft(None)
    sketch = _sketched(graph, draft, nodes, edges)
    from_file = all(isinstance(key, str) for key in graph)  # in a graph built of numbers, a label is data
    names = sketch.names("label", number="n?[0-9]+") if from_file else {}
    sketch.transfer(names)
    if isinstance(kinds := (_kept(graph, "graph") | graph.graph).get("kinds"), str):
        apply_setting(draft, "kinds", _unquoted(kinds), None)
    draft.name = str(graph.name or "").strip()
    return draft.build("graph"), names


def _outcome(graph: "nx.DiGraph", nodes: _Defaults, edges: _Defaults) -> CausalGraph | str:
    try:
        return _read(graph, nodes, edges)[0]
    except GraphFileError as error:
        return error.cause


def _sketched(graph: "nx.DiGraph", draft: Draft, node_defaults: _Defaults, edge_defaults: _Defaults) -> Sketch:
    sketch = Sketch(draft)
    roles = {role: set(getattr(graph, role, ())) for role in ("latents", "outcomes")}
    for key, attributes in graph.nodes(data=True):
        if (name := clean_name(str(key))) in sketch.nodes:
            raise draft.error(f'two nodes have the name "{key}" as text. Rename one.', None)
        held = {role for role, holders in roles.items() if key in holders}
        sketch.add_node(name, None).attributes = _spelt(node_defaults | attributes | ({"roles": held} if held else {}))
    for a, b, own in graph.edges(data=True):
        attributes = edge_defaults | own
        marks = {key: _unquoted(str(attributes[key])) for key in MARK_KEYS if attributes.get(key) is not None}
        sketch.add_edge(SketchedEdge(clean_name(str(a)), clean_name(str(b)), None, marks))
    return sketch


def _defaults(graph: "nx.DiGraph", kind: str) -> tuple[_Defaults, _Defaults]:
    """Return the defaults for nodes or for edges: those that reach all, and those whose reach is not known.

    GraphML's reach all. DOT's reach only what comes after them, and pydot loses that order. pygraphviz keeps it, which
    shows where something that came before has an empty value.
    """
    known, loose = _kept(graph, f"{kind}_default"), _Defaults()
    members = [member[-1] for member in (graph.nodes if kind == "node" else graph.edges)(data=True)]
    for key, value in _kept(graph, kind).items():
        scoped = any(isinstance(own.get(key), str) and not own[key] for own in members)
        (known if scoped else loose)[key] = value
    return known, loose


def _kept(graph: "nx.DiGraph", key: str) -> _Defaults:
    """Return attributes of the graph's file that networkx keeps apart."""
    found = graph.graph.get(key)
    return dict(found) if isinstance(found, Mapping) else {}


def _spelt(attributes: Mapping[str, Any]) -> Attributes:
    """Return the attributes that may mean something, as a file would spell them."""
    spelt: Attributes = {}
    for key in (*_NODE_KEYS, *NAME_KEYS, "label"):
        if (value := attributes.get(key)) is None or (
            key == "roles" and not PGMPY_ROLES.fullmatch(_unquoted(str(value)))
        ):
            continue
        if key == "columns" and isinstance(value, Iterable) and not isinstance(value, str):
            spelt[key] = (join_columns([str(column) for column in value]), None)
        else:
            spelt[key] = (_unquoted(str(value)), None)
    return spelt


def _unquoted(value: str) -> str:
    """Drop the quotes that pydot leaves around a value."""
    return unquote(value) if _QUOTED.fullmatch(value) else value
