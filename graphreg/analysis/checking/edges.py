"""The changes to a graph that a table suggests: an edge to add or to reverse, and unsure edges to settle."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from graphreg.errors import GraphFileError
from graphreg.graph import CausalGraph, Unsure
from graphreg.graph.unsure import Answers
from graphreg.objective import Objective, derive, is_derivable
from graphreg.objective.completions import difference
from graphreg.objective.implications import Independence, LoggedGraph

_MAX_RIVALS = 40
MOST_TESTED = 256  # completions. Past that, each edge is tested alone, with all options of the others in place
_SHOWN = 12


@dataclass(frozen=True)
class MissingEdge:
    """An edge that would explain a violation.

    Attributes
    ----------
    edge : str
        As a graph file writes it: ``e -> x`` or ``e <-> x``.
    changes_objective : bool or None
        None for a graph that has no objective, for want of an environment or a label.
    change : str
        What would change, in words.
    """

    edge: str
    changes_objective: bool | None
    change: str


class _Candidate(NamedTuple):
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
        others = [other for other in claim.others if other in graph.environments] or claim.others
        culprit = max(others, key=lambda other: effects.get(replace(claim, others=(other,)), 0))
        candidates = [one for one in _joining(graph, logged, culprit, claim.node) if not one.logged.implies(claim)]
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


@dataclass(frozen=True)
class Narrowing:
    """A graph before and after a table has spoken, with the answers that it `refuted` and those that are `left`."""

    before: CausalGraph
    after: CausalGraph
    refuted: tuple[Answers, ...] = ()
    left: tuple[Answers, ...] = ()

    @property
    def hopeless(self) -> bool:
        """Whether some edge has no option left."""
        return any(not any(edge in answers for answers in self.left) for answers in self.refuted for edge in answers)

    @property
    def settled(self) -> dict[str, str]:
        """What is left of each edge that lost an option."""
        options = {edge: _options(edge, self.left) for edge in self.before.unsure if self.refuted and not self.hopeless}
        return {
            str(edge): str(edge.narrowed(own)) if own[1:] else edge.spelled(own[0])
            for edge, own in options.items()
            if len(own) < len(edge.options)
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the completions and the settled edges as plain JSON values."""
        completions = [
            {"edges": [edge.spelled(option) for edge, option in answers.items()], "refuted": answers in self.refuted}
            for answers in (*self.refuted, *self.left)
        ]
        return {"completions": completions, "settled": self.settled}

    def lines(self) -> Iterator[str]:
        """Tell what was settled, and which questions are still open."""
        if self.before.equivalence_class:
            yield "All completions of an equivalence class imply the same, so no table can settle its edges."
        elif self.refuted or self.left:
            yield f"The table refutes {len(self.refuted)} of {len(self.refuted + self.left)} ways to settle the edges."
        for answers in self.refuted[:_SHOWN]:
            yield f"  refuted   {', '.join(map(Unsure.spelled, answers, answers.values()))}"
        yield from (f"  settled   {edge}  is now  {now}" for edge, now in self.settled.items())
        if self.after.unsure and is_derivable(self.after) and not self.hopeless:
            yield from (f"Still open: {question}" for question in derive(self.after).questions)


def narrowed(graph: CausalGraph, logged: Set[str], refutes: Callable[[LoggedGraph], bool]) -> Narrowing:
    """Take from each unsure edge the options that only refuted completions have."""
    if not graph.unsure or graph.equivalence_class:
        return Narrowing(graph, graph)
    ways = list(islice(graph._completer.answers(graph.unsure), MOST_TESTED + 1))
    if len(ways) > MOST_TESTED:
        ways = [answers for edge in graph.unsure for answers in graph._completer.answers([edge])]
    verdicts = [(answers, refutes(LoggedGraph.of(graph._cover(answers), logged))) for answers in ways]
    refuted, left = (tuple(answers for answers, own in verdicts if own is wanted) for wanted in (True, False))
    if (found := Narrowing(graph, graph, refuted, left)).hopeless:
        return found
    options = {edge: _options(edge, left) for edge in graph.unsure}
    after = graph.settled({edge: own[0] for edge, own in options.items() if not own[1:]})
    after = after.replace(unsure=[edge.narrowed(own) for edge, own in options.items() if own[1:]])
    return Narrowing(graph, after, refuted, left)


def _options(edge: Unsure, ways: tuple[Answers, ...]) -> list[str]:
    return [option for option in edge.options if any(answers.get(edge) == option for answers in ways)]
