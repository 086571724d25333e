"""When the label is proposed to drift, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from graphreg import GraphRegClassifier, load_graph, parse_graph, propose_graph
from graphreg.cli import main
from graphreg.stats.solvers import INTERCEPT_RIDGE, GroupedRegression
from graphreg.tuning import DRIFT_RIDGE

RATES = np.array([-2, 1, 0, -1, 0.5, 1.5])
RISING, FLAT = np.sort(RATES), np.zeros(6)


def propose(table, **options):
    return propose_graph(table, environment="e", label="y", **options)


def seasons(rates, prices=FLAT, ads=FLAT, task="binary", seed=0, ad_effect=0.0, ad_spread=0.2):
    generator, e = np.random.default_rng(seed), np.repeat(range(len(rates)), 1500)
    price, ad = generator.normal(np.array(prices)[e]), generator.normal(np.array(ads)[e], ad_spread)
    utility = np.array(rates)[e] - 1.5 * price + ad_effect * ad + generator.logistic(size=len(e))
    y = {"binary": (utility > 0).astype(int), "classes": np.digitize(utility, [0, 1]), "number": utility}[task]
    return pd.DataFrame({"e": e, "price": price, "ad": ad, "y": y})


def with_echo(table):
    return table.assign(echo=table.y ^ (np.random.default_rng(1).random(len(table)) > 0.65 + 0.06 * table.e))


@pytest.mark.parametrize("task", ["binary", "classes", "number"])
def test_a_column_that_only_follows_the_rate_is_told_from_one_that_causes_it(task):
    graph = propose(seasons(RATES, RATES / 2, RATES, task))
    assert graph.drifts
    assert "'ad' follows its rate" in graph.drift.reason
    assert not propose(seasons(FLAT, RATES / 2, RATES, task, ad_effect=1)).drifts


def test_a_column_that_never_varies_within_an_environment_may_be_the_cause():
    assert not propose(seasons(RATES, ads=RATES, ad_spread=0.001)).drifts


@pytest.mark.filterwarnings("ignore:.*The data refutes")
def test_the_proposed_graph_survives_a_budget_that_stops_following_the_rate():
    table, new = seasons(RATES, RATES / 2, RATES), seasons([0], [0], [-2], seed=1)
    graph = propose(table)
    switched_off = parse_graph(str(graph).replace("drifts: true", "drifts: false"))
    ours, plain = (GraphRegClassifier(each, model="linear").fit(table) for each in (graph, switched_off))
    best = log_loss(new.y, expit(-1.5 * new.price))
    assert log_loss(new.y, ours.predict_proba(new)) < best + 0.025 < log_loss(new.y, plain.predict_proba(new)) - 0.1


@pytest.mark.parametrize(
    ("rates", "prices", "ordered", "words"),
    [
        (RISING, FLAT, False, "no trend can be tested"),
        (RATES, FLAT, True, "won 1 of 3"),
        (FLAT, RISING, True, "hardly moves"),
        (1.5 * RISING, RISING, True, "offsets columns"),
    ],
)
def test_a_moving_rate_is_not_enough(rates, prices, ordered, words):
    graph = propose(seasons(rates, prices), ordered=ordered)
    assert not graph.drifts
    assert words in graph.drift.reason
    assert parse_graph(str(graph).replace("drifts: false", "drifts: true")).drifts


def test_a_trend_counts_unless_adapt_would_lose_its_teacher():
    trend = seasons(RISING)
    assert propose(trend, ordered=True).drifts
    assert "but a column shifts" in propose(with_echo(trend), ordered=True).drift.reason
    assert not propose(with_echo(trend), ordered=True).drifts
    graph = propose(with_echo(seasons(RATES, RATES / 2, RATES)))
    assert (graph.drifts, graph.node("shifting").columns) == (True, ("echo",))


def test_without_drift_it_is_rarely_proposed():
    tables = (seasons(FLAT, RISING / 2, RISING, seed=seed, ad_effect=0.5)[::5] for seed in range(20))
    assert sum(propose(table, ordered=True).drifts for table in tables) <= 1


def test_the_intercepts_are_those_of_scikit_learn():
    table = seasons(RATES, RATES / 2, RATES)[::10]
    terms, place = table[["price", "ad"]].to_numpy(), table.e.to_numpy()
    found = GroupedRegression.fit(terms, table.y.to_numpy(), place, False, DRIFT_RIDGE)
    flag = np.sqrt(DRIFT_RIDGE / INTERCEPT_RIDGE)
    known = LogisticRegression(C=1 / DRIFT_RIDGE, tol=1e-8).fit(np.c_[terms, flag * np.eye(6)[place]], table.y)
    assert found.weights == pytest.approx(known.coef_[0, :2], abs=0.01)
    assert found.intercepts == pytest.approx(known.intercept_ + flag * known.coef_[0, 2:], abs=0.03)


def test_init_tells_of_the_drift_and_a_name_stays_in_its_comment(tmp_path):
    data, output = tmp_path / "log.csv", tmp_path / "shop.yaml"
    seasons(RATES, RATES / 2, RATES).rename(columns={"ad": "ad\nedges: []"}).to_csv(data, index=False)
    result = CliRunner().invoke(main, ["init", str(data), "--environment", "e", "--label", "y", "-o", str(output)])
    assert "The label drifts" in result.stderr
    assert load_graph(output).drifts
