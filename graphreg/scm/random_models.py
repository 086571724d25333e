"""A random SCM for any graph."""

import math
from collections.abc import Container, Mapping

import numpy as np

from graphreg.errors import GraphregError
from graphreg.files import StrPath
from graphreg.graph import CausalGraph, Node, Role
from graphreg.graph.formats import load_graph
from graphreg.graph.formats.blocks import DIVISIBLE_ROLES
from graphreg.objective import data_graph
from graphreg.objective.integration import reweighed
from graphreg.objective.targets import find_targets
from graphreg.scm.mechanisms import BINARY, Discrete, Levels, Logistic, Lookup, Score, Table
from graphreg.scm.model import SCM

_MAX_ROWS = 4096  # a larger table gives way to a logistic mechanism


def random_scm(
    graph: CausalGraph | StrPath, *, seed: int = 0, environments: int = 2, test_environments: int = 0
) -> SCM:
    """Draw an SCM of binary variables that obeys a graph, and almost surely has no independence beyond it.

    Each shifted node that is not atomic becomes a block of two variables: ``x_core``, which the environment leaves
    alone, and ``x_sp``, which it moves. Each ``a <-> b`` gets a latent variable. Where the user has
    beliefs about unseen nodes, the SCM obeys the data graph. Columns are the variables' names. Where the label
    drifts, each of its parents adds a number of its own to the log-odds, and ``e <-> y`` is drawn as ``e -> y``.

    Parameters
    ----------
    graph : CausalGraph or path
    seed : int
    environments, test_environments : int
        How many there are for training, and for testing. They are numbered from 0, training first. Of several
        environment nodes, only the first has values for testing.

    Examples
    --------
    >>> random_scm(CausalGraph([("e", "x"), ("y", "x")], confounded=[("e", "y")])).blocks
    {'x': ('x_core', 'x_sp')}
    """
    if environments < 1 or test_environments < 0:
        raise GraphregError("a random SCM needs 1 or more environments for training, and 0 or more for testing.")
    graph = graph if isinstance(graph, CausalGraph) else load_graph(graph)
    variables, blocks = variables_of(graph)
    dag, random = variables.dag, np.random.default_rng(seed)
    levels = dict.fromkeys(dag.parents, BINARY)
    tests = range(environments, environments + test_environments)
    for name in variables.environments:
        levels[name] = tuple(range(tests.stop if name == variables.environment else environments))
    mechanisms = {}
    for name in dag.order():
        given = {parent: levels[parent] for parent in dag.parents[name]}
        drifting = variables.node(name).drifts and given
        mechanisms[name] = Logistic(_additive(given, random)) if drifting else _mechanism(given, levels[name], random)
    return SCM(variables, mechanisms, blocks=blocks, test_environments=tests)


def _direct_drift(graph: CausalGraph) -> CausalGraph:
    """Let environments cause a drifting label. A hidden cause of both would mix intercepts, which gives none."""
    if not graph.drifts or graph.label is None:
        return graph
    below = graph.dag.descendants([graph.label])
    ties = {(name, graph.label) for name in graph.environments if name not in below}
    ties = {tie for tie in ties if tuple(sorted(tie)) in graph.confounded}
    return graph.replace(
        edges={*graph.edges, *ties}, confounded=(ab for ab in graph.confounded if ties.isdisjoint([ab, ab[::-1]]))
    )


def variables_of(graph: CausalGraph) -> tuple[CausalGraph, dict[str, tuple[str, str]]]:
    """Return the graph of the variables of an SCM that obeys a graph, and the core and the rest of each block."""
    graph = _direct_drift(data_graph(graph))
    shifted: Container[str] = ()
    sources: Container[str] = ()
    if graph.environment and graph.label:
        targets = find_targets(reweighed(graph), graph.label)
        shifted, sources = targets.shifted, targets.sources
    taken = {node.name for node in graph.nodes}

    def fresh(name: str) -> str:
        while name in taken:
            name += "_"
        taken.add(name)
        return name

    blocks = {
        node.name: (fresh(f"{node.name}_core"), fresh(f"{node.name}_sp"))
        for node in graph.nodes
        if node.name in shifted and node.name not in sources and node.role in DIVISIBLE_ROLES and not node.atomic
    }
    causes = {fresh(f"u_{a}_{b}"): (a, b) for a, b in graph.confounded}
    moving = {name for name, ends in causes.items() if any(end in sources for end in ends)}
    edges = list(blocks.values())
    for parent, child in [*graph.edges, *((name, end) for name, ends in causes.items() for end in ends)]:
        parts = blocks.get(parent, (parent,))
        edges += [(part, blocks.get(child, (child,))[-1]) for part in parts]
        if child in blocks and parent not in moving and (parent in blocks or parent not in shifted):
            edges.append((parts[0], blocks[child][0]))
    nodes = [
        Node(name, node.role, probability=node.probability, drifts=node.drifts)
        for node in graph.nodes
        for name in blocks.get(node.name, (node.name,))
    ]
    nodes += [Node(name, Role.LATENT) for name in causes]
    return CausalGraph(edges, nodes=nodes, name=graph.name), blocks


def _additive(given: Mapping[str, Levels], random: np.random.Generator) -> Score:
    """Draw a score to which each parent adds an effect of its own."""
    effects = {name: random.normal(0, 2 / math.sqrt(len(given)), len(levels)) for name, levels in given.items()}
    return Score(tuple((Lookup(each - each.mean(), {name: given[name]}), None) for name, each in effects.items()))


def _mechanism(given: Mapping[str, Levels], values: Levels, random: np.random.Generator) -> Discrete:
    shape = tuple(map(len, given.values()))
    if math.prod(shape) > _MAX_ROWS and len(values) == 2:
        return Logistic(_additive(given, random), values)
    if math.prod(shape) > _MAX_ROWS:
        raise GraphregError("the environment has too many parents for a table. Ask for two environments in all.")
    # A floor under every probability keeps each environment and each selection within reach of sampling.
    return Table(0.9 * random.dirichlet(np.ones(len(values)), shape) + 0.1 / len(values), given=given, values=values)
