"""Open paths to one goal from many starts, for the price of one search."""

from collections import deque
from collections.abc import Container, Iterable, Set

from graphreg.graph.dag import Dag, State
from graphreg.graph.paths import GraphPath


class Routes:
    """The paths that ``dag.open_path(start, goal, given, colliders)`` finds, for any start.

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
