"""What sets candidate graphs apart in data, and the intervention that would where nothing does."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from graphreg.analysis.inference.report import Indistinguishable
from graphreg.graph import CausalGraph, Dag, Unsure
from graphreg.objective.implications import Independence, LoggedGraph

Family = tuple[str, tuple[str, ...]]  # a node, and those given which it is modelled

_REGIME = " randomized"


class Candidates:
    """The candidate graphs, grouped into *models*: the graphs of one model have the same likelihood.

    Attributes
    ----------
    names, graphs : list
        For each model, the names of its candidates, and the first of them.
    families : list of frozenset
        For each model, the conditionals in which the models differ.
    nested : ndarray of bool
        At ``[g, h]``, whether the model g implies all that h does, and more.
    """

    def __init__(self, logged: Mapping[str, LoggedGraph], order: Sequence[str]) -> None:
        self._logged, self._order = logged, order
        groups: dict[frozenset[Family], list[str]] = {}
        for name, graph in logged.items():
            groups.setdefault(factorization(graph, order), []).append(name)
        # A conditional that all candidates share says nothing of the graph, however much users differ in it.
        common = frozenset.intersection(*groups)
        self.families, self.names = [own - common for own in groups], list(groups.values())
        self.graphs = [logged[names[0]] for names in self.names]
        self.nested = _nesting(self.graphs)

    def indistinguishable(self) -> Iterator[Indistinguishable]:
        """Yield the pairs of candidates within each model; of many, only those with the first."""
        for names in self.names:
            for a, b in combinations(names, 2) if len(names) <= 4 else product(names[:1], names[1:]):
                pair = {a: self._logged[a], b: self._logged[b]}
                equivalent = markov_equivalent(pair[a], pair[b])
                why = (
                    "are Markov equivalent: no table of these columns can tell them apart, so neither is assigned"
                    if equivalent
                    else "differ only through latents or selection, in a way that only `graphreg check` tests"
                )
                node, outlook = _separating_intervention(pair, self._order)
                yield Indistinguishable((a, b), equivalent, node, f"{a} and {b} {why}. {outlook}")


def factorization(graph: LoggedGraph, order: Sequence[str]) -> frozenset[Family]:
    """Write the logged nodes' distribution as a product of conditionals that keeps the graph's independences.

    Nodes are peeled off one by one, each given its blanket among those left, always the one that costs the fewest
    independences, and of several the last in `order`. Only d-separation is consulted, so Markov-equivalent graphs get
    the same product, and no likelihood can prefer one of them. Without latents or selection nothing is lost.
    """
    left, families = set(graph.logged), []

    def cost(node: str) -> int:
        blanket = graph.blanket(node, left)
        joined = sum(graph.separator(node, other, left) is not None for other in blanket)
        return joined + sum(
            graph.separator(a, b, left - {node}) is None and graph.separator(a, b, left) is not None
            for a, b in combinations(blanket, 2)
        )

    while left:
        ready = [node for node in reversed(order) if node in left]
        node = next((node for node in ready if not cost(node)), None) or min(ready, key=cost)
        families.append((node, graph.blanket(node, left)))
        left.remove(node)
    return frozenset(families)


def markov_equivalent(a: LoggedGraph, b: LoggedGraph) -> bool:
    """Tell whether two graphs imply the same independences among the logged nodes."""
    return a.entails(b) and b.entails(a)


def covering(graphs: Sequence[CausalGraph]) -> CausalGraph | None:
    """Return the graph that is unsure wherever some graphs differ, or None unless they have the same nodes."""
    if not graphs or any(graph.nodes != graphs[0].nodes for graph in graphs):
        return None
    nodes, kinds = graphs[0].nodes, graphs[0].kinds
    completions = [each for graph in graphs for each in graph.completions()]
    edges, confounded = (
        set.intersection(*({*getattr(each, kind)} for each in completions)) for kind in ("edges", "confounded")
    )
    unsure = [Unsure(a, "<->", b, True) for each in completions for a, b in set(each.confounded) - confounded]
    for a, b in {edge for each in completions for edge in each.edges} - edges:
        arrow = "--" if any((b, a) in each.edges for each in completions) else "->"
        unsure.append(Unsure(a, arrow, b, any({(a, b), (b, a)}.isdisjoint(each.edges) for each in completions)))
    return CausalGraph(edges, confounded=confounded, nodes=nodes, name="undecided", kinds=kinds, unsure=unsure)


def _nesting(graphs: Sequence[LoggedGraph]) -> NDArray[np.bool_]:
    """Tell, at ``[g, h]``, whether g implies all that h does, and more."""
    claims = [graph.pairwise_claims() for graph in graphs]
    pairs = [{(claim.node, claim.others) for claim in own} for own in claims]
    implied = [cache(graph.implies) for graph in graphs]
    # Only a graph that separates more pairs can, which spares most of the d-separations.
    return np.array(
        [
            [more > fewer and all(map(implies, own)) for fewer, own in zip(pairs, claims, strict=True)]
            for more, implies in zip(pairs, implied, strict=True)
        ]
    )


def _separating_intervention(graphs: dict[str, LoggedGraph], order: Sequence[str]) -> tuple[str | None, str]:
    """Find a node that, once randomized, would tell two graphs apart. Return it, and what would be seen.

    The last nodes in `order` are tried first.
    """
    (first, a), (second, b) = graphs.items()
    for partly in (False, True):
        for node in reversed(order):
            after = {first: _randomized(a, node, partly), second: _randomized(b, node, partly)}
            for claim in _telling_claims(node, after[first], after[second]):
                if len(holding := [name for name, graph in after.items() if graph.implies(claim)]) == 1:
                    return node, _outlook(node, claim, holding[0], second if holding[0] == first else first)
    return None, "Nor would setting one node at random. Keep one."


def _randomized(graph: LoggedGraph, node: str, partly: bool) -> LoggedGraph:
    """Set a node at random in every row, or only in some, with a column that says in which."""
    dag = graph.dag
    if partly:
        extended = Dag([*dag.parents, _REGIME], [*dag.edges, (_REGIME, node)])
        return LoggedGraph(extended, graph.logged | {_REGIME}, graph.fixed)
    return LoggedGraph(Dag(dag.parents, (edge for edge in dag.edges if edge[1] != node)), graph.logged, graph.fixed)


def _telling_claims(node: str, a: LoggedGraph, b: LoggedGraph) -> Iterator[Independence]:
    if _REGIME not in a.logged:
        yield from (Independence(other, (node,)) for other in sorted(a.logged - {node}))
    yield from a.pairwise_claims()
    yield from b.pairwise_claims()


def _outlook(node: str, claim: Independence, holds: str, fails: str) -> str:
    if claim.others == (node,) and not claim.given:
        return f"Set {node} at random: {claim.node} then follows it under {fails}, and not under {holds}."
    rows = " in some rows, and log in which" if _REGIME in (claim.node, *claim.others, *claim.given) else ""
    told = str(claim).replace(_REGIME, _REGIME.strip())
    return f"Set {node} at random{rows}: {told} then holds under {holds}, and not under {fails}."
