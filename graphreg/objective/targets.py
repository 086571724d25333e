"""What the predictor may use: whole features, and the cores of those that the environment moves."""

from collections.abc import Container, Iterable, Set
from dataclasses import dataclass

from graphreg.graph import CausalGraph, Dag, Role, Separator
from graphreg.graph.dag import Trail
from graphreg.objective.integration import drift_carriers

_CORE = " core of "  # no user's name starts with a space


def whole(target: str) -> str:
    """Return the node that a target is, or is the core of."""
    return target.removeprefix(_CORE)


@dataclass(frozen=True)
class Targets:
    """The outcome of splitting a data graph.

    Attributes
    ----------
    split : Dag
        The data graph with a core above each shifted block.
    stable : bool
        Whether some features separate the label from the environments, but for a drift.
    sources : dict
        The environments and their unobserved causes, each with the step towards an environment.
    shifted : dict
        The sources and what they move, each with the step towards a source.
    moved_by : dict
        For each environment node, the part of `shifted` that its own sources reach without passing another.
    admitted : list of str
        The targets before pruning, in the order of their admission.
    reopening : dict
        Each target that would have tied the label to the environment, with the count of those admitted before it.
    chosen : list of str
        The targets that are left after pruning.
    pruning : Dag
        The graph in which pruning was decided.
    """

    split: Dag
    stable: bool
    sources: Trail
    shifted: Trail
    moved_by: dict[str, Trail]
    admitted: list[str]
    reopening: dict[str, int]
    chosen: list[str]
    pruning: Dag


def find_targets(graph: CausalGraph, label: str, unused: Container[str] = ()) -> Targets:
    """Find the stable set of a data graph, split what shifts, and prune what says nothing about the label.

    The features that are `unused` cannot be inputs.
    """
    dag, selection = graph.dag, set(graph.with_role(Role.SELECTION))
    features = [node for node in dag.order() if graph.role(node) is Role.FEATURE and node not in unused]
    environments, carriers = set(graph.environments), drift_carriers(graph)
    sources = sources_of(graph, environments)

    found = _stable_set(_less_drift(dag, label, carriers), features, sources.keys(), environments, label, selection)
    stable_set = found or set()
    walls = {label, *stable_set, *environments}
    shifted = dag.descendants(sources, lambda node: node not in walls)
    moved_by = {
        name: dag.descendants(sources_of(graph, [name]), lambda node: node not in walls) for name in graph.environments
    }

    cores = {
        node: _CORE + node
        for node in shifted
        if node not in sources and node not in selection and not graph.node(node).atomic
    }
    edges = [*dag.edges, *((core, node) for node, core in cores.items())]
    for node, core in cores.items():
        edges += [(cores.get(parent, parent), core) for parent in dag.parents[node] if parent in cores]
        edges += [(parent, core) for parent in dag.parents[node] if parent not in shifted]
    split = Dag([*dag.parents, *cores.values()], edges)

    candidates = [cores.get(node, node) for node in features if node in cores or node not in shifted]
    candidates = [target for target in candidates if target not in stable_set]
    if found is None:
        admitted, reopening = candidates, dict[str, int]()
        pruning = split.without(sources.keys() | (selection & shifted.keys()))
    else:
        pruning = _less_drift(split, label, carriers)
        admitted, reopening = _admit(pruning, sorted(found), candidates, environments, label, selection)
    informative = pruning.connected([label], {*admitted, *selection})
    chosen = [target for target in admitted if target in informative]
    return Targets(split, found is not None, sources, shifted, moved_by, admitted, reopening, chosen, pruning)


def sources_of(graph: CausalGraph, environments: Iterable[str]) -> Trail:
    """Return some environment nodes, and what reaches them through unobserved nodes alone."""
    return graph.dag.ancestors(environments, lambda node: graph.role(node).unobserved)


def _less_drift(dag: Dag, label: str, carriers: Set[str]) -> Dag:
    """Cut the label's ties that an intercept for each environment stands for."""
    if not carriers:
        return dag
    return Dag(dag.parents, (edge for edge in dag.edges if label not in edge or carriers.isdisjoint(map(whole, edge))))


def _stable_set(
    dag: Dag, features: list[str], sources: Set[str], environments: set[str], label: str, selection: set[str]
) -> set[str] | None:
    """Return features that separate the label from the environment, or None if no set of them does."""
    start = set(features) & dag.ancestors({*environments, label, *selection}).keys()
    if environments & dag.connected([label], start | selection):
        return None
    moved = dag.descendants(sources, lambda node: node != label)
    others = sorted((node for node in features if node not in start), key=lambda node: node in moved)
    grown, _ = _admit(dag, sorted(start), others, environments, label, selection)
    return start | (set(grown) & dag.connected([label], {*grown, *selection}))


def _admit(
    dag: Dag, start: list[str], candidates: Iterable[str], environments: set[str], label: str, selection: set[str]
) -> tuple[list[str], dict[str, int]]:
    """Extend a separator of environment and label by each candidate in turn that leaves it a separator."""
    if not environments:
        return [*start, *candidates], {}
    separator = Separator(dag, environments, [label], {*start, *selection})
    admitted, refused = list(start), {}
    for node in candidates:
        if separator.admit(node):
            admitted.append(node)
        else:
            refused[node] = len(admitted)
    return admitted, refused
