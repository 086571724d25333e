"""A set that d-separates two sides, and grows a node at a time.

Among the ancestors of all that is named, d-separation is plain separation in the moral graph, where each node and its
parents are all joined. Giving a new descendant only joins parts of that graph, so no search has to start again.
"""

from collections.abc import Collection, Iterable

from graphreg.graph.dag import Dag


class Separator:
    """Nodes that d-separate `left` from `right`. Offer it further ones with ancestors before their descendants.

    >>> separator = Separator(Dag("ewxy", [("e", "x"), ("y", "x"), ("y", "w")]), {"e"}, {"y"}, set())
    >>> separator.admit("w"), separator.admit("x")
    (True, False)
    """

    def __init__(self, dag: Dag, left: Iterable[str], right: Iterable[str], given: Iterable[str]) -> None:
        self._dag, self._sides, self._given = dag, (list(left), list(right)), set(given)
        self._build()

    def admit(self, node: str) -> bool:
        """Give `node` too, unless that would connect the two sides. Say whether it was given."""
        if node in self._leader:  # an ancestor of what is named: it can only block
            self._given.add(node)
            self._stale = True
            return True
        fresh = self._new_ancestors(node)
        if fresh is None and self._stale:  # the parts may have come apart since they were joined
            self._build()
            fresh = self._new_ancestors(node)
        if fresh is None:
            self._refused.add(node)
            return False
        self._given.add(node)
        self._add(fresh)
        return True

    def _build(self) -> None:
        self._leader: dict[str, str] = {}
        self._refused: set[str] = set()
        self._stale = False
        self._add(self._dag.ancestors({*self._sides[0], *self._sides[1], *self._given}))
        for side in self._sides:
            self._join(side)

    def _new_ancestors(self, node: str) -> set[str] | None:
        """Return `node` and its ancestors that are not yet in the moral graph; None if they would join the sides."""
        fresh, waiting, touched = {node}, [node], set()
        while waiting:
            for parent in self._dag.parents[waiting.pop()]:
                if parent in self._refused:
                    return None
                if parent in self._leader:
                    touched |= set() if parent in self._given else {self._part(parent)}
                elif parent not in fresh:
                    fresh.add(parent)
                    waiting.append(parent)
        return None if all(self._part(side[0]) in touched for side in self._sides) else fresh

    def _add(self, nodes: Collection[str]) -> None:
        self._leader |= {node: node for node in nodes}
        for node in nodes:
            self._join([member for member in (node, *self._dag.parents[node]) if member not in self._given])

    def _join(self, members: list[str]) -> None:
        for member in members[1:]:
            self._leader[self._part(member)] = self._part(members[0])

    def _part(self, node: str) -> str:
        """Return the node that stands for all that are joined to this one."""
        while (leader := self._leader[node]) != node:
            self._leader[node] = self._leader[leader]
            node = leader
        return node
