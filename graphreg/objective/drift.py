"""What ``drifts: true`` on the label says about a graph.

The environment moves the label's intercept. That accounts for every tie between the two that involves no feature:
``e -> y``, ``e <-> y``, a latent between them, a selection on both. An intercept for each environment takes those
ties out of the prediction, but not out of the data: a constraint must still hold with them in place.
"""

from graphreg.graph import CausalGraph, Role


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
