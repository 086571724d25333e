import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import norm
from sklearn.metrics import log_loss

import graphreg
from graphreg import GraphRegClassifier, GraphRegRegressor
from graphreg.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SAVED = Path(__file__).parents[2] / "cases" / "format1"
PROPOSED = graphreg.parse_graph("edges: [e -> price -> y -> badge, e -> badge]")


def told(model):
    return model.summary_.partitions[0].adaptation


def accuracy(model, table):
    return model.score(table, table.y)


def shop(rates, rows=2000, seed=0, slope=2.0):
    """The price causes the choice, and a badge agrees with the choice at each environment's rate."""
    generator = np.random.default_rng(seed)
    e = np.repeat(np.arange(len(rates)), rows)
    price = generator.normal(size=len(e))
    y = generator.logistic(size=len(e)) < slope * price
    badge = np.where(y ^ (generator.random(len(e)) > np.array(rates)[e]), "gold", "none")
    return pd.DataFrame({"price": price, "badge": badge, "e": e, "y": y.astype(int)})


@pytest.fixture(scope="module")
def badges():
    return GraphRegClassifier(PROPOSED).fit(shop([0.95, 0.75, 0.85]))


@pytest.fixture(scope="module")
def rotated(anticausal, traces):
    return GraphRegClassifier(anticausal, model="linear").fit(traces([2, 0.5, 1.2], rows=3000))


@pytest.mark.parametrize("model", ["linear", "trees", "mlp"])
@pytest.mark.slow
def test_a_flipped_direction_is_relearned_up_to_the_bayes_optimum(anticausal, traces, model):
    fitted, new = (
        GraphRegClassifier(anticausal, model=model).fit(traces([2, 0.5], rows=3000)),
        traces([-1.5], 4000, seed=1),
    )
    before = fitted.predict_proba(new)
    adapted = fitted.adapt(new.filter(like="x_"))
    assert accuracy(adapted, new) > norm.cdf(np.hypot(1, 1.5)) - 0.025
    assert list(told(adapted).relearned) == ["direction 1 of x_0 to x_4"]
    assert np.array_equal(fitted.predict_proba(new), before) and told(fitted) is None


def test_a_column_that_held_is_restored_and_one_that_flipped_is_relearned(badges):
    held, flipped = shop([0.85], seed=1), shop([0.15], seed=1)
    restored, relearned = badges.adapt(held), badges.adapt(flipped)
    assert (list(told(restored).restored), list(told(relearned).relearned)) == (["badge"], ["badge"])
    for model, table, rate in ((restored, held, 0.85), (relearned, flipped, 0.15)):
        logit = 2 * table.price + np.where(table.badge == "gold", 1, -1) * np.log(rate / (1 - rate))
        assert log_loss(table.y, model.predict_proba(table)) < log_loss(table.y, 1 / (1 + np.exp(-logit))) + 0.02


def test_a_new_base_rate_is_found(rotated, traces):
    new = traces([0], 4000, priors=[0.15], seed=1)
    adapted = rotated.adapt(new)
    assert adapted.predict_proba(new)[:, 1].mean() == pytest.approx(0.15, abs=0.03)
    assert "unlabelled rows" in told(adapted).base_rate


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        (shop([0.15], rows=12, seed=1), "too few"),
        (shop([0.5], seed=1), "noise"),
        (shop([0.15], seed=1).drop(columns="badge"), "no column badge"),
        (shop([0.15], seed=1).assign(badge="none"), "one value"),
        (
            shop([0.15], seed=1).assign(badge=lambda rows: np.where(rows.price.abs() > 0.7, "gold", "none")),
            "noise|depends",
        ),
    ],
    ids=["few rows", "no tie", "no column", "a constant", "follows the price"],
)
def test_what_cannot_be_told_stays_as_it_was(badges, rows, reason):
    adapted, table = badges.adapt(rows), shop([0.15], seed=2)
    assert pd.Series(told(adapted).left).str.contains(reason).all() and told(adapted).left
    assert np.array_equal(adapted.predict_proba(table), badges.predict_proba(table))


def test_a_weak_anchor_does_not_restore_a_flipped_column():
    new = shop([0.15], rows=500, seed=1, slope=0.15)
    assert not told(GraphRegClassifier(PROPOSED).fit(shop([0.95, 0.75], slope=0.15)).adapt(new)).restored


def test_a_column_that_follows_a_trusted_one_is_not_taken_for_a_trace():
    def draw(strengths, seed, link):
        generator = np.random.default_rng(seed)
        e = np.repeat(np.arange(len(strengths)), 3000)
        a, b, noise = generator.normal(size=(3, len(e)))
        y = (generator.logistic(size=len(e)) < 1.5 * (a + b)).astype(int)
        return pd.DataFrame(
            {"x_a": a, "x_b": b, "badge": noise + link * a + np.array(strengths)[e] * y, "e": e, "y": y}
        )

    graph = graphreg.parse_graph('nodes: {x: {columns: "x_*"}}\nedges: [e -> x -> y -> badge, e -> badge]')
    model, new = GraphRegClassifier(graph, model="linear").fit(draw([3, 1], 0, 0)), draw([0], 1, -1.5)
    assert accuracy(model.adapt(new), new) > accuracy(model, new) - 0.01


def test_a_core_that_moved_is_not_taken_for_a_base_rate(traces):
    graph = graphreg.parse_graph("edges: [y -> core, e <-> y]")
    model, new = GraphRegClassifier(graph, model="linear").fit(traces([0, 0], 3000)), traces([0], 3000, seed=1)
    adapted = model.adapt(new.assign(core=new.core + 1.5))
    assert "no base rate explains" in told(adapted).base_rate
    assert np.array_equal(adapted.predict_proba(new), model.predict_proba(new))


def test_a_causal_user_needs_labels_and_a_few_on_some_rows_suffice():
    def draw(biases, seed):
        generator, e = np.random.default_rng(seed), np.repeat(np.arange(len(biases)), 2000)
        x = generator.normal(size=len(e))
        return pd.DataFrame(
            {"x": x, "e": e, "y": np.where(generator.logistic(size=len(e)) < 2 * x + np.array(biases)[e], "yes", "no")}
        )

    model = GraphRegClassifier(graphreg.parse_graph("edges: [x -> y, e <-> y]"), model="linear").fit(
        draw([-0.5, 0.5], 0)
    )
    new = draw([2], 1)
    assert np.array_equal(model.adapt(new).predict_proba(new), model.predict_proba(new))
    adapted = model.adapt(new, new.y.where(new.index < 150))
    assert told(adapted).labelled == 150
    assert adapted.predict_proba(new)[:, 1].mean() == pytest.approx((new.y == "yes").mean(), abs=0.05)
    with pytest.raises(graphreg.DataError, match="None for a row"):
        model.adapt(new, new.y[:150])


def test_labels_undo_what_misleading_rows_suggested(badges):
    new = shop([0.5], seed=1)
    new["badge"] = shop([0.1], seed=1).badge  # it follows the price as a trace would, but not these labels
    new["y"] = (np.random.default_rng(5).logistic(size=len(new)) < 2 * new.price).astype(int)
    scores = [
        log_loss(new.y, model.predict_proba(new)) for model in (badges, badges.adapt(new), badges.adapt(new, new.y))
    ]
    assert scores[2] < scores[0] + 0.01 < scores[1]


def test_a_continuous_label(anticausal, traces):
    model = GraphRegRegressor(anticausal, model="linear").fit(traces([2, 0.5], rows=4000, continuous=True))
    new = traces([-1.5], 5000, priors=[0.7], seed=1, continuous=True)
    assert np.mean((model.adapt(new).predict(new) - new.y) ** 2) < 1.2 / (2 + 1.5**2)


def test_several_classes_and_partitions(anticausal):
    def draw(strengths, seed):
        generator, centers = np.random.default_rng(seed), np.array([[1.2, 0], [-0.6, 1], [-0.6, -1]])
        e = np.repeat(np.arange(len(strengths)), 5000)
        y = generator.integers(3, size=len(e))
        x = generator.normal(size=(len(e), 4)) + np.c_[centers[y], centers[y] * np.array(strengths)[e, None]]
        return pd.DataFrame(x).add_prefix("x_").assign(e=e, y=y, kind=["a", "b"] * (len(e) // 2))

    graphs = {"a": anticausal, "b": graphreg.parse_graph('nodes: {x: {columns: "x_*"}}\nedges: [e -> x, y -> x]')}
    model, new = GraphRegClassifier(graphs, "kind", model="linear").fit(draw([3, 1], 0)), draw([-2], 1)
    own, other = new[new.kind == "a"], new[new.kind == "b"]
    adapted = model.adapt(own)
    assert accuracy(adapted, own) > accuracy(model, own) + 0.15
    assert np.array_equal(adapted.predict_proba(other), model.predict_proba(other))
    assert "none of the new rows" in str(adapted.summary_.partitions[1])


def test_adapting_again_starts_from_the_invariant_model_and_survives_saving(rotated, traces, tmp_path):
    first, second = traces([-1.5], seed=1), traces([1.3], seed=2)
    rotated.adapt(first).save(tmp_path / "model")
    reopened = graphreg.load_model(tmp_path / "model")
    assert np.array_equal(reopened.predict_proba(first), rotated.adapt(first).predict_proba(first))
    assert reopened.summary_ == rotated.adapt(first).summary_
    assert np.array_equal(reopened.adapt(second).predict_proba(second), rotated.adapt(second).predict_proba(second))


def test_a_column_that_the_graph_drops_can_be_relearned():
    graph = graphreg.parse_graph("nodes: {badge: {atomic: true}}\nedges: [e -> price -> y -> badge, e -> badge]")
    new = shop([0.1], seed=1)
    assert accuracy(GraphRegClassifier(graph, model="linear").fit(shop([0.9, 0.8])).adapt(new), new) > 0.89


def test_a_model_of_format_1_takes_labels_and_says_what_it_lacks():
    rows = pd.read_csv(SAVED / "rows.csv", dtype={"user": str}, keep_default_na=False, na_values=[""])
    model = graphreg.load_model(SAVED / "regressor")
    adapted = model.adapt(rows, model.predict(rows) + 5)
    assert np.mean(adapted.predict(rows) - model.predict(rows)) == pytest.approx(5, rel=0.1)
    assert "format 1" in str(adapted.summary_)
    assert "format 1" in str(graphreg.load_model(SAVED / "classifier").adapt(rows).summary_)


def test_the_command_reads_labels_where_there_are_some(badges, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    badges.save("model")
    new = shop([0.15], seed=1)
    new.assign(y=new.y.where(new.index < 100)).to_csv("new.csv", index=False)
    for flags, labelled in (([], 100), (["--no-labels"], 0)):
        result = CliRunner().invoke(main, ["adapt", "model", "new.csv", "-o", "adapted", "--json", *flags])
        adaptation = json.loads(result.stdout)["partitions"][0]["adaptation"]
        assert (adaptation["labelled"], list(adaptation["relearned"])) == (labelled, ["badge"])
        assert accuracy(graphreg.load_model("adapted"), new) > 0.85


NEW = shop([0.15], rows=400, seed=1)


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (NEW, NEW.y.where(NEW.y == 1)),
        (NEW.assign(price=NEW.price * 100), None),
        (NEW.assign(price=NEW.price * 100), NEW.y),
        (NEW.assign(badge=None), NEW.y),
        (pd.concat([NEW[:12]] * 20), pd.concat([NEW.y[:12]] * 20)),
        (NEW, np.ma.array(1 - NEW.y, mask=True)),
    ],
    ids=["clicks alone", "other units", "other units, with labels", "a blank column", "copies", "masked labels"],
)
def test_misleading_rows_do_no_harm(badges, rows, labels):
    sound = shop([0.15], seed=2)
    before, after = (log_loss(sound.y, model.predict_proba(sound)) for model in (badges, badges.adapt(rows, labels)))
    assert after < before + 0.01


def buzzing(fashion, rows, seed):
    generator = np.random.default_rng(seed)
    sign, noise = generator.choice([-1, 1], rows), generator.normal(size=(2, rows))
    return pd.DataFrame({"e": seed, "quality": sign + noise[0], "buzz": 10 + fashion * sign + noise[1], "y": sign > 0})


@pytest.fixture(scope="module")
def fashions():
    graph = graphreg.parse_graph("edges: [y -> quality, y -> buzz, e -> buzz]")
    return GraphRegClassifier(graph, model="linear").fit(pd.concat(map(buzzing, [2, 1, 1.5], [1500] * 3, range(3))))


@pytest.mark.parametrize(("fashion", "rows"), [(-1.5, 30), (-0.7, 60), (1.5, 30)])
def test_a_few_rows_do_no_harm(fashions, fashion, rows):
    test = buzzing(fashion, 2000, 9)
    losses = [
        log_loss(test.y, fashions.adapt(buzzing(fashion, rows, seed)).predict_proba(test)) for seed in range(10, 20)
    ]
    assert max(losses) < log_loss(test.y, fashions.predict_proba(test)) + 0.05


@pytest.mark.parametrize("placeholder", [-999, 0])
def test_a_column_that_holds_a_placeholder_is_not_restored(fashions, placeholder):
    new = buzzing(1.5, 1500, 9)
    assert "buzz" in told(fashions.adapt(new)).restored
    new.loc[::10, "buzz"] = placeholder
    assert "seems broken" in told(fashions.adapt(new)).left["buzz"]


def test_labels_teach_new_ids_in_every_way_of_serving(tmp_path):
    def log(first, seed):
        generator = np.random.default_rng(seed)
        user, price = first + generator.integers(100, size=3000), generator.normal(size=3000)
        taste = 1.5 * np.random.default_rng(0).normal(size=200)[user]
        return pd.DataFrame(
            {"e": user % 2, "user": user, "price": price, "y": taste - price > generator.logistic(size=3000)}
        )

    graph = graphreg.parse_graph("edges: [e -> price -> y, user -> y]\nkinds: {user: id}")
    model, new, later = GraphRegClassifier(graph, model="linear").fit(log(0, 1)), log(100, 2), log(100, 3)
    model.adapt(new, new.y).save(tmp_path / "model")
    adapted = graphreg.load_model(tmp_path / "model")
    expected = adapted.predict_proba(later)
    refit = GraphRegClassifier(graph, model="linear").fit(pd.concat([log(0, 1), new]))
    assert log_loss(later.y, expected) < log_loss(later.y, refit.predict_proba(later)) + 0.01
    assert "user" in told(adapted).relearned
    np.testing.assert_allclose(adapted.predict_proba(later[:3].to_dict("records")), expected[:3])
    np.testing.assert_allclose(adapted.to_torch()(adapted.signature().torch_inputs(later)), expected, atol=1e-6)
    assert np.array_equal(adapted.adapt(new).predict_proba(later), model.adapt(new).predict_proba(later))
