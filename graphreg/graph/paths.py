"""Paths, and the verdict of a d-separation query."""

from dataclasses import dataclass
from typing import NamedTuple

FORWARD, BACKWARD, CONFOUNDED = "→", "←", "↔"
_REVERSED = {FORWARD: BACKWARD, BACKWARD: FORWARD, CONFOUNDED: CONFOUNDED}


def display_name(name: str) -> str:
    """Spell a node's name for a reader: ``x_bar`` is x̄."""
    return "x̄" if name in ("x_bar", "xbar") else name


class Link(NamedTuple):
    """An edge of any kind, with its arrow as a graph file writes it, and whether it may be absent."""

    tail: str
    arrow: str
    head: str
    maybe: bool = False


@dataclass(frozen=True)
class GraphPath:
    """A route along a graph's edges.

    Attributes
    ----------
    nodes : tuple of str
    arrows : tuple of str
        ``→``, ``←`` or ``↔`` between each node and the next.
    """

    nodes: tuple[str, ...]
    arrows: tuple[str, ...] = ()

    @property
    def steps(self) -> tuple[tuple[str, str, str], ...]:
        """Each edge as (from, arrow, to), in the order walked."""
        return tuple(zip(self.nodes, self.arrows, self.nodes[1:], strict=False))

    @property
    def links(self) -> list[Link]:
        """The edges that it walks, as `CausalGraph.all_edges` has them."""
        ends = ((b, arrow, a) if arrow == BACKWARD else (a, arrow, b) for a, arrow, b in self.steps)
        return [Link(min(a, b), "<->", max(a, b)) if arrow == CONFOUNDED else Link(a, "->", b) for a, arrow, b in ends]

    @property
    def _colliders(self) -> list[str]:
        """The nodes at which two arrows meet head to head."""
        turns = zip(self.arrows, self.nodes[1:], self.arrows[1:], strict=False)
        return [node for into, node, out in turns if (into, out) == (FORWARD, BACKWARD)]

    @property
    def has_loop(self) -> bool:
        """Whether it visits a node twice."""
        return len(set(self.nodes)) < len(self.nodes)

    def without_loops(self) -> "GraphPath":
        """Go on from each node as from its last visit. An open walk stays open."""
        last = {node: at for at, node in enumerate(self.nodes)}
        places = [last[self.nodes[0]]]
        while places[-1] < len(self.arrows):
            places.append(last[self.nodes[places[-1] + 1]])
        return GraphPath(tuple(self.nodes[at] for at in places), tuple(self.arrows[at] for at in places[:-1]))

    def reversed(self) -> "GraphPath":
        """Return the same route, walked from its other end."""
        return GraphPath(self.nodes[::-1], tuple(_REVERSED[arrow] for arrow in self.arrows[::-1]))

    def then(self, rest: "GraphPath") -> "GraphPath":
        """Continue along `rest`, which starts where this path ends."""
        return GraphPath(self.nodes + rest.nodes[1:], self.arrows + rest.arrows)

    def __str__(self) -> str:
        return self.nodes[0] + "".join(f" {arrow} {node}" for _, arrow, node in self.steps)


@dataclass(frozen=True, eq=False)
class Separation:
    """The answer to "are these d-separated?". It is true if they are, and otherwise holds an open path.

    Attributes
    ----------
    path : GraphPath or None
        A shortest open path between the two sides.
    """

    path: GraphPath | None

    def __bool__(self) -> bool:
        return self.path is None

    def __eq__(self, other: object) -> bool:
        return self.path == other.path if isinstance(other, Separation) else other == bool(self)

    def __hash__(self) -> int:
        return hash(bool(self))

    def __str__(self) -> str:
        return "separated" if self else f"connected: {self.path} is open"
