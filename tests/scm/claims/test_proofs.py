import json
import random
from itertools import combinations

import numpy as np
import pytest
from click.testing import CliRunner

from graphreg import CausalGraph, GraphregError, Node, parse_graph
from graphreg.cli import main
from graphreg.scm import load_scm, prove, random_scm, verify
from tests.scm.claims import enumeration

NEVER_WORSE = "accuracy(invariant, worst) >= accuracy(plain, worst)"


def random_pair(rng):
    """A graph, a claim's text, and how false that claim is on an SCM, by enumeration."""
    names = rng.sample(["a", "b", "c", "d", "f", "g"], rng.randint(3, 6))
    pairs = list(combinations(names, 2))
    edges, nodes = [pair for pair in pairs if rng.random() < 0.4], [Node(name, atomic=True) for name in names]
    if rng.random() < 0.15:
        edges, nodes = [*edges, *((name, "s") for name in rng.sample(names, 2))], [*nodes, Node("s", "selection")]
    graph = CausalGraph(edges, confounded=[pair for pair in pairs if rng.random() < 0.08][:3], nodes=nodes)
    first, second, *rest = rng.sample(names, len(names))
    values = {name: rng.randint(0, 1) for name in names}

    def conditions(among):
        kinds = {name: rng.choice("gd  ") for name in among}
        return ({name: values[name] for name in among if kinds[name] == kind} for kind in "gd")

    def bar(given, do):
        parts = [*given, *(f"do({name}={value})" for name, value in do.items())]
        return f" | {', '.join(parts)}" if parts else ""

    if rng.random() < 0.5:
        given, do = conditions(rest)
        text = f"{first} ⊥ {second}{bar(given, do)}"
        return graph, text, lambda scm: enumeration.dependence(scm, first, second, list(given), do)
    sides = [tuple(conditions([second, *rest])) for _ in range(2)]
    text = " = ".join(f"P({first}=1{bar([f'{n}={v}' for n, v in given.items()], do)})" for given, do in sides)
    return graph, text, lambda scm: np.ptp([enumeration.probability(scm, {first: 1}, *side) for side in sides])


@pytest.mark.parametrize("pairs", [50, pytest.param(2000, marks=pytest.mark.slow)])
def test_random_claims_are_proved_or_refuted_as_enumeration_says(pairs):
    rng, verdicts = random.Random(pairs), {True: [], False: []}
    for seed in range(pairs):
        graph, text, falsity = random_pair(rng)
        proof, true = prove(graph, text), falsity(random_scm(graph, seed=seed)) < 1e-11
        verdicts[bool(true)].append(proof.verdict)
        assert true or proof.verdict != "proved", (graph, text)
        if proof.verdict == "refuted":
            assert falsity(proof.counterexample) > 1e-10, (graph, text)
            assert set(graph.edges) <= set(proof.counterexample.variables.edges)
    print({truth: {verdict: found.count(verdict) for verdict in set(found)} for truth, found in verdicts.items()})
    assert verdicts[False].count("refuted") >= 0.99 * len(verdicts[False]) > 0.2 * pairs
    assert verdicts[True].count("proved") >= 0.95 * len(verdicts[True]) > 0.2 * pairs


@pytest.mark.parametrize(
    ("name", "holding", "failing"),
    [
        ("fig7a_causal.yaml", "x_core ⊥ e", "x_core ⊥ e | y"),
        ("fig7b_anticausal.dot", "x_core ⊥ e | y", "x_core _||_ e"),
        ("scms/fig7b_anticausal.yaml", "invariant ⊥ e | y", "invariant ⊥ e"),
        ("fig1a_anticausal.dot", "invariant ⊥ e | y", "invariant ⊥ e"),
        ("fig1a_causal.yaml", "invariant ⊥ e", "invariant ⊥ e | y"),
    ],
)
def test_proposition_1(graphs, name, holding, failing):
    assert "d-separation" in prove(graphs / name, holding).reason
    refuted = prove(graphs / name, failing)
    assert [claim.verdict for claim in verify(refuted.counterexample, claims=[failing]).claims] == ["denied"]


def test_the_invariant_predictor_can_be_worse_in_the_worst_environment(graphs):
    scm = prove(graphs / "fig1a_anticausal.dot", NEVER_WORSE).counterexample
    report = verify(scm)
    worst = [
        min(enumeration.accuracy(scm, report.predictors[name].inputs, level) for level in scm.environments)
        for name in ("invariant", "plain")
    ]
    assert worst == pytest.approx([report.claims[0].left, report.claims[0].right])
    assert worst[0] < worst[1]
    assert report.denied == report.claims


@pytest.mark.parametrize(
    ("edges", "claim", "verdict", "words"),
    [
        ("z -> x, z -> y, x -> y", "P(y | do(x), z) = P(y | x, z)", "proved", "rule 2"),
        ("z -> x, z -> y, x -> y", "P(y | do(x)) = P(y | x)", "refuted", "at "),
        ("y -> x", "E(y | do(x=1)) - E(y) <= 0", "proved", "rule 3"),
        ("a -> c, b -> c", "P(a=1, b=1) = P(b=1) * P(a=1)", "proved", "chain rule"),
        ("a -> b", "P(a=1, b=1) <= P(a=1)", "proved", "between 0 and 1"),
        ("a -> b", "P(b=1 | a=1) > P(b=1 | do(a=1))", "refuted", "exactly"),
        ("a -> b", "P(b=1) + P(b=0) = 1", "open", "proves nothing"),
        ("a -> z -> b", "P(b=1 | z>0, a=1) = P(b=1 | z>0)", "open", "proves nothing"),
        ("a -> z -> b", "P(b=1 | z<2, a=1) = P(b=1 | z<2)", "refuted", "exactly"),
        ("a -> b", "P(b=1 | a=1) * P(a=1) = P(a=1 | b=1) * P(b=1)", "proved", "ratio"),
        ("a -> b", "P(b=1) > 0", "refuted", "exactly"),
        ("e -> r -> x, y -> r", "P(x_core | y) + 0 * P(r_sp=1) = P(x_core)", "refuted", "exactly"),
        ("e -> y", "E(y | e=winter) < 0.5", "refuted", "exactly"),
        ("e -> x, y -> x", "accuracy(plain, train) >= accuracy(invariant, train)", "proved", "Bayes"),
        ("e -> x, y -> x", "log_loss([x], test) <= log_loss([], test)", "refuted", "exactly"),
        ("x -> y", "mse([x], train) >= mse([], train)", "refuted", "exactly"),
        ("a -- b, b -> c", "a ⊥ c | b", "proved", "each completion"),
        ("a -- b, c -> b", "a ⊥ c", "refuted", "is open"),
        ("e -> x_bar -> y", "y ⊥ e | x_bar", "refuted", "y ← e"),
    ],
)
def test_kinds_of_claim(edges, claim, verdict, words):
    proof = prove(parse_graph(f"edges: [{edges}]"), claim)
    assert (proof.verdict, words in proof.reason) == (verdict, True), proof
    if verdict == "refuted":
        assert verify(proof.counterexample).claims[0].verdict == "denied"


def test_naming_a_node_does_not_change_what_the_rest_of_a_claim_means():
    with pytest.raises(GraphregError, match="r is a block"):
        prove(parse_graph("edges: [e -> r -> x, y -> r]"), "P(x_core | y) + 0 * P(r=1) = P(x_core)")
    exposed = parse_graph("nodes: {s: {role: selection, probability: p}}\nedges: [e -> x -> y, e -> s, y -> s]")
    assert (
        prove(exposed, "P(y | x, e) * accuracy(plain, train) = P(y | x) * accuracy(plain, train)").verdict == "refuted"
    )


def test_a_drifting_label_moves_only_its_intercept():
    graph = parse_graph("nodes: {y: {drifts: true}}\nedges: [x -> y, e -> y]")
    scm = prove(graph, "y ⊥ e | x").counterexample
    chances = np.array([[scm.probability({"y": 1}, {"x": x, "e": e}) for x in (0, 1)] for e in (0, 1)])
    assert np.ptp(np.diff(np.log(chances / (1 - chances)))) < 1e-9


def test_a_large_graph_is_proved_on_and_never_searched():
    graph = CausalGraph([(f"v{at}", f"v{at + 1}") for at in range(300)])
    assert prove(graph, "v0 ⊥ v300 | v7").verdict == "proved"
    with pytest.raises(GraphregError, match="too large to search"):
        prove(graph, "v0 ⊥ v300")


def test_the_command_writes_a_file_that_verify_denies(tmp_path):
    (graph := tmp_path / "g.yaml").write_text("edges: [a -> b -> c, a <-> c]")
    file, run = str(tmp_path / "found.yaml"), CliRunner().invoke
    assert run(main, ["prove", str(graph), "P(b | do(a)) = P(b | a)", "-o", file]).exit_code == 0
    assert run(main, ["prove", str(graph), "E(a) < 7", "-o", file]).exit_code == 3
    assert not (tmp_path / "found.yaml").exists()
    result = run(main, ["prove", str(graph), "a ⊥ c | b", "-o", file, "--json"])
    assert (result.exit_code, json.loads(result.stdout)["verdict"]) == (1, "refuted")
    chances = enumeration.states(load_scm(file)).chance * 10**4
    np.testing.assert_allclose(chances, chances.round())
    checked = run(main, ["verify", file, "--claim", "P(a=1) <= 1", "--json"])
    assert [claim["verdict"] for claim in json.loads(checked.stdout)["claims"]] == ["denied", "holds"]
    assert checked.exit_code == 1


def test_the_invariant_predictor_of_an_unsure_graph_must_be_one():
    with pytest.raises(GraphregError, match="depends on the unsure edge x -- y"):
        prove(parse_graph("edges: [e -> x, x -- y, e <-> y]"), "invariant ⊥ e | y")
    assert prove(parse_graph("edges: [e -> x, y -> x, a -- b]"), "invariant ⊥ e | y").verdict == "proved"


def test_a_proof_says_when_it_rests_on_the_data_graph():
    proof = prove(parse_graph("edges: [e -> x_bar -> y, x -> y]"), "E[y | do(x_bar=1.0)] = E(y)")
    assert proof.verdict == "proved" and "beliefs about x_bar" in proof.steps[0]
