"""Rare classes and heavy tails, through a fit, a check, a proposal, a monitor and an adaptation."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import graphreg
from graphreg import GraphRegClassifier, GraphRegRegressor, parse_graph

GRAPH = parse_graph('edges: ["y -> q, q2, b", e -> b, e <-> y]')
TIES = [2.5, 1, 2, 1.3]


def table(ties, rows, rate, seed=0):
    random, e = np.random.default_rng(seed), np.repeat(np.arange(len(ties)), rows)
    y = (random.random(len(e)) < rate) * 1
    q, q2, b = random.normal(size=(3, len(e))) + np.array([1.2 * y, 0.6 * y, np.array(ties)[e] * y])
    return pd.DataFrame({"e": e, "q": q, "q2": q2, "b": b, "y": y})


@pytest.fixture(scope="module")
def model():
    return GraphRegClassifier(GRAPH, model="linear").fit(table(TIES, 5000, 0.01))


def test_the_common_class_does_not_hide_a_shift_of_the_rare_one(model):
    flipped = table([-1.5], 30_000, 0.01, seed=1)
    assert roc_auc_score(flipped.y, model.predict_proba(flipped)[:, 1]) > 0.78  # the stable columns allow 0.83


@pytest.mark.parametrize(("tie", "action"), [(-1.5, "adapt"), (1.0, "nothing"), (2.5, "nothing")])
def test_a_reversed_tie_to_a_rare_label_is_seen_without_labels(model, tie, action):
    assert model.monitor(table([tie], 50_000, 0.01, seed=1).drop(columns="y")).action == action


@pytest.mark.parametrize("tables", [8, pytest.param(60, marks=pytest.mark.slow)])
def test_a_true_graph_stands_where_a_class_has_twenty_rows(tables):
    refuted = sum(graphreg.check(GRAPH, table(TIES, 5000, 0.001, seed)).refuted for seed in range(tables))
    assert refuted <= max(1, tables / 10)


def test_many_small_environments_do_not_lower_a_drifting_rate():
    random, shop = np.random.default_rng(0), np.repeat(np.arange(500), 30)
    x = random.normal(size=len(shop))
    rows = pd.DataFrame({"e": shop, "x": x, "y": random.random(len(x)) < expit(x - 4)})
    model = GraphRegClassifier(parse_graph("nodes: {y: {drifts: true}}\nedges: [e -> x -> y]"), model="linear")
    assert model.fit(rows).predict_proba(rows)[:, 1].mean() == pytest.approx(rows.y.mean(), rel=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_do_not_hide_a_shifting_column(seed):
    rows = table([0] * 4, 2000, 0.3, seed)
    rows["b"] = 2 * np.array(TIES)[rows.e] * rows.y + np.random.default_rng(seed).standard_t(1.2, len(rows))
    assert graphreg.propose_graph(rows, environment="e", label="y").evidence["b"].verdict == "shifting"


def test_a_fall_in_revenue_is_not_taken_for_a_new_intercept():
    random = np.random.default_rng(0)

    def sales(level):
        size = random.normal(level, 1, 8000)
        return pd.DataFrame({"e": np.arange(len(size)) % 4, "x": random.normal(size), "y": np.exp(size)})

    model, new = GraphRegRegressor(parse_graph("edges: [y -> x, e <-> y]")).fit(sales(0)), sales(-1.5)
    before, after = (np.mean((each.predict(new) - new.y) ** 2) for each in (model, model.adapt(new[["x"]])))
    assert after <= before
