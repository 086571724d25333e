import gzip
import json
import math

import numpy as np
import pytest
from scipy.stats import norm

from graphreg import GraphFileError, GraphregError, parse_graph
from graphreg.scm import SCM, Table, load_scm, random_scm, save_scm, verify
from graphreg.scm.files.pgmpy_models import pgmpy
from tests.scm.claims import enumeration

LINEAR = """
edges: [e -> x -> y -> z, e -> z]
environments: {train: [a, b], test: [c]}
mechanisms:
  x: {linear: {intercept: {a: 0, b: 1, c: 6}}}
  y: {linear: {weights: {x: 2}, noise: 1.5}}
  z: {linear: {intercept: {a: 0, b: 2, c: -3}, weights: {y: 1}}}
"""
CERTAIN = "edges: [a -> b]\nmechanisms: {a: 1, b: {table: {0: 0.2, 1: 0.7}}}\n"


def one(scm, text, **options):
    [claim] = verify(scm, claims=[text], **options).claims
    return claim


@pytest.mark.parametrize("name", ["fig5_believer", "fig7b_anticausal", "fig2_user"])
def test_probabilities_are_those_of_enumeration(shipped, name):
    scm, rng = shipped(name), np.random.default_rng(0)
    names = [name for name in scm.mechanisms if scm.variables.role(name) != "selection"]
    for _ in range(10):
        chosen = map(str, rng.permutation(names)[:3])
        parts = [{each: scm.mechanisms[each].values[rng.integers(2)]} for each in chosen]
        assert scm.probability(*parts) == pytest.approx(enumeration.probability(scm, *parts))


def test_a_probability_is_pgmpy_s(networks):
    model = (
        pgmpy("readwrite")
        .BIFReader(string=gzip.decompress((networks / "alarm.bif.gz").read_bytes()).decode())
        .get_model()
    )
    given = {"BP": "LOW", "SAO2": "HIGH"}
    expected = pgmpy("inference").VariableElimination(model).query(["LVFAILURE"], given).get_value(LVFAILURE="TRUE")
    assert load_scm(model).probability({"LVFAILURE": "TRUE"}, given) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("text", "verdict", "left", "right"),
    [
        ("P(y=1) = 0.5", "holds", 0.5, 0.5),
        ("P(y=1) < 0.5", "denied", 0.5, 0.5),
        ("1 - 2 * -E(y | c=1) / 3 ≥ (1 + 1) / 4", "holds", 1.5, 0.5),
        ("P(y=1 | do(x_core=1)) >= P(y=1 | x_core=1)", "denied", 0.5, 0.8),
        ("P(y > 0 | 'x_core' = 1) == .8", "holds", 0.8, 0.8),
        ("accuracy(invariant, worst) >= accuracy(plain, worst)", "holds", 0.8, None),
        ("accuracy([x_core], e3) = accuracy(invariant, test)", "holds", 0.8, 0.8),
        ("log_loss([], train) < 0.6", "denied", math.log(2), 0.6),
        ("mse([x_core], train) = 0.16", "holds", 0.16, 0.16),
        ("accuracy([e], train) > accuracy([], train)", "holds", None, 0.5),
        ("x_core ⊥ e | y", "holds", 0, 0),
        ("x _||_ e | y=1", "denied", None, 0),
        ("x_core ⊥ e | do(y)", "holds", 0, 0),
    ],
)
def test_exact_claims(shipped, text, verdict, left, right):
    claim = one(shipped("fig7b_anticausal"), text)
    assert (claim.verdict, claim.exact) == (verdict, True)
    for found, expected in ((claim.left, left), (claim.right, right)):
        assert expected is None or found == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "text", ["P(y=1 | x_both=1, do(c=0)) - E(y) > 0", "log_loss(plain, test) < 1", "accuracy([x_both], worst) > 0.5"]
)
def test_a_sampled_interval_holds_the_exact_value(shipped, text):
    exact, sampled = (one(shipped("fig7b_anticausal"), text, method=method) for method in ("exact", "sampling"))
    low, high = sampled.to_dict()["left_interval"]
    assert low - 0.03 * ("log" in text) < exact.left < high + 0.03 * ("log" in text) < low + 0.25
    assert (sampled.verdict, sampled.exact, "fitted" in sampled.reason) == (exact.verdict, False, text[0] != "P")


@pytest.mark.parametrize("text", ["P(b=1 | a=0) > 0", "E(b) / P(a=0) > 0"])
def test_an_event_without_a_chance_is_not_applicable(written, text):
    report = verify(written(CERTAIN), claims=text)
    assert (report.claims[0].verdict, report.denied) == ("not applicable", ())
    assert "not applicable" in str(report)
    with pytest.raises(GraphregError, match="a=0 has probability 0"):
        written(CERTAIN).probability({"b": 1}, given={"a": 0})
    assert written(CERTAIN).probability({"b": 1}, do={"a": 0}) == pytest.approx(0.2)


def test_an_infinite_loss_is_json(written):
    text = "edges: [e -> y]\nenvironments: {train: [a], test: [b]}\nmechanisms: {y: {table: {a: 1, b: 0.5}}}"
    report = verify(written(text), claims=["log_loss([], test) < 9"]).to_dict()
    assert json.loads(json.dumps(report, allow_nan=False))["claims"][0]["left"] == "inf"


@pytest.mark.parametrize(
    ("text", "at", "words"),
    [
        ("P(y=1 | x_core=1", 16, "ends too soon"),
        ("P(y=1) >> 2", 8, "cannot stand here"),
        ("y ⊥ x_cor", 4, 'Did you mean "x_core"'),
        ("P(e=e9) > 0", 4, 'no value "e9"'),
        ("E(e) > 0", 2, "not numbers"),
        ("P(x=1) > 0", 2, "is a block"),
        ("x ⊥ e | x_core", 8, "two places"),
        ("accuracy(best, test) > 0", 9, "no predictor"),
        ("accuracy([y], test) > 0", 10, "is the label"),
        ("P(y=1 | do(c>0)) > 0", 11, "one value"),
        ("__import__('os').system('ls')", 10, "cannot stand here"),
        ("", 0, "ends too soon"),
    ],
)
def test_an_error_points_into_the_claim(shipped, text, at, words):
    with pytest.raises(GraphregError, match=words) as caught:
        one(shipped("fig7b_anticausal"), text)
    assert str(caught.value).splitlines()[-2:] == [f"  {text}", f"  {' ' * at}^"]


def test_a_file_keeps_its_claims_and_tells_their_lines(written, tmp_path):
    save_scm(written(CERTAIN + "claims:\n  - P(b=1 | a=1) = 0.7\n  - a ⊥ b\n"), tmp_path / "copy.yaml")
    assert [claim.verdict for claim in verify(tmp_path / "copy.yaml").claims] == ["holds", "holds"]
    with pytest.raises(GraphFileError, match=r"m.yaml:5: in the claim, at character 5"):
        written(CERTAIN + "claims:\n  - a ⊥ b\n  - a ⊥ c\n")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("mse(invariant, test)", 1.5**2),
        ("mse([], test)", 4 + 1.5**2 + 11**2),
        ("E(z | do(x=2), e=b)", 6),
        ("E(x | y=3, e=a)", 3 * 2 / (4 + 1.5**2)),
        ("P(y > 1 | x=1)", norm.cdf(1 / 1.5)),
        ("P(e=b | x=0.5)", norm.pdf(0.5) / (2 * norm.pdf(0.5) + norm.pdf(5.5))),
    ],
)
def test_linear_gaussian_figures_are_in_closed_form(written, text, value):
    claim = one(written(LINEAR), f"{text} > 0", rows=1000)
    assert (claim.left, claim.exact) == (pytest.approx(value), True)


def test_linear_gaussian_independences_are_exact(written):
    verdicts = {"y ⊥ e | x": "holds", "y ⊥ e | x, z": "denied", "x ⊥ z | y, e": "holds", "x ⊥ z | y": "denied"}
    for method in ("auto", "sampling"):
        claims = verify(written(LINEAR.replace("c: 6", "c: -1")), claims=verdicts, method=method, rows=3000).claims
        assert {(claim.statement, claim.verdict, claim.exact) for claim in claims} == {
            (*each, method == "auto") for each in verdicts.items()
        }


def test_the_best_predictor_of_a_mixture_beats_a_fitted_one_and_only_that_is_called_fitted(written):
    best, fitted = (verify(written(LINEAR), method=method, rows=5000) for method in ("auto", "sampling"))
    assert best.predictors["plain"].train.value < fitted.predictors["plain"].train.value
    assert "best in training" in str(best)
    assert "best in training" not in str(fitted)
    assert "plain (fitted)" in str(fitted)


@pytest.mark.parametrize("output", ["label", "chance", "chances"])
def test_a_given_predictor_is_scored_in_each_environment(shipped, output):
    def predictor(table):
        chance = 0.2 + 0.7 * table.x_both.to_numpy()
        return {"label": table.x_both, "chance": chance, "chances": np.column_stack([1 - chance, chance])}[output]

    scm = shipped("fig7b_anticausal")
    for level, score in verify(scm, predictor=predictor).predictors["given"].environments.items():
        assert score.value == pytest.approx(sum(scm.probability({"y": v, "x_both": v}, {"e": level}) for v in (0, 1)))
    assert "given" not in verify(scm, predictor=lambda table: table.to_numpy()).predictors


def test_a_python_mechanism_is_sampled():
    scm = SCM(parse_graph("edges: [a -> b]"), {"a": Table([0.5, 0.5]), "b": lambda p, noise: p["a"] + noise})
    claims = verify(scm, claims=["E(b | a=1) = 1", "E(b) > 0.6", "a ⊥ b", "P(a=1 | b=0.3) > 0"]).claims
    assert [claim.verdict for claim in claims] == ["holds", "denied", "denied", "not applicable"]


def test_a_claim_changes_nothing_else_in_the_report(graphs):
    scm = random_scm(graphs / "shopper.yaml")
    alone, beside = (verify(scm, claims=claims).to_dict() for claims in ([], ["E(y) >= 0"]))
    assert alone == beside | {"claims": []}


def test_a_tiny_probability_is_not_taken_for_none(written):
    rare = written("edges: [a -> b]\nmechanisms: {a: 0.00001, b: {table: {0: 0, 1: 0.00001}}}")
    assert [one(rare, f"P(a=1, b=1) {sign} 0").verdict for sign in ">="] == ["holds", "denied"]
    tail, means = verify(written(LINEAR), claims=["P(y > 20 | x=1) > 0", "E(y | do(x)) = E(y)"], rows=1000).claims
    assert (tail.left, means.verdict) == (pytest.approx(norm.sf(12), rel=1e-6, abs=0), "denied")


@pytest.mark.parametrize("apart", [2, 100])
def test_a_normal_gap_is_seen_however_far_apart_the_classes_lie(apart, tmp_path):
    (file := tmp_path / "price.yaml").write_text(
        "edges: [e -> price, y -> price]\nenvironments: [summer, winter]\nmechanisms:\n  y: 0.3\n"
        f"  price: {{linear: {{intercept: {{summer: 10, winter: 13}}, weights: {{y: {apart}}}, noise: 1}}}}"
    )
    [claim] = verify(file, claims="price _||_ e | y").claims
    assert claim.exact and claim.verdict == "denied" and 0.8 < claim.gap <= 0.8664  # 2 Φ(1.5) − 1 at most
