"""Which change to a graph would explain its violated independences, and what that would do to its objective."""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from graphreg.analysis.checking.report import MissingEdge
from graphreg.errors import GraphFileError
from graphreg.graph import CausalGraph
from graphreg.objective import Objective, derive, is_derivable
from graphreg.objective.completions import difference
from graphreg.objective.implications import Independence, LoggedGraph

_MAX_RIVALS = 40


@dataclass(frozen=True)
class _Candidate:
    edge: str
    graph: CausalGraph
    logged: LoggedGraph


def missing_edges(
    graph: CausalGraph, logged: Set[str], effects: Mapping[Independence, float], violated: Sequence[Independence]
) -> dict[Independence, MissingEdge]:
    """Find an edge for each violated claim.

    One missing edge breaks many claims, most of them between other nodes. Dependence only weakens along a path, so
    the edge that joins the pair with the largest effect is taken first, and is credited with all that it explains.
    Of its directions, the one wins that explains the most, and then that disturbs the fewest claims that held.

    Parameters
    ----------
    effects : mapping
        The effect size of every claim that was tested.
    """
    held = [claim for claim in effects if claim not in violated][:200]
    waiting = sorted(violated, key=lambda claim: (len(claim.others) > 1, -effects[claim]))
    found: dict[Independence, MissingEdge] = {}
    objective = cache(derive)
    while waiting:
        claim = waiting.pop(0)
        others = sorted(
            claim.others, key=lambda other: -effects.get(Independence(claim.node, (other,), claim.given), 0)
        )
        others.sort(key=lambda other: other not in graph.environments)
        candidates = [one for one in _joining(graph, logged, others[0], claim.node) if not one.logged.implies(claim)]
        if not candidates:
            continue
        best = max(
            candidates,
            key=lambda one: (
                sum(not one.logged.implies(other) for other in waiting[:_MAX_RIVALS]),
                sum(map(one.logged.implies, held)),
            ),
        )
        edge = MissingEdge(best.edge, None, "")
        if is_derivable(graph):
            edge = MissingEdge(best.edge, *_change(objective(graph), objective(best.graph)))
        found |= {other: edge for other in (claim, *waiting) if not best.logged.implies(other)}
        waiting = [other for other in waiting if other not in found]
    return found


def reversed_edges(
    graph: CausalGraph, logged: Set[str], violated: Sequence[Independence]
) -> Iterator[tuple[str, LoggedGraph]]:
    """Yield each edge whose reversal withdraws all the violated claims, with the graph that results."""
    for a, b in graph.edges:
        if a in logged and b in logged and a not in graph.environments:
            with suppress(GraphFileError):
                turned = LoggedGraph.of(graph.replace(edges={*graph.edges, (b, a)} - {(a, b)}), logged)
                if not any(map(turned.implies, violated)):
                    yield f"{a} -> {b}", turned


def _joining(graph: CausalGraph, logged: Set[str], a: str, b: str) -> Iterator[_Candidate]:
    """Yield the edges that may join two nodes, the most natural first. Nothing is made a cause of the environment."""
    for tail, head in ((b, a), (a, b)) if b == graph.label and a not in graph.environments else ((a, b), (b, a)):
        if head not in graph.environments and tail not in graph._sure.descendants([head]):
            extended = graph.replace(edges=[*graph.edges, (tail, head)])
            yield _Candidate(f"{tail} -> {head}", extended, LoggedGraph.of(extended, logged))
    extended = graph.replace(confounded=[*graph.confounded, (a, b)])
    yield _Candidate(f"{a} <-> {b}", extended, LoggedGraph.of(extended, logged))


def _change(before: Objective, after: Objective) -> tuple[bool, str]:
    if before == after:
        return False, "The objective would stay the same."
    invariance = f"its invariance would be {after.invariance or 'none'}, not {before.invariance or 'none'}"
    return True, f"It would change the objective: {difference(before, after) or invariance}."
