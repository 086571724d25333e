"""The d-separation engine.

A path is *open* given a set Z when each collider on it (``→ v ←``) is in Z or has a descendant there, and no other
inner node is in Z. Two sets are d-separated when no path between them is open; every distribution that the graph
can produce then makes them independent given Z.

>>> dag = Dag("exy", [("e", "x"), ("y", "x")])
>>> dag.open_path({"e"}, {"y"}, set()) is None
True
>>> print(dag.open_path({"e"}, {"y"}, {"x"}))
e → x ← y

Each query is one search over (node, direction of arrival), so it takes time linear in the edges. `Routes` and
`Separator` answer many queries for the price of one.
"""

import graphlib
import heapq
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Collection, Container, Iterable, Set
from itertools import pairwise
from typing import TypeVar

from graphreg.graph.paths import BACKWARD, FORWARD, GraphPath

Edge = tuple[str, str]
Trail = dict[str, str | None]
State = tuple[str, bool]  # a node on a path, and whether the path came to it from a parent
_Step = TypeVar("_Step", str, State)


class Dag:
    """Directed edges between names, with no roles. Searches visit neighbours in the order of their names."""

    def __init__(self, nodes: Iterable[str], edges: Iterable[Edge]) -> None:
        self.parents: dict[str, list[str]] = {node: [] for node in nodes}
        self.children: dict[str, list[str]] = {node: [] for node in self.parents}
        self.edges = sorted(set(edges))
        for parent, child in self.edges:
            self.parents[child].append(parent)
            self.children[parent].append(child)

    def has_edge(self, parent: str, child: str) -> bool:
        """Say whether there is the edge parent → child."""
        at = bisect_left(self.edges, (parent, child))
        return self.edges[at : at + 1] == [(parent, child)]

    def without(self, nodes: Container[str]) -> "Dag":
        """Return the graph less `nodes` and their edges."""
        return Dag(
            (node for node in self.parents if node not in nodes),
            ((a, b) for a, b in self.edges if a not in nodes and b not in nodes),
        )

    def order(self) -> list[str]:
        """Return the topological order that always takes the ready node with the smallest name.

        Nodes on or below a cycle never become ready, and come last.
        """
        waiting = {node: len(parents) for node, parents in self.parents.items()}
        ready = sorted(node for node, count in waiting.items() if not count)
        order = []
        while ready:
            order.append(heapq.heappop(ready))
            for child in self.children[order[-1]]:
                waiting[child] -= 1
                if not waiting[child]:
                    heapq.heappush(ready, child)
        return order + sorted(self.parents.keys() - set(order))

    def cycle(self) -> list[str]:
        """Return the nodes of one directed cycle in order, from its smallest name; empty if there is none."""
        try:
            graphlib.TopologicalSorter(self.parents).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][:-1]
            first = cycle.index(min(cycle))
            return cycle[first:] + cycle[:first]
        return []

    def ancestors(self, nodes: Iterable[str], through: Callable[[str], bool] | None = None) -> Trail:
        """Map `nodes` and their ancestors, stepping only on those that `through` accepts, to the previous step."""
        return breadth_first(nodes, self.parents.__getitem__, through)

    def descendants(self, nodes: Iterable[str], through: Callable[[str], bool] | None = None) -> Trail:
        """Map `nodes` and their descendants, stepping only on those that `through` accepts, to the previous step."""
        return breadth_first(nodes, self.children.__getitem__, through)

    def adjacent(self, nodes: Iterable[str]) -> Trail:
        """Map everything that edges of either direction join to `nodes` to the previous step."""
        return breadth_first(nodes, lambda node: self.parents[node] + self.children[node])

    def path(self, nodes: Iterable[str]) -> GraphPath:
        """Return the path that visits `nodes`, each of which has an edge to or from the next."""
        visited = tuple(nodes)
        return GraphPath(visited, tuple(FORWARD if self.has_edge(a, b) else BACKWARD for a, b in pairwise(visited)))

    def path_to(self, node: str, trail: Trail) -> GraphPath:
        """Return the path by which a search that left `trail` came to `node`."""
        return self.path(_way_to(node, trail))

    def connected(self, start: Iterable[str], given: Set[str]) -> set[str]:
        """Return every node v that is d-connected to `start` given the rest of `given`, whether or not v is in it."""
        return {node for node, _ in self._open_walks(start, given, given)}

    def open_path(self, start: Iterable[str], goal: Container[str], given: Set[str]) -> GraphPath | None:
        """Return a shortest open path from `start` to `goal`, or None if they are d-separated.

        Arrows may meet head to head at `given` and its ancestors. So cutting a loop out of an open walk leaves it
        open, and the shortest one repeats no node.
        """
        walks = self._open_walks(start, given, self.ancestors(given))
        end = next((state for state in walks if state[0] in goal), None)
        return None if end is None else self.path(node for node, _ in _way_to(end, walks))

    def _open_walks(
        self, start: Iterable[str], given: Set[str], colliders: Container[str]
    ) -> dict[State, State | None]:
        return breadth_first([(node, False) for node in start], lambda state: self.steps(state, given, colliders))

    def steps(self, state: State, given: Container[str], colliders: Container[str]) -> list[State]:
        """Return where an open path can go next, parents first. Arrows may meet head to head at `colliders`."""
        (node, from_parent), steps = state, []
        if node in colliders if from_parent else node not in given:
            steps += [(parent, False) for parent in self.parents[node]]
        if node not in given:
            steps += [(child, True) for child in self.children[node]]
        return steps

    def minimal_separator(self, a: str, b: str, included: Set[str], allowed: Set[str]) -> set[str] | None:
        """Return a minimal set within `allowed` that holds `included` and d-separates `a` from `b`, if one exists.

        Among the ancestors of all that is named, d-separation is plain separation in the moral graph. The separator
        is the part of `allowed` that `a` runs into, cut down to the part of that which `b` runs into (van der
        Zander and Liśkiewicz, *Finding Minimal d-separators in Linear Time and Applications*).
        """
        relevant = self.ancestors({a, b, *included})
        families = {node: [node] for node in relevant}  # those that each node is in, by their child
        for child in relevant:
            for parent in self.parents[child]:
                families[parent].append(child)

        def touched(start: str, walls: Set[str]) -> set[str]:
            seen, stack, met = {start}, [start], set[str]()
            while stack:
                for head in set(families[stack.pop()]) - met:
                    met.add(head)
                    fresh = {head, *self.parents[head]} - seen
                    seen |= fresh
                    stack += fresh - walls
            return seen

        candidates = {node for node in relevant if node in allowed or node in included} - {a, b}
        near_a = touched(a, candidates)
        if b in near_a:
            return None
        candidates &= near_a | included
        return candidates & (touched(b, candidates) | included)


def breadth_first(
    start: Iterable[_Step], onward: Callable[[_Step], Iterable[_Step]], through: Callable[[_Step], bool] | None = None
) -> dict[_Step, _Step | None]:
    """Map all that can be reached, nearest first and stepping only on what `through` accepts, to the previous step."""
    trail: dict[_Step, _Step | None] = dict.fromkeys(sorted(start))
    queue = deque(trail)
    while queue:
        here = queue.popleft()
        for step in onward(here):
            if step not in trail and (through is None or through(step)):
                trail[step] = here
                queue.append(step)
    return trail


def _way_to(end: _Step, trail: dict[_Step, _Step | None]) -> list[_Step]:
    visited = [end]
    while (previous := trail[visited[-1]]) is not None:
        visited.append(previous)
    return visited[::-1]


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

    Among the ancestors of all that is named, d-separation is plain separation in the moral graph, where each node and
    its parents are all joined. Giving a new descendant only joins parts of that graph, so no search has to start again.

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
