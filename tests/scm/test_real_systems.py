"""Several environments, known exposure and drift, against arithmetic. Run as a module, it takes a number of seeds."""

import sys
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from graphreg import CausalGraph, GraphFileError, Node, check, derive, infer_graphs, parse_graph
from graphreg.scm import SCM, Table, random_scm, save_scm, verify

TWO = parse_graph(
    "nodes: {month: environment, region: environment}\nedges: [month -> x, y -> x, region -> r -> y, region <-> y]"
)
LOGGED = parse_graph("nodes: {s: {role: selection, probability: chance}}\nedges: [e -> x, y -> x, x -> s, e -> s]")
DRIFTING = parse_graph("nodes: {y: {drifts: true}}\nedges: [e -> c -> y -> x, e -> x]")


def random_graph(seed, drifts=False):
    """A third have two environment nodes, a third known exposure, and a third both."""
    random = np.random.default_rng(seed)
    environments = ["e"] if seed % 3 == 1 else ["e", "f"]
    roles = dict.fromkeys(environments, "environment") | {"y": "label"}
    roles |= {f"x{i}": "feature" for i in range(random.integers(2, 5))}
    roles |= {"h": "latent"} if random.random() < 0.4 else {}
    roles |= {"x_bar": "unseen"} if random.random() < 0.15 else {}
    order = [str(name) for name in random.permutation(list(roles))]
    if random.random() < 0.7:
        order.sort(key=lambda name: name not in environments)
    edges = [pair for pair in combinations(order, 2) if random.random() < 0.35]
    nodes = [
        Node(name, role, atomic=random.random() < 0.2, drifts=drifts and name == "y") for name, role in roles.items()
    ]
    for selection, present in (
        (Node("s", "selection", probability="p"), seed % 3),
        (Node("t", "selection"), random.random() < 0.2),
    ):
        if present:
            nodes.append(selection)
            edges += [(str(parent), selection.name) for parent in random.choice(order, 2, replace=False)]
    confounded = [pair for pair in combinations([*environments, "y"], 2) if random.random() < 0.3]
    return CausalGraph(edges, confounded=confounded, nodes=nodes, name=f"random_{seed}")


class Log:
    """Every state that is logged, with its probability over its known chance. It uses no graph search."""

    def __init__(self, scm):
        selections = scm.variables.with_role("selection")
        free = [name for name in scm.mechanisms if name not in selections]
        self.states = dict(zip(free, np.indices([2] * len(free), dtype=np.int8).reshape(len(free), -1), strict=True))
        self.states |= {name: np.ones(2 ** len(free), dtype=np.int8) for name in selections}
        self.mass = np.ones(2 ** len(free))
        for name, mechanism in scm.mechanisms.items():
            rows = mechanism.probabilities(self.states)
            self.mass *= np.where(self.states[name], rows[..., 1], rows[..., 0])
        self.mass /= scm._frame(self.states)[list(scm.variables.exposure)].prod(axis=1).to_numpy()

    def table(self, *sides):
        codes = [
            sum(
                (self.states[name].astype(int) << bit for bit, name in enumerate(side)),
                0 * self.states["y"].astype(int),
            )
            for side in sides
        ]
        shape = [2 ** len(side) for side in sides]
        return np.bincount(np.ravel_multi_index(codes, shape), self.mass, np.prod(shape)).reshape(shape)

    def gap(self, names, environments, given):
        table = self.table(environments, given, names)
        return np.ptp(table / table.sum(axis=2, keepdims=True), axis=0).max()


def check_derivation(seed, tally, drifts=False):
    graph = random_graph(seed, drifts)
    objective, scm = derive(graph), random_scm(graph, seed=seed)
    if objective.cuts or objective.drifts != drifts:  # those are checked in tests/objective/test_cuts.py
        return
    log, environments = Log(scm), list(graph.environments)

    def whole(nodes):
        return [name for node in nodes for name in scm.blocks.get(node, [node])]

    def usable(nodes):
        return [name for node in nodes for name in ([f"{node}_core"] if node in objective.penalize else whole([node]))]

    def sides(constraint):
        return usable(constraint.features), [constraint.environment], whole(constraint.given)

    inputs, adaptation = usable(objective.inputs), objective.adaptation
    derived = list(map(sides, objective.constraints))
    if objective.invariance:
        derived.append((inputs, environments, ["y"] if objective.invariance == "conditional" else []))
    if objective.stable and inputs:
        derived.append((["y"], environments, inputs))
    if adaptation.base_rate:
        derived.append((inputs, environments, ["y"]))
    if adaptation.carries == "likelihood" or adaptation.intercept == "unlabelled":
        derived.append((usable(adaptation.anchor), environments, ["y"]))
    if adaptation.carries == "posterior":
        derived.append((["y"], environments, usable(adaptation.anchor)))
    for claim in derived:
        assert log.gap(*claim) < 1e-9, (graph, claim)
    for rejection in () if drifts else objective.rejected:  # a drift is not a generic edge
        assert log.gap(*sides(rejection.constraint)) > 1e-11, (graph, rejection)
    for a, b in combinations(objective.constraints, 2):
        assert a != b and (a.features == b.features or set(a.features).isdisjoint(b.features))
    assert objective.explain() and all(derive(mend.graph).trainable for mend in objective.mends)
    tally.update(derived=len(derived), rejected=len(objective.rejected))
    tally.update([objective.status], twice=len(objective.constraints) > len(objective.encoders))


@pytest.mark.parametrize("drifts", [False, True])
def test_derived_independences_are_true_and_rejected_ones_false(drifts):
    tally = Counter()
    for seed in range(120):
        check_derivation(seed, tally, drifts)
    assert min(tally["derived"], tally["rejected"]) > 80 and tally["twice"] > 3 and tally["enforce"] > 20


@pytest.mark.parametrize("route", ["", ", e -> y", ", e <-> y"])
def test_under_a_drift_environments_differ_by_an_intercept_alone(route):
    graph = parse_graph(f"nodes: {{y: {{drifts: true}}}}\nedges: [e -> c -> y -> x, e -> x, c -> x{route}]")
    assert (derive(graph).keep, derive(graph).penalize) == (("c",), ("x",))
    log = Log(random_scm(graph))

    def shifts(*inputs):
        table = np.log(log.table(["e"], inputs, ["y"]))
        return np.diff(np.diff(table, axis=2), axis=0).ravel()

    assert np.ptp(shifts("c", "x_core")) < 1e-9 < 0.01 < abs(shifts("c", "x_core")[0])
    assert np.ptp(shifts("c", "x_core", "x_sp")) > 0.01


@pytest.mark.parametrize("graph", [TWO, LOGGED, DRIFTING])
def test_verify_holds_and_the_file_keeps_the_keys(graph, tmp_path):
    save_scm(random_scm(graph, test_environments=1), tmp_path / "scm.yaml")
    report = verify(tmp_path / "scm.yaml")
    assert report.objective == derive(graph) and not report.denied
    held = report.constraints or [report.independences["conditional"]]
    assert [claim.verdict for claim in held] == ["holds"] * len(derive(graph).constraints)


def test_verify_denies_a_constraint_against_the_second_node():
    wrong = parse_graph(
        "nodes: {month: environment, region: environment}\nedges: [month -> x, y -> x, region -> r, y -> r]"
    )
    assert "r_core ⊥ region | y" in [claim.statement for claim in verify(random_scm(TWO), graph=wrong).denied]
    with pytest.raises(GraphFileError, match="Give them the same names"):
        verify(random_scm(TWO), graph=parse_graph("nodes: {month: environment}\nedges: [month -> x, y -> x]"))


def test_the_simulated_chance_undoes_the_selection():
    scm = logged_by(Table([[0.9, 0.1], [0.1, 0.9]], given={"x": [0, 1]}))
    rows = scm.sample(20_000)
    assert set(rows["chance"]) == {0.1, 0.9} and rows["x"].mean() == pytest.approx(0.9, abs=0.01)
    assert np.average(rows["x"], weights=1 / rows["chance"]) == pytest.approx(0.5, abs=0.02)


def logged_by(chances):
    variables = parse_graph("nodes: {s: {role: selection, probability: chance}}\nedges: [e -> z, y -> x -> s]")
    fair = Table([0.5, 0.5])
    return SCM(variables, {"e": fair, "y": fair, "z": fair, "x": fair, "s": chances})


def test_a_chance_that_is_unknown_or_zero_is_refused():
    with pytest.raises(GraphFileError, match="does not tell the probability of s"):
        logged_by(lambda parents, noise: noise > 0)
    with pytest.raises(GraphFileError, match="never logged"):
        verify(logged_by(Table([[1, 0], [0.1, 0.9]], given={"x": [0, 1]})))


@pytest.mark.parametrize("column", ["e", "s", "x", "y"])
def test_a_chance_needs_a_column_of_its_own(column):
    with pytest.raises(GraphFileError, match=f'both have the column "{column}"'):
        random_scm(atomic(LOGGED).replace(Node("s", "selection", probability=column)))


def atomic(graph):
    return graph.replace(*(Node(name, atomic=True) for name in graph.features))


@pytest.mark.parametrize("graph", [TWO, LOGGED, DRIFTING])
def test_check_accepts_a_true_graph(graph):
    assert not any(test.violated for test in check(graph, random_scm(atomic(graph)).sample(8000)).tests)


def test_check_still_sees_the_selection_and_the_drift():
    for graph, simpler in ((LOGGED, "e -> x, y -> x"), (DRIFTING, "e -> c -> y -> x, e -> x")):
        rows = random_scm(atomic(graph), seed=1).sample(20_000)
        assert any(test.violated for test in check(parse_graph(f"edges: [{simpler}]"), rows, min_effect=0.02).tests)
        assert not any(test.violated for test in check(graph, rows, min_effect=0.02).tests)


def test_check_and_infer_read_a_time_as_a_quantity():
    random = np.random.default_rng(0)
    years, y, user = random.uniform(0, 2, 4000), random.integers(2, size=4000), np.arange(4000) % 20
    times = pd.Timestamp("2023-01-01") + pd.to_timedelta(years * 365, "D").round("s")
    x = y + np.sin(np.pi * years) * (user < 10) + random.normal(size=4000)
    rows = pd.DataFrame({"e": times, "y": y, "x": x, "user": user})
    moved, still = parse_graph("edges: [e -> x, y -> x]"), parse_graph("nodes: [e]\nedges: [y -> x]")
    assert [test.outcome for test in check(moved, rows).tests] == ["not violated"]
    assert any(test.violated for test in check(still, rows).tests)
    found = infer_graphs({"moved": moved, "still": still}, rows, by="user").assignments
    assert list(found.values()) == ["moved"] * 10 + ["still"] * 10


if __name__ == "__main__":
    counts = Counter()
    for number in range(1000, 1000 + int(sys.argv[1])):
        check_derivation(number, counts)
    print(dict(counts))
