"""Labels that drift, through a fit, a monitor and an adaptation, against known truths."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from graphreg import GraphRegClassifier, GraphRegRegressor, parse_graph

MONTH = np.repeat(np.arange(6), 1000)


def graph(ordered=False, nodes="", edges=""):
    nodes = f"y: {{drifts: true}}, e: {{ordered: {ordered}}}, {nodes}"
    return parse_graph(f"nodes: {{{nodes}}}\nedges: [e -> x -> y{edges}]")


def amounts(month, intercept, seed=0):
    x, noise, trace = np.random.default_rng(seed).normal(size=(3, len(month)))
    return pd.DataFrame({"e": month, "x": x, "y": x + intercept + noise, "c": x + intercept + noise + trace})


@pytest.mark.parametrize(("ordered", "rate"), [(False, 0.25), (True, 0.3)])
def test_an_environment_without_one_class_pulls_no_harder_than_its_rows(ordered, rate):
    random = np.random.default_rng(0)
    x = random.normal(size=len(MONTH))
    table = pd.DataFrame({"e": MONTH, "x": x, "y": (random.random(len(x)) < expit(x - 1)) & (MONTH != 2)})
    model = GraphRegClassifier(graph(ordered), model="linear").fit(table)
    assert model.predict_proba(table)[:, 1].mean() == pytest.approx(rate, abs=0.025)


def test_the_common_intercept_is_that_of_the_weighed_rows():
    late = MONTH == 5
    model = GraphRegRegressor(graph(), model="linear").fit(amounts(MONTH, 4 * late), sample_weight=np.where(late, 5, 1))
    assert model.predict({"x": [0.0]})[0] == pytest.approx(2, abs=0.1)


@pytest.fixture(scope="module")
def rising():
    return GraphRegRegressor(graph(True, edges=" -> c")).fit(amounts(MONTH, 0.6 * MONTH - 1.5))


@pytest.mark.parametrize("intercept", [0.5, -1])
def test_unlabelled_rows_give_a_number_its_new_intercept(rising, intercept):
    new = amounts(np.full(3000, 6), intercept, seed=1)
    assert np.mean((rising.adapt(new[["x", "c"]]).predict(new) - new.y) ** 2) < 0.6  # the best is 0.5


def test_labels_show_a_drift_even_back_to_an_old_intercept():
    model = GraphRegRegressor(graph(True), model="linear").fit(amounts(MONTH, 0.6 * MONTH - 1.5))
    same, old = (amounts(np.full(2000, 6), intercept, seed=1) for intercept in (1.5, -1.5))
    actions = [model.monitor(each).action for each in (same, old, same.assign(y=3 - same.y))]
    assert actions == ["nothing", "adapt", "retrain"]


def test_a_drift_beside_a_nuisance_is_not_taken_for_a_collapse():
    random, month = np.random.default_rng(0), np.repeat(np.arange(5), 3000)
    x = random.normal(size=len(month))
    z = (x + 1.5 * random.normal(size=len(x)) > 0) * 1
    y = random.random(len(x)) < expit(x + np.array([1.5, 1, 0, -1, -2.5])[month] + 4 * z - 2)
    model = GraphRegClassifier(graph(True, "z: nuisance", ", x -> z -> y"), model="linear")
    with warnings.catch_warnings(record=True, action="always") as told:
        model.fit(pd.DataFrame({"e": month, "x": x, "z": z, "y": y}))
    assert "collapsed" not in [getattr(each.message, "code", None) for each in told]
    np.testing.assert_allclose(model.predict_proba({"x": [-1, 0, 1]})[:, 1], [0.093, 0.194, 0.326], atol=0.05)


@pytest.mark.parametrize(("moved", "relearned"), [(0.08, True), (0.6, False)])
def test_only_a_real_move_of_the_trusted_input_stops_adapting(moved, relearned):
    random = np.random.default_rng(0)

    def rows(ties, offset=0.0):
        e = np.repeat(np.arange(len(ties)), 30_000)
        sign = random.choice([-1, 1], len(e))
        return pd.DataFrame(
            {"e": e, "y": sign > 0, "q": random.normal(sign + offset), "b": random.normal(sign * np.array(ties)[e])}
        )

    model = GraphRegClassifier(parse_graph('edges: ["y -> q, b", e -> b, e <-> y]'), model="linear").fit(rows([2, 1]))
    new = rows([-1.5], moved)
    assert (model.adapt(new[["q", "b"]]).score(new, new.y) > 0.93) == relearned


def test_a_jump_in_a_short_latest_environment_is_kept():
    month = np.r_[np.repeat(np.arange(23), 500), np.full(100, 23)]
    model = GraphRegRegressor(graph(True), model="linear").fit(amounts(month, 1.0 * (month == 23)))
    assert model.predict({"x": [0.0]})[0] == pytest.approx(1, abs=0.25)


def test_rows_of_many_unordered_environments_raise_no_alarm():
    model = GraphRegRegressor(graph(), model="linear").fit(amounts(MONTH, 0.6 * MONTH))
    assert model.monitor(amounts(MONTH, 0.6 * MONTH, seed=1)).action == "nothing"
