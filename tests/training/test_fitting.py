import pickle

import numpy as np
import pytest
import torch
from torch import nn

import graphreg
from graphreg import DataError, GraphRegClassifier, GraphregError, ObjectiveError
from graphreg.training import finish, learning, sample
from tests.codes import warned

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BLOCK = 'nodes:\n  x: {columns: ["x_*"]}\n'


def linear(graphs, *by, **options):
    return GraphRegClassifier(graphs, *by, model="linear", **options)


def test_warns_when_environments_are_too_alike(anticausal, traces):
    with warned("no-shift-seen"):
        linear(anticausal).fit(traces([1, 1]))


def test_warns_when_the_constraint_is_still_violated(anticausal, traces):
    with warned("violated"):
        linear(anticausal, weight=0).fit(traces([2, 0.5]))


def test_the_penalty_leaves_out_a_shifting_column_of_many_categories(anticausal, traces):
    def table(strengths):
        rows, noise = traces(strengths), np.random.default_rng(1).normal(size=1500 * len(strengths))
        shifting = noise + (2 * rows.y - 1) * np.array(strengths)[rows.e]
        return rows[["e", "y"]].assign(x_0=rows.core, x_1=[f"c{value:.0f}" for value in 3 * shifting.clip(-3, 3)])

    model, later = linear(anticausal, weight=100).fit(table([2, 1, 1.5])), table([-1.5])
    assert model.summary_.partitions[0].dropped == ("x_1",)
    assert model.score(later, later.y) > 0.81


@pytest.mark.slow
def test_warns_when_nothing_stable_is_left(anticausal, traces):
    table = traces([2, 0.5])
    table = table[["e", "y"]].assign(x_0=np.random.default_rng(1).normal(size=len(table)) + (2 - table.e) * table.y)
    with pytest.warns(graphreg.ModelWarning):
        linear(anticausal).fit(table)
    assert linear(anticausal, method="projection").fit(table).summary_.warnings[0].code == "collapsed"


def test_warns_when_the_data_refutes_the_graph(traces):
    graph = graphreg.parse_graph(BLOCK + "edges: [y -> x, e <-> y]")
    with warned("refuted"):
        linear(graph).fit(traces([2, 0.5]))


def test_a_sound_fit_has_no_warning_and_states_its_cost(anticausal, traces):
    (summary,) = linear(anticausal).fit(traces([2, 0.5])).summary_.partitions
    (constraint,) = summary.constraints
    assert not summary.warnings
    assert constraint.plain_p_value < 0.01 < constraint.p_value
    assert 0.04 < summary.given_up < 0.15


@pytest.fixture(scope="module")
def population():
    texts = {
        "many": "e -> x, y -> x, e <-> y",
        "few": "e -> x, y -> x, e -> y",
        "none": "e -> x, x -> y, e <-> y",
    }
    return {name: graphreg.parse_graph(f"{BLOCK}edges: [{edges}]") for name, edges in texts.items()}


def test_a_small_partition_borrows_and_an_empty_one_is_refused(population, traces):
    table = traces([2, 0.5], priors=[0.2, 0.4]).assign(kind=lambda rows: np.where(rows.index < 20, "few", "many"))
    model = linear(population, "kind").fit(table)
    summaries = {part.name: part for part in model.summary_.partitions}
    assert (summaries["few"].rows, summaries["few"].trained_on, summaries["many"].trained_on) == (20, 3000, 2980)
    assert "borrows from many" in summaries["few"].warnings[0]
    with pytest.raises(DataError, match="partition none, which had too few rows"):
        model.predict_proba(table.assign(kind="none"))


def test_rows_are_routed_to_their_users_models_in_order(population, traces):
    table = traces([2, 0.5]).sample(frac=1, random_state=0).assign(user=["007", "7", "NA"] * 1000)
    table["y"] = np.where(table.user == "7", 1 - table.y, table.y)
    model = linear(population, "user", users={"007": "many", "7": "few"}, default_graph="many").fit(table)
    assert list(model.predict_partition(table[:3])) == ["many", "few", "many"]
    assert (model.predict(table) == table.y).groupby(table.user).mean().min() > 0.78


def test_a_pooled_model_gives_each_class_its_own_constraint(population, traces):
    table = traces([2, 0.5]).assign(kind=["many", "none"] * 1500)
    (summary,) = linear(population, "kind", grouping="pooled").fit(table).summary_.partitions
    assert summary.constraints[0].constraint == "output ⊥ environment | y for graph; output ⊥ environment for graph"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(e="only"), "one environment"),
        (lambda table: table.assign(y=1), "one class"),
        (lambda table: table.assign(e=table.y), "no two environments"),
        (lambda table: table.rename(columns={"e": "ee"}), 'Did you mean "ee"'),
    ],
)
def test_rows_that_cannot_meet_a_constraint_are_refused(anticausal, traces, change, message):
    with pytest.raises(DataError, match=message):
        linear(anticausal).fit(change(traces([2, 1], rows=200)))


def test_a_refusal_offers_mends_and_a_forced_constraint_passes_it(traces):
    graph = graphreg.parse_graph(BLOCK + "  s: selection\nedges: [e -> x -> y, e -> s, x -> s, y -> s]")
    with pytest.raises(ObjectiveError, match=r"(?s)none_valid.*remove the edge x -> s.*--constraint"):
        linear(graph).fit(traces([2, 1]))
    assert linear(graph, constraint="conditional").fit(traces([2, 1])).summary_.partitions[0].constraints


@pytest.mark.parametrize(
    "options", [{"weight": -1}, {"weight": "high"}, {"model": "mpl"}, {"epochs": 0}, {"device": "x"}, {"hidden": ()}]
)
def test_bad_options_are_named(anticausal, traces, options):
    with pytest.raises(GraphregError, match=next(iter(options))):
        GraphRegClassifier(anticausal, **options).fit(traces([2, 1], rows=50))


def test_a_seed_reproduces_the_run_and_leaves_torchs_own_state_alone(anticausal, traces):
    table, state = traces([2, 0.5]), torch.get_rng_state()
    first, again, other = (
        GraphRegClassifier(anticausal, model="mlp", weight=10, epochs=40, seed=seed).fit(table).predict_proba(table)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_autocast_trains_as_well(anticausal, traces):
    model = linear(anticausal, weight=100, epochs=100, autocast=True, baseline=False).fit(traces([2, 0.5]))
    flipped = traces([-1.5], seed=1)
    assert model.score(flipped, flipped.y) > 0.75


class Tower(nn.Module):
    def __init__(self, shapes):
        super().__init__()
        assert shapes == {"x_image": (1, 2, 2), "x_4": (1,)}
        self.convolution = nn.Conv2d(1, 3, 2)

    def forward(self, columns):
        return torch.cat([self.convolution(columns["x_image"]).flatten(1), columns["x_4"]], 1)


def test_a_users_encoder_gets_images_and_its_model_reopens(anticausal, traces, tmp_path):
    def arrays(table):
        image = table[["x_0", "x_1", "x_2", "x_3"]].to_numpy().reshape(-1, 1, 2, 2)
        return {"x_image": image, "x_4": table.x_4.to_numpy(), "e": table.e.to_numpy()}

    table, flipped = traces([2, 0.5]), traces([-1.5], seed=1)
    model = GraphRegClassifier(anticausal, encoder=Tower, epochs=40, learning_rate=0.02).fit(arrays(table), table.y)
    assert model.score(arrays(flipped), flipped.y) > 0.78
    model.save(tmp_path / "model")
    with pytest.raises(DataError, match="encoder="):
        graphreg.load_model(tmp_path / "model")
    reopened = graphreg.load_model(tmp_path / "model", encoder=Tower)
    assert np.array_equal(reopened.predict_proba(arrays(flipped)), model.predict_proba(arrays(flipped)))


def test_a_module_that_takes_no_dict_gets_one_tensor(anticausal, traces):
    table = traces([1])
    options = {"constraint": "none", "epochs": 30, "learning_rate": 0.02}
    model = GraphRegClassifier(anticausal, encoder=lambda shapes: nn.Linear(len(shapes), 2), **options).fit(table)
    assert model.score(table, table.y) > 0.88


@pytest.mark.parametrize("options", [{}, {"weight": 100, "epochs": 30}], ids=["defaults", "penalty"])
def test_rows_beyond_the_search_are_streamed_even_if_sorted(anticausal, traces, tmp_path, monkeypatch, options):
    monkeypatch.setattr(sample, "LEAST_SEARCH_ROWS", 6000)
    monkeypatch.setattr(sample, "SEARCH_ROWS", 6000)
    monkeypatch.setattr(finish, "REFIT_ROWS", 8000)
    monkeypatch.setattr(learning, "BUCKET_CELLS", 30_000)
    traces([2, 0.5], rows=10_000).sort_values(["e", "y"]).to_parquet(tmp_path / "log.parquet", row_group_size=2500)
    model = linear(anticausal, **options).fit(tmp_path / "log.parquet")
    assert "went on over all" in model.summary_.partitions[0].notes[0]
    flipped = traces([-1.5], rows=5000, seed=1)
    assert model.score(flipped, flipped.y) > 0.78


def test_a_handful_of_untrainable_rows_does_not_stop_the_others(population, traces):
    table = traces([2, 0.5]).assign(kind=lambda rows: np.where(rows.index < 6, "none", "many"))
    summaries = {part.name: part for part in linear(population, "kind").fit(table).summary_.partitions}
    assert "no model" in summaries["none"].warnings[0]
    with pytest.raises(DataError, match="partition none has rows of one environment"):
        linear(population, "kind").fit(table.assign(kind=np.where(table.index < 100, "none", "many")))


def test_the_callers_torch_settings_do_not_matter(anticausal, traces, monkeypatch):
    table = traces([2, 0.5], rows=300)

    def use():
        for options in ({"model": "linear"}, {"model": "mlp", "weight": 10, "epochs": 5, "baseline": False}):
            model = pickle.loads(pickle.dumps(GraphRegClassifier(anticausal, **options).fit(table)))
            yield model.predict_proba(table)
            yield model.adapt(table).predict_proba(table[:1])

    expected, state = list(use()), torch.get_rng_state()
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda seed: pytest.fail("every GPU was reseeded"))
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
            assert all(map(np.array_equal, use(), expected))
            assert torch.zeros(1).is_meta and torch.is_autocast_enabled("cpu") and torch.zeros(1).element_size() == 8
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_penalty_that_no_weight_makes_safe_is_kept_with_a_warning(anticausal, traces):
    table = traces([2, 0.5], rows=300)
    with warned("penalty-short"):
        model = linear(anticausal, method="penalty", epochs=3).fit(table)
    assert [trial.weight for trial in model.summary_.partitions[0].trials if trial.chosen] == [10_000]
