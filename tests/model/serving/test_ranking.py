import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import graphreg
from graphreg.cli import main
from graphreg.errors import DataError
from graphreg.model.serving import ranking
from tests.codes import warned


@pytest.fixture
def users(new):
    return new[["user", "kind", "age", "town"]].drop_duplicates("user").head(12)


@pytest.fixture
def items(new):
    return new[["price", "index", "genre", "hype"]].head(30).rename_axis("item").reset_index()


def by_brute_force(users, items, score, k, seen=None):
    pairs = users.merge(items, how="cross")
    pairs["score"] = score(pairs)
    if seen is not None:
        pairs = pairs[~pairs.set_index(["user", "item"]).index.isin(seen.set_index(["user", "item"]).index)]
    ranked = (pairs[pairs.user == user].sort_values("score", ascending=False, kind="stable") for user in users.user)
    return pd.concat(each.head(k) for each in ranked)


def test_recommendations_are_the_best_of_all_pairs(model, users, items, new, monkeypatch):
    monkeypatch.setattr(ranking, "PAIR_CELLS", 200)  # several blocks of users, and several of one user's items

    def score(pairs):
        if not hasattr(model, "classes_"):
            return model.predict(pairs)
        return model.predict_proba(pairs) @ ([1, 2, 3] if len(model.classes_) == 3 else model.classes_ == "YES")

    seen = users.merge(items, how="cross").sample(frac=0.3, random_state=0)
    seen = pd.concat([seen, items.assign(user=users.user.iloc[1]), items[2:].assign(user=users.user.iloc[2])])
    found = model.recommend(users, items, 4, seen=seen.astype({"user": float}))
    expected = by_brute_force(users, items, score, 4, seen)
    assert found[["user", "item"]].to_numpy().tolist() == expected[["user", "item"]].to_numpy().tolist()
    np.testing.assert_allclose(found.score, expected.score, atol=1e-6)
    assert found["rank"].tolist() == (expected.groupby("user").cumcount() + 1).tolist()
    assert found.partition.tolist() == model.predict_partition(expected).tolist()


def test_the_user_says_what_is_best(fitted, users, items):
    stars, number = fitted("blend of three classes"), fitted("network")
    found = stars.recommend(users, items, 2, best=[1, "2"])
    assert found.attrs["score"] == 'the probability that "y" is "1" or "2"'
    expected = by_brute_force(users, items, lambda pairs: 1 - stars.predict_proba(pairs)[:, 2], 2)
    np.testing.assert_allclose(found.score, expected.score)
    expected = by_brute_force(users, items, lambda pairs: -number.predict(pairs), 2)
    np.testing.assert_allclose(number.recommend(users, items, 2, best="lowest").score, -expected.score)


def test_one_record_a_short_catalogue_and_no_users(fitted, users, items):
    assert fitted("linear").recommend(users.iloc[0].to_dict(), items[:3])["rank"].tolist() == [1, 2, 3]
    assert list(fitted("linear").recommend(users[:0], items)) == ["user", "rank", "item", "score", "partition"]


def test_a_log_whose_ids_have_lost_their_zeros_is_refused(fitted, users, items):
    padded, seen = users.assign(user=[f"0{at}" for at in range(len(users))]), {"user": [1], "item": [3]}
    with pytest.raises(DataError, match='the id "1", and the table of users has "01"'):
        fitted("linear").recommend(padded, items, seen=seen)


def test_a_log_that_spells_every_item_otherwise_is_remarked_on(fitted, users, items):
    with warned("seen-unmatched", match='no "item" of the table is in the catalogue'):
        fitted("linear").recommend(users, items, seen={"user": [users.user.iloc[0]], "item": ["item-3"]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda users, items: {"k": 0}, "1 or more"),
        (lambda users, items: {"best": "maybe"}, 'Choose from "no", "YES"'),
        (lambda users, items: {"items": items.assign(age=3)}, '"age", which both'),
        (lambda users, items: {"items": items.drop(columns="genre")}, '"genre", which neither'),
        (lambda users, items: {"items": pd.concat([items, items[:1]])}, 'position 30: the item "0" is in the cat'),
        (lambda users, items: {"items": items[:0]}, "no items"),
        (lambda users, items: {"seen": users}, 'no column "item"'),
    ],
)
def test_bad_input_is_explained(fitted, users, items, change, message):
    with pytest.raises(graphreg.GraphregError, match=message):
        fitted("trees").recommend(**{"users": users, "items": items} | change(users, items))


def test_the_command_keeps_ids_as_written(fitted, users, items, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, items = fitted("users"), items.assign(item=[f"{at:03}" for at in range(29)] + ["=1+1"])
    model.save("model")
    seen = model.recommend(users, items, 1)
    for name, table in {"users": users, "items": items, "seen": seen}.items():
        table.to_csv(f"{name}.csv", index=False)
    command = "recommend model --for users.csv --items items.csv --seen seen.csv -k 30"
    printed = CliRunner().invoke(main, command)
    assert 'by the probability that "y" is "YES"' in printed.stderr
    expected = model.recommend(users, items, 30).query("rank > 1").item
    assert (
        pd.read_csv(io.StringIO(printed.stdout), dtype=str).item.tolist() == expected.replace("=1+1", "'=1+1").tolist()
    )
    assert CliRunner().invoke(main, f"{command} -o best.parquet").exit_code == 0
    assert pd.read_parquet("best.parquet").item.tolist() == expected.tolist()
    assert CliRunner().invoke(main, f"{command} -o seen.csv").exit_code == 2


def test_ids_may_be_an_index_but_a_feature_is_never_taken_for_them(fitted, users, items):
    model = fitted("linear")
    expected = model.recommend(users, items, 2)
    pd.testing.assert_frame_equal(model.recommend(users.set_index("user"), items.set_index("item"), 2), expected)
    with pytest.raises(DataError, match="is a feature or has a value twice, and no other"):
        model.recommend(users, items.drop(columns="item"))


def test_identical_items_keep_the_catalogues_order_under_trees():
    random = np.random.default_rng(0)
    log = pd.DataFrame(random.normal(size=(2000, 2)), columns=["age", "price"]).assign(e=np.arange(2000) % 4)
    graph = graphreg.parse_graph("nodes: {x: {columns: [age, price]}}\nedges: [e -> x -> y]")
    model = graphreg.GraphRegRegressor(graph, model="trees").fit(log, log.age * log.price)
    users, items = log[:50].assign(user=range(50))[["user", "age"]], pd.DataFrame({"item": range(103), "price": 0.3})
    assert model.recommend(users, items, k=2).item.tolist() == [0, 1] * 50
