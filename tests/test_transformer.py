import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import graphreg
from graphreg import GraphRegTransformer
from tests.codes import warned
from tests.test_estimators import ANY_COLUMNS
from tests.training.test_reach import drifting

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@estimator_checks.parametrize_with_checks([GraphRegTransformer(ANY_COLUMNS, reach=0)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_scikit_learns_check_of_names():
    transformer = GraphRegTransformer(ANY_COLUMNS, reach=0)
    estimator_checks.check_transformer_get_feature_names_out_pandas("GraphRegTransformer", transformer)


def tagged(agreements, seed):
    """A stable number, and a category that agrees with the label at each environment's own rate."""
    generator, e = np.random.default_rng(seed), np.repeat(np.arange(len(agreements)), 1500)
    y = generator.integers(2, size=len(e))
    tag = np.where(y ^ (generator.random(len(e)) > np.array(agreements)[e]), "red", "green")
    return pd.DataFrame({"x_core": generator.normal(size=len(e)) + 2 * y - 1, "x_tag": tag, "e": e, "y": y})


@pytest.mark.parametrize(
    "last", [LogisticRegression(), RandomForestClassifier(50, min_samples_leaf=20, random_state=0)]
)
@pytest.mark.parametrize("flip", ["rotated", "category"])
@pytest.mark.slow
def test_a_pipeline_survives_a_flip_that_ruins_its_last_step_alone(anticausal, traces, flip, last):
    past, later = (
        (traces([2, 1, 1.5]).drop(columns="core"), traces([-1.5], seed=1))
        if flip == "rotated"
        else (tagged([0.95, 0.8, 0.9], 0), tagged([0.1], 1))
    )
    scores = [
        make_pipeline(GraphRegTransformer(anticausal, reach=reach), clone(last))
        .fit(past.drop(columns="y"), past.y)
        .score(later.filter(like="x_"), later.y)
        for reach in (0, 10)
    ]
    assert scores[0] < 0.65 and scores[1] > 0.81  # the stable signal allows 0.84


def test_a_regression_survives_a_flip(anticausal, traces):
    past, later = traces([2, 1, 1.5], continuous=True), traces([-1.5], seed=1, continuous=True)
    pipeline = make_pipeline(GraphRegTransformer(anticausal), LinearRegression()).fit(past, past.y)
    assert pipeline.score(later, later.y) > 0.42  # the stable signal allows 0.5


def test_untouched_columns_keep_their_units_and_wide_categories_are_bounded(anticausal):
    table = drifting(1000, 0, [(0, 2), (0, 1)])
    table["x_core"] = 1.7e9 + table.x_core.mask(table.index % 50 == 0)
    table["x_shop"] = [f"s{at % 200 if at % 3 else 0}" for at in range(len(table))]
    table["x_size"], table["x_same"] = np.resize(["S", "M", "M", None], len(table)), 1
    table["x_size_M"] = table.pop("x_idle")
    transformer = GraphRegTransformer(anticausal).set_output(transform="pandas").fit(table)
    new = table.drop(columns=["x_fad", "x_same", "e", "y"]).iloc[100:].copy()
    new.loc[100, ["x_shop", "x_size"]] = "new"
    out = transformer.transform(new)
    assert out.index.equals(new.index) and np.isfinite(out.to_numpy()).all()
    assert list(out.filter(regex="^(?!x_shop)")) == [
        *("x_core", "x_core_missing", "x_size_M_", "x_size_S", "x_size_missing", "x_size_M")
    ]
    np.testing.assert_allclose(out.x_core, new.x_core.fillna(table.x_core.mean()), rtol=0, atol=1e-5)
    assert out.x_size_M.equals(new.x_size_M) and out.x_size_M_.equals((new.x_size == "M").astype(float))
    shops = out.filter(like="x_shop")
    assert shops.shape[1] == 51 and (shops.sum(axis=1) == 1).all() and shops.x_shop_other[100] == 1
    assert pickle.loads(pickle.dumps(transformer)).transform(new).equals(out)
    assert "x_fad" in transformer.summary_.partitions[0].dropped


def test_an_array_loses_its_shifting_direction(traces):
    graph = graphreg.parse_graph("edges: [e -> x, y -> x]")
    past, later = (
        {"x": rows.filter(like="x_").to_numpy(), "e": rows.e, "y": rows.y}
        for rows in (traces([2, 1]), traces([-2], seed=1))
    )
    pipeline = make_pipeline(GraphRegTransformer(graph), LogisticRegression()).fit(past, past["y"])
    assert pipeline.score({"x": later["x"]}, later["y"]) > 0.81
    assert list(pipeline[:-1].get_feature_names_out()) == [f"x_{at}" for at in range(5)]


@pytest.mark.parametrize(("columns", "left"), [(["x_fad", "x_idle"], "x_idle"), (["x_fad"], "nothing_left")])
def test_where_all_the_signal_shifts_only_steady_columns_pass(anticausal, columns, left):
    table = drifting(1000, 0, [(0, 2), (0, 0.3)])[[*columns, "e", "y"]]
    with warned("collapsed"):
        transformer = GraphRegTransformer(anticausal, reach=np.inf).fit(table)
    assert list(transformer.get_feature_names_out()) == [left]
    assert transformer.transform(table).shape == (2000, 1)


def test_several_partitions_are_refused(anticausal):
    graphs = {"a": anticausal, "b": graphreg.parse_graph("edges: [e -> x -> y]")}
    with pytest.raises(graphreg.GraphregError, match=r"2 partitions.*Fit one to each"):
        GraphRegTransformer(graphs).fit(drifting(20, 0))


def test_it_says_what_of_an_objective_it_cannot_pass_on():
    x = np.random.default_rng(0).normal(size=400)
    graph = graphreg.parse_graph("nodes: {y: {drifts: true}}\nedges: [e -> x -> y]")
    with warned("objective-partial", "intercepts"):
        GraphRegTransformer(graph).fit(pd.DataFrame({"e": np.arange(400) % 2, "x": x}), x**2 > 1)
