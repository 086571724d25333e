"""Searches that answer many d-separation queries for the price of one.

Among the ancestors of all that is named, d-separation is plain separation in the moral graph, where each node and its
parents are all joined. Giving a new descendant only joins parts of that graph, so no search has to start again.
"""

from collections import deque
from collections.abc import Collection, Container, Iterable, Set

from graphreg.graph.dag import Dag, State
from graphreg.graph.paths import GraphPath


class Routes:
    """The paths that ``dag.open_path(start, goal, given)`` finds, for any start, and perhaps with fewer `colliders`.

    A search runs backwards from the goal and notes each distance. A path then always takes the first step that leads
    nearer, which is the one that the forward search prefers.

    >>> print(Routes(Dag("exy", [("e", "x"), ("y", "x")]), {"y"}, {"x"}).path({"e"}))
    e → x ← y
    """

    def __init__(self, dag: Dag, goal: Iterable[str], given: Set[str], colliders: Container[str] | None = None) -> None:
        self._dag, self._goal, self._given = dag, set(goal), given
        self._openers = dag.ancestors(given)
        self._colliders = self._openers if colliders is None else colliders
        self._distance = {(node, from_parent): 0 for node in self._goal for from_parent in (False, True)}
        self._next: dict[State, State] = {}
        queue = deque(self._distance)
        while queue:
            state = node, from_parent = queue.popleft()
            for neighbour in dag.parents[node] if from_parent else dag.children[node]:
                for earlier in ((neighbour, False), (neighbour, True)):
                    turns = earlier[1] and not from_parent
                    passes = neighbour in self._colliders if turns else neighbour not in given
                    if passes and earlier not in self._distance:
                        self._distance[earlier] = self._distance[state] + 1
                        queue.append(earlier)

    def path(self, start: Iterable[str]) -> GraphPath | None:
        """Return a shortest open path from `start` to the goal, or None if there is none."""
        firsts = [(node, step) for node in sorted(start) for step in self._dag.steps((node, False), (), ())]
        known = [(node, step) for node, step in firsts if step in self._distance]
        if not known:
            return None
        node, state = min(known, key=lambda first: self._distance[first[1]])
        visited = [node, state[0]]
        while distance := self._distance[state]:
            if state not in self._next:
                steps = self._dag.steps(state, self._given, self._colliders)
                self._next[state] = next(step for step in steps if self._distance.get(step) == distance - 1)
            state = self._next[state]
            visited.append(state[0])
        return self._dag.path(visited)

    def path_apart(self, start: str) -> GraphPath | None:
        """Return the path from a node of `given` that is open given all the others."""
        if (path := self.path([start])) is None:
            return None
        # Where arrows meet above `start`, it may be that only `start` itself opened the way.
        if any(self._dag.path_to(node, self._openers).nodes[0] == start for node in path._colliders):
            return self._dag.open_path([start], self._goal, self._given - {start})
        return path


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
