"""``a <-> b`` for tools whose edges all have one direction: a latent parent of both, marked ``confounder``."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import count

from graphreg.graph import CausalGraph, Node, Role
from graphreg.graph.dag import Edge
from graphreg.graph.formats.attributes import node_attributes
from graphreg.graph.formats.draft import Draft

CONFOUNDER = "confounder"


def with_confounders(graph: CausalGraph) -> tuple[CausalGraph, set[str]]:
    """Return the graph with a new latent in place of each ``a <-> b``, and the names of those latents."""
    free = (name for number in count(1) if (name := f"U{number}") not in graph)
    hidden = dict(zip(free, graph.confounded, strict=False))
    edges = [*graph.edges, *((name, end) for name, pair in hidden.items() for end in pair)]
    return graph.replace(*(Node(name, Role.LATENT) for name in hidden), edges=edges, confounded=()), set(hidden)


def spelled_out(graph: CausalGraph) -> tuple[dict[str, dict[str, str]], tuple[Edge, ...]]:
    """Return each node's attributes and the edges, for a file without ``<->``. Latents have DoWhy's mark too."""
    directed, confounders = with_confounders(graph)
    environments = graph.environments
    nodes = {
        node.name: node_attributes(node, environments)
        | ({"observed": "no"} if node.role is Role.LATENT else {})
        | ({CONFOUNDER: "true"} if node.name in confounders else {})
        for node in directed.nodes
    }
    return nodes, directed.edges


def fold_confounders(draft: Draft, marked: Collection[str]) -> None:
    """Turn each marked latent back into ``a <-> b``, unless it has since been given other edges or attributes."""
    children = defaultdict(list)
    for parent, child in draft.edges:
        children[parent].append(child)
    heads = Counter(child for _, child in draft.edges) + Counter(end for pair in draft.confounded for end in pair)
    for name in marked:
        node = draft.nodes[name]
        if node.role is Role.LATENT and len(children[name]) == 2 and not (heads[name] or node.columns or node.atomic):
            a, b = children[name]
            del draft.nodes[name], draft.edges[name, a], draft.edges[name, b]
            draft.confounded[a, b] = node.line
