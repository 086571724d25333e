"""Which completions of a graph a table refutes, and what that leaves of its unsure edges."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from itertools import islice
from typing import Any

from graphreg.graph import CausalGraph, Unsure
from graphreg.graph.unsure import Answers
from graphreg.objective import derive, is_derivable
from graphreg.objective.implications import LoggedGraph

MOST_TESTED = 256  # completions. Past that, each edge is tested alone, with all options of the others in place
_SHOWN = 12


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
        yield from (
            f"  refuted   {', '.join(map(Unsure.spelled, each, each.values()))}" for each in self.refuted[:_SHOWN]
        )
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
    return Narrowing(
        graph, after.replace(unsure=[edge.narrowed(own) for edge, own in options.items() if own[1:]]), refuted, left
    )


def _options(edge: Unsure, ways: tuple[Answers, ...]) -> list[str]:
    return [option for option in edge.options if any(answers.get(edge) == option for answers in ways)]
