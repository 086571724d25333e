"""When two users can share a model: their data graphs are the same but for the names of latents.

Markov equivalence would be too coarse, and so would sharing an objective: by proposition 2 of Feder et al., a
believer and a skeptic can have the same distribution and the same penalty, and still need a model each.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from graphreg.graph import CausalGraph, Role
from graphreg.objective.integration import data_graph


@dataclass(frozen=True)
class _Coloured:
    """A data graph in which a node's colour is all that is known of it without a latent's name."""

    graph: CausalGraph
    colours: dict[str, Hashable]

    @property
    def signature(self) -> Hashable:
        edges = Counter((self.colours[a], self.colours[b]) for a, b in self.graph.dag.edges)
        return frozenset(Counter(self.colours.values()).items()), frozenset(edges.items())


def _colour(declared: CausalGraph) -> _Coloured:
    graph = data_graph(declared)
    dag = graph.dag
    known: dict[str, Hashable] = {
        node.name: (node.name, node.role, frozenset(node.patterns), node.atomic, node.probability, node.drifts)
        for node in graph.nodes
        if node.role is not Role.LATENT
    }
    latents = {
        name: (
            name in graph and graph.node(name).atomic,
            frozenset(known.keys() & dag.parents[name]),
            frozenset(known.keys() & dag.children[name]),
        )
        for name in dag.parents.keys() - known.keys()
    }
    return _Coloured(graph, known | latents)


def _isomorphic(a: _Coloured, b: _Coloured) -> bool:
    """Compare two graphs of equal signature. Only look-alike latents with edges among latents leave any doubt."""
    tangled = any(a.graph.role(x) is a.graph.role(y) is Role.LATENT for x, y in a.graph.dag.edges)
    if not tangled or len(set(a.colours.values())) == len(a.colours):
        return True
    import networkx as nx  # rarely needed, and it would double the start-up time of `graphreg partition`

    def convert(coloured: _Coloured) -> "nx.DiGraph":
        converted = nx.DiGraph(coloured.graph.dag.edges)
        converted.add_nodes_from((name, {"colour": colour}) for name, colour in coloured.colours.items())
        return converted

    return bool(nx.vf2pp_is_isomorphic(convert(a), convert(b), node_label="colour"))


def representatives(graphs: Iterable[CausalGraph]) -> dict[CausalGraph, CausalGraph]:
    """Map each graph to the first one that is equivalent to it."""
    firsts: defaultdict[Hashable, list[tuple[_Coloured, CausalGraph]]] = defaultdict(list)
    found = {}
    for graph in dict.fromkeys(graphs):
        coloured = _colour(graph)
        alike = firsts[coloured.signature]
        found[graph] = next((first for other, first in alike if _isomorphic(coloured, other)), graph)
        if found[graph] is graph:
            alike.append((coloured, graph))
    return found
