"""Fits with sample weights, tables of counts and rare labels, against known truths."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, logit

from graphreg import GraphRegClassifier, GraphRegRegressor, parse_graph
from graphreg.data.weights import resampled
from graphreg.training import counts

ITEMS = parse_graph("edges: [e -> item -> y]")


def clicks(rates, trials):
    hits = np.random.default_rng(0).binomial(trials, rates)
    items = [f"i{at}" for at in range(len(rates))]
    table = pd.DataFrame({"e": 0, "item": items * 2, "y": np.repeat([1, 0], len(rates))})
    return table, np.r_[hits, trials - hits]


def learned(table, weight):
    model = GraphRegClassifier(ITEMS).fit(table, sample_weight=weight)
    return model.predict_proba(table[: len(table) // 2])[:, 1]


@pytest.mark.parametrize("unit", [1 / 25, 1 / 10_000, np.pi])
def test_rescaled_counts_teach_what_the_counts_do(unit):
    rates = np.linspace(0.1, 0.7, 200)
    table, weight = clicks(rates, 50)
    predicted = learned(table, weight * unit)
    np.testing.assert_allclose(predicted, learned(table, weight), atol=1e-3)
    assert np.corrcoef(predicted, rates)[0, 1] > 0.9


@pytest.mark.parametrize("kind", ["float32", "class weights", "decay"])
def test_counts_that_were_multiplied_still_rank_the_items(kind):
    rates = np.linspace(0.1, 0.7, 100)
    table, weight = clicks(rates, 200)
    weight = {
        "float32": (weight / weight.sum()).astype(np.float32),
        "class weights": weight * np.where(table.y, np.e, 0.7),
        "decay": weight * np.tile(np.random.default_rng(0).uniform(0.5, 1, 100), 2),
    }[kind]
    assert np.corrcoef(learned(table, weight), rates)[0, 1] > 0.9


def test_shares_invent_no_observations():
    table, weight = clicks(np.full(100, 0.3), np.random.default_rng(0).integers(5, 15, 100))
    shares = (weight / np.tile(weight[:100] + weight[100:], 2)).round(2)
    assert learned(table, shares).std() < 0.02


def test_the_rows_of_a_table_of_counts_are_limited(monkeypatch):
    monkeypatch.setattr(counts, "MOST_ROWS", 2_000)
    table, weight = clicks(np.linspace(0.1, 0.7, 100), 10_000)
    assert GraphRegClassifier(ITEMS).fit(table, sample_weight=weight).summary_.partitions[0].rows <= 2_000


def test_two_cells_are_enough():
    np.testing.assert_allclose(learned(*clicks(np.array([0.1, 0.7]), 2000)), [0.1, 0.7], atol=0.03)


def test_a_regressor_takes_counts():
    random = np.random.default_rng(0)
    means, item = random.uniform(2, 4, 200), np.repeat(np.arange(200), 30)
    rows = pd.DataFrame({"e": 0, "item": [f"i{at}" for at in item], "y": random.normal(means[item]).round().clip(1, 5)})
    counted = rows.value_counts()
    model = GraphRegRegressor(ITEMS).fit(counted.index.to_frame(index=False), sample_weight=counted)
    assert np.corrcoef(model.predict(rows[::30]), means)[0, 1] > 0.9


def test_numbers_that_never_agree_are_no_counts():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"e": 0, "item": random.choice(list("abcde"), 1000), "y": random.normal(size=1000)})
    model = GraphRegRegressor(ITEMS, model="linear").fit(rows, sample_weight=random.integers(1, 5, 1000))
    assert model.summary_.partitions[0].rows == 1000


def test_huge_counts_do_not_drown_the_small_ones(monkeypatch):
    monkeypatch.setattr(counts, "MOST_ROWS", 30_000)
    rates = np.random.default_rng(1).uniform(0.1, 0.7, 200)
    predicted = learned(*clicks(rates, np.where(np.arange(200) < 10, 10**7, 100)))
    assert np.sqrt(np.mean((predicted - rates)[10:] ** 2)) < rates.std() / 2


def test_a_click_in_ten_thousand_is_learned(monkeypatch):
    monkeypatch.setattr(counts, "MOST_ROWS", 30_000)
    rates = np.random.default_rng(1).uniform(2e-5, 14e-5, 100)
    assert np.sqrt(np.mean((learned(*clicks(rates, 10**6)) - rates) ** 2)) < rates.std() / 2


def test_soft_labels_keep_a_cell_on_one_side():
    x = np.random.default_rng(0).normal(size=1000)
    table = pd.DataFrame({"e": 0, "item": np.tile(x, 2), "y": np.repeat([1, 0], len(x))})
    model = GraphRegClassifier(ITEMS, model="linear").fit(table, sample_weight=expit(np.r_[x, -x]))
    assert model.summary_.partitions[0].rows == len(table) and "together" in model.summary_.partitions[0].validation
    np.testing.assert_allclose(logit(model.predict_proba({"item": [-1, 1]})[:, 1]), [-1, 1], atol=0.2)


def test_the_weighed_rows_are_what_new_ones_are_compared_with():
    random = np.random.default_rng(0)

    def population(rate):
        y = (random.random(10_000) < rate) * 1
        return pd.DataFrame({"e": random.integers(3, size=len(y)), "y": y, "x": 1.5 * y + random.normal(size=len(y))})

    rows = population(0.2)
    rows = rows[(rows.y == 1) | (random.random(len(rows)) < 0.3)]
    model = GraphRegClassifier(parse_graph("edges: [e -> y -> x]"), model="linear")
    model.fit(rows, sample_weight=np.where(rows.y, 1, 1 / 0.3))
    for rate, action in (0.2, "nothing"), (0.4, "adapt"):
        new = population(rate)[["x"]]
        assert model.monitor(new).action == action
        assert model.adapt(new).predict_proba(new)[:, 1].mean() == pytest.approx(rate, abs=0.04)


def test_resampling_follows_the_weights_and_leaves_equal_ones_alone():
    assert resampled(torch.full((500,), 0.3)).tolist() == list(range(500))
    weight = torch.tensor([1.0, 9.0]).repeat(500)
    assert (weight[resampled(weight)] == 9).float().mean() == pytest.approx(0.9, abs=0.01)
