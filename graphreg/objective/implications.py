"""The independences that a graph implies among the variables that were logged."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from itertools import combinations

from graphreg.graph import CausalGraph, Dag, Role
from graphreg.objective import data_graph


@dataclass(frozen=True)
class Independence:
    """The claim that `node` is independent of `others`, taken together, given `given`."""

    node: str
    others: tuple[str, ...]
    given: tuple[str, ...] = ()

    def __str__(self) -> str:
        others = self.others[0] if len(self.others) == 1 else f"({', '.join(self.others)})"
        return f"{self.node} ⊥ {others}" + (f" | {', '.join(self.given)}" if self.given else "")


@dataclass(frozen=True, eq=False)
class LoggedGraph:
    """A graph as a table shows it: only some nodes are logged, and some have one value in every row.

    Attributes
    ----------
    dag : Dag
    logged : frozenset of str
    fixed : frozenset of str
        What every independence is also given, such as the selection nodes.
    """

    dag: Dag
    logged: frozenset[str]
    fixed: frozenset[str] = frozenset()

    @classmethod
    def of(cls, graph: CausalGraph, logged: Iterable[str]) -> "LoggedGraph":
        """Take the data graph of a declared one, under its selection. It implies what all its completions do."""
        sure = next(graph.completions()) if graph.equivalence_class else graph._cover()
        return cls(data_graph(sure).dag, frozenset(logged), frozenset(graph.with_role(Role.SELECTION)))

    def implies(self, claim: Independence) -> bool:
        return self.dag.connected([claim.node], {*claim.given, *self.fixed}).isdisjoint(claim.others)

    def blanket(self, node: str, among: Set[str]) -> tuple[str, ...]:
        """Return the least part of `among` given which `node` is independent of the rest of it."""
        others = among - {node}
        return tuple(sorted(self.dag.connected([node], others | self.fixed) & others))

    def separator(self, a: str, b: str, among: Set[str] | None = None) -> tuple[str, ...] | None:
        """Return a minimal set of logged nodes, or of `among`, that separates two nodes, if there is one."""
        found = self.dag.minimal_separator(a, b, self.fixed, self.logged if among is None else among)
        return None if found is None else tuple(sorted(found - self.fixed))

    def local_claims(self) -> list[Independence]:
        """List the claims to test: each node against the earlier ones that its blanket screens off.

        Without latents the blanket is the node's parents, and these claims imply all others. With latents, a member
        of the blanket may still be separable by another set, which is a further claim.
        """
        claims: list[Independence] = []
        earlier: set[str] = set()
        for node in filter(self.logged.__contains__, self.dag.order()):
            blanket = self.blanket(node, earlier)
            if rest := tuple(sorted(earlier.difference(blanket))):
                claims.append(Independence(node, rest, blanket))
            for other in blanket:
                if other not in self.dag.parents[node] and (given := self.separator(node, other)) is not None:
                    claims.append(Independence(node, (other,), given))
            earlier.add(node)
        return claims

    def pairwise_claims(self) -> list[Independence]:
        """List one claim for each separable pair, given its logged ancestors. Together they imply all others."""
        claims = []
        for a, b in combinations(sorted(self.logged), 2):
            ancestors = self.logged.intersection(self.dag.ancestors({a, b, *self.fixed})) - {a, b}
            if self.implies(claim := Independence(a, (b,), tuple(sorted(ancestors)))):
                claims.append(claim)
        return claims

    def entails(self, other: "LoggedGraph") -> bool:
        """Tell whether every independence of `other` is one of this graph too."""
        return all(map(self.implies, other.pairwise_claims()))
