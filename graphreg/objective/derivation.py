"""Deriving the objective that a graph implies."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from functools import cache
from itertools import product

from graphreg.errors import ObjectiveError
from graphreg.graph import CausalGraph, Dag, Role
from graphreg.objective.fixing import fix
from graphreg.objective.integration import data_graph, integrate, reweighed
from graphreg.objective.objective import Objective
from graphreg.objective.parts import Constraint, Invariance, Status, UserClass
from graphreg.objective.targets import Targets, find_targets, whole
from graphreg.objective.witnesses import Witnesses

_Given = tuple[str, ...]
Givens = dict[str, dict[str, _Given | None]]  # by feature, then by environment node; None where none is valid


def derive_sure(graph: CausalGraph) -> Objective:
    """Derive the objective of a graph without unsure edges."""
    objective = derived_as(graph, graph, ())
    if not objective.trainable and (drifting := _drifting_by_selection(graph)):
        shifted = derived_as(graph, drifting, ())
        objective = shifted if shifted.trainable and shifted._witnesses.targets.stable else objective
    objective = _with_surgery(objective, directly=True)
    return objective if objective.trainable else _with_surgery(objective, directly=False)


def derived_as(
    graph: CausalGraph, read_as: CausalGraph, features: Iterable[str], unused: Container[str] = ()
) -> Objective:
    """Derive the objective of a graph that is `read_as` another, with its nuisances and some `features` cut."""
    label, integration = required_label(graph), integrate(reweighed(read_as))
    fixing = fix(integration.data, [*graph.nuisances, *features])
    targets = find_targets(fixing.graph, label, unused)
    cores = [target for target in targets.chosen if target != whole(target)]
    invariance, givens = _choose_givens(fixing.graph, targets, cores, label)
    used = set(map(whole, targets.chosen))
    penalize = sorted(map(whole, cores))
    status: Status = "enforce" if cores else "none_needed" if used else "no_signal"
    if any(None in needs.values() for needs in givens.values()) or fixing.obstacles.keys() & graph.nuisances:
        status = "none_valid"
    return Objective(
        status=status,
        invariance=invariance,
        keep=tuple(sorted(used.difference(penalize))),
        penalize=tuple(penalize),
        drop=tuple(sorted({*graph.features, *graph.with_role(Role.UNSEEN)} - used)),
        constraints=grouped_constraints(givens, label, several=len(graph.environments) > 1),
        environment=graph.environment,
        label=label,
        graph=graph,
        data_graph=data_graph(read_as) if graph.exposure else integration.data,
        stable=targets.stable and not read_as.drifts,
        user_class=_user_class(graph, label),
        _witnesses=Witnesses(integration, fixing, targets, graph.environments, label, _status),
        environments=graph.environments,
        exposure=graph.exposure,
        drifts=read_as.drifts,
        cuts=fixing.cuts,
    )


def _drifting_by_selection(graph: CausalGraph) -> CausalGraph | None:
    """Mark the label as drifting, if rows are logged by it and the environment alone: that only shifts its log-odds."""
    label = required_label(graph)
    causes = (set(graph.dag.parents[name]) for name in reweighed(graph).with_role(Role.SELECTION))
    if graph.drifts or not any({label} < each <= {label, *graph.environments} for each in causes):
        return None
    return graph.replace(replace(graph.node(label), drifts=True))


def _with_surgery(objective: Objective, directly: bool) -> Objective:
    """Cut the atomic features that the environment sets, where they can then be kept and no other input is lost.

    Weights cost rows. So a graph that has an objective gets them only if they make P(label | inputs) stable. Unless
    they must be set `directly`, those that it moves through others count too, as the mediator of a front door does.
    """
    graph, witnesses = objective.graph, objective._witnesses
    data = witnesses.fixing.graph
    set_directly = data.dag.descendants(witnesses.targets.sources, lambda node: data.role(node).unobserved)
    causes = set_directly if directly else witnesses.targets.shifted
    lost = {child for cause in causes for child in data.dag.children[cause]}.intersection(graph.features)
    features = {name for name in lost.difference(objective.inputs) if graph.node(name).atomic}
    while features:
        read_as = graph.replace(replace(graph.node(objective.label), drifts=objective.drifts))
        cut = derived_as(graph, read_as, features)
        if features <= (useful := set(cut.cut).intersection(cut.keep)):
            gains = set(cut.inputs) > set(objective.inputs) and (
                cut._witnesses.targets.stable or not objective.trainable
            )
            return cut if cut.trainable and gains else objective
        features &= useful
    return objective


def against_nuisances(objective: Objective) -> Objective:
    """Take the nuisances of the weighed rows for environments. That gives the constraints of Makar et al. (2022)."""
    graph = objective._witnesses.fixing.graph
    graph = graph.replace(*(replace(graph.node(name), role=Role.ENVIRONMENT) for name in graph.nuisances))
    return derived_as(graph, graph, ())


def _status(graph: CausalGraph) -> Status:
    return derive_sure(graph).status if is_derivable(graph) else "none_valid"


def is_derivable(graph: CausalGraph) -> bool:
    """Say whether a graph has a label, and something to withstand: an environment, a nuisance or a known exposure."""
    return not missing_roles(graph)


def missing_roles(graph: CausalGraph) -> list[Role]:
    """List what a graph lacks for an objective. A nuisance or a known exposure stands in for the environment."""
    shifts = graph.environments or graph.nuisances or graph.exposure
    return [role for role, there in ((Role.ENVIRONMENT, shifts), (Role.LABEL, graph.label)) if not there]


def required_label(graph: CausalGraph) -> str:
    missing = missing_roles(graph)
    if graph.label is not None and not missing:
        return graph.label
    raise ObjectiveError(
        f"{graph.source or graph.name}: the graph has no {' and no '.join(missing)}, so it has no objective. "
        f"Give a node {' and '.join(f'`role: {role}`' for role in missing)} in the file, or name it with "
        f"{' '.join(f'--{role} NODE' for role in missing)} ({', '.join(f'{role}=' for role in missing)} in Python)."
        + (" A `role: nuisance` needs no environment." if Role.ENVIRONMENT in missing else "")
    )


def _choose_givens(
    graph: CausalGraph, targets: Targets, cores: list[str], label: str
) -> tuple[Invariance | None, Givens]:
    """Return the invariance of all targets together, and the `given` of each feature for each node that moves it."""
    if not targets.chosen:
        return None, {}
    selection = set(graph.with_role(Role.SELECTION))
    # Conditional comes first: a marginal penalty cannot see a flip that leaves the classes balanced.
    simple: dict[Invariance, _Given] = {"conditional": (label,), "marginal": ()}
    tied = {
        environment: {given: targets.split.connected([environment], {*given, *selection}) for given in simple.values()}
        for environment in graph.environments
    }
    if len(tied) == 1:
        [environment] = tied
        for invariance, given in simple.items():
            if tied[environment][given].isdisjoint(targets.chosen):
                return invariance, {whole(core): {environment: given} for core in cores}

    allowed = {environment: {label, *graph.features} - moved.keys() for environment, moved in targets.moved_by.items()}

    @cache
    def separator(environment: str, conditional: bool, others: bool) -> Callable[[str], set[str] | None]:
        included = {label, *selection} if conditional else selection
        further = set(graph.environments) - {environment} if others else set()
        return _separators(targets.split, environment, included, allowed[environment] | further)

    def given_for(core: str, environment: str) -> _Given | None:
        for given, connected in tied[environment].items():
            if core not in connected:
                return given
        # Another environment node comes last (Kaur et al., 2023): its values part the rows into many small cells.
        for others, conditional in product((False, True)[: len(tied)], (True, False)):
            if (found := separator(environment, conditional, others)(core)) is not None:
                return tuple(sorted(found - selection))
        return None

    return None, {
        whole(core): {name: given_for(core, name) for name, moved in targets.moved_by.items() if whole(core) in moved}
        for core in cores
    }


def _separators(dag: Dag, environment: str, included: set[str], allowed: set[str]) -> Callable[[str], set[str] | None]:
    """Return a function from a core to its minimal separator. It spares the search where the answer is known."""
    above = dag.ancestors({environment, *included}).keys()
    walls = allowed | included
    joined = (above & dag.connected([environment], above & walls)) - walls
    inseparable = dag.descendants(joined, lambda node: node not in walls)
    by_parents: dict[tuple[str, ...], set[str] | None] = {}

    def separator(core: str) -> set[str] | None:
        if core in inseparable:
            return None
        # The children of a core that is not above count for nothing, so its parents decide.
        key = (core,) if core in above else ("", *dag.parents[core])
        if key not in by_parents:
            by_parents[key] = dag.minimal_separator(core, environment, included, allowed)
        return by_parents[key]

    return separator


def grouped_constraints(givens: Givens, label: str, *, several: bool) -> tuple[Constraint, ...]:
    """Group the features that need the same of every node, so that any two constraints share all features or none."""
    grouped = defaultdict(list)
    for feature, needs in sorted(givens.items()):
        grouped[tuple((name, given) for name, given in needs.items() if given is not None)].append(feature)
    return tuple(
        Constraint(tuple(grouped[needs]), given, label, environment, one_of_several=several)
        for needs in sorted(grouped)
        for environment, given in needs
    )


def _user_class(graph: CausalGraph, label: str) -> UserClass | None:
    def latent(node: str) -> bool:
        return graph.role(node) is Role.LATENT

    dag, features = graph.dag, set(graph.features)
    causes = any(features.intersection(dag.parents[node]) for node in dag.ancestors([label], latent))
    effects = any(features.intersection(dag.children[node]) for node in dag.descendants([label], latent))
    if causes:
        return "mixed" if effects else "causal"
    return "anti-causal" if effects else None
