"""Cuts against arithmetic: the weighed rows of a random SCM obey all that the objective says of them."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest

import graphreg
from graphreg import CausalGraph, Node, derive, parse_graph, random_scm, verify
from graphreg.scm import prove
from tests.graph.oracles import is_declared

SURGERY = "nodes: {k: latent, a: {atomic: true}, c: {atomic: true}}\nedges: [k -> y, k -> a, e -> a -> c, y -> c]"
SHORTCUT = "nodes: {z: nuisance}\nedges: [y -> x, z -> x, z <-> y]"


def random_graph(seed):
    random = np.random.default_rng(seed)
    roles = {"e": "environment", "y": "label"} | {f"x{i}": "feature" for i in range(random.integers(1, 4))}
    for name, role, chance in [("z", "nuisance", 0.7), ("w", "nuisance", 0.3), ("h", "latent", 0.4)]:
        roles |= {name: role} if random.random() < chance else {}
    roles |= {"site": "environment"} if random.random() < 0.15 else {}
    order = [str(name) for name in random.permutation(list(roles))]
    if random.random() < 0.8:
        order.sort(key=lambda name: name != "e")
    edges = [pair for pair in combinations(order, 2) if random.random() < 0.4]
    confounded = [pair for pair in combinations(order, 2) if random.random() < 0.08][:2]
    if random.random() < 0.2:
        roles["s"] = "selection"
        edges += [(str(parent), "s") for parent in random.choice(order, 2, replace=False)]
    nodes = [Node(name, role, atomic=role == "feature" and random.random() < 0.6) for name, role in roles.items()]
    return CausalGraph(edges, confounded=confounded, nodes=nodes, name=f"random_{seed}")


class States:
    """Every state of a binary SCM, and sums over them. It uses no graph search."""

    def __init__(self, scm):
        self.scm, count = scm, len(scm.mechanisms)
        self.values = dict(zip(scm.mechanisms, np.indices([2] * count).reshape(count, -1), strict=True))

    def mass(self, replaced):
        mass = np.ones(2 ** len(self.values))
        for name, mechanism in self.scm.mechanisms.items():
            rows = np.broadcast_to(mechanism.probabilities(self.values), (len(mass), 2))
            mass *= replaced.get(name, rows[np.arange(len(mass)), self.values[name]])
        for name in self.scm.variables.with_role("selection"):
            mass *= self.values[name]
        return mass / mass.sum()

    def chance(self, mass, names):
        code = sum((self.values[name] << bit for bit, name in enumerate(names)), np.zeros(len(mass), dtype=int))
        return np.bincount(code, mass)[code]

    def dependence(self, mass, first, second, given):
        joint, one, other, both = (self.chance(mass, [*each, *given]) for each in (first + second, first, second, []))
        return np.abs(joint * both - one * other).max()


def check(seed, tally):
    graph = random_graph(seed)
    objective = derive(graph)
    implied = [(e, z) for z in graph.nuisances for e in graph.environments if e not in graph.dag.descendants([z])]
    for reason in objective.reasons:
        assert is_declared(graph.replace(edges={*graph.edges, *implied}), reason.path), (graph, reason)
    if not objective.trainable:
        tally.update(["uncut"] * bool(objective.uncut))
        return
    scm = random_scm(graph, seed=seed)
    states = States(scm)

    def whole(nodes):
        return [name for node in nodes for name in scm.blocks.get(node, [node])]

    mass = logged = states.mass({})
    for cut in objective.cuts:
        blanket = whole(cut.blanket)
        given = states.chance(mass, [cut.node, *blanket]) / states.chance(mass, blanket)
        mass = mass * states.chance(logged, [cut.node]) / given
    wanted = states.mass({name: states.chance(logged, [name]) for name in objective.cut})
    seen = whole([*graph.environments, "y", *graph.features, *graph.nuisances])
    assert np.abs(states.chance(mass, seen) - states.chance(wanted, seen)).max() < 1e-12, graph
    for each in objective.constraints:
        cores = [f"{node}_core" for node in each.features]
        assert states.dependence(mass, cores, [each.environment], whole(each.given)) < 1e-12, (graph, each)
        tally.update(constraints=1, given_environment=not set(each.given).isdisjoint(graph.environments))
    if objective.stable:
        inputs = [*whole(objective.keep), *(f"{node}_core" for node in objective.penalize)]
        assert states.dependence(mass, ["y"], list(graph.environments), inputs) < 1e-12, graph
    moved = np.abs(states.chance(mass, seen) - states.chance(logged, seen)).max() > 1e-4
    tally.update(
        trainable=1, cuts=len(objective.cuts), moved=bool(moved), surgery=len(set(objective.cut) & set(graph.features))
    )


@pytest.mark.parametrize("graphs", [500, pytest.param(12_000, marks=pytest.mark.slow)])
def test_every_derived_cut_and_constraint_holds(graphs):
    tally = Counter()
    for seed in range(graphs):
        check(seed, tally)
    print(tally)
    assert tally["trainable"] > 0.4 * graphs and tally["moved"] > graphs / 4
    assert min(tally[kind] for kind in ("uncut", "constraints", "surgery")) > graphs / 100


def test_verify_denies_no_derived_cut():
    cutting = [graph for graph in map(random_graph, range(60)) if derive(graph).trainable and derive(graph).cuts]
    reports = [verify(random_scm(graph, seed=1)) for graph in cutting]
    assert len(reports) > 20 and not any(report.denied for report in reports)
    assert {report.cut.verdict for report in reports} == {"holds"}


def test_verify_denies_a_cut_whose_blanket_is_too_small():
    scm = random_scm(parse_graph(SHORTCUT))
    assert verify(scm).cut.verdict == "holds"
    assert verify(scm, graph=parse_graph("nodes: {z: nuisance}\nedges: [y -> x, z -> x]")).cut.verdict == "denied"


def test_surgery_keeps_what_the_environment_sets():
    objective = derive(parse_graph(SURGERY))
    assert (objective.cut, objective.keep, objective.stable) == (("a",), ("a", "c"), True)
    assert objective.formula() == "loss(f(a, c), y) · q(a) / P(a | e, y)"
    assert r"\frac{q(a)}{P(a \mid e, y)}" in objective.latex() and "row_weights" in objective.torch_code()
    assert objective.to_dict()["weights"] == [{"node": "a", "blanket": ["e", "y"], "weight": "q(a) / P(a | e, y)"}]


def test_one_cut_frees_another():
    objective = derive(parse_graph("nodes: {z: nuisance, w: nuisance}\nedges: [z -> w -> y -> x, z <-> y]"))
    assert [cut.node for cut in objective.cuts] == ["w", "z"]


def test_a_nuisance_that_cannot_be_cut_is_a_refusal_with_its_path_and_mends():
    objective = derive(parse_graph("nodes: {z: nuisance, k: latent}\nedges: [k -> z -> y -> x, k -> y]"))
    assert (objective.status, objective.culprits, objective.cut) == ("none_valid", ("z",), ())
    assert str(objective.reason("z").path) == "z ← k → y"
    assert "log k (role: feature)" in [mend.change for mend in objective.mends]


def test_selection_on_the_environment_and_the_label_is_an_intercept():
    objective = derive(parse_graph("nodes: {s: selection}\nedges: [e -> x -> y, e -> s, y -> s]"))
    assert objective.formula() == "loss(f(x) + b[e], y)" and not objective.graph.drifts
    assert not derive(parse_graph("nodes: {s: selection}\nedges: [e -> x -> y, e -> s, y -> s, x -> s]")).drifts


def test_a_constraint_may_be_given_another_environment_node():
    nodes = "nodes: {xc: latent, a: environment, site: environment}"
    objective = derive(parse_graph(f"{nodes}\nedges: [xc -> y -> a -> x, xc -> x, site -> a, site <-> xc]"))
    assert list(map(str, objective.constraints)) == ["φ(x) ⊥ a | site, y", "φ(x) ⊥ site"]


def test_users_whose_weights_differ_share_no_model():
    graphs = {"tied": parse_graph(SHORTCUT), "free": parse_graph("nodes: {z: nuisance}\nedges: [y -> x, z -> x]")}
    assert len(graphreg.partition(graphs, grouping="objective")) == 2


@pytest.mark.parametrize("format", ["yaml", "dot", "graphml", "gml"])
def test_a_nuisance_survives_writing(format):
    graph = parse_graph(SHORTCUT)
    assert parse_graph(graphreg.dump_graph(graph, format), format=format) == graph


def test_a_front_door_is_cut_at_its_mediator():
    graph = graphreg.parse_graph("nodes: {x: {atomic: true}, m: {atomic: true}}\nedges: [e -> x -> m -> y, x <-> y]")
    objective, states = graphreg.derive(graph), States(graphreg.random_scm(graph))
    assert (objective.keep, [str(cut) for cut in objective.cuts]) == (("m",), ["q(m) / P(m | x)"])
    logged = states.mass({})
    weighed = logged * states.chance(logged, ["m"]) * states.chance(logged, ["x"]) / states.chance(logged, ["m", "x"])
    assert states.dependence(weighed, ["y"], ["e"], ["m"]) < 1e-12 < states.dependence(logged, ["y"], ["e"], ["m"])


def test_the_environment_may_change_how_a_nuisance_is_set_for_every_tool():
    text = "nodes: {z: nuisance, b: {atomic: true}, c: {atomic: true}}\nedges: [e -> c -> z -> b -> y, z <-> b, e -> y"
    implied, drawn = (parse_graph(text + end) for end in ("]", ", e -> z]"))
    assert derive(implied).cuts == derive(drawn).cuts
    graph = parse_graph("nodes: {z: nuisance, e: environment}\nedges: [y -> z -> x, y -> x]")
    assert not derive(graph).warnings
    assert prove(graph, "z _||_ e | y").verdict == "refuted"


def test_implied_edges_close_no_cycle():
    nodes = "nodes: {z1: nuisance, z2: nuisance, e1: environment, e2: environment}"
    assert derive(parse_graph(f"{nodes}\nedges: [z1 -> e1, z2 -> e2, x -> y]")).keep == ("x",)
