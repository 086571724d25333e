"""Step 1, plan: from a partition's objectives to the columns that its model reads, and the constraints on them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from graphreg.errors import ObjectiveError
from graphreg.objective import Objective
from graphreg.objective.derivation import against_nuisances
from graphreg.objective.partitions import objective_key

Binding = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class BoundGraph:
    """One of the graphs whose rows train a model: its index among all graphs, its objective, and its nodes' columns."""

    index: int
    objective: Objective
    binding: Binding

    def columns(self, nodes: Iterable[str]) -> tuple[str, ...]:
        """Return the columns of some nodes."""
        return tuple(column for node in nodes for column in self.binding[node])


@dataclass(frozen=True)
class Conditioning:
    """What the rows of some graphs are conditioned on: the label or not, and further columns."""

    graphs: tuple[int, ...]
    label: bool
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class BoundConstraint:
    """The columns under one constraint, the constraint in words, and the columns of the node that it is against.

    With no such columns it is against the dataset's main environment. One against a nuisance is `optional`: it holds
    for a part of the columns, but the weights are enough without it, so it is met only where held-out rows gain.
    """

    columns: tuple[str, ...]
    rules: tuple[Conditioning, ...]
    text: str
    against: tuple[str, ...] = ()
    optional: bool = False


@dataclass(frozen=True)
class Plan:
    """What one model reads and must meet.

    Attributes
    ----------
    members : sequence of BoundGraph
        The graphs whose rows train it.
    kept : tuple of str
        Columns that are used whole.
    constraints : tuple of BoundConstraint
    joint : bool
        Whether the constraint holds for all inputs together, so that it can be asked of the model's output.
    features : tuple of str
        The columns of every feature node, dropped or not. Plain training reads them all.
    drifts : bool
        Whether each environment has an intercept of its own.
    cuts : bool
        Whether rows are weighed by the cuts of the members' one objective.
    """

    members: Sequence[BoundGraph]
    kept: tuple[str, ...]
    constraints: tuple[BoundConstraint, ...]
    joint: bool
    features: tuple[str, ...]
    drifts: bool = False
    cuts: bool = False

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that the model reads, in the order of its matrix."""
        return _union([self.kept, *(block.columns for block in self.constraints)])

    @property
    def differs_from_plain(self) -> bool:
        """Whether plain training differs from training on this plan with nothing removed."""
        return self.drifts or self.cuts or set(self.inputs) != set(self.features)

    @property
    def plain(self) -> "Plan":
        """The plan of plain training."""
        return Plan(self.members, self.features, (), True, self.features)


def make_plan(members: Sequence[BoundGraph], constraint: str | None) -> Plan:
    """Plan the model of some graphs. `constraint` replaces their objectives by that one constraint on all features."""
    features = _union(member.columns(member.objective.graph.features) for member in members)
    first, everyone = members[0], tuple(member.index for member in members)
    if not features:
        raise ObjectiveError(f"{first.objective.graph.name}: the graph has no feature to predict from. Add one.")
    if constraint == "none":
        return Plan(members, features, (), True, features)
    if constraint is not None:
        if not first.objective.environments:
            raise ObjectiveError(
                f"{first.objective.graph.name} has no environment for a {constraint} constraint to compare. Name one "
                "with --environment, or leave out --constraint."
            )
        rule = Conditioning(everyone, constraint == "conditional")
        nodes, told = first.objective.environments, (f" | {first.objective.label}" if rule.label else "")
        texts = {node: f"all features ⊥ {node if nodes[1:] else 'environment'}{told}" for node in nodes}
        return Plan(
            members,
            (),
            tuple(BoundConstraint(features, (rule,), texts[node], first.binding[node]) for node in nodes),
            True,
            features,
        )
    for member in members:
        if not member.objective.trainable:
            raise ObjectiveError(
                f"{member.objective.explain()}\nChange the graph or, only to compare, "
                "force one constraint on all features with --constraint marginal, conditional or none."
            )
    if len({objective_key(member.objective) for member in members}) > 1:
        return _pooled(members, features)
    objective = first.objective
    held = objective if objective.constraints or not objective.cuts else against_nuisances(objective)
    wanted = [
        each
        for each in held.constraints
        if held is objective or (each.environment in objective.cut and set(each.features) <= set(objective.keep))
    ]
    constraints = tuple(
        BoundConstraint(
            first.columns(each.features),
            (_rule(first, everyone, each.given),),
            str(each if held is objective else replace(each, one_of_several=True)),
            first.binding[each.environment],
            optional=held is not objective,
        )
        for each in wanted
    )
    constrained = {name for each in wanted for name in each.features}
    return Plan(
        members,
        first.columns(name for name in objective.keep if name not in constrained),
        constraints,
        (held.invariance is not None and held.inputs == objective.inputs) or not constraints,
        features,
        objective.drifts,
        bool(objective.cuts),
    )


def _pooled(members: Sequence[BoundGraph], features: tuple[str, ...]) -> Plan:
    """Read what any member reads, and hold the output to each member's own constraint on that member's rows."""
    inputs = _union(member.columns(member.objective.inputs) for member in members)
    kept = tuple(
        column for column in inputs if all(column in member.columns(member.objective.keep) for member in members)
    )
    alike: dict[object, list[BoundGraph]] = {}
    for member in members:
        alike.setdefault(objective_key(member.objective), []).append(member)
    rules, texts = [], []
    for group in alike.values():
        objective = group[0].objective
        if objective.drifts or objective.cuts or objective.environments[1:]:
            raise ObjectiveError(
                f"{objective.graph.name} has a drifting label, a cut or several environment nodes, so it cannot "
                "share a model with users of another objective. Use --grouping graph or --grouping objective."
            )
        if objective.invariance is not None:
            given: tuple[str, ...] = (objective.label,) if objective.invariance == "conditional" else ()
        elif set(group[0].columns(objective.keep)) == set(inputs):
            continue
        elif len(objective.constraints) == 1 and not objective.keep:
            given = objective.constraints[0].given
        else:
            raise ObjectiveError(
                f"{objective.graph.name} cannot share a model with users of another objective: no single constraint "
                "holds for all its inputs. Use --grouping graph or --grouping objective."
            )
        rules.append(_rule(group[0], tuple(member.index for member in group), given))
        texts.append(f"output ⊥ environment{' | ' if given else ''}{', '.join(given)} for {objective.graph.name}")
    shifting = tuple(column for column in inputs if column not in kept)
    return Plan(
        members, kept, (BoundConstraint(shifting, tuple(rules), "; ".join(texts)),) if shifting else (), True, features
    )


def _rule(member: BoundGraph, graphs: tuple[int, ...], given: tuple[str, ...]) -> Conditioning:
    label = member.objective.label
    return Conditioning(graphs, label in given, member.columns(node for node in given if node != label))


def _union(groups: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(column for group in groups for column in group))
