import json

import numpy as np
import pytest
from scipy.stats import binom

from graphreg import GraphregError, Node, load_graph, parse_graph
from graphreg.scm import SCM, Function, Table, believer_from_skeptic, random_scm, save_scm, verify
from graphreg.scm.verification.counterfactuals import change_rate
from graphreg.scm.verification.evidence import Evidence
from graphreg.scm.verification.predictors import Rule

ANTI_CAUSAL = parse_graph("edges: [e -> x, y -> x, e <-> y]")
CAUSAL = parse_graph("edges: [e -> x, x -> y, e <-> y]")


def accuracies(report, name):
    return report.predictors[name].train.value, report.predictors[name].test.value


@pytest.mark.parametrize("method", ["exact", "sampling"])
@pytest.mark.parametrize(
    ("name", "derived", "other", "wrong"),
    [("fig7a_causal", "marginal", "conditional", ANTI_CAUSAL), ("fig7b_anticausal", "conditional", "marginal", CAUSAL)],
)
def test_proposition_1(shipped, name, derived, other, wrong, method):
    report = verify(shipped(name), method=method)
    assert (report.objective.status, report.objective.invariance, report.method) == ("enforce", derived, method)
    assert report.inputs == {"x": ("x_core",)}
    assert report.independences[derived].verdict == "holds"
    assert report.independences[derived].gap < (1e-12 if method == "exact" else 0.02)
    assert report.independences[other].implied is False and report.independences[other].gap > 0.1
    assert not report.denied
    assert verify(shipped(name), graph=wrong, method=method).independences[other].verdict == "denied"


def test_the_gap_is_the_largest_difference_in_a_probability(shipped):
    # P(y = 1) is 0.6 and 0.4 in training, and x_ac agrees with y at 0.75: P(x_ac = 1) is 0.55 and 0.45.
    assert verify(shipped("fig5_believer")).independences["marginal"].gap == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("name", "plain", "invariant"),
    [("fig5_believer", (0.78, 0.5), (0.75, 0.75)), ("fig5_skeptic", (0.891, 0.8), (0.85, 0.85))],
)
def test_the_optima_of_figure_5(shipped, name, plain, invariant):
    for method, tolerance in (("exact", 1e-9), ("sampling", 0.012)):
        report = verify(shipped(name), method=method)
        assert accuracies(report, "plain") == pytest.approx(plain, abs=tolerance)
        assert accuracies(report, "invariant") == pytest.approx(invariant, abs=tolerance)


def test_the_rejected_penalty_costs_accuracy_at_test(shipped):
    report = verify(shipped("fig7b_anticausal"))
    train, test = accuracies(report, "marginal_penalty")
    assert 0.5 < train < accuracies(report, "plain")[0]
    assert test < accuracies(report, "invariant")[1] - 0.3


def test_a_marginal_penalty_leaves_a_coin_where_only_the_prior_shifts(written):
    report = verify(
        written("""
        edges: [e -> y -> x_core, e -> x_sp]
        blocks: {x: [x_core, x_sp]}
        mechanisms: {e: 0.5, y: {table: {0: 0.2, 1: 0.8}}, x_core: {table: {0: 0, 1: 1}}, x_sp: 0}
        """)
    )
    assert report.predictors["marginal_penalty"].train.value == pytest.approx(0.5)
    assert report.predictors["invariant"].train.value == pytest.approx(1)


@pytest.mark.parametrize("method", ["exact", "sampling"])
def test_lemma_1(shipped, graphs, method):
    assert verify(shipped("fig8a_skeptic"), method=method).lemma_1.verdict == "holds"
    mistaken = verify(shipped("fig8b_believer"), graph=graphs / "fig8a_skeptic.yaml", method=method)
    assert mistaken.lemma_1.verdict == "denied" and mistaken.lemma_1.gap > 0.1
    causal = verify(shipped("fig7a_causal"), method=method).lemma_1
    assert causal.verdict == "not applicable" and "conditional independence" in causal.reason


def test_definition_1(shipped, graphs):
    report = verify(shipped("fig5_believer"), predictor=lambda table: table["x_sp"])
    # One noise decides x_sp, so twins differ as their rates of agreement do: by 0.24, 0.4 and 0.16 for the three pairs.
    assert report.definition_1["given"].gap == pytest.approx(0.8 / 3)
    assert report.definition_1["invariant"].verdict == "holds"
    assert not report.denied
    assert verify(shipped("fig5_believer"), predictor=lambda table: table[["x_ac"]] / 2).definition_1["given"].gap == 0
    mistaken = verify(shipped("fig5_believer"), graph=graphs / "fig5_skeptic.dot")
    assert mistaken.definition_1["invariant"].verdict == "denied"


@pytest.mark.parametrize("seed", range(4))
def test_the_twin_network_agrees_with_sampled_twins(seed):
    graph = parse_graph("nodes: {s: selection}\nedges: [e -> x -> r, y -> x, e -> y -> r, e <-> y, r -> s <- e]")
    scm = random_scm(graph, seed=seed, environments=3)
    exact, sampled = (
        verify(scm, predictor=lambda table: table.x_sp + table.r_sp * table.x_core, method=method).definition_1["given"]
        for method in ("exact", "sampling")
    )
    assert exact.gap > 0.05
    assert abs(exact.gap - sampled.gap) < 4 * sampled.estimate.error


def test_a_predictor_must_answer_every_row(shipped):
    with pytest.raises(GraphregError, match="one output a row"):
        verify(shipped("fig5_believer"), predictor=lambda table: 1)


def test_proposition_2(shipped):
    pair = verify(shipped("fig8a_skeptic"), shipped("fig8b_believer"))
    assert pair.proposition_2.verdict == "holds"
    assert pair.proposition_2.pooled_gap.value < 1e-12
    assert (pair.predictors["invariant"].inputs, pair.proposition_2.invariant.inputs) == (("r", "x_ac"), ("x_ac",))
    assert pair.proposition_2.disagreement.value == pytest.approx(0.85 * 0.25 + 0.15 * 0.75)
    assert (
        verify(shipped("fig8a_skeptic"), shipped("fig8b_believer"), method="sampling").proposition_2.verdict == "holds"
    )


@pytest.mark.parametrize("method", ["exact", "sampling"])
@pytest.mark.parametrize(
    ("other", "reason"),
    [("fig8a_skeptic", "their best invariant"), ("fig5_believer", "distributions differ"), ("fig2_user", "features")],
)
def test_other_pairs_are_no_instance_of_proposition_2(shipped, other, reason, method):
    comparison = verify(shipped("fig8a_skeptic"), shipped(other), method=method).proposition_2
    assert comparison.verdict == "not applicable" and reason in comparison.reason


def test_the_shipped_believer_is_the_construction_of_appendix_a(shipped, graphs, tmp_path):
    save_scm(believer_from_skeptic(shipped("fig8a_skeptic")), tmp_path / "built.yaml")
    built, kept = (file.read_text() for file in (tmp_path / "built.yaml", graphs / "scms" / "fig8b_believer.yaml"))
    assert built.partition("nodes:")[2] == kept.partition("nodes:")[2]


@pytest.mark.parametrize("name", ["fig8a_skeptic.yaml", "fig5_skeptic.dot"])
def test_the_construction_works_for_any_tables(graphs, name):
    graph = load_graph(graphs / name).replace(Node("x_sp", atomic=True))
    for seed in range(5):
        skeptic = random_scm(graph, seed=seed, environments=3, test_environments=1)
        believer = believer_from_skeptic(skeptic)
        assert verify(skeptic, believer).proposition_2.pooled_gap.value < 1e-12
        assert verify(believer, graph=graph).denied


def test_the_construction_refuses_what_it_cannot_keep_equal(shipped):
    with pytest.raises(GraphregError, match="a skeptic has the edges r -> x_sp"):
        believer_from_skeptic(shipped("fig8b_believer"))
    graph = parse_graph("nodes: {x_sp: {atomic: true}}\nedges: ['y -> r, x_sp', r -> x_sp, 'e -> x_sp, z']")
    with pytest.raises(GraphregError, match="would move the pooled distribution"):
        believer_from_skeptic(random_scm(graph))


def test_the_boundedly_rational_user_leaves_an_edge_from_e_to_y(shipped):
    user = shipped("fig2_user")
    assert ("e", "y") not in user.variables.edges and "x_bar" not in user.mechanisms["y"].parents
    rows = user.sample(100_000).query("x_cloth == 1 and x_style == 1 and r == 0")
    chosen = rows.groupby(["e", "x_bar"])["y"].mean().unstack()
    assert (chosen.loc["boutique"] - chosen.loc["market"]).min() > 0.6
    assert (chosen[1] - chosen[0]).abs().max() < 0.06


@pytest.mark.parametrize("model", ["fig2_model_a.yaml", "fig2_model_b.dot"])
def test_models_a_and_b_of_figure_2_fail_out_of_distribution(shipped, graphs, model):
    report = verify(shipped("fig2_user"), graph=graphs / model)
    assert report.denied == (report.stability,)
    train, test = accuracies(report, "invariant")
    assert train > 0.8 and test < 0.65
    assert accuracies(report, "true_invariant")[1] > 0.99


def test_a_claim_with_no_feature_left_is_not_applicable():
    graph = parse_graph("nodes: {x: {atomic: true}}\nedges: [e -> x, y -> x, e <-> y]")
    report = verify(random_scm(graph))
    for claim in (*report.independences.values(), report.lemma_1, report.definition_1["invariant"]):
        assert (claim.verdict, claim.gap, claim.reason) == ("not applicable", None, "no feature is left")
    assert json.dumps(report.to_dict(), allow_nan=False)
    assert "true core" in verify(random_scm(graph), graph=ANTI_CAUSAL).independences["conditional"].reason


def test_one_environment_gives_nothing_to_compare(shipped):
    assert "only one environment" in verify(shipped("fig5_skeptic").do({"e": "e1"})).lemma_1.reason


def test_a_continuous_scm_is_sampled_and_says_why(shipped):
    report = verify(shipped("gaussian"), rows=5000)
    assert "c is continuous" in str(report) and "±" in str(report)
    assert report.independences["conditional"].verdict == report.lemma_1.verdict == "holds"
    assert not report.independences["marginal"].estimate.zero
    assert accuracies(report, "plain")[1] < 0.5 < 0.72 < accuracies(report, "invariant")[1]
    with pytest.raises(GraphregError, match="no exact answer: c is continuous"):
        verify(shipped("gaussian"), method="exact")


def test_sampling_sees_a_change_of_spread_alone():
    mechanisms = {
        "e": Table([0.5, 0.5]),
        "y": Table([0.5, 0.5]),
        "x": lambda p, noise: p["y"] + (1 + p["e"] / 2) * noise,
    }
    scm = SCM(parse_graph("edges: [e -> x, y -> x]"), mechanisms)
    assert (
        verify(scm, graph=parse_graph("edges: [e -> y -> x]"), rows=5000).independences["conditional"].verdict
        == "denied"
    )


def test_sampling_sees_a_shift_of_a_count_that_no_single_value_shows():
    count = Function(lambda p, noise: binom.ppf(noise, 400, 0.4 + 0.05 * p["y"] + 0.01 * p["e"]), noise="uniform")
    scm = SCM(parse_graph("edges: [e -> x, y -> x]"), {"e": Table([0.5, 0.5]), "y": Table([0.5, 0.5]), "x": count})
    claim = verify(scm, graph=parse_graph("edges: [e -> y -> x]"), rows=5000).independences["conditional"]
    assert claim.verdict == "denied" and claim.gap > 0.1


@pytest.mark.parametrize(("effect", "verdict"), [(0, "holds"), (1, "denied")])
def test_stability_given_a_continuous_feature(effect, verdict):
    mechanisms = {
        "e": Function(lambda _, noise: np.where(noise < 0.5, "old", "new"), noise="uniform"),
        "x": lambda p, noise: (p["e"] == "new") + noise,
        "y": lambda p, noise: np.sin(2 * p["x"]) + effect * (p["e"] == "new") + noise / 2,
    }
    scm = SCM(parse_graph("edges: [e -> x -> y, e -> y]"), mechanisms)
    report = verify(scm, graph=parse_graph("edges: [e -> x -> y]"), rows=2000)
    assert report.stability.verdict == verdict
    assert report.predictors["plain"].metric == "mean_squared_error"


def test_a_state_space_too_large_is_sampled_or_refused():
    scm = random_scm(parse_graph("edges: [e -> y, " + ", ".join(f"y -> x{i}" for i in range(40)) + "]"))
    with pytest.raises(GraphregError, match="too many to enumerate"):
        verify(scm, method="exact")
    report = verify(scm, rows=1000)
    assert report.independences["conditional"].estimate.method == "sampling" and not report.denied
    assert "too many to enumerate" in report.sampled_because[0]


@pytest.mark.parametrize(
    ("believed", "message"),
    [
        ("edges: [e -> x_sq, y -> x_sq]", 'Did you mean "x_sp"'),
        ("nodes: {x_ac: label}\nedges: [e -> x_ac]", "the label is x_ac here, and y in the SCM"),
        ("nodes: {x: {columns: ['x_*']}}\nedges: [e -> x, y -> x, y -> x_ac]", "claims x_ac"),
    ],
)
def test_a_believed_graph_must_speak_of_the_scm(shipped, believed, message):
    with pytest.raises(GraphregError, match=message):
        verify(shipped("fig5_skeptic"), graph=parse_graph(believed))


def test_a_believed_graph_groups_variables_by_their_columns(shipped):
    believed = parse_graph("nodes: {x: {columns: ['x_*']}}\nedges: [e -> x, y -> x, e <-> y]")
    assert verify(shipped("fig5_skeptic"), graph=believed).inputs == {"x": ("x_ac",)}


@pytest.mark.parametrize("method", ["exact", "sampling"])
def test_an_environment_of_probability_0_changes_no_figure(method):
    def report(values, chances):
        given = {"e": values, "y": [0, 1]}
        badge = [[[1 - chance, chance], [chance, 1 - chance]] for chance in (0.1, 0.3, 0.9)][: len(values)]
        mechanisms = {
            "e": Table(chances, values=values),
            "y": Table([[0.4, 0.6], [0.7, 0.3], [0, 1]][: len(values)], given={"e": values}),
            "core": Table([[0.8, 0.2], [0.2, 0.8]], given={"y": [0, 1]}),
            "badge": Table(badge, given=given),
        }
        graph = parse_graph("edges:\n- e -> y, badge\n- y -> core, badge")
        return verify(SCM(graph, mechanisms, blocks={"x": ["core", "badge"]}), method=method, rows=1000)

    three, two = report(["a", "b", "c"], [0.5, 0.5, 0]), report(["a", "b"], [0.5, 0.5])
    assert three.impossible == ("c",) and not two.impossible
    assert list(three.predictors["plain"].environments) == ["a", "b"] and not three.denied
    assert three.definition_1["plain"].gap == pytest.approx(two.definition_1["plain"].gap, abs=0.05)
    if method == "exact":
        assert str(three).replace("Left out, as e never takes them: c.\n", "") == str(two)


@pytest.mark.slow
def test_water_is_verified_without_the_values_that_it_never_takes(networks):
    report = verify(networks / "water.bif.gz", environment="CKND_12_30", label="CKNN_12_45")
    assert report.impossible == ("2_MG_L",) and report.independences["marginal"].gap > 0.1 and not report.denied


@pytest.mark.parametrize(
    "graph",
    [
        "nodes: {k: latent, a: {atomic: true}, c: {atomic: true}}\nedges: [k -> y, k -> a, e -> a -> c, y -> c]",
        "nodes: {z: nuisance}\nedges: [y -> x, z -> x, z <-> y]",
    ],
)
def test_an_scm_with_a_cut_has_the_same_invariant_predictor_as_itself(graph):
    scm = random_scm(parse_graph(graph))
    assert verify(scm, scm).proposition_2.reason == "their best invariant predictors are the same"


def test_a_predictor_is_scored_where_the_believed_graph_leaves_out_the_exposure():
    scm = random_scm(parse_graph("nodes: {s: {role: selection, probability: p}}\nedges: [y -> x -> s, e -> s]"))
    report = verify(scm, graph=parse_graph("edges: [e -> y -> x]"), predictor=lambda table: table["x"])
    agreeing = sum(scm.probability({"x": value, "y": value}) for value in (0, 1))
    assert report.predictors["given"].train.value == pytest.approx(agreeing)


def test_the_reason_for_sampling_twins_does_not_depend_on_the_order_of_a_set():
    chain = [f"v{at}" for at in range(9)]
    mechanisms = dict.fromkeys(chain, lambda parents, noise: noise) | dict.fromkeys("ey", Table([0.5, 0.5]))
    scm = SCM(parse_graph(f"edges: [e -> {' -> '.join(chain)}, e -> y]"), mechanisms)
    with pytest.raises(GraphregError, match="v0 is continuous"):
        change_rate(Evidence(scm, "exact", 1000, 0), Rule(("v8",), lambda columns, rows: columns["v8"]))
