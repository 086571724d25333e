import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import graphreg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# The checks pass bare arrays of many widths, with no environment: so columns are numbered, and training is plain.
ANY_COLUMNS = graphreg.parse_graph('nodes: {x: {columns: "[!ey]*"}}\nedges: [e -> x, y -> x]')
EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "repeating a row changes the held-out split and the scaling",
}


@parametrize_with_checks(
    [
        kind(ANY_COLUMNS, constraint="none", model="linear")
        for kind in (graphreg.GraphRegClassifier, graphreg.GraphRegRegressor)
    ],
    expected_failed_checks=lambda estimator: EXCEPTIONS,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def log():
    generator = np.random.default_rng(0)
    e, y = np.repeat([0, 1, 2], 600), generator.integers(2, size=1800)
    x = generator.normal(size=(1800, 2)) + (2 * y - 1)[:, None] * np.c_[np.ones(1800), np.array([3, 2, -1])[e]]
    return pd.DataFrame({"x_core": x[:, 0], "x_fad": x[:, 1], "e": e}), y


def test_grid_search_over_left_out_environments_prefers_the_derived_objective(log):
    X, y = log
    pipeline = make_pipeline(FunctionTransformer(), graphreg.GraphRegClassifier(ANY_COLUMNS, model="linear"))
    grid = {"graphregclassifier__constraint": ["none", None]}
    search = GridSearchCV(pipeline, grid, cv=LeaveOneGroupOut()).fit(X, y, groups=X.e)
    assert search.best_params_ == {"graphregclassifier__constraint": None}
    scores = cross_val_score(clone(search.best_estimator_), X, y, groups=X.e, cv=LeaveOneGroupOut(), scoring="roc_auc")
    assert scores.min() > 0.88


def test_a_bare_array_a_table_and_a_pickle_agree(log):
    X, y = log
    named = graphreg.GraphRegClassifier(ANY_COLUMNS, model="linear").fit(X, y)
    bare = graphreg.GraphRegClassifier(ANY_COLUMNS, model="linear", feature_names=list(X)).fit(X.to_numpy(), y)
    expected = named.predict_proba(X[["x_fad", "x_core"]])
    np.testing.assert_allclose(bare.predict_proba(X.to_numpy()), expected)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(named)).predict_proba(X), expected)


def test_rows_of_weight_zero_play_no_part(log):
    X, y = log
    model, kept = graphreg.GraphRegClassifier(ANY_COLUMNS, model="linear"), (X.e < 2).to_numpy()
    weighted = clone(model).fit(X, np.where(kept, y, 1 - y), sample_weight=kept)
    np.testing.assert_allclose(weighted.predict_proba(X), model.fit(X[kept], y[kept]).predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("classes", [("no", "YES"), (" <=50K", " >50K")])
def test_text_labels_come_back_as_given_and_score_the_right_way_round(log, classes):
    X, y = log[0], np.array(classes)[log[1]]
    model = graphreg.GraphRegClassifier(ANY_COLUMNS, model="linear").fit(X, y)
    assert model.score(X, y) > 0.8
    assert get_scorer("roc_auc")(model, X, y) > 0.88


def test_a_saved_model_remembers_the_columns_of_a_bare_array(log, tmp_path):
    X, y = log
    model = graphreg.GraphRegClassifier(ANY_COLUMNS, model="linear", feature_names=list(X)).fit(X.to_numpy(), y)
    model.save(tmp_path / "model")
    assert np.array_equal(graphreg.load_model(tmp_path / "model").predict(X.to_numpy()), model.predict(X[["x_core"]]))


def test_a_list_of_tables_is_refused(anticausal, traces):
    with pytest.raises(graphreg.DataError, match="list of tables"):
        graphreg.GraphRegClassifier(anticausal).fit([traces([1, 2]), traces([1])[:5]])
