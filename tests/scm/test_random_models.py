"""The derivation against arithmetic: on random SCMs, what it derives is true and what it rejects is false."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from graphreg import CausalGraph, Node, derive, load_graphs
from graphreg.scm import SCM, random_scm, verify


def random_graph(seed):
    random = np.random.default_rng(seed)
    roles = {"e": "environment", "y": "label"} | {f"x{i}": "feature" for i in range(random.integers(2, 5))}
    roles |= {f"h{i}": "latent" for i in range(random.integers(0, 3))}
    roles |= {"x_bar": "unseen"} if random.random() < 0.2 else {}
    order = [str(name) for name in random.permutation(list(roles))]
    if random.random() < 0.7:
        order.sort(key=lambda name: name != "e")
    edges = [pair for pair in combinations(order, 2) if random.random() < 0.35]
    if random.random() < 0.4:
        roles["s"] = "selection"
        edges += [(str(parent), "s") for parent in random.choice(order, 2, replace=False)]
    confounded = [("e", "y")] if random.random() < 0.4 else []
    nodes = [Node(name, role, atomic=random.random() < 0.3) for name, role in roles.items()]
    return CausalGraph(edges, confounded=confounded, nodes=nodes, name=f"random_{seed}")


class Enumeration:
    """Every state of an SCM with its probability, by multiplying out the tables. It uses no graph search."""

    def __init__(self, scm):
        sizes = [len(mechanism.values) for mechanism in scm.mechanisms.values()]
        self.states = dict(zip(scm.mechanisms, np.indices(sizes).reshape(len(sizes), -1), strict=True))
        self.mass = np.ones(np.prod(sizes))
        for name, mechanism in scm.mechanisms.items():
            rows = np.broadcast_to(mechanism.probabilities(self.states), (len(self.mass), len(mechanism.values)))
            self.mass *= rows[np.arange(len(rows)), self.states[name]]
        for name in scm.variables.with_role("selection"):
            self.mass *= self.states[name]

    def gap(self, names, given=()):
        def code(variables):
            return sum(self.states[name] << bit for bit, name in enumerate(variables)) + 0 * self.states["e"]

        table = np.zeros((self.states["e"].max() + 1, 2 ** len(given), 2 ** len(names)))
        np.add.at(table, (self.states["e"], code(given), code(names)), self.mass)
        return np.ptp(table / table.sum(axis=2, keepdims=True), axis=0).max()


def check_derivation(seed, tally):
    graph = random_graph(seed)
    objective, scm = derive(graph), random_scm(graph, seed=seed, environments=2 + seed % 2)
    if objective.cuts or objective.drifts:  # those are checked in tests/objective/test_cuts.py
        return
    assert derive(scm.graph).constraints == objective.constraints, graph
    truth = Enumeration(scm)

    def whole(nodes):
        return [name for node in nodes for name in scm.blocks.get(node, [node])]

    def usable(nodes):
        return [name for node in nodes for name in ([f"{node}_core"] if node in objective.penalize else whole([node]))]

    inputs = usable(objective.inputs)
    derived = [(usable(constraint.features), whole(constraint.given)) for constraint in objective.constraints]
    if objective.invariance:
        derived.append((inputs, ["y"] if objective.invariance == "conditional" else []))
    if objective.stable and inputs:
        derived.append((["y"], inputs))
    for names, given in derived:
        assert truth.gap(names, given) < 1e-9, (graph, names, given)
    for rejection in objective.rejected:
        assert truth.gap(usable(rejection.constraint.features), rejection.constraint.given) > 1e-9, (graph, rejection)

    report = verify(scm)
    assert not report.denied, graph
    for claim, given in zip(report.independences.values(), ([], ["y"]), strict=True):
        if inputs:
            assert claim.gap == pytest.approx(truth.gap(inputs, given), abs=1e-12), graph
            assert claim.implied == (claim.gap < 1e-9), graph
    tally.update(derived=len(derived), rejected=len(objective.rejected))
    if derived:
        tally.update({node.role.value for node in graph.nodes} | {objective.status, str(objective.invariance)})


def test_derived_independences_are_true_and_rejected_ones_false():
    tally = Counter()
    for seed in range(300):
        check_derivation(seed, tally)
    assert tally["derived"] > 200 and tally["rejected"] > 200
    assert min(tally[kind] for kind in ("latent", "selection", "unseen", "marginal", "conditional", "enforce")) > 15


def test_no_claim_is_denied_whichever_variables_form_a_block():
    checked = 0
    for seed in range(150):
        graph = random_graph(seed)
        if "x_bar" in graph:
            continue
        atomic = random_scm(graph.replace(*(Node(n.name, n.role, atomic=True) for n in graph.nodes)), seed=seed)
        try:
            scm = SCM(atomic.variables, atomic.mechanisms, blocks={"x": ["x0", "x1"]})
        except ValueError as error:
            assert "makes a cycle" in str(error)
            continue
        assert not verify(scm).denied, graph
        checked += 1
    assert checked > 60


def test_every_shipped_graph_has_a_random_scm_with_its_objective(graphs):
    for name, graph in load_graphs(graphs).items():
        scm = random_scm(graph, seed=1, test_environments=len(graph.environments))
        assert derive(scm.graph) == derive(graph), name
        assert not graph.environment or set(scm.sample(500)[graph.environment]) == {0, 1}


def test_the_seed_decides_the_tables():
    graph = random_graph(0)
    first, again, other = (random_scm(graph, seed=seed).sample(200) for seed in (0, 0, 1))
    assert first.equals(again) and not first.equals(other)


def test_a_label_with_many_parents_needs_no_table():
    graph = CausalGraph([("e", "y"), *((f"x{i}", "y") for i in range(60))])
    assert 0.3 < random_scm(graph).sample(2000)["y"].mean() < 0.7


def test_the_data_graph_has_an_edge_from_exactly_what_informs_a_calibrated_belief():
    informing = idle = 0
    for seed in range(1000):
        graph = random_graph(seed)
        if graph.dag.children.get("x_bar", [])[-1:] != ["y"]:
            continue
        if any(parent.startswith("h") for parent in graph.dag.parents["y"]):
            continue
        plain = [Node(n.name, "latent" if n.name in ("x_bar", "s") else n.role, atomic=True) for n in graph.nodes]
        truth = Enumeration(random_scm(graph.replace(*plain), seed=seed))
        seen = [name for name in ("e", *graph.features) if name not in graph.dag.descendants(["y"])]
        table = np.zeros((2,) * (len(seen) + 1))
        np.add.at(table, tuple(truth.states[name] for name in [*seen, "x_bar"]), truth.mass)
        belief, edges = table[..., 1] / table.sum(axis=-1), derive(graph).data_graph.edges
        for axis, name in enumerate(seen):
            informs = np.ptp(belief, axis=axis).max() > 1e-12
            assert ((name, "y") in edges) == (informs or (name, "y") in graph.edges), (graph, name)
            informing, idle = informing + informs, idle + (not informs)
    assert informing > 10 and idle > 10
