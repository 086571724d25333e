"""Which variables of an SCM an objective's features are, and which of those are their true cores."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from graphreg.errors import GraphFileError, did_you_mean
from graphreg.graph import CausalGraph, Role
from graphreg.objective import Objective, derive
from graphreg.scm.model import SCM


@dataclass(frozen=True)
class Binding:
    """An objective, with each of its nodes traced to variables of an SCM.

    Attributes
    ----------
    members : dict
        The variables of each logged node but the unseen ones.
    usable : dict
        For each input, what the objective allows of it: all of a kept feature, the true core of a penalized one.
    counterfactually_invariant : bool
        Whether the graph says that the environment leaves all of that alone. A stable graph need not.
    """

    objective: Objective
    members: dict[str, tuple[str, ...]]
    usable: dict[str, tuple[str, ...]]
    counterfactually_invariant: bool

    @property
    def features(self) -> tuple[str, ...]:
        """The variables that a plain predictor reads."""
        return tuple(sorted(self.variables(self.objective.graph.features)))

    @property
    def cut(self) -> list[str]:
        """The variables that the objective's weights set at random."""
        return self.variables(self.objective.cut)

    def variables(self, nodes: Iterable[str]) -> list[str]:
        """Return the variables of some nodes."""
        return [name for node in nodes for name in self.members[node]]

    @property
    def inputs(self) -> tuple[str, ...]:
        """The variables that an invariant predictor reads."""
        return tuple(sorted(name for names in self.usable.values() for name in names))


def bind(scm: SCM, graph: CausalGraph) -> Binding:
    """Derive the objective of `graph`, which need not be true of `scm`, and find what it allows."""
    objective = derive(graph)
    environment, label = scm._role(Role.ENVIRONMENT), scm._role(Role.LABEL)
    for node, variable in ((objective.environment, environment), (objective.label, label)):
        found = _matches(scm, graph, node) if node else ()
        if node and found and variable not in found and (node in scm.variables or graph.node(node).columns):
            cause = f"the {graph.role(node)} is {node} here, and {variable} in the SCM. Make the two agree."
            raise GraphFileError(cause, graph.source, graph.node(node).line)
    environments = scm.variables.environments
    if len(environments) + len(objective.environments) > 2 and environments != objective.environments:
        cause = (
            f"the environments are {', '.join(objective.environments)} here, and {', '.join(environments)} in the SCM."
        )
        raise GraphFileError(f"{cause} Give them the same names.", graph.source)
    members = _members(scm, graph)

    data = objective._witnesses.fixing.graph.dag
    cut = {name for node in objective.cut for name in members[node]}
    shifted = objective._witnesses.targets.shifted
    # In a stable graph the shift stops at some features, which are used whole although the environment moves them.
    stops = {node for node in members if node not in shifted and any(p in shifted for p in data.parents[node])}
    stopping = {name for node in stops for name in members[node]}
    sources = scm._dag.ancestors(environments, lambda name: scm.variables.role(name).unobserved)
    # By the graph, a shifted atomic node has no part that a core could rest on.
    coreless = [node.name for node in graph.nodes if node.atomic and node.name in shifted]
    lost = [name for node in coreless for name in members.get(node, [node]) if name in scm.variables]
    moved = scm._dag.descendants([*sources, *lost], lambda name: name not in {label, *stopping, *cut})

    usable = {node: members[node] for node in objective.keep}
    usable |= {node: tuple(name for name in members[node] if name not in moved) for node in objective.penalize}
    leaking = data.descendants(stops, lambda node: node != objective.label)
    several = len(objective.environments) > 1
    members |= {node: (node if several else environment,) for node in objective.environments}
    members[objective.label] = (label,)
    still = leaking.keys().isdisjoint(objective.inputs) and shifted.keys().isdisjoint(objective.keep)
    return Binding(objective, members, usable, still)


def shared_cause(scm: SCM, binding: Binding, node: str) -> str | None:
    """Return a variable that ties a node's true core to its shifting part, by a way that the graph does not show."""
    graph, core = binding.objective.graph, binding.usable[node]
    shown = {*scm.variables.environments, scm.variables.label}
    for other in (each.name for each in graph.nodes if each.name != node):
        shown.update(binding.members.get(other) or scm.blocks.get(other, [other]))
    parts = core, set(binding.members[node]).difference(core)
    of_core, of_rest = (scm._dag.ancestors(part, lambda name: name not in shown) for part in parts)
    return min(of_core.keys() & of_rest.keys(), default=None)


def _members(scm: SCM, graph: CausalGraph) -> dict[str, tuple[str, ...]]:
    owners = {name: f"the {role}" for role in (Role.ENVIRONMENT, Role.LABEL) for name in scm.variables.with_role(role)}
    members = {node: _matches(scm, graph, node) for node in (*graph.features, *graph.nuisances)}
    for node, names in members.items():
        line = graph.node(node).line
        if not names:
            known = sorted({*scm._columns, *scm.blocks})
            hint = did_you_mean(node, known) or f" Those are {', '.join(known[:20])}."
            cause = f"the {graph.role(node)} {node} is none of the blocks and logged variables of {scm.name}.{hint}"
            raise GraphFileError(cause, graph.source, line)
        for name in names:
            if (owner := owners.setdefault(name, node)) != node:
                cause = f"the {graph.role(node)} {node} claims {name}, and so does {owner}. Narrow its columns."
                raise GraphFileError(cause, graph.source, line)
    return members


def _matches(scm: SCM, graph: CausalGraph, node: str) -> tuple[str, ...]:
    """Find a node's logged variables by its columns, or else by its name."""
    patterns = graph.node(node).columns
    found = [
        name for name, column in scm._columns.items() if any(column == p or fnmatchcase(column, p) for p in patterns)
    ]
    named = scm.blocks.get(node) or [name for name, column in scm._columns.items() if node in (name, column)]
    return tuple(found or (name for name in named if name in scm._columns))
