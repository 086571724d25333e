"""Changes to a graph that may turn a refusal into an objective."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from graphreg.graph import CausalGraph, GraphPath, Role

# Derivations tried, times the size of the graph. Up to about 150 nodes and edges, every single change is tried.
_EFFORT = 40_000
_Change = tuple[str, CausalGraph]  # in words, and the graph that results


def changes(graph: CausalGraph, culprits: Sequence[str], paths: Iterable[GraphPath]) -> Iterator[_Change]:
    """Yield the single changes, those along `paths` first, then naming all chances, then leaving all culprits out."""
    budget = max(4, _EFFORT // (len(graph.nodes) + len(graph.edges)))
    yield from islice(_single_changes(graph, culprits, {name for path in paths for name in path.nodes}), budget)
    if len(unknown := _unweighed(graph)) > 1:
        yield _weighed(graph, unknown)
    if len(culprits) > 1:
        left_out = (replace(graph.node(name), role=Role.LATENT) for name in culprits)
        yield f"leave {', '.join(culprits)} out (role: latent)", graph.replace(*left_out)


def _unweighed(graph: CausalGraph) -> list[str]:
    return [name for name in graph.with_role(Role.SELECTION) if not graph.node(name).probability]


def _weighed(graph: CausalGraph, selections: Sequence[str]) -> _Change:
    named = (replace(graph.node(name), probability=f"chance of {name}") for name in selections)
    change = f"name the column with each row's chance of being logged (probability: COLUMN on {', '.join(selections)})"
    return change, graph.replace(*named)


def _single_changes(graph: CausalGraph, culprits: Sequence[str], suspects: set[str]) -> Iterator[_Change]:
    for name in _unweighed(graph):
        yield _weighed(graph, [name])
    for name in culprits:
        yield f"leave {name} out (role: latent)", graph.replace(replace(graph.node(name), role=Role.LATENT))
    for node in sorted(graph.nodes, key=lambda node: node.name not in suspects):
        if node.role is Role.FEATURE or node.role.unobserved:
            change = f"withdraw atomic from {node.name}" if node.atomic else f"mark {node.name} atomic"
            yield change, graph.replace(replace(node, atomic=not node.atomic))
    for a, b in graph.confounded:
        yield f"remove the edge {a} <-> {b}", graph.replace(confounded=set(graph.confounded) - {(a, b)})
    for a, b in sorted(graph.edges, key=lambda edge: not suspects.issuperset(edge)):
        yield f"remove the edge {a} -> {b}", graph.replace(edges=set(graph.edges) - {(a, b)})
