"""What the objective says can be adapted, against arithmetic: the estimator that it licenses recovers the truth."""

import json
from collections import Counter
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from graphreg import CausalGraph, Node, derive, parse_graph
from graphreg.scm import SCM, random_scm, verify
from tests.scm.test_random_models import Enumeration, random_graph

ROUNDING = 1e-9


def graph_around_the_label(seed):
    """A sparse graph in which most features touch the label, so that many have an anchor."""
    random = np.random.default_rng(seed)
    roles = {f"x{i}": "feature" for i in range(random.integers(2, 5))} | {"h": "latent"}
    order = [str(name) for name in random.permutation(list(roles))]
    order.insert(random.integers(3), "y")
    edges = [pair for pair in combinations(["e", *order], 2) if random.random() < chance_of_an_edge(*pair)]
    if random.random() < 0.25:
        roles["s"] = "selection"
        edges += [(str(parent), "s") for parent in random.choice(["e", *order], 2, replace=False)]
    confounded = [pair for pair in (("e", "y"), ("x0", "y")) if random.random() < 0.2]
    nodes = [Node(name, role, atomic=random.random() < 0.3) for name, role in roles.items()]
    return CausalGraph(edges, confounded=confounded, nodes=[Node("e", "environment"), Node("y", "label"), *nodes])


def chance_of_an_edge(parent, child):
    return 0.45 if parent == "e" else 0.75 if "y" in (parent, child) else 0.15


def with_independent_parts(graph, seed):
    """A random SCM, less the edge from a core to its shifting part in just the blocks where adapting assumes none."""
    adaptation, scm = derive(graph).adaptation, random_scm(graph)
    cut = {scm.blocks.get(node) for node in adaptation.anchor if node in adaptation.relearn}
    atomic = (replace(node, atomic=True) for node in scm.variables.nodes)
    variables = scm.variables.replace(*atomic, edges=set(scm.variables.edges) - cut)
    return SCM(variables, random_scm(variables, seed=seed).mechanisms, blocks=scm.blocks)


def joints(truth, anchor, rest):
    """P(y, anchor, rest) in the training environment, and in the new one."""
    codes = [sum(truth.states[name] << bit for bit, name in enumerate(names)) for names in (anchor, rest)]
    table = np.zeros((2, 2, 2 ** len(anchor), 2 ** len(rest)))
    np.add.at(table, (truth.states["e"], truth.states["y"], *codes), truth.mass)
    return table / table.sum(axis=(1, 2, 3), keepdims=True)


def error_of_adapting(truth, anchor, rest, carries):
    """Recover the new environment's joint from its unlabelled rows, and return the largest error in a probability."""
    old, new = joints(truth, anchor, rest)
    known, unlabelled = old.sum(axis=2), new.sum(axis=0)
    if carries == "posterior":
        known = known / known.sum(axis=0) * unlabelled.sum(axis=1)
    likelihood = known / known.sum(axis=1, keepdims=True)
    relearned, _, rank, _ = np.linalg.lstsq(likelihood.T, unlabelled, rcond=1e-12)
    assert rank == 2, "the anchor must tell the classes apart"
    return np.abs(likelihood[:, :, None] * relearned[:, None] - new).max()


def change_in_the_posterior(truth, names, others=()):
    """How far the new P(y | names, others) is from the old P(y | names)."""
    old, new = joints(truth, names, others)
    old = old.sum(axis=2, keepdims=True)
    return np.abs(new / new.sum(axis=0) - old / old.sum(axis=0)).max()


def check_adaptation(graph, seed, tally):
    objective = derive(graph)
    if not objective.trainable or objective.cuts or objective.drifts != graph.drifts:
        return
    adaptation, scm = objective.adaptation, with_independent_parts(graph, seed)
    truth = Enumeration(scm)

    def whole(nodes):
        return {name for node in nodes for name in scm.blocks.get(node, [node])}

    def usable(nodes):
        return sorted(whole(nodes) - {f"{node}_sp" for node in objective.penalize})

    def error(nodes):
        return error_of_adapting(truth, anchor, sorted(whole(nodes).difference(anchor)), adaptation.carries)

    inputs, anchor = usable(objective.inputs), usable(adaptation.anchor)
    moves = change_in_the_posterior(truth, inputs) > ROUNDING
    assert adaptation.base_rate == (moves and truth.gap(inputs, ["y"]) < ROUNDING), graph
    if adaptation.base_rate:
        assert error_of_adapting(truth, inputs, [], "likelihood") < ROUNDING, graph
    best_already = change_in_the_posterior(truth, inputs, sorted(whole(graph.features).difference(inputs))) < ROUNDING
    assert (adaptation.status == "not_needed") == best_already, graph
    if anchor:
        assert set(objective.inputs) <= {*adaptation.anchor, *adaptation.relearn}, graph
        assert error(adaptation.relearn) < ROUNDING, graph
        for node in adaptation.blocked:
            assert error([*adaptation.relearn, node]) > ROUNDING, (graph, node)
    else:
        assert not adaptation.relearn and moves and truth.gap(inputs, ["y"]) > ROUNDING, graph

    for name, claim in verify(scm).adaptation.items():
        assert claim.verdict == ("not implied" if name == "blocked" else "holds"), (graph, name)
        assert (claim.gap > ROUNDING) == (name == "blocked"), (graph, name)
    tally.update([adaptation.status, str(adaptation.carries), *["blocked"] * len(adaptation.blocked) * bool(anchor)])
    tally.update(partial=bool(anchor) and anchor != inputs)


def test_what_is_licensed_recovers_the_truth_and_what_is_refused_does_not():
    tally = Counter()
    for seed in range(120):
        check_adaptation(random_graph(seed), seed, tally)
        check_adaptation(graph_around_the_label(seed), seed, tally)
    assert len(tally) == 10 and min(tally.values()) >= 3, tally


@pytest.mark.parametrize("method", ["exact", "sampling"])
def test_verify_denies_relearning_where_the_shifting_feature_follows_the_anchor(written, method):
    def report(rows):
        scm = written(f"""
            edges: [e -> steady -> y -> badge, e -> badge, steady -> badge]
            mechanisms:
              e: 0.5
              steady: {{table: {{0: 0.3, 1: 0.6}}}}
              y: {{table: {{0: 0.2, 1: 0.8}}}}
              badge: {{given: [e, y, steady], table: {{0: {{0: 0.1, 1: {rows}}}, 1: {{0: 0.7, 1: 0.3}}}}}}
            """)
        believed = parse_graph("{nodes: {badge: {atomic: true}}, edges: [e -> steady -> y -> badge, e -> badge]}")
        return verify(scm, graph=believed, method=method)

    assert report("0.9").adaptation["relearn"].verdict == "holds"
    wrong = report("{0: 0.6, 1: 0.9}")
    [claim] = wrong.denied
    assert claim.statement == "badge ⊥ steady | y, e" and claim.statement in str(wrong)
    assert claim.gap == pytest.approx(0.3, abs=1e-12 if method == "exact" else 0.05)
    assert json.loads(json.dumps(wrong.to_dict()))["adaptation"]["relearn"]["verdict"] == "denied"


def test_a_core_that_causes_its_shifting_part_is_measured_and_denies_no_graph():
    report = verify(random_scm(parse_graph("edges: [e -> x, y -> x, e <-> y]")))
    claim = report.adaptation["relearn"]
    assert claim.verdict == "not implied" and claim.gap > 0.01 and "x_core ties them" in claim.reason
    assert not report.denied


def test_a_cause_that_a_believed_graph_leaves_inside_a_block_denies_nothing():
    true = parse_graph("{nodes: {h: latent}, edges: [e -> y, e -> b, y -> a, y -> b, h -> a, h -> b]}")
    scm = random_scm(true.replace(*(replace(node, atomic=True) for node in true.nodes)))
    report = verify(scm, graph=parse_graph("{nodes: {x: {columns: [a, b]}}, edges: [e -> y -> x, e -> x]}"))
    assert "h ties them" in report.adaptation["relearn"].reason and not report.denied


def test_a_continuous_part_is_sampled_or_said_to_be_unchecked(written):
    scm = written("""
        nodes: {noise: feature}
        edges: [e -> y -> a, y -> b, e -> b]
        mechanisms:
          e: 0.5
          y: {table: {0: 0.2, 1: 0.8}}
          a: {table: {0: 0.2, 1: 0.8}}
          b: {logistic: {weights: {e: 1, y: 2}}}
          noise: {linear: {noise: 1}}
        """)
    scm = SCM(scm.variables, scm.mechanisms | {"noise": lambda parents, noise: noise})
    graph = parse_graph("{nodes: {x: {columns: [b, noise], atomic: true}}, edges: [e -> y -> a, y -> x, e -> x]}")
    sampled = verify(scm, graph=graph, rows=2000).adaptation["relearn"]
    assert (sampled.verdict, sampled.estimate.method) == ("holds", "sampling")
    unchecked = verify(scm, graph=graph, method="exact").adaptation["relearn"]
    assert unchecked.verdict == "not applicable" and "not checked, since noise is continuous" in unchecked.reason
