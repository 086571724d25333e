"""The d-separation engine.

A path is *open* given a set Z when each collider on it (``→ v ←``) is in Z or has a descendant there, and no other
inner node is in Z. Two sets are d-separated when no path between them is open; every distribution that the graph
can produce then makes them independent given Z.

>>> dag = Dag("exy", [("e", "x"), ("y", "x")])
>>> dag.open_path({"e"}, {"y"}, set()) is None
True
>>> print(dag.open_path({"e"}, {"y"}, {"x"}))
e → x ← y

Each query is one search over (node, direction of arrival), so it takes time linear in the edges.
"""

import graphlib
import heapq
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Container, Iterable, Set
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
