"""Each model is scored where the spurious signal has flipped, against what the known core allows."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import graphreg
from graphreg import GraphRegClassifier, GraphRegRegressor

OPTIMUM = norm.cdf(1)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def accuracy(model, table):
    return np.mean(model.predict(table.drop(columns=["e", "y"])) == table.y)


@pytest.fixture(scope="module")
def flipped(traces):
    return traces([-1.5], rows=5000, seed=1)


@pytest.mark.parametrize(
    "shape",
    [
        {"strengths": [2, 0.7]},
        {"strengths": [2, 0.5, 1.2], "priors": [0.3, 0.5, 0.7]},
        {"strengths": [2, 0.5, 1], "rows": [4000, 600, 200]},
        {"strengths": np.linspace(0.3, 2.5, 200), "rows": 30},
    ],
    ids=["two environments", "shifting prior", "unequal environments", "200 environments"],
)
def test_defaults_reach_the_invariant_optimum(anticausal, traces, flipped, shape):
    assert accuracy(GraphRegClassifier(anticausal).fit(traces(**shape)), flipped) > OPTIMUM - 0.03


@pytest.mark.parametrize(
    "options",
    [
        {"weight": 100},
        {"weight": 30, "distance": "coral"},
        {"weight": [(0, 300), (0.5, 100)], "penalize": "representation"},
        {"method": "penalty"},
    ],
    ids=["mmd", "coral", "schedule", "automatic weight"],
)
@pytest.mark.slow
def test_the_penalty_alone_beats_plain_training(anticausal, traces, flipped, options):
    table = traces([2, 0.5, 1.2])
    plain = GraphRegClassifier(anticausal, constraint="none", model="linear").fit(table)
    robust = GraphRegClassifier(anticausal, **{"model": "linear", "epochs": 200, **options}).fit(table)
    assert accuracy(plain, flipped) < 0.45
    assert accuracy(robust, flipped) > OPTIMUM - 0.08
    assert "penalty" in robust.summary_.partitions[0].constraints[0].how


def test_a_marginal_constraint_cannot_see_a_balanced_flip(anticausal, traces, flipped):
    model = GraphRegClassifier(anticausal, constraint="marginal", method="projection", model="linear")
    table = traces([1.6, 1.4]).assign(e=lambda rows: rows.index % 2)
    assert accuracy(model.fit(table), flipped) < 0.45


@pytest.mark.slow
def test_a_shift_in_spread_alone_is_removed_for_a_network(anticausal):
    def draw(rates, seed):
        generator = np.random.default_rng(seed)
        e = np.repeat(np.arange(len(rates)), 2500)
        y, side = generator.integers(2, size=len(e)), generator.choice([-1, 1], (len(e), 2))
        z = generator.normal(size=(len(e), 4))
        z[:, :2] += 1.5 * np.c_[side[:, 0], side[:, 0] * (2 * y - 1)]
        z[:, 2] = 0.3 * z[:, 2] + 2 * side[:, 1] * (y ^ (generator.random(len(e)) > np.array(rates)[e]))
        mix = np.linalg.qr(np.random.default_rng(3).normal(size=(4, 4)))[0]
        return pd.DataFrame(z @ mix).add_prefix("x_").assign(e=e, y=y)

    model = GraphRegClassifier(anticausal).fit(draw([0.95, 0.65], 0))
    assert model.summary_.partitions[0].model == "mlp"
    assert accuracy(model, draw([0.1], 1)) > 0.82


def test_a_shifting_category_is_dropped_whole(anticausal, traces):
    table = traces([0, 0], width=12)
    agrees = np.random.default_rng(1).random(len(table)) < np.where(table.e, 0.9, 0.65)
    table["x_colour"] = np.where(table.y == agrees, "red", "green")
    model = GraphRegClassifier(anticausal, model="linear").fit(table)
    assert model.summary_.partitions[0].constraints[0].how == "dropped x_colour"
    np.testing.assert_allclose(model.predict_proba(table), model.predict_proba(table.assign(x_colour="blue")))


def test_a_continuous_label_keeps_its_core_though_the_environment_moves_it(anticausal, traces):
    table = traces([2, 0.5, 1.2], rows=4000, priors=[0.3, 0.5, 0.7], continuous=True)
    test = traces([-1.5], rows=5000, seed=1, continuous=True)
    model = GraphRegRegressor(anticausal, model="linear").fit(table)
    oracle = np.polyval(np.polyfit(table.core, table.y, 1), test.core)
    assert np.mean((model.predict(test) - test.y) ** 2) < 1.06 * np.mean((oracle - test.y) ** 2)


def test_several_classes_with_text_labels(anticausal):
    names, centers = np.array(["book", "film", "game"]), np.array([[2, 0], [-1, 1.7], [-1, -1.7]])

    def draw(strengths, seed):
        generator = np.random.default_rng(seed)
        e = np.repeat(np.arange(len(strengths)), 2000)
        y = generator.integers(3, size=len(e))
        z = generator.normal(size=(len(e), 4)) + np.c_[centers[y], centers[y] * np.array(strengths)[e, None]]
        mix = np.linalg.qr(np.random.default_rng(3).normal(size=(4, 4)))[0]
        return pd.DataFrame(z @ mix).add_prefix("x_").assign(e=e, y=names[y])

    model = GraphRegClassifier(anticausal, model="linear").fit(draw([2, 0.8], 0))
    assert list(model.classes_) == list(names)
    assert accuracy(model, draw([-1.5], 1)) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"weight": 100, "epochs": 150}], ids=["defaults", "penalty"])
def test_two_constraints_one_given_a_block_of_user_features(options):
    graph = graphreg.parse_graph(
        'nodes: {x: {columns: "x_*"}, r: {columns: "r_*"}, u: {columns: "u_*"}}\n'
        "edges: [e -> x, e -> r, y -> x, y -> r, u -> y, u -> r, e <-> y]"
    )

    def draw(strengths, seed):
        generator = np.random.default_rng(seed)
        e = np.repeat(np.arange(len(strengths)), 2500)
        u, x, r = generator.normal(size=(3, len(e), 2))
        y = (generator.logistic(size=len(e)) < u[:, 0] + 0.5 * (e - e.mean())).astype(int)
        sign, strength = 2 * y - 1, np.array(strengths)[e]
        x += np.c_[0.6 * sign, strength * sign]
        r += np.c_[0.6 * sign + u[:, 1], strength * sign]
        turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
        table = pd.DataFrame(np.c_[u, x @ turn, r @ turn], columns=["u_0", "u_1", "x_0", "x_1", "r_0", "r_1"])
        return table.assign(e=e, y=y), np.c_[u, x[:, 0], r[:, 0]]

    (table, core), (test, test_core) = draw([2, 0.5], 0), draw([-1.5], 1)
    model = GraphRegClassifier(graph, model="linear", **options).fit(table)
    assert len(model.summary_.partitions[0].constraints) == 2
    assert accuracy(model, test) > LogisticRegression().fit(core, table.y).score(test_core, test.y) - 0.04


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"weight": 100, "epochs": 40, "model": "mlp"}], ids=["defaults", "penalty"])
def test_probabilities_of_rare_positives_are_calibrated(anticausal, traces, options):
    shape = {"strengths": [2, 0.5], "priors": [0.03, 0.05], "rows": 6000}
    model, again = GraphRegClassifier(anticausal, **options).fit(traces(**shape)), traces(**shape, seed=1)
    probability = pd.Series(model.predict_proba(again)[:, 1])
    gaps = (probability - again.y).groupby(pd.qcut(probability, 5)).mean()
    assert gaps.abs().max() < 0.025


def test_the_linear_model_is_scikit_learns(anticausal, traces):
    table = traces([1], rows=600)
    weight = np.random.default_rng(0).uniform(0.5, 1.5, len(table))
    x = table.filter(like="x_")
    x = (x - x.mean()) / x.std(ddof=0)
    ours = GraphRegClassifier(anticausal, constraint="none", model="linear").fit(table, sample_weight=weight)
    theirs = LogisticRegression(tol=1e-8).fit(x, table.y, sample_weight=weight / weight.mean())
    np.testing.assert_allclose(ours.predict_proba(table), theirs.predict_proba(x), atol=2e-3)


@pytest.mark.slow
def test_heart_disease_across_hospitals(shared, graphs):
    found = graphreg.evaluate(graphs / "heart.yaml", shared / "data" / "heart.csv")
    low, high = found.interval["difference"]["accuracy"]
    assert low < 0 < high, "graphreg and plain training are level here, within the noise"
    assert found.mean["graphreg"]["accuracy"] > 0.73


@pytest.mark.parametrize("flaw", ["a wild cell", "a category of many values"])
def test_one_awkward_column_does_not_spoil_its_block(anticausal, traces, flipped, flaw):
    table = traces([2, 0.5], rows=700).assign(x_tag="same")
    if flaw == "a wild cell":
        table.loc[3, "x_0"] = 9999
    else:
        table["x_tag"] = [f"tag{number}" for number in np.random.default_rng(0).integers(1000, size=len(table))]
    model = GraphRegClassifier(anticausal, model="linear").fit(table)
    assert accuracy(model, flipped.assign(x_tag="new")) > OPTIMUM - 0.07
