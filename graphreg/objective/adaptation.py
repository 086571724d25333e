"""What unlabelled rows of a new environment can teach a model.

An *anchor* is a set of inputs A whose tie to the label carries over: P(y | A) or P(A | y) is the same everywhere. Its
prediction is a noisy label that stays right in the new environment. If the rest F is independent of A given the label
and the environment, then there

    P(A, F) = Σ_y P(A | y) P(y, F),

and this linear system gives P(y, F) from unlabelled rows (Eastwood et al., *Spuriosity Didn't Kill the Classifier*).
With nothing in F it gives the base rate (Saerens et al., *Adjusting the Outputs of a Classifier*).
"""

from collections.abc import Hashable, Iterator, Set
from typing import Literal

from graphreg.graph import Dag, GraphPath, Role, Routes
from graphreg.objective.parts import Adaptable, Adaptation
from graphreg.objective.targets import whole
from graphreg.objective.witnesses import Witnesses

NO_MODEL = Adaptation("nothing", reasons=("There is no invariant model to adapt.",))
ONLY_LABELS = Adaptation("nothing", reasons=("Adapting needs labels: new rows are not weighed as training's were.",))


def _side_by_side(split: Dag) -> Dag:
    """Let each split node stand for its shifting part alone: its core causes the node's children, and not the node."""
    links = {(core, node) for core, node in split.edges if whole(core) == node}
    onward = [(core, child) for core, node in links for child in split.children[node]]
    return Dag(split.parents, [*(edge for edge in split.edges if edge not in links), *onward])


class AdaptationSearch:
    """The separations that decide an adaptation. A *part* is a core, a shifting part, or a node that is not split."""

    def __init__(self, witnesses: Witnesses) -> None:
        self.witnesses, self.environments, self.label = witnesses, witnesses.environments, witnesses.label
        self.environment = ", ".join(self.environments)  # in words: a new environment is new in all of them
        graph = witnesses.integration.data
        self.dag, self.inputs = _side_by_side(witnesses.targets.split), frozenset(witnesses.targets.chosen)
        self.selection = set(graph.with_role(Role.SELECTION))
        self.fixed = {self.label, *self.environments, *self.selection}
        self.moving = self.dag.connected(self.environments, {self.label, *self.selection})
        self.parts: dict[str, set[str]] = {name: set() for name in graph.features}
        for part in self.dag.parents:
            if whole(part) in self.parts:
                self.parts[whole(part)].add(part)

    def adaptation(self) -> Adaptation:
        """Say what can be adapted without labels, for an objective that can be trained."""
        unused = self._informative({name: parts - self.inputs for name, parts in self.parts.items()})
        anchor = self._anchor(self.inputs, set())
        tied = self._tied(anchor)
        hopeless: set[Hashable] = set()  # by their neighbours: nodes that have the same ones fare alike
        for parts in unused.values():
            neighbours = frozenset((*self.dag.parents[part], "", *self.dag.children[part]) for part in parts)
            if tied.isdisjoint(parts) or neighbours in hopeless:
                continue
            if smaller := self._anchor(anchor, parts):
                anchor, tied, hopeless = smaller, self._tied(smaller), set()
            else:
                hopeless.add(neighbours)

        free = {name: parts for name, parts in unused.items() if anchor and tied.isdisjoint(parts)}
        outside = {whole(part) for part in self.inputs - anchor if anchor}
        relearn = tuple(sorted({*outside, *self._informative(free | {n: self.parts[n] for n in outside})}))
        blocked = {name: parts for name, parts in unused.items() if name not in free}
        base_rate = self.moving.isdisjoint(self.inputs) and not self._predicts_alike(self.inputs)
        status: Adaptable = "not_needed" if self._predicts_alike(self.inputs) and not blocked else "nothing"
        intercept: Literal["unlabelled", "labels"] | None = None
        if self.witnesses.integration.data.drifts:
            intercept = "unlabelled" if anchor else "labels"  # under a drift, only a likelihood carries over
        rate = base_rate or intercept == "unlabelled"
        if relearn or rate:
            status = "both" if relearn and rate else "base_rate" if rate else "shifting_part"
        on_rate = self._intercept_reason(anchor) if intercept else self._base_rate_reason()
        return Adaptation(
            status=status,
            base_rate=base_rate,
            relearn=relearn,
            blocked=tuple(blocked),
            anchor=tuple(sorted(map(whole, anchor))),
            carries=None if not anchor else "posterior" if self._predicts_alike(anchor) else "likelihood",
            reasons=(on_rate, *self._relearning_reasons(anchor, relearn, blocked)),
            intercept=intercept,
        )

    def _anchor(self, inputs: Set[str], apart: set[str]) -> Set[str]:
        """Shrink `inputs` until they carry over, and are separated from `apart` and from the inputs that left."""
        while inputs:
            leaving = inputs & self._tied(apart)
            if not leaving and not self._predicts_alike(inputs):
                leaving = inputs & self.moving
            if not leaving:
                break
            inputs, apart = inputs - leaving, {part for gone in leaving for part in self.parts[whole(gone)]}
        return inputs

    def _tied(self, parts: Set[str]) -> set[str]:
        return self.dag.connected(parts, self.fixed)

    def _predicts_alike(self, inputs: Set[str]) -> bool:
        return self.dag.connected([self.label], {*inputs, *self.selection}).isdisjoint(self.environments)

    def _informative(self, offered: dict[str, set[str]]) -> dict[str, set[str]]:
        """Keep the nodes whose parts bear on the label within an environment, beyond the inputs and each other."""
        given = {*self.environments, *self.selection, *self.inputs}.union(*offered.values())
        bearing = self.dag.connected([self.label], given)
        return {name: parts for name, parts in sorted(offered.items()) if not bearing.isdisjoint(parts)}

    def _base_rate_reason(self) -> str:
        label, environment = self.label, self.environment
        if self._predicts_alike(self.inputs):
            return f"A new base rate needs no correction:  {label} ⊥ {environment} | {self._named(self.inputs)}."
        for each in self.environments:
            if rejection := self.witnesses.rejection(tuple(map(whole, self.inputs)), (label,), each):
                return f"A new base rate alone cannot correct the model:  {rejection.path}  is open given {label}."
        return f"Unlabelled rows give the new base rate:  {self._named(self.inputs)} ⊥ {environment} | {label}."

    def _intercept_reason(self, anchor: Set[str]) -> str:
        if anchor:
            return (
                f"Unlabelled rows give the new intercept:  {self._named(anchor)} ⊥ {self.environment} | {self.label}."
            )
        return f"A new intercept needs labels: no input's own distribution given {self.label} carries over."

    def _relearning_reasons(
        self, anchor: Set[str], relearn: tuple[str, ...], blocked: dict[str, set[str]]
    ) -> Iterator[str]:
        anchored = set(map(whole, anchor))

        def named(*names: str) -> str:
            shares = {"the shifting part of": anchored.intersection(names), "all of": set(names) - anchored}
            return " and ".join(f"{share} {', '.join(sorted(some))}" for share, some in shares.items() if some)

        if relearn:
            yield (
                f"Unlabelled rows can relearn {named(*relearn)}:  "
                f"separated from {self._named(anchor)} given {self.label} and {self.environment}."
            )
        if blocked and not anchor:
            yield f"Relearning {', '.join(blocked)} needs labels: no input's tie to {self.label} carries over."
            return
        routes = Routes(self.dag, anchor, self.fixed)
        for name, parts in blocked.items():
            path = routes.path(parts)
            assert path is not None, "a node is blocked only if it is tied to the anchor"
            yield (
                f"Relearning {named(name)} needs labels:  {self._told(path)}  "
                f"ties it to {self._named({path.nodes[-1]})} given {self.label} and {self.environment}."
            )

    def _told(self, path: GraphPath) -> GraphPath:
        """Tell a path. One that joins two parts of a node is told as far as their common cause."""
        nodes = list(path.nodes)
        if whole(nodes[0]) == whole(nodes[-1]):
            nodes.pop()
            if whole(nodes[-1]) not in self.witnesses.integration.data:  # the hidden cause of x ↔ y
                nodes.append(min(set(map(whole, self.dag.children[nodes[-1]])) - {whole(nodes[0])}))
        return self.witnesses.told(self.dag.path(nodes))

    def _named(self, inputs: Set[str]) -> str:
        return ", ".join(part if part == whole(part) else f"φ({whole(part)})" for part in sorted(inputs, key=whole))
