"""Cutting a node's mechanism: weighing the rows so that the node is set at random.

This is *fixing* (Richardson, Evans, Robins and Shpitser, *Nested Markov Properties for Acyclic Directed Mixed Graphs*).
A node's *district* is what chains of hidden common causes join it to. If none of its descendants is there, the rest
of the district and all its parents screen it off from what came before it. Dividing by its probability given those
leaves the distribution of a graph in which no edge points into it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from graphreg.graph import CausalGraph, GraphPath, Role
from graphreg.objective.parts import Cut


@dataclass(frozen=True)
class Fixing:
    """A graph in which some nodes were cut. Paths are those of the graph's `dag` as it was before.

    Attributes
    ----------
    cuts : tuple of Cut
        In their order: each probability is that in the rows as the earlier cuts weighed them.
    ties : dict
        For each node that was cut, a path that ended in it, to the label if there was one.
    obstacles : dict
        For each node that could not be cut, a path to a descendant that rules it out.
    """

    graph: CausalGraph
    cuts: tuple[Cut, ...] = ()
    ties: dict[str, GraphPath] = field(default_factory=dict)
    obstacles: dict[str, GraphPath] = field(default_factory=dict)


def fix(graph: CausalGraph, nodes: Iterable[str]) -> Fixing:
    """Cut those of some nodes that can be cut, one at a time, since one cut can free another."""
    waiting, cuts, ties, obstacles = set(nodes), [], {}, dict[str, GraphPath]()
    while waiting - obstacles.keys():
        node = next(node for node in reversed(graph.dag.order()) if node in waiting and node not in obstacles)
        below, district = graph.dag.descendants([node]), _district(graph, node)
        # Only the logged rows can be weighed, and they do not show how a cause of being logged was set in the others.
        barred = [district[each] for each in district if each in below and each != node]
        barred += [graph.dag.path_to(each, below) for each in graph.with_role(Role.SELECTION) if each in below]
        if barred:
            obstacles[node] = barred[0]
            continue
        parents = {
            parent: district[member].then(path)
            for member in reversed(district)
            for parent, path in _parents(graph, member).items()
        }
        joined = {name: path for name, path in (parents | district).items() if name != node}
        cuts.append(Cut(node, tuple(sorted(joined.keys() - graph.with_role(Role.SELECTION)))))
        # A feature is cut for its edge from the environment. That of a nuisance may be only implied, and says least.
        telling = joined.keys() - set(graph.environments) if node in graph.nuisances else graph.environments
        ends = sorted(joined, key=lambda name: (name != graph.label, name not in telling))
        ties[node] = joined[ends[0]].without_loops().reversed() if ends else GraphPath((node,))
        graph = graph.replace(
            edges=(edge for edge in graph.edges if edge[1] != node),
            confounded=(pair for pair in graph.confounded if node not in pair),
        )
        waiting.remove(node)
        obstacles.clear()
    return Fixing(graph, tuple(cuts), ties, obstacles)


def logged_parents(graph: CausalGraph, node: str) -> set[str]:
    """Return the logged nodes that cause a node directly, or through unobserved ones alone."""
    return set(_parents(graph, node))


def _parents(graph: CausalGraph, node: str) -> dict[str, GraphPath]:
    dag = graph.dag
    above = dag.ancestors([node], lambda each: graph.role(each).unobserved)
    return {
        parent: dag.path_to(child, above).then(dag.path([child, parent]))
        for child in reversed(above)
        for parent in dag.parents[child]
        if parent not in above
    }


def _district(graph: CausalGraph, node: str) -> dict[str, GraphPath]:
    """Map each member of a node's district to the chain that leads there, the nearest first."""
    dag, chains, members = graph.dag, {node: GraphPath((node,))}, [node]

    def hidden(each: str) -> bool:
        return graph.role(each).unobserved

    for member in members:
        above = dag.ancestors([member], hidden)
        below = dag.descendants(above.keys() - {member}, hidden)
        for cause, child in ((each, child) for each in below for child in dag.children[each]):
            if not hidden(child) and child not in chains:
                down = dag.path_to(cause, below).then(dag.path([cause, child]))
                chains[child] = chains[member].then(dag.path_to(down.nodes[0], above)).then(down)
                members.append(child)
    return chains
