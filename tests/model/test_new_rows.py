"""A model reads new rows as it read its own, and says so when they do not look like those."""

import warnings
from copy import copy

import numpy as np
import pandas as pd
import pytest

import graphreg
from tests.codes import warned

GRAPH = graphreg.parse_graph("edges: [y -> price, y -> town, e <-> y]")


def commas(frame):
    return frame.assign(price=[f"{price:,g}".translate(str.maketrans(",.", ".,")) for price in frame.price])


@pytest.fixture(scope="module")
def log():
    generator = np.random.default_rng(0)
    y = generator.integers(2, size=600)
    price = generator.normal(3000 + 1000 * y, 700).clip(1000, 9000).round()
    price[0] += 0.5
    town = np.where((generator.random(600) < 0.8) == y, "Oslo", "Bergen")
    return pd.DataFrame({"e": [0, 1] * 300, "price": price, "town": town, "y": y})


@pytest.fixture(scope="module")
def model(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    commas(log).to_csv(folder / "log.csv", sep=";", index=False)
    graphreg.GraphRegClassifier(GRAPH, model="linear").fit(folder / "log.csv").save(folder / "model")
    return graphreg.load_model(folder / "model")


def test_every_way_in_remembers_the_decimal_mark(log, model, tmp_path):
    plain, path = log[1:], tmp_path / "new.csv"
    written, expected = commas(plain), model.predict_proba(plain)
    assert not written.price.str.contains(",").any()
    written.to_csv(path, sep=";", index=False)
    np.testing.assert_array_equal(model.predict_proba(path), expected)
    np.testing.assert_allclose(model.predict_proba(written.iloc[0].to_dict()), expected[:1])
    assert model.signature().onnx_inputs(path)["price"].tolist() == plain.price.tolist()
    assert model.monitor(path).action == "nothing"
    assert str(model.adapt(path).summary_) == str(model.adapt(plain).summary_)
    users = {"user": ["ana"], "town": ["Oslo"]}
    ranked = [model.recommend(users, {"item": [1, 2], "price": prices}) for prices in (["3.900", "950"], [3900, 950])]
    pd.testing.assert_frame_equal(*ranked)
    commas(log).to_csv(tmp_path / "log.csv", sep=";", index=False)
    tested = graphreg.evaluate(GRAPH, tmp_path / "log.csv", test=path, model="linear")
    assert tested.worst["graphreg"]["accuracy"] > 0.8


@pytest.mark.parametrize("rows", [5, 600])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"price": np.nan}, '"price" is blank in 100% of the rows, against 0%'),
        ({"town": ""}, '"town" is blank in 100%'),
        ({"town": 301}, '"town" has values that training never saw in 100% of the rows, such as "301"'),
    ],
)
def test_a_column_that_has_gone_blank_or_new_is_named(log, model, rows, change, message):
    with warned("unlike-training", match=message):
        model.predict(log[:rows].assign(**change))


def test_the_share_is_that_of_all_chunks_and_is_told_once(log, model, monkeypatch):
    monkeypatch.setattr("graphreg.data.tables.source.CHUNK_ROWS", 100)
    with warned("unlike-training", match="blank in 33%") as caught:
        model.predict(log.assign(price=log.price.where(log.index < 400)))
    assert len(caught) == 1


def test_a_few_new_cells_and_respelled_ones_are_ordinary(log, model):
    with warnings.catch_warnings(action="error"):
        model.predict(log.assign(town=log.town.where(log.index > 20, "Bodø")))
        model.predict(log[:20].assign(town=log.town.str.upper()))
        model.predict({"town": "Bodø", "price": None})


def test_percentages_that_have_become_fractions_are_refused(log):
    model = graphreg.GraphRegClassifier(GRAPH, model="linear").fit(
        log.assign(price=(log.price / 100).map("{}%".format))
    )
    with warnings.catch_warnings(action="error"):
        model.predict(log.assign(price=log.price / 100))
    for rows in log[:99].assign(price=log.price / 10_000), log[:1].assign(price=0.12):
        with pytest.raises(graphreg.DataError, match='percentages in the column "price"'):
            model.predict(rows)


def test_the_transformer_warns_too(log):
    with warned("unlike-training", match='"price" is blank'):
        graphreg.GraphRegTransformer(GRAPH).fit(log).transform(log.assign(price=np.nan))


def test_a_loaded_model_knows_its_columns(log, model):
    assert (list(model.feature_names_in_), model.n_features_in_) == (list(log), 4)
    np.testing.assert_array_equal(model.predict_proba(log.to_numpy()), model.predict_proba(log))


def test_a_refit_that_fails_leaves_the_old_model_whole(log, model):
    refitted = copy(model)
    with pytest.raises(graphreg.DataError, match="one class"):
        refitted.fit(log.assign(y=1, other=2))
    assert vars(refitted).keys() == vars(model).keys()
    assert all(value is vars(model)[name] for name, value in vars(refitted).items())


def test_fit_warns_of_a_copy_of_the_label(log):
    table = log.assign(y=np.where(log.y, "yes", "no"), town=np.where(log.y, "paid", "unpaid"))
    with pytest.warns(UserWarning) as caught:
        graphreg.GraphRegClassifier(GRAPH, model="linear").fit(table)
    said = " ".join(str(each.message) for each in caught)
    assert '"town" alone all but gives the label away' in said
    assert '"price" alone' not in said
