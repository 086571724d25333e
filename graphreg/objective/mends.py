"""Changes to a graph that would turn a refusal into an objective, each checked by deriving it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from graphreg.graph import CausalGraph, Role
from graphreg.objective.parts import Mend

if TYPE_CHECKING:
    from graphreg.objective.objective import Objective

# Derivations tried, times the size of the graph. Up to about 150 nodes and edges, every single change is tried.
_EFFORT = 40_000


def find_mends(objective: "Objective", derive: Callable[[CausalGraph], "Objective"]) -> tuple[Mend, ...]:
    """Return the single changes that give a valid objective, and leaving all culprits out if that does."""
    graph = objective.graph
    budget = max(4, _EFFORT // (len(graph.nodes) + len(graph.edges)))
    changes = list(islice(_single_changes(objective), budget))
    if len(objective.culprits) > 1:
        left_out = (replace(graph.node(name), role=Role.LATENT) for name in objective.culprits)
        changes.append((f"leave {', '.join(objective.culprits)} out (role: latent)", graph.replace(*left_out)))
    derived = ((change, derive(changed)) for change, changed in changes)
    return tuple(Mend(change, result.graph, result.status) for change, result in derived if result.trainable)


def _single_changes(objective: "Objective") -> Iterator[tuple[str, CausalGraph]]:
    graph = objective.graph
    paths = [rejection.path for rejection in objective.rejected] or [reason.path for reason in objective.reasons]
    suspects = {name for path in paths for name in path.nodes}
    for name in objective.culprits:
        yield f"leave {name} out (role: latent)", graph.replace(replace(graph.node(name), role=Role.LATENT))
    for node in sorted(graph.nodes, key=lambda node: node.name not in suspects):
        if node.role is Role.FEATURE or node.role.unobserved:
            change = f"withdraw atomic from {node.name}" if node.atomic else f"mark {node.name} atomic"
            yield change, graph.replace(replace(node, atomic=not node.atomic))
    for a, b in graph.confounded:
        yield f"remove the edge {a} <-> {b}", graph.replace(confounded=set(graph.confounded) - {(a, b)})
    for a, b in sorted(graph.edges, key=lambda edge: not suspects.issuperset(edge)):
        yield f"remove the edge {a} -> {b}", graph.replace(edges=set(graph.edges) - {(a, b)})
