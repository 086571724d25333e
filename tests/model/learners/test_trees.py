import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import graphreg
from graphreg.model.learners.forest import Forest
from graphreg.model.serving import onnx_trees
from graphreg.model.serving.module import TorchForest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
STABLE = graphreg.parse_graph('nodes: {x: {columns: "x_*"}}\nedges: [e -> x -> y]')


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_forest_predicts_as_scikit_learn_does(classes):
    """Its trees are private, so this is what holds the conversion to each version."""
    generator = np.random.default_rng(0)
    x = np.c_[generator.integers(200, size=4000), generator.integers(3, size=4000), generator.normal(size=(4000, 3))]
    x[generator.random(x.shape) < [0.1, 0, 0.1, 0.3, 0]] = np.nan
    y = np.nansum([np.sin(x[:, 0]), x[:, 1] * x[:, 2], 2 * np.isnan(x[:, 3]), x[:, 4] ** 2], axis=0)
    kind = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    model = kind(max_iter=25, categorical_features=[0, 1], min_samples_leaf=5)
    model.fit(x, pd.qcut(y, classes, labels=False) if classes else y)
    x[::7, 1] = x[::5, 4] = np.nan  # missing where training had no gap
    expected = getattr(model, "decision_function", model.predict)(x).reshape(len(x), -1)
    forest = Forest.of(model, 25)
    np.testing.assert_allclose(forest(torch.tensor(x)), expected, atol=1e-10)
    assert forest(torch.tensor(x[:0])).shape == (0, expected.shape[1])
    np.testing.assert_allclose(TorchForest(forest)(torch.tensor(x)) + forest.baseline, expected, atol=1e-10)
    np.testing.assert_allclose(through_onnx(forest, x) + forest.baseline.numpy(), expected, atol=1e-10)

    theirs = np.array([True, False, False, True, False])
    left, right = np.where(theirs, 0, x[:9]), np.where(theirs, x[9:3000], 0)
    crossed = getattr(model, "decision_function", model.predict)((left[:, None] + right).reshape(-1, 5))
    found = forest.pairs(*map(torch.tensor, (left, right, theirs)))
    np.testing.assert_allclose(found, crossed.reshape(found.shape), atol=1e-10)


def through_onnx(forest, x):
    ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, [None, None])] for name in "xy"]
    node = onnx.helper.make_node("TreeEnsemble", ["x"], ["y"], domain=onnx_trees.DOMAIN, forest=0)
    onnx_trees.fill_in(graph := onnx.helper.make_graph([node], "trees", *ends), [forest])
    opsets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid(onnx_trees.DOMAIN, onnx_trees.OPSET)]
    file = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=onnx_trees.IR_VERSION)
    return onnxruntime.InferenceSession(file.SerializeToString()).run(None, {"x": x})[0]


@pytest.mark.parametrize("least_leaf", [1, 30, 100])
@pytest.mark.parametrize("categories", [2, 30, 33, 70, 255])
def test_every_form_of_a_forest_agrees_on_stumps_bare_leaves_and_sets_of_any_size(categories, least_leaf):
    generator = np.random.default_rng(categories)
    x = np.c_[np.arange(60 if least_leaf > 1 else 5000) % categories].astype(float)
    x[generator.random(x.shape) < 0.2] = np.nan
    x[: min(categories, 60), 0] = np.arange(min(categories, 60))
    y = generator.normal(size=300)[np.nan_to_num(x[:, 0], nan=299).astype(int)] + 5 * np.isnan(x[:, 0])
    model = HistGradientBoostingRegressor(max_iter=30, categorical_features=[0], min_samples_leaf=least_leaf).fit(x, y)
    forest = Forest.of(model, 30)
    expected = model.predict(x)[:, None] - forest.baseline.numpy()
    np.testing.assert_allclose(forest(torch.tensor(x)) - forest.baseline, expected, atol=1e-10)
    np.testing.assert_allclose(TorchForest(forest)(torch.tensor(x)), expected, atol=1e-10)
    np.testing.assert_allclose(through_onnx(forest, x), expected, atol=1e-10)


def messy(rows, seed):
    generator = np.random.default_rng(seed)
    shop, price, gap = generator.integers(12, size=rows), generator.normal(size=rows), generator.random(rows) < 0.3
    y = ((shop % 2 == 0) ^ (price > 0)) | gap
    table = {
        "x_shop": [f"s{at}" for at in shop],
        "x_price": price,
        "x_age": np.where(gap, np.nan, price % 1),
        "x_blank": np.nan,
    }
    return pd.DataFrame(table).assign(y=y, e=generator.integers(5, size=rows))


def test_trees_read_categories_and_gaps_and_reopen_without_pickle(tmp_path):
    model, fresh = graphreg.GraphRegClassifier(STABLE, model="trees").fit(messy(3000, 0)), messy(500, 1)
    assert model.summary_.partitions[0].model == "trees"
    assert model.score(fresh, fresh.y) > 0.97
    model.save(tmp_path / "model")
    assert {file.suffix for file in (tmp_path / "model").iterdir()} == {".json", ".txt", ".safetensors"}
    fresh.loc[::3, "x_shop"] = "new"
    assert np.array_equal(graphreg.load_model(tmp_path / "model").predict_proba(fresh), model.predict_proba(fresh))


def test_trees_stand_behind_the_removal(anticausal, traces):
    model, flipped = (
        graphreg.GraphRegClassifier(anticausal, model="trees").fit(traces([2, 0.5])),
        traces([-1.5], seed=1),
    )
    assert model.score(flipped, flipped.y) > 0.79


@pytest.mark.parametrize("model", ["linear", "trees", "mlp"])
@pytest.mark.slow
def test_a_class_that_a_partition_lacks_gets_next_to_no_probability(model):
    table = messy(1200, 0).assign(kind=["a", "b"] * 600)
    table["y"] = np.where((table.kind == "a") & (table.x_price > 1), 0, table.y + 1)
    graphs = {
        "a": STABLE,
        "b": graphreg.parse_graph('nodes: {x: {columns: "x_*"}, u: latent}\nedges: [e -> u -> x -> y]'),
    }
    fitted = graphreg.GraphRegClassifier(graphs, "kind", model=model).fit(table)
    others = table[table.kind == "b"]
    assert fitted.predict_proba(others)[:, 0].mean() < 0.01
    assert fitted.score(others, others.y) > 0.62


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_a_wide_category_is_one_input_and_a_new_value_gets_the_base_rate(model):
    generator = np.random.default_rng(0)
    shop = generator.integers(1500, size=15_000)
    table = pd.DataFrame(
        {"x_shop": [f"s{at}" for at in shop], "y": (shop % 2 == 0) ^ (generator.random(len(shop)) < 0.1), "e": 0}
    )
    options = graphreg.ReadOptions(kinds={"x_shop": "category"})
    fitted = graphreg.GraphRegClassifier(STABLE, model=model, read_options=options).fit(table)
    assert fitted._model.predictors[0].encoding.width == 1
    assert fitted.score(table, table.y) > 0.87
    assert fitted.predict_proba(table[:1].assign(x_shop="new"))[0, 1] == pytest.approx(0.5, abs=0.15)


def test_the_penalty_is_refused_for_trees(anticausal, traces):
    with pytest.raises(graphreg.GraphregError, match="gradients"):
        graphreg.GraphRegClassifier(anticausal, model="trees", weight=10).fit(traces([2, 1], rows=50))
