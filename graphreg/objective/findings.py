"""What a derivation finds, and the changes that may mend a refusal, before any of it is put into words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Protocol, get_args

from graphreg.graph import CausalGraph, GraphPath, Role
from graphreg.objective.adaptation import NO_MODEL, ONLY_LABELS, AdaptationSearch
from graphreg.objective.parts import (
    TRAINABLE,
    Action,
    Adaptation,
    Constraint,
    Cut,
    Invariance,
    Mend,
    Question,
    Reason,
    Rejection,
    Status,
    UserClass,
)
from graphreg.objective.witnesses import Witnesses

# Derivations tried, times the size of the graph. Up to about 150 nodes and edges, every single change is tried.
_EFFORT = 40_000
_Change = tuple[str, CausalGraph]  # in words, and the graph that results


def changes(graph: CausalGraph, culprits: Sequence[str], paths: Iterable[GraphPath]) -> Iterator[_Change]:
    """Yield the single changes, those along `paths` first, then naming all chances, then leaving all culprits out."""
    budget = max(4, _EFFORT // (len(graph.nodes) + len(graph.edges)))
    yield from islice(_single_changes(graph, culprits, {name for path in paths for name in path.nodes}), budget)
    if len(unknown := _unweighed(graph)) > 1:
        yield _weighed(graph, unknown)
    if len(culprits) > 1:
        left_out = (replace(graph.node(name), role=Role.LATENT) for name in culprits)
        yield f"leave {', '.join(culprits)} out (role: latent)", graph.replace(*left_out)


def _unweighed(graph: CausalGraph) -> list[str]:
    return [name for name in graph.with_role(Role.SELECTION) if not graph.node(name).probability]


def _weighed(graph: CausalGraph, selections: Sequence[str]) -> _Change:
    named = (replace(graph.node(name), probability=f"chance of {name}") for name in selections)
    change = f"name the column with each row's chance of being logged (probability: COLUMN on {', '.join(selections)})"
    return change, graph.replace(*named)


def _single_changes(graph: CausalGraph, culprits: Sequence[str], suspects: set[str]) -> Iterator[_Change]:
    for name in _unweighed(graph):
        yield _weighed(graph, [name])
    for name in culprits:
        yield f"leave {name} out (role: latent)", graph.replace(replace(graph.node(name), role=Role.LATENT))
    for node in sorted(graph.nodes, key=lambda node: node.name not in suspects):
        if node.role is Role.LATENT and not set(culprits).isdisjoint(graph.nuisances):
            yield f"log {node.name} (role: feature)", graph.replace(replace(node, role=Role.FEATURE))
        if node.role is Role.FEATURE or node.role.unobserved:
            change = f"withdraw atomic from {node.name}" if node.atomic else f"mark {node.name} atomic"
            yield change, graph.replace(replace(node, atomic=not node.atomic))
    for a, b in graph.confounded:
        yield f"remove the edge {a} <-> {b}", graph.replace(confounded=set(graph.confounded) - {(a, b)})
    for a, b in sorted(graph.edges, key=lambda edge: not suspects.issuperset(edge)):
        yield f"remove the edge {a} -> {b}", graph.replace(edges=set(graph.edges) - {(a, b)})


class Unsettled(Protocol):
    """What the completions of a graph with unsure edges have in common."""

    @property
    def agree(self) -> bool:
        """Whether all ask for the same training."""

    @property
    def questions(self) -> tuple[Question, ...]:
        """The edges on which that depends."""

    def reasons(self) -> Iterator[Reason]:
        """Say why each node is treated as it is."""

    def adaptation(self) -> Adaptation:
        """Say what can be adapted in all of them."""


@dataclass(frozen=True)
class Findings:
    """The facts of an `Objective`, which documents them."""

    status: Status
    invariance: Invariance | None
    keep: tuple[str, ...]
    penalize: tuple[str, ...]
    drop: tuple[str, ...]
    constraints: tuple[Constraint, ...]
    environment: str | None
    label: str
    graph: CausalGraph = field(compare=False, repr=False)
    data_graph: CausalGraph = field(compare=False, repr=False)
    stable: bool = field(compare=False, repr=False)
    user_class: UserClass | None = field(compare=False, repr=False)
    _witnesses: Witnesses = field(compare=False, repr=False)
    environments: tuple[str, ...] = ()
    exposure: tuple[str, ...] = ()
    drifts: bool = False
    cuts: tuple[Cut, ...] = ()
    _doubts: Unsettled | None = field(default=None, compare=False, repr=False)

    @property
    def questions(self) -> tuple[Question, ...]:
        """The unsure edges whose answer changes the objective, the most decisive first."""
        return self._doubts.questions if self._doubts else ()

    @property
    def _has_witnesses(self) -> bool:
        """Whether the paths of one completion speak for all."""
        return not self._doubts or self._doubts.agree

    @property
    def cut(self) -> tuple[str, ...]:
        """The sorted names of the nodes whose mechanism is cut."""
        return tuple(sorted(each.node for each in self.cuts))

    @property
    def actions(self) -> dict[str, Action]:
        """What is done with each node in `keep`, `penalize`, `drop` or `cut`. A cut feature counts as cut."""
        return {name: action for action in get_args(Action) for name in getattr(self, action)}

    @property
    def uncut(self) -> tuple[str, ...]:
        """The nuisances that cannot be cut."""
        return tuple(name for name in self.graph.nuisances if name not in self.cut)

    @property
    def trainable(self) -> bool:
        """Whether the status is ``enforce`` or ``none_needed``."""
        return self.status in TRAINABLE

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The features that the predictor reads."""
        return tuple(sorted(self.keep + self.penalize))

    @property
    def context(self) -> tuple[str, ...]:
        """The nodes that a constraint is given. Training needs their columns even where they are dropped."""
        return tuple(sorted({name for constraint in self.constraints for name in constraint.given} - {self.label}))

    @property
    def encoders(self) -> tuple[tuple[str, ...], ...]:
        """The sets of features that the constraints are on. No two of them overlap."""
        return tuple(dict.fromkeys(constraint.features for constraint in self.constraints))

    @property
    def culprits(self) -> tuple[str, ...]:
        """The nuisances that cannot be cut, and the features that need a penalty and have no valid one."""
        return (*self.uncut, *dict.fromkeys(name for name, _ in self._unmet))

    @cached_property
    def _unmet(self) -> list[tuple[str, str]]:
        """Each feature with an environment node that moves it, and against which no constraint holds it."""
        met = {(name, constraint.environment) for constraint in self.constraints for name in constraint.features}
        needed = ((name, environment) for name in self.penalize for environment in self._witnesses.movers(name))
        return [pair for pair in needed if pair not in met and self._has_witnesses]

    @cached_property
    def reasons(self) -> tuple[Reason, ...]:
        """Why each feature, nuisance and unseen node is kept, penalized, dropped or cut."""
        return tuple((self._doubts or self._witnesses).reasons())

    def reason(self, node: str) -> Reason | None:
        """Return the reason for one node; None if `reasons` has none."""
        name = self.graph.node(node).name
        return next((reason for reason in self.reasons if reason.node == name), None)

    @cached_property
    def rejected(self) -> tuple[Rejection, ...]:
        """The marginal and label-conditional constraints that would be wrong, each with its open path."""
        if not self._has_witnesses:
            return ()
        groups = [(self.inputs, environment) for environment in self.environments if self.inputs]
        if self.invariance is None and self.penalize:
            groups = [((name,), environment) for name, environment in self._unmet]
            groups += [(constraint.features, constraint.environment) for constraint in self.constraints]
        found = (
            self._witnesses.rejection(group, given, environment)
            for group, environment in groups
            for given in ((self.label,), ())
        )
        return tuple(rejection for rejection in found if rejection)

    @cached_property
    def adaptation(self) -> Adaptation:
        """What can be adapted to a new environment without its labels."""
        if not self.trainable:
            return NO_MODEL
        if self._doubts:
            return self._doubts.adaptation()
        return ONLY_LABELS if self.cuts or not self.environments else AdaptationSearch(self._witnesses).adaptation()

    @cached_property
    def mends(self) -> tuple[Mend, ...]:
        """For a refusal, the changes to the graph that would give a valid objective. Unsure edges come first."""
        if self.trainable or self._doubts:
            return ()
        paths = [rejection.path for rejection in self.rejected] or [reason.path for reason in self.reasons]
        paths += [reason.path for reason in self.reasons if reason.node in self.uncut]
        tried = changes(self.graph, self.culprits, paths)
        mends = (Mend(change, graph, self._witnesses.status_of(graph)) for change, graph in tried)
        return tuple(mend for mend in mends if mend.status in TRAINABLE)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Signs of a forgotten edge."""
        dag = self.graph._cover().dag
        idle = "nothing shifts" if len(self.environments) == 1 else "it moves nothing"
        environments = () if self.drifts or self.graph.nuisances else self.environments  # those need no edge
        return tuple(
            f"{self.graph.place(name)}: {name} has no edges, so {consequence}. Is an edge missing?"
            for names, consequence in (
                (self.graph.features, "it is dropped"),
                (self.graph.nuisances, "cutting it changes nothing"),
                (environments, idle),
            )
            for name in names
            if not dag.parents[name] and not dag.children[name]
        )
