"""From what a user believes to what their data obeys, with any drift of the label.

The environment moves the label's intercept. That accounts for every tie between the two that involves no feature:
``e -> y``, ``e <-> y``, a latent between them, a selection on both. An intercept for each environment takes those
ties out of the prediction, but not out of the data: a constraint must still hold with them in place.

A user who cannot see x̄ chooses by its expectation given what they do see (equation 1 of Feder et al.). So in the
data x̄ no longer causes the choice; whatever informs the user's beliefs about it does.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

from graphreg.graph import CausalGraph, GraphPath, Role, Routes
from graphreg.graph.dag import Dag, Edge, Trail


def drift_carriers(graph: CausalGraph) -> set[str]:
    """Return the nodes of `dag` whose edges with the label an intercept stands for. Without drift there are none."""
    if not graph.drifts or graph.label is None:
        return set()
    dag = graph.dag
    among = dag.without({*graph.environments, graph.label})
    return among.parents.keys() - among.adjacent(graph.features).keys() | set(graph.environments)


def unwritten_drift(graph: CausalGraph) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Return the directed and the confounded edges that a drift implies, where the graph gives it no route."""
    if not graph.drifts or graph.label is None:
        return [], []
    dag, carriers = graph.dag, drift_carriers(graph)
    routes = dag.without(dag.parents.keys() - {*carriers, graph.label})
    logged = {name for name in carriers if graph.role(name) is Role.SELECTION and not graph.node(name).probability}
    if not routes.connected([graph.label], logged).isdisjoint(graph.environments):
        return [], []
    below = dag.descendants([graph.label])  # an edge from one of these would close a cycle
    pairs = [(environment, graph.label) for environment in graph.environments]
    return [pair for pair in pairs if pair[0] not in below], [pair for pair in pairs if pair[0] in below]


def _unwritten_settings(graph: CausalGraph) -> list[Edge]:
    """Return an edge from each environment to each nuisance, unless it would close a cycle: its setting may change."""
    implied: list[Edge] = []
    for name, environment in product(graph.nuisances, graph.environments):
        below = Dag(graph.dag.parents, [*graph.dag.edges, *implied]).descendants([name])
        if environment not in below and (environment, name) not in graph.edges:
            implied.append((environment, name))
    return implied


@dataclass(frozen=True)
class Integration:
    """A declared graph beside its data graph.

    Attributes
    ----------
    declared, data : CausalGraph
        Both have the edges that a drifting label, or a nuisance, implies.
    choice : dict
        The label and the latents that reach it through latents, each with the step towards the label.
    evidence : frozenset of str
        What the user sees before choosing.
    readers : dict
        For each node of the choice that has unseen parents, those parents.
    """

    declared: CausalGraph
    data: CausalGraph
    choice: Trail
    evidence: frozenset[str]
    readers: dict[str, frozenset[str]]

    def as_declared(self, path: GraphPath) -> GraphPath:
        """Retell a path of the data graph's `dag` in the edges that the user wrote."""
        dag = self.declared.dag
        nodes = [path.nodes[0]]
        for start, _, end in path.steps:
            if dag.has_edge(start, end) or dag.has_edge(end, start):
                nodes.append(end)
            elif end in self.readers:
                nodes += self._belief_path((start, end))[1:]
            else:
                nodes += self._belief_path((end, start))[-2::-1]
        return self.declared.as_declared(dag.path(nodes))

    def _belief_path(self, added: Edge) -> list[str]:
        seen, reader = added
        path = self._to_unseen[reader].path_apart(seen)
        assert path is not None, "an edge is added only where such a path is open"
        return [*path.nodes, reader]

    @cached_property
    def _to_unseen(self) -> dict[str, Routes]:
        return {reader: Routes(self.declared.dag, hidden, self.evidence) for reader, hidden in self.readers.items()}


def integrate(graph: CausalGraph) -> Integration:
    """Integrate the unseen nodes out of the choice."""
    dag, unseen = graph.dag, frozenset(graph.with_role(Role.UNSEEN))
    choice = dag.ancestors(graph.with_role(Role.LABEL), lambda node: graph.role(node) is Role.LATENT)
    readers = {node: hidden for node in choice if (hidden := unseen.intersection(dag.parents[node]))}
    evidence = frozenset({*graph.environments, *graph.features} - dag.descendants(readers).keys())
    removed = {(parent, reader) for reader, hidden in readers.items() for parent in hidden}
    added = {
        (seen, reader) for reader, hidden in readers.items() for seen in evidence & dag.connected(hidden, evidence)
    }
    data = graph.replace(edges=(set(graph.edges) - removed) | added) if readers else graph
    directed, confounded = unwritten_drift(data)
    directed += _unwritten_settings(data)
    if directed or confounded:
        graph, data = (
            each.replace(edges=[*each.edges, *directed], confounded=[*each.confounded, *confounded])
            for each in (graph, data)
        )
    return Integration(graph, data, choice, evidence, readers)


def reweighed(graph: CausalGraph) -> CausalGraph:
    """Return the graph of the rows once each is weighed by its inverse chance: without the selections that name it."""
    known = {node.name for node in graph.nodes if node.probability}
    return graph.without(known) if known else graph


def data_graph(graph: CausalGraph) -> CausalGraph:
    """Return the graph that the data of a user with these beliefs obeys.

    >>> data_graph(CausalGraph([("e", "x_bar"), ("x_bar", "y")])).edges
    (('e', 'x_bar'), ('e', 'y'))
    """
    return integrate(graph).data
