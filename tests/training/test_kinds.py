"""Fitting a log whose columns are ids, times, tags and text, and all that is then done with the model."""

import warnings

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from sklearn.metrics import log_loss, roc_auc_score

import graphreg
from graphreg import CausalGraph, DataError, GraphRegClassifier, Node, ReadOptions
from graphreg.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KINDS = {"user": "id", "item": "id", "at": "time", "genres": "tags", "review": "text"}
WORDS = np.array([f"w{at}" for at in range(200)])


def log(rows, seed, start="2023-01-01"):
    """Each column adds to the logit: a user's and an item's own effect, weekends, one genre and one word."""
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    user, item = rng.integers(150, size=rows), rng.integers(80, size=rows)
    at = pd.Timestamp(start) + pd.to_timedelta(rng.integers(120, size=rows), unit="D")
    genres, great = rng.random((rows, 6)) < 0.35, rng.random(rows) < 0.5
    logit = world.normal(size=150)[user] + world.normal(size=80)[item] + 2.0 * (at.day_of_week > 4)
    logit += 2.0 * genres[:, 0] + 2.0 * great - 2.3
    return pd.DataFrame(
        {
            "user": user,
            "item": [f"i{each}" for each in item],
            "at": at.strftime("%d/%m/%Y"),
            "genres": ["|".join(WORDS[:6][own]) for own in genres],
            "review": [" ".join([*rng.choice(WORDS, 5), "great" if each else "poor"]) for each in great],
            "e": rng.integers(3, size=rows),
            "y": rng.random(rows) < 1 / (1 + np.exp(-logit)),
            "logit": logit,
        }
    )


def causal(kinds):
    return CausalGraph([("e", "x"), ("x", "y")], nodes=[Node("x", columns=tuple(kinds))], kinds=kinds)


@pytest.fixture(scope="module")
def model():
    return GraphRegClassifier(causal(KINDS)).fit(log(4_000, 1))


def test_every_kind_is_learned_and_holds_next_year(model):
    later = log(2_000, 2, "2024-01-01")
    assert roc_auc_score(later.y, model.predict_proba(later)[:, 1]) > roc_auc_score(later.y, later.logit) - 0.03
    told = {column.name: column for column in model.summary_.partitions[0].columns}
    assert all(told[name].read_as.startswith(kind) and told[name].worth > 0.02 for name, kind in KINDS.items())


def test_a_saved_model_predicts_the_same_row_by_row(model, tmp_path):
    later = log(20, 2)
    model.save(tmp_path / "model")
    opened = graphreg.load_model(tmp_path / "model")
    rows = [opened.predict_proba(later[at : at + 1]) for at in range(len(later))]
    np.testing.assert_allclose(np.concatenate(rows), model.predict_proba(later), atol=1e-9)


def test_new_ids_get_about_the_usual_rate(model):
    later = log(2_000, 2)
    new = model.predict_proba(later.assign(user=later.user + 1_000, item=None))[:, 1]
    assert abs(new.mean() - later.y.mean()) < 0.05
    assert roc_auc_score(later.y, new) > 0.75


def test_monitoring_passes_a_later_year_and_finds_each_broken_column(model):
    later = log(1_500, 2, "2024-01-01").drop(columns="y")
    assert model.monitor(later).to_dict()["changes"] == []
    for name, cells in {"user": later.user + 1_000, "at": "", "genres": "other", "review": "autre chose"}.items():
        changes = model.monitor(later.assign(**{name: cells})).to_dict()["changes"]
        assert [change["name"] for change in changes if change["kind"] == "broken"] == [name]


@pytest.mark.parametrize("kind", ["id", "tags", "text"])
@pytest.mark.parametrize("copies", [1, 3])
def test_no_row_is_told_its_own_label(kind, copies):
    """The labels are coins, so a leak would show as a held-out score, and as sure predictions that are wrong."""
    rng = np.random.default_rng(0)
    cells = ["|".join(map(str, rng.integers(800, size=1 if kind == "id" else 4))) for _ in range(2_000)]
    rows = pd.DataFrame({"c": cells, "x": rng.random(2_000), "e": rng.integers(2, size=2_000)})
    fitted = GraphRegClassifier(causal({"c": kind, "x": "number"}), model="linear")
    fitted.fit(pd.concat([rows.assign(y=rng.random(2_000) < 0.5)] * copies))
    assert log_loss(rng.random(2_000) < 0.5, fitted.predict_proba(rows)) < np.log(2) + 0.01


def test_an_event_that_is_logged_again_a_moment_later_does_not_teach_itself():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(300, size=(1_500, 2)), columns=["user", "item"]).assign(e=np.arange(1_500) % 2)
    thrice = pd.concat([rows.assign(y=rng.random(1_500) < 0.5)] * 3).assign(delay=rng.random(4_500))
    fitted = GraphRegClassifier(causal({"user": "id", "item": "id", "delay": "number"}), model="linear")
    with warnings.catch_warnings(action="ignore"):
        fitted.fit(thrice)
    assert log_loss(rng.random(4_500) < 0.5, fitted.predict_proba(thrice)) < np.log(2) + 0.02


@pytest.mark.parametrize("kind", ["id", "time", "tags", "text"])
@pytest.mark.slow
def test_a_column_whose_tie_shifts_is_given_up_and_relearned(kind):
    def rows(agreements, seed):
        rng = np.random.default_rng(seed)
        e, y = rng.integers(len(agreements), size=3_000), rng.random(3_000) < 0.5
        echo, other = y == (rng.random(3_000) < np.array(agreements)[e]), rng.integers(40, size=3_000)
        cells = {
            "id": 2 * other + echo,
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(24 * other + 3 + 12 * echo, unit="h"),
            "tags": [f"t{a}|{b}" for a, b in zip(other, echo, strict=True)],
            "text": [f"it is w{a} and {b}" for a, b in zip(other, echo, strict=True)],
        }
        return pd.DataFrame({"c": cells[kind], "x": 1.5 * y + rng.normal(size=3_000), "e": e, "y": y})

    graph = CausalGraph([("e", "c"), ("y", "c"), ("y", "x")], kinds={"c": kind})
    fitted, flipped = GraphRegClassifier(graph).fit(rows([0.95, 0.75], 0)), rows([0.05], 1)
    assert fitted.score(flipped, flipped.y) > 0.72  # x alone gives 0.77
    assert fitted.adapt(flipped[:500], flipped.y[:500]).score(flipped[500:], flipped.y[500:]) > 0.9


@pytest.mark.parametrize("tastes", [0, 1])
def test_a_user_gets_a_taste_for_popular_items_only_where_users_have_one(tastes):
    rng = np.random.default_rng(0)
    user, item = rng.integers(100, size=5_000), (60 * rng.random(5_000) ** 3).astype(int)
    liking = tastes * rng.normal(size=100)[user] * (np.log1p(item) - 2)
    rows = pd.DataFrame({"user": user, "item": item, "e": np.arange(5_000) % 2, "y": liking + rng.normal(size=5_000)})
    fitted = graphreg.GraphRegRegressor(causal({"user": "id", "item": "id"}), model="trees")
    with warnings.catch_warnings(action="ignore"):
        fitted.fit(rows[:4_000])
    assert (fitted._model.predictors[0].encoding["user"].taught > 1) == tastes
    assert fitted.score(rows[4_000:], rows.y[4_000:]) > (0.5 if tastes else -0.02)


@pytest.mark.parametrize("task", ["classes", "number"])
def test_ids_and_text_serve_other_labels(task):
    train, test = (
        each.assign(y=pd.cut(each.logit, [-99, -1, 1, 99], labels=False) if task == "classes" else 50 * each.logit)
        for each in (log(3_000, 1), log(1_000, 2))
    )
    estimator = GraphRegClassifier if task == "classes" else graphreg.GraphRegRegressor
    assert estimator(causal(KINDS), model="linear").fit(train).score(test, test.y) >= 0.8


def test_an_encoder_gets_codes_for_an_embedding(tmp_path):
    class Embedded(torch.nn.Module):
        def __init__(self, shapes):
            super().__init__()
            assert shapes == {"user": (151,), "item": (81,)}
            self.tables = torch.nn.ModuleDict({name: torch.nn.Embedding(*shapes[name], 4) for name in shapes})

        def forward(self, batch):
            return torch.cat([table(batch[name]) for name, table in self.tables.items()], 1)

    graph, test = causal({"user": "id", "item": "id"}), log(2_000, 2)
    GraphRegClassifier(graph, encoder=Embedded, learning_rate=0.02).fit(log(5_000, 1)).save(tmp_path / "model")
    opened = graphreg.load_model(tmp_path / "model", encoder=Embedded)
    assert roc_auc_score(test.y, opened.predict_proba(test)[:, 1]) > 0.66
    assert abs(opened.predict_proba(test.assign(user=-1))[:, 1].mean() - test.y.mean()) < 0.08


def test_the_transformer_gives_nothing_that_the_label_taught():
    rows = log(1_000, 1)
    transformer = graphreg.GraphRegTransformer(causal(KINDS)).fit(rows)
    names, flipped = transformer.get_feature_names_out(), graphreg.GraphRegTransformer(causal(KINDS))
    assert {"user_count", "at_week_1_sin", "genres_w0", "review_topic_0"} <= set(names)
    assert transformer.transform(rows).shape == (1_000, len(names))
    np.testing.assert_array_equal(flipped.fit(rows.assign(y=~rows.y)).transform(rows), transformer.transform(rows))


def test_options_overrule_the_graph_and_a_misspelt_column_is_refused():
    rows, graph = log(300, 1), causal({"user": "id"})
    fitted = GraphRegClassifier(graph, read_options=ReadOptions(kinds={"US*": "number"})).fit(rows)
    assert fitted.summary_.partitions[0].columns[0].read_as == "number"
    with pytest.raises(DataError, match=r'names the column "usr", .* Did you mean "user"'):
        GraphRegClassifier(graph, read_options=ReadOptions(kinds={"usr": "id"})).fit(rows)


def test_a_fit_reads_undeclared_columns_as_init_does():
    rows = log(1500, 1)
    proposed = graphreg.propose_graph(rows, environment="e", label="y")
    read_as = [
        [
            column.read_as
            for column in GraphRegClassifier(graph, model="linear").fit(rows).summary_.partitions[0].columns
        ]
        for graph in (proposed, graphreg.parse_graph(str(proposed).partition("kinds:")[0]))
    ]
    assert read_as[0] == read_as[1]
    assert {"id", "time,", "tags", "text"} <= {each.split()[0] for each in read_as[1]}


@pytest.mark.parametrize(
    ("form", "noted"), [("{:.1f} out of 5", True), ('{:.1f}"', True), ("PHP {:.2f}", True), ("SKU {:.0f}", False)]
)
def test_amounts_that_are_read_as_categories_get_a_note(form, noted):
    graph, rows = CausalGraph([("e", "at"), ("at", "y")]), log(300, 1)
    rows["at"] = [form.format(at % 50 * 1.1) for at in range(len(rows))]
    assert ("seems to hold amounts" in str(GraphRegClassifier(graph, model="linear").fit(rows).summary_)) == noted


def test_init_writes_the_kinds_and_the_other_commands_read_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = log(2_000, 1).drop(columns="logit")
    rows.assign(shop_id=rows.user % 4, age=20 + rows.user // 3, row_id=range(2_000)).to_csv("log.csv", index=False)
    for line in (
        "init log.csv --environment e --label y --kind age=category -o graph.yaml",
        "fit graph.yaml log.csv -o model",
        "predict model log.csv -o out.csv",
    ):
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.output
    graph = graphreg.load_graph("graph.yaml")
    assert graph.kinds == KINDS | {"at": "time:day-first", "shop_id": "category", "age": "category"}
    assert graphreg.check(graph, "log.csv").rows == 2_000


@pytest.mark.slow
def test_coats_chosen_by_users_predict_random_ones(shared):
    coat = pd.read_csv(shared / "data" / "coat.csv.gz")
    train, test = (coat[(coat.exposure == "self_selected") == side] for side in (True, False))
    fitted = GraphRegClassifier(graphreg.propose_graph(train, environment="exposure", label="liked")).fit(train)
    assert roc_auc_score(test.liked, fitted.predict_proba(test)[:, 1]) > 0.765
    test = test.sample(frac=1, random_state=0)
    adapted = fitted.adapt(test[:900], test.liked[:900])
    assert abs(adapted.predict_proba(test[900:])[:, 1].mean() - test.liked[900:].mean()) < 0.025


@pytest.mark.slow
def test_every_kind_is_served_alike(model, tmp_path):
    later = log(100, 2, "2024-01-01").assign(user=lambda rows: rows.user + 30)
    expected = model.predict_proba(later)
    np.testing.assert_allclose(model.predict_proba(later.iloc[3].to_dict()), expected[3:4], atol=1e-9)
    model.to_onnx(tmp_path / "model.onnx")
    served = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, model.signature().onnx_inputs(later))
    np.testing.assert_allclose(served[0], expected, atol=1e-6)
