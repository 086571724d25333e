"""Edges that a user is unsure of, and the ways to settle them all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from graphreg.errors import GraphFileError
from graphreg.graph.dag import Edge, breadth_first

ABSENT = ""
#: The edges that each written arrow may be.
OPTIONS = {
    "->": ("->",),
    "<-": ("<-",),
    "<->": ("<->",),
    "--": ("->", "<-"),
    "o->": ("->", "<->"),
    "<-o": ("<-", "<->"),
    "o-o": ("->", "<-", "<->"),
}
_MIRRORED = {"->": "<-", "<-": "->", "o->": "<-o", "<-o": "o->"}
_MOST_DEAD_ENDS = 20_000  # in a row


@dataclass(frozen=True, order=True)
class Unsure:
    """An edge that is one of several.

    Attributes
    ----------
    a, b : str
    arrow : str
        ``--`` is ``->`` or ``<-``, ``o->`` is ``->`` or ``<->``, and ``o-o`` is any of the three.
    maybe : bool
        Whether there may also be no edge. Then `arrow` may be a sure one.
    """

    a: str
    arrow: str
    b: str
    maybe: bool = False

    def __post_init__(self) -> None:
        if self.arrow not in OPTIONS or len(self.options) < 2 or self.a == self.b:
            raise GraphFileError(f"{self.a} {self.arrow} {self.b} is no unsure edge. Join two nodes by --, o-> or o-o.")
        if self.arrow in ("<-", "<-o") or (self.arrow not in _MIRRORED and self.b < self.a):  # one spelling for each
            for key, value in {"a": self.b, "arrow": _MIRRORED.get(self.arrow, self.arrow), "b": self.a}.items():
                object.__setattr__(self, key, value)

    @property
    def options(self) -> tuple[str, ...]:
        """The arrows that it may be, read from `a` to `b`. No edge is an empty text."""
        return (*OPTIONS[self.arrow], ABSENT) if self.maybe else OPTIONS[self.arrow]

    def narrowed(self, options: Iterable[str]) -> Self:
        """Return the edge that has two or more of its options left."""
        left = set(options)
        arrow = next(arrow for arrow, own in OPTIONS.items() if set(own) == left - {ABSENT})
        return type(self)(self.a, arrow, self.b, ABSENT in left)

    def spelled(self, option: str) -> str:
        """Write one option as a graph file would."""
        if option == ABSENT:
            return f"no {self.a} {self.arrow} {self.b}"
        return f"{self.b} -> {self.a}" if option == "<-" else f"{self.a} {option} {self.b}"

    def __str__(self) -> str:
        return f"{'maybe ' if self.maybe else ''}{self.a} {self.arrow} {self.b}"


#: An option for each of some unsure edges.
Answers = Mapping[Unsure, str]


def edges_of(answers: Iterable[tuple[Unsure, str]]) -> tuple[list[Edge], list[Edge]]:
    """Return the directed and the confounded edges that some options are."""
    pairs = [((edge.b, edge.a) if option == "<-" else (edge.a, edge.b), option) for edge, option in answers if option]
    return [pair for pair, option in pairs if option != "<->"], [pair for pair, option in pairs if option == "<->"]


class Completer:
    """Searches the answers that close no cycle.

    In an `equivalence_class`, they also add no unshielded collider, and join no ancestor to its descendant by ``<->``.
    """

    def __init__(
        self, edges: Sequence[Edge], confounded: Sequence[Edge], unsure: Sequence[Unsure], equivalence_class: bool
    ) -> None:
        self._edges, self._confounded, self._strict = edges, confounded, equivalence_class
        self._adjacent = {frozenset(pair) for pair in (*edges, *confounded, *((each.a, each.b) for each in unsure))}
        # Arrows that meet at a node whatever the answers, each as (from, at).
        self._heads = {*edges, *confounded, *(pair[::-1] for pair in confounded)}
        self._heads |= {(each.a, each.b) for each in unsure if each.arrow == "o->"}

    def answers(self, among: Sequence[Unsure], fixed: Answers | None = None, last: bool = False) -> Iterator[Answers]:
        """Yield each way to settle some edges beside those that are `fixed`, from the first options or the `last`."""
        chosen, waiting = dict(fixed or {}), [edge for edge in among if edge not in (fixed or {})]
        stack: list[Iterator[str]] = []
        dead_ends = 0
        while True:
            if len(stack) == len(waiting):
                dead_ends = 0
                yield dict(chosen)
            else:
                stack.append(iter(waiting[len(stack)].options[:: -1 if last else 1]))
            while stack and not self._advanced(chosen, waiting[len(stack) - 1], stack[-1]):
                stack.pop()
                dead_ends += 1
            if not stack or dead_ends > _MOST_DEAD_ENDS:
                return

    def _advanced(self, chosen: dict[Unsure, str], edge: Unsure, options: Iterator[str]) -> bool:
        """Give an edge the next of its options that fits the others, or else take it out."""
        for chosen[edge] in options:
            if self._fits(chosen, edge):
                return True
        chosen.pop(edge, None)
        return False

    def _fits(self, chosen: Answers, latest: Unsure) -> bool:
        directed, confounded = edges_of(chosen.items())
        children = defaultdict(list)
        for parent, child in (*self._edges, *directed):
            children[parent].append(child)

        def reaches(start: str, goal: str) -> bool:
            return goal in breadth_first([start], children.__getitem__)

        own, mutual = edges_of([(latest, chosen[latest])])
        if any(reaches(head, tail) for tail, head in own):
            return False
        if not self._strict:
            return True
        heads = {*self._heads, *directed, *confounded, *(pair[::-1] for pair in confounded)}
        new = {*own, *mutual, *(pair[::-1] for pair in mutual)} - self._heads
        meeting = ((tail, other) for tail, head in new for other, at in heads if at == head and other != tail)
        ancestral = not any(reaches(a, b) or reaches(b, a) for a, b in confounded)
        return ancestral and all(frozenset(pair) in self._adjacent for pair in meeting)
