"""Fits and weights with a nuisance, against direct formulas and known truths."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from scipy.stats import spearmanr

import graphreg
from graphreg import DataError, GraphRegClassifier, GraphRegRegressor, ObjectiveError, parse_graph, row_weights
from graphreg.data.cutting import cut_rows
from graphreg.data.tables import as_table, open_source
from graphreg.model.adaptation_state import AdaptedPredictor, Adjustment
from graphreg.model.storage import read_model
from graphreg.stats import Task

SHORTCUT = parse_graph("nodes: {z: nuisance, x: {columns: [core, mark]}}\nedges: [y -> x, z -> x, z <-> y]")
POSITIONS = "nodes: {slot: nuisance}\nedges: [item -> y, item -> slot -> y]\nkinds: {item: id}"


def shortcut(rows=3000, agree=0.9, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    z = np.where(random.random(rows) < agree, y, 1 - y)
    core, mark = random.normal(size=(2, rows)) + np.array([2 * y - 1, 2 * (2 * z - 1)])
    return pd.DataFrame({"core": core, "mark": mark, "z": np.array(["land", "water"])[z], "y": y})


def clicks(lists=1500, items=60):
    random = np.random.default_rng(0)
    appeal, liked = random.uniform(0.1, 0.7, items), random.normal(size=items)
    shown = random.random((lists, items)).argsort(1)[:, :8]
    shown = np.take_along_axis(shown, (liked[shown] + random.normal(0, 0.4, shown.shape)).argsort(1), 1)
    log = pd.DataFrame({"item": shown.ravel(), "slot": np.tile(np.arange(1, 9), lists)})
    return log.assign(y=(random.random(len(log)) < appeal[log.item] / log.slot) * 1), appeal


def correlation(first, second, weights):
    covariance = np.cov(first, second, aweights=weights)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


@pytest.fixture(scope="module")
def model():
    return GraphRegClassifier(SHORTCUT, model="linear").fit(shortcut())


def test_weights_are_the_formula():
    rows = shortcut()
    direct = rows.groupby("y").y.transform("size") * rows.groupby("z").y.transform("size")
    direct = direct / rows.groupby(["y", "z"]).y.transform("size") / len(rows)
    weights = row_weights(SHORTCUT, rows[["y", "z"]])
    assert weights.mean() == pytest.approx(1) and weights == pytest.approx(direct, rel=0.12)


@pytest.mark.parametrize("label", ["two", "many", "number"])
@pytest.mark.parametrize("nuisance", [["kind"], ["amount"], ["kind", "amount", "other"]])
def test_weights_untie_any_nuisance_from_any_label(label, nuisance):
    random = np.random.default_rng(1)
    cause, kind, amount, other, y = random.normal(size=(5, 4000))
    y += cause
    rows = pd.DataFrame(
        {"kind": np.digitize(kind + cause, [-1, 0, 1]), "amount": amount + cause, "other": other - cause}
    )
    rows["y"] = {"two": y > 0, "many": np.digitize(y, [-1, 0, 1]), "number": y}[label]
    graph = parse_graph(f"nodes: {{z: {{role: nuisance, columns: {nuisance}}}}}\nedges: [y -> x, z -> x, z <-> y]")
    weights = row_weights(graph, rows)
    for name in nuisance:
        assert abs(correlation(rows[name], rows.y, None)) > 0.35
        assert abs(correlation(rows[name], rows.y, weights)) < (0.25 if label == "number" and nuisance[1:] else 0.1)


def test_weights_undo_a_known_exposure():
    graph = parse_graph("nodes: {s: {role: selection, probability: chance}}\nedges: [x -> y -> s]")
    assert row_weights(graph, {"chance": [0.5, 0.25, 1.0, 0.5]}) == pytest.approx(np.array([2, 4, 1, 2]) / 2.25)


def test_a_fit_leaves_the_shortcut_and_never_asks_for_the_nuisance(model, tmp_path):
    later = shortcut(agree=0.1, seed=1)
    inputs = later[["core", "mark"]]
    assert (model.predict(inputs) == later.y).mean() > 0.81  # the core alone allows 0.84
    assert (GraphRegClassifier(SHORTCUT, model="linear", constraint="none").fit(shortcut()).score(later, later.y)) < 0.7
    model.save(tmp_path / "model")
    assert np.array_equal(graphreg.load_model(tmp_path / "model").predict_proba(inputs), model.predict_proba(inputs))
    assert "q(z) / P(z | y)" in str(model.summary_) and "mark" in str(model.explain())
    assert not any(change.matters for change in model.monitor(shortcut(seed=2)[["core", "mark"]]).batches[0].changes)
    assert model.summary_.partitions[0].score > model.summary_.partitions[0].plain_score + 0.02


def test_onnx_takes_no_nuisance(model, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model.to_onnx(tmp_path / "model.onnx")
    assert {each.name for each in runtime.InferenceSession(tmp_path / "model.onnx").get_inputs()} == {"core", "mark"}


@pytest.mark.parametrize("options", [{"model": "trees"}, {"model": "mlp", "epochs": 10}, {"weight": 10, "epochs": 10}])
def test_every_learner_and_the_penalty_respect_the_cut(options):
    later = shortcut(agree=0.1, seed=1)
    assert GraphRegClassifier(SHORTCUT, **options).fit(shortcut()).score(later, later.y) > 0.77


def test_rows_beyond_the_sample_are_weighed_too(monkeypatch):
    for name, value in {"SEARCH_ROWS": 1000, "LEAST_SEARCH_ROWS": 1000}.items():
        monkeypatch.setattr(f"graphreg.training.sample.{name}", value)
    monkeypatch.setattr("graphreg.training.finish.REFIT_ROWS", 1000)
    model = GraphRegClassifier(SHORTCUT, model="linear").fit(shortcut(8000))
    later = shortcut(agree=0.1, seed=1)
    assert "went on over all" in str(model.summary_) and model.score(later, later.y) > 0.8


def test_items_are_ranked_by_appeal_and_predicted_for_a_random_slot():
    log, appeal = clicks()
    predicted = (
        GraphRegClassifier(parse_graph(POSITIONS)).fit(log).predict_proba({"item": np.arange(len(appeal))})[:, 1]
    )
    assert spearmanr(predicted, appeal)[0] > 0.8 > 0.7 > spearmanr(log.groupby("item").y.mean(), appeal)[0]
    assert predicted.mean() == pytest.approx(appeal.mean() * np.mean(1 / np.arange(1, 9)), rel=0.1)


def test_many_ids_beside_numbers_are_cut_in_blocks(monkeypatch):
    monkeypatch.setattr("graphreg.data.cutting.BLOCK_ROWS", 15_000)
    random = np.random.default_rng(0)
    item, price, rank = random.integers(600, size=30_000), random.normal(size=30_000), random.normal(size=600)
    slot = (rank[item] + price + random.logistic(size=30_000) > 0) * 1
    log = pd.DataFrame({"item": item, "price": price, "slot": slot})
    log["y"] = (rank[item] + price - slot > random.logistic(size=30_000)) * 1
    graph = parse_graph(POSITIONS.replace("{slot:", "{item: {columns: [item, price]}, slot:"))
    factor, _, offset = cut_rows(
        graphreg.derive(graph),
        open_source(log),
        np.arange(30_000),
        torch.ones(30_000),
        0,
        (torch.tensor(log.y), Task(2)),
    )
    for cause in (rank[item], price):
        assert abs(correlation(cause, slot, factor)) < 0.45 * correlation(cause, slot, None)
    assert float(offset[slot == 1].mean() - offset[slot == 0].mean()) == pytest.approx(-1, abs=0.2)


@pytest.mark.parametrize("usual", [0.9, 0.98])
def test_an_offset_is_not_given_the_effects_of_items_that_seldom_move(usual):
    random = np.random.default_rng(0)
    item, appeal = random.integers(600, size=40_000), random.normal(size=600)
    slot = ((appeal[item] > 0) == (random.random(40_000) < usual)) * 1
    y = torch.tensor((appeal[item] - slot > random.logistic(size=40_000)) * 1)
    objective, log = graphreg.derive(parse_graph(POSITIONS)), open_source({"item": item, "slot": slot})
    offset = cut_rows(objective, log, np.arange(40_000), torch.ones(40_000), 0, (y, Task(2)))[2]
    assert float(offset[slot == 1].mean() - offset[slot == 0].mean()) == pytest.approx(-1, abs=0.25)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("edges", ["item -> slot -> y", "e -> user <- y"], ids=["a cut", "a dropped id"])
def test_adapting_starts_from_the_models_own_effects_and_not_plain_trainings(edges, tmp_path):
    log = clicks(600)[0]
    log = log.assign(user=(log.item + log.index % 5 * 60 * log.y) % 199, e=log.index // 8 % 4)
    nodes = "{slot: nuisance}" if "slot" in edges else "{user: {atomic: true}}"
    graph = parse_graph(f"nodes: {nodes}\nedges: [item -> y, {edges}]\nkinds: {{item: id, user: id}}")
    GraphRegClassifier(graph, model="linear").fit(log).save(tmp_path / "model")
    (state,), table = read_model(tmp_path / "model").adaptation_states, as_table(log)
    unchanged = AdaptedPredictor(state, Adjustment(*state.ties.shape))
    np.testing.assert_allclose(unchanged.predict(table), state.invariant.predict(table), atol=1e-6)
    assert state.layout.encoding.columns == ("item", *["user"] * ("user" in edges))


def test_an_id_is_not_credited_with_a_slot_that_is_a_feature():
    log, appeal = clicks()
    graph = parse_graph("edges: [e -> item -> y, item -> slot -> y]\nkinds: {item: id}")
    model = GraphRegClassifier(graph, model="linear").fit(log.assign(e=log.index % 2))
    assert spearmanr(model.predict_proba({"item": np.arange(60), "slot": [1] * 60})[:, 1], appeal)[0] > 0.75


def test_a_number_is_predicted_for_a_random_treatment():
    x, noise, error = np.random.default_rng(0).normal(size=(3, 3000))
    rows = pd.DataFrame({"x": x, "dose": (dose := x + noise), "y": x + 2 * dose + error})
    model = GraphRegRegressor(parse_graph("nodes: {dose: nuisance}\nedges: [x -> y, x -> dose -> y]"), model="linear")
    assert model.fit(rows).predict({"x": [-1.0, 1.0]}) == pytest.approx([-1, 1], abs=0.2)


def test_surgery_is_stable_where_plain_training_is_not():
    def draw(slopes, seed):
        random = np.random.default_rng(seed)
        e, k = random.integers(len(slopes), size=4000), random.choice([-1, 1], 4000)
        y, a = (random.random((2, 4000)) < expit([1.5 * k, np.array(slopes)[e] * k])) * 1
        return pd.DataFrame({"e": e, "a": a, "c": y - a + random.normal(0, 0.5, 4000), "y": y})

    graph = parse_graph(
        "nodes: {k: latent, a: {atomic: true}, c: {atomic: true}}\nedges: [k -> y, k -> a, e -> a -> c, y -> c]"
    )
    ours, plain = (GraphRegClassifier(graph, model="linear", constraint=each) for each in (None, "none"))
    later = draw([-3], 1)
    assert ours.fit(draw([2, 3], 0)).score(later, later.y) > 0.81 > plain.fit(draw([2, 3], 0)).score(later, later.y)


def test_a_constraint_is_met_given_another_environment_node():
    random = np.random.default_rng(0)
    site, y = random.integers(2, size=(2, 3000))
    a = np.where(random.random(3000) < 0.7 + 0.2 * site, y, 1 - y)
    rows = pd.DataFrame({"site": site, "a": a, "y": y, "core": random.normal(2 * y), "mark": random.normal(4 * a)})
    nodes = "nodes: {xc: latent, a: environment, site: environment, x: {columns: [core, mark]}}"
    graph = parse_graph(f"{nodes}\nedges: [xc -> y -> a -> x, xc -> x, site -> a, site <-> xc]")
    assert GraphRegClassifier(graph, model="linear").fit(rows).score(rows.assign(mark=4 - rows.mark), rows.y) > 0.8


def test_no_overlap_is_refused_with_the_values():
    rows = shortcut()
    for broken in (shortcut(agree=1), rows[(rows.z == "land") | (rows.y == 1)]):
        with pytest.raises(DataError, match=r'no overlap with y: .*z = "water" never occurs with y = "0"'):
            GraphRegClassifier(SHORTCUT).fit(broken)
    log = clicks()[0]
    with pytest.raises(DataError, match="slot cannot be cut, since it has no overlap with item"):
        GraphRegClassifier(parse_graph(POSITIONS)).fit(log.assign(slot=log.item % 8))


def test_a_missing_or_uncuttable_nuisance_is_an_error():
    with pytest.raises(DataError, match='node z names the column "z"'):
        GraphRegClassifier(SHORTCUT).fit(shortcut().drop(columns="z"))
    tangled = SHORTCUT.replace(edges=[*SHORTCUT.edges, ("z", "y")])
    for call in (lambda: GraphRegClassifier(tangled).fit(shortcut()), lambda: row_weights(tangled, shortcut())):
        with pytest.raises(ObjectiveError, match=r"(?s)z cannot be cut.*remove the edge"):
            call()


def test_evaluate_shows_the_worst_group_and_the_baselines():
    found = graphreg.evaluate(SHORTCUT, shortcut(1500), folds=2, baselines=True, model="linear")
    worst = {name: each.value for name, each in found.worst_group.items()}
    assert min(worst["graphreg"], worst["balanced"], worst["groupdro"]) > worst["plain"] + 0.15
    assert found.standings["graphreg"].outcome == "wins" and f"{worst['plain']:.3f}" in str(found)
    later = shortcut(agree=0.5, seed=1)
    found = graphreg.evaluate(SHORTCUT, shortcut(), test=later, model="linear")
    right = later.y == found.scores["plain"].argmax(1)
    assert found.worst_group["plain"].value == pytest.approx(right.groupby([later.y, later.z]).mean().min())


def test_plain_training_gets_no_weights_from_a_known_exposure():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=4000)})
    rows["y"] = (rows.x + random.normal(size=4000) > 1) * 1
    logged = rows.assign(chance=0.1 + 0.8 * rows.y).loc[lambda each: random.random(4000) < each.chance]
    graph = parse_graph("nodes: {s: {role: selection, probability: chance}}\nedges: [x -> y -> s]")
    found = graphreg.evaluate(graph, logged, test=rows, model="linear")
    assert found.scores["plain"][:, 1].mean() > rows.y.mean() + 0.2
    assert found.scores["graphreg"][:, 1].mean() == pytest.approx(rows.y.mean(), abs=0.04)


def test_a_table_of_counts_teaches_what_its_rows_would():
    log, appeal = clicks()
    counts = log.groupby(["item", "slot", "y"]).size()
    model = GraphRegClassifier(parse_graph(POSITIONS)).fit(counts.index.to_frame(index=False), sample_weight=counts)
    assert spearmanr(model.predict_proba({"item": np.arange(len(appeal))})[:, 1], appeal)[0] > 0.8
    weighed = GraphRegClassifier(parse_graph(POSITIONS), model="linear").fit(log, sample_weight=1 + 9 * log.y)
    assert (model.summary_.partitions[0].rows, weighed.summary_.partitions[0].rows) == (len(log), len(log))


def test_new_labels_do_not_bring_the_slots_back():
    log, appeal = clicks()
    model, items = GraphRegClassifier(parse_graph(POSITIONS)).fit(log[::2]), {"item": np.arange(len(appeal))}
    adapted = model.adapt(log[1::2], log.y[1::2])
    assert np.array_equal(adapted.predict_proba(items), model.predict_proba(items))
    assert "effect of slot" in str(adapted.summary_)


@pytest.mark.parametrize("edges", ["x -> a -> y, x -> y", "x -> a -> y, x -> y -> c"])
def test_a_log_with_its_positions_neither_alarms_nor_changes_a_model_that_is_rid_of_them(edges):
    random = np.random.default_rng(0)
    x = random.normal(size=6000)
    a = (x + random.normal(size=len(x)) > 0) * 1
    y = (random.random(len(x)) < expit(4 * a - x - 2)) * 1
    log = pd.DataFrame({"x": x, "a": a, "y": y, "c": y / 2 + random.normal(size=len(x))})
    model = GraphRegClassifier(parse_graph(f"nodes: {{a: nuisance}}\nedges: [{edges}]"), model="linear").fit(log[::2])
    assert model.monitor(log[1::2]).action == "nothing"
    assert np.array_equal(model.adapt(log[1::2], y[1::2]).predict_proba(log), model.predict_proba(log))
    assert model.monitor(log[1::2].assign(y=1 - y[1::2] * (x[1::2] > 1))).action == "retrain"


def test_another_log_is_weighed_to_judge_a_model_that_is_rid_of_the_slots():
    log, graph = clicks()[0], parse_graph(POSITIONS)
    assert graphreg.evaluate(graph, log[:6000], test=log[6000:], model="linear").weight is not None
    assert graphreg.evaluate(graph, log[:6000], test=log[6000:].assign(slot=1), model="linear").weight is None


def test_an_offset_is_averaged_over_the_rows_as_they_are_weighed():
    random = np.random.default_rng(0)
    x = random.normal(size=10_000)
    z = (x + random.normal(size=len(x)) > 0) * 1
    rows = pd.DataFrame({"x": x, "z": z, "y": x + 3 * z + random.normal(0, 0.5, len(x))})
    rows = rows.assign(chance=0.1 + 0.8 * expit(2 * rows.y - 3))
    rows = rows[random.random(len(x)) < rows.chance]
    graph = parse_graph("nodes: {z: nuisance}\nedges: [x -> z -> y, x -> y]")
    model = GraphRegRegressor(graph, model="linear").fit(rows, sample_weight=1 / rows.chance)
    assert model.predict({"x": [-1.0, 0, 1]}) == pytest.approx([0.5, 1.5, 2.5], abs=0.15)


def test_a_common_cause_has_the_weight_one_and_gets_no_offset():
    z, own, noise = np.random.default_rng(0).normal(size=(3, 3000))
    rows = pd.DataFrame({"z": z, "x": z + own, "y": 3 * z + own + noise})
    model = GraphRegRegressor(parse_graph("nodes: {z: nuisance}\nedges: [z -> x -> y, z -> y]"), model="linear")
    assert np.diff(model.fit(rows).predict({"x": [0.0, 1]}))[0] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("codes", [14, 60])
def test_a_nuisance_of_numbered_codes_is_cut_as_their_names_would_be(codes):
    rows, random = shortcut(), np.random.default_rng(0)
    side = (rows.z == "water").to_numpy()
    numbered = random.permutation(codes)[side * (codes // 2) + random.integers(codes // 2, size=len(rows))]
    assert abs(correlation(side, rows.y, row_weights(SHORTCUT, rows.assign(z=numbered)))) < 0.2


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (lambda z: "land", "one value"),
        (lambda z: np.nan, "one value"),
        (lambda z: z.mask(z.index % 5 == 0), "blank in 20%"),
        (lambda z: z + z.index.astype(str), "occurs twice"),
    ],
)
def test_a_nuisance_that_cannot_show_how_it_was_set_is_refused(cells, cause):
    with pytest.raises(DataError, match=cause):
        row_weights(SHORTCUT, shortcut().assign(z=lambda rows: cells(rows.z)))


def test_a_forgotten_tie_of_the_nuisance_is_told():
    graph = parse_graph("nodes: {z: nuisance, x: {columns: [core, mark]}}\nedges: [y -> x, z -> x]")
    with pytest.warns(graphreg.GraphWarning, match="refutes z ⊥ y"):
        GraphRegClassifier(graph, model="linear").fit(shortcut())


def test_a_transformer_refuses_to_lose_the_weights():
    with pytest.raises(ObjectiveError, match="row_weights"):
        graphreg.GraphRegTransformer(SHORTCUT).fit(shortcut())


def test_a_new_way_of_setting_the_nuisance_calls_for_nothing(model):
    for rows in (shortcut(agree=0.1), shortcut(agree=0.5).query("z == 'water'")):
        assert model.monitor(rows.drop(columns="y")).action == "nothing"


def test_a_saved_model_holds_no_value_of_the_nuisance(tmp_path):
    rows = shortcut()
    rows.loc[rows.index[rows.y == 1][:60], "z"] = "ann@example.com"
    GraphRegClassifier(SHORTCUT, model="linear").fit(rows).save(tmp_path / "model")
    saved = "".join((tmp_path / "model" / name).read_text(encoding="utf-8") for name in ("model.json", "summary.txt"))
    assert "never occur" in saved and "ann@" not in saved
