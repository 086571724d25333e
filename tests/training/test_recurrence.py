"""Held-out rows teach nothing, and are as new as the next environment's rows will be."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import log_loss

import graphreg
from graphreg.data.tables import Routing, open_source
from graphreg.settings import Settings
from graphreg.stats import Codes
from graphreg.stats.repeats import unseen_ids, widened
from graphreg.training.dataset import Dataset
from graphreg.training.encode import encode
from graphreg.training.plan import make_plan
from graphreg.training.sample import read_sample
from graphreg.training.split import split_sample

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def graph(*columns, ordered=False):
    nodes = f"{{e: {{role: environment, ordered: {str(ordered).lower()}}}, x: {{columns: [{', '.join(columns)}]}}}}"
    return graphreg.parse_graph(f"nodes: {nodes}\nedges: [e -> x -> y]")


def loss(model, rows):
    return log_loss(rows.y, model.predict_proba(rows))


def month(at, returning):
    """200 users with five rows each, and a label that is the user's own."""
    users = np.repeat(np.where(np.arange(200) < returning * 200, 0, 200 * (at + 1)) + np.arange(200), 5)
    trait, habit = np.random.default_rng(0).normal(size=(2, 2000))[:, users]
    noise = np.random.default_rng(at).normal(size=len(users))
    return pd.DataFrame({"e": at, "user_id": users, "x": trait + noise, "y": (trait + habit / 2 > 0) * 1})


@pytest.mark.parametrize("returning", [0.05, 0.5])
def test_the_held_out_loss_is_the_next_months_and_known_users_are_still_known(returning):
    log = pd.concat(month(at, returning) for at in range(4))
    model = graphreg.GraphRegClassifier(graph("user_id", "x", ordered=True)).fit(log)
    assert model.summary_.partitions[0].log_loss == pytest.approx(loss(model, month(4, returning)), abs=0.08)
    assert loss(model, month(3, returning)) < 0.1


def test_a_model_of_recurring_users_is_sound_on_a_stranger(tmp_path):
    def log(seed):
        generator, user = np.random.default_rng(seed), np.repeat(np.arange(200), 15)
        traits, habit = generator.integers(18, 80, size=(200, 2)), generator.choice([0.05, 0.95], 200)
        rows = pd.DataFrame(traits[user], columns=["age", "income"]).assign(user=user + 1000 * seed)
        return rows.assign(e=generator.integers(4, size=3000), y=(generator.random(3000) < habit[user]) * 1)

    model = graphreg.GraphRegClassifier(graph("user", "age", "income")).fit(log(0))
    assert loss(model, log(0)) < 0.25 and loss(model, log(1)) < 0.76
    model.save(tmp_path / "model")
    assert loss(graphreg.load_model(tmp_path / "model"), log(1)) == loss(model, log(1))


def test_users_that_no_graph_names_are_held_out_whole_if_each_environment_has_its_own():
    generator, user = np.random.default_rng(0), np.repeat(np.arange(150), 10)
    rows = pd.DataFrame({"customer_id": user, "e": user % 3, "price": generator.normal(size=1500)})
    rows = rows.assign(income=generator.normal(size=150)[user], y=generator.integers(2, size=150)[user])
    assert graphreg.GraphRegClassifier(graph("price", "income")).fit(rows).summary_.partitions[0].auc < 0.7


def test_a_review_under_three_products_is_one_event():
    generator = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in generator.integers(2000, size=12)) for _ in range(800)]
    rows = pd.DataFrame({"review": texts, "y": generator.integers(2, size=800)}).loc[np.repeat(np.arange(800), 3)]
    rows = rows.assign(price=generator.normal(size=2400), e=generator.integers(4, size=2400))
    model = graphreg.GraphRegClassifier(graph("review", "price")).fit(rows[:1800])
    assert model.summary_.partitions[0].auc < 0.6 and loss(model, rows[1800:]) < 0.74


def test_no_held_out_label_reaches_the_inputs_of_any_row():
    generator = np.random.default_rng(0)
    user, item, y = generator.integers(80, size=3000), generator.integers(60, size=3000), generator.normal(size=3000)
    words = [" ".join(f"w{word}" for word in generator.integers(300, size=5)) for _ in user]
    liking = generator.normal(size=(80, 2))[user] * np.c_[np.ones(3000), generator.normal(size=60)[item]]
    rows = pd.DataFrame(
        {"user": user, "item": item, "note": words, "e": np.arange(3000) % 5, "y": (y + liking.sum(1) > 0) * 1}
    )
    graphs, settings, inputs, split = {"g": graph("user", "item", "note")}, Settings(), [], None
    for _ in range(2):
        dataset = Dataset.read(graphs, open_source(rows), Routing(("g",)), settings)
        sample = read_sample("g", make_plan(list(dataset.members.values()), None), dataset, settings)
        split = split or split_sample(sample, settings)
        inputs.append(encode(sample, split, settings)[0].rows.inputs)
        rows["y"] ^= split.held_out.numpy()
    torch.testing.assert_close(*inputs, rtol=0, atol=1e-6)


@pytest.mark.parametrize("trouble", ["users", "copies"])
def test_check_seldom_refutes_a_true_graph_on_rows_that_are_not_independent(trouble):
    true, refuted = graphreg.parse_graph("edges: [z -> a, z -> b]"), 0
    for seed in range(10):
        generator, user = np.random.default_rng(seed), np.arange(1000) // 20
        z = generator.integers(2, size=1000)
        a, b = (z + generator.normal(size=50)[user] * (trouble == "users") + generator.normal(size=1000) for _ in "ab")
        rows = pd.DataFrame({"z": z, "a": a, "b": b, "coupon_id": np.where(user % 20, np.nan, np.arange(1000) % 15)})
        refuted += graphreg.check(
            true, rows.assign(visitorId=user) if trouble == "users" else pd.concat([rows[:200]] * 5)
        ).refuted
    assert refuted <= 2


def problem_of(rows, *columns):
    dataset = Dataset.read({"g": graph(*columns)}, open_source(rows), Routing(("g",)), Settings())
    sample = read_sample("g", make_plan(list(dataset.members.values()), None), dataset, Settings())
    return encode(sample, split_sample(sample, Settings()), Settings())[0]


def test_rows_beyond_the_sample_give_away_neither_a_held_out_label_nor_a_new_id(monkeypatch):
    monkeypatch.setattr("graphreg.training.sample.LEAST_SEARCH_ROWS", 5000)
    monkeypatch.setattr("graphreg.training.sample.SEARCH_ROWS", 5000)
    generator = np.random.default_rng(0)
    rows = pd.DataFrame({"user_id": generator.integers(1000, size=3000), "x": generator.normal(size=3000)})
    rows = rows.assign(e=generator.integers(2, size=3000), y=generator.integers(2, size=3000))
    held_out = problem_of(pd.concat([rows] * 4), "user_id", "x").held_out
    assert abs(np.corrcoef(held_out.inputs[:, 0], held_out.label)[0, 1]) < 0.1
    rows = pd.DataFrame({"user_id": np.arange(10_000) // 20, "x": generator.normal(size=10_000)})
    problem = problem_of(rows.assign(e=np.arange(10_000) % 2, y=generator.integers(2, size=10_000)), "user_id", "x")
    place, limit = problem.layout.encoding["user_id"].new_mark
    assert 0.15 < (problem.held_out.inputs[:, place] < limit).float().mean() < 0.35


def test_a_common_id_does_not_stop_the_others_from_staying_together():
    ids = Codes.of(torch.arange(3000).div(10, rounding_mode="floor").clamp_min(45))
    for seed in range(8):
        groups = widened(Codes.of(torch.arange(3000)), [unseen_ids(ids, torch.arange(3000) % 2, 0.25, seed)])
        assert torch.bincount(groups.values).max() == 10
