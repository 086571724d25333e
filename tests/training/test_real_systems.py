"""Several environment nodes, time, known exposure and a drifting label."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import log_loss

import graphreg
from graphreg import DataError, GraphRegClassifier, GraphRegRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
BLOCK, OPTIMUM = 'nodes:\n  x: {columns: ["x_*"]}\n', norm.cdf(1)
TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]


def traces(strengths, seed):
    """The first direction is a stable trace of the label, and the next ones have each row's `strengths`."""
    generator, strengths = np.random.default_rng(seed), np.column_stack([np.ones(len(strengths[0])), *strengths])
    y, z = generator.integers(2, size=len(strengths)), generator.normal(size=(len(strengths), 4))
    z[:, : strengths.shape[1]] += (2 * y - 1)[:, None] * strengths
    return pd.DataFrame(z @ TURN).add_prefix("x_").assign(y=y, core=z[:, 0])


FLIPPED = traces([np.full(4000, -1.5)] * 2, 1)


def accuracy(model):
    return model.score(FLIPPED, FLIPPED.y)


@pytest.mark.parametrize("options", [{}, {"weight": 100, "epochs": 60}], ids=["defaults", "penalty"])
@pytest.mark.slow
def test_a_block_that_two_nodes_move_is_held_against_each(options):
    graph = graphreg.parse_graph(
        BLOCK + "  month: environment\n  region: environment\nedges: [month -> x, region -> x, y -> x]"
    )
    month, region = np.random.default_rng(2).integers(30, size=(2, 9000))
    table = traces([0.3 + month / 15, 0.3 + region / 15], 0).assign(month=month, region=region)
    model = GraphRegClassifier(graph, model="linear", **options).fit(table)
    told = [each.constraint for each in model.summary_.partitions[0].constraints]
    assert told == ["φ(x) ⊥ month | y", "φ(x) ⊥ region | y"]
    assert accuracy(model) > OPTIMUM - (0.1 if options else 0.03)


@pytest.mark.parametrize(
    ("spelled", "ordered"),
    [
        (lambda seconds: pd.to_datetime(seconds, unit="s"), True),
        (lambda seconds: pd.to_datetime(seconds, unit="s").strftime("%Y-%m-%d"), True),
        (lambda seconds: seconds, True),
        (lambda seconds: (seconds - seconds.mean()) / 1e6, False),
    ],
    ids=["timestamps", "dates as text", "Unix seconds", "a temperature"],
)
def test_a_quantity_as_the_environment(anticausal, spelled, ordered):
    seconds = 1_700_000_000 + np.random.default_rng(2).integers(60_000_000, size=12_000)
    table = traces([1.5 + 0.7 * np.sin(seconds / 5e6)], 0).assign(e=spelled(seconds))
    model = GraphRegClassifier(anticausal, model="linear").fit(table)
    assert accuracy(model) > OPTIMUM - 0.03
    assert ("latest" in model.summary_.partitions[0].validation) == ordered


@pytest.fixture(scope="module")
def recommended():
    e = np.repeat([0, 1, 2], 7000)
    table = traces([np.array([2, 1, 1.5])[e]], 0).assign(e=e)
    table["chance"] = 0.1 + 0.8 / (1 + np.exp(3 * (e - 1) * table.core))
    return table[np.random.default_rng(3).random(len(e)) < table.chance].reset_index(drop=True)


EXPOSED = graphreg.parse_graph(
    BLOCK + "  s: {role: selection, probability: chance}\nedges: [e -> x, y -> x, x -> s, e -> s]"
)


@pytest.mark.slow
def test_known_exposure_is_undone_in_the_constraints_as_sample_weight_is(anticausal, recommended):
    model = GraphRegClassifier(EXPOSED, model="linear").fit(recommended)
    weighted = GraphRegClassifier(anticausal, model="linear").fit(recommended, sample_weight=1 / recommended.chance)
    assert (
        accuracy(model)
        > OPTIMUM - 0.03
        > 0.7
        > accuracy(GraphRegClassifier(anticausal, model="linear").fit(recommended))
    )
    np.testing.assert_allclose(model.predict_proba(FLIPPED), weighted.predict_proba(FLIPPED), atol=1e-4)
    worth = (1 / recommended.chance).sum() ** 2 / (recommended.chance**-2).sum()
    assert f"worth {worth:,.0f}" in str(model.summary_)


def test_adapting_to_logged_rows_does_not_take_their_selection_for_a_base_rate(recommended):
    model = GraphRegClassifier(graphreg.parse_graph(graphreg.dump_graph(EXPOSED) + "  - e <-> y\n"), model="linear")
    logged = recommended[recommended.e == 0]
    adapted = model.fit(recommended).adapt(logged)
    whole = traces([np.full(4000, 2.0)], 1)
    assert logged.y.mean() > 0.7
    assert adapted.predict_proba(whole)[:, 1].mean() == pytest.approx(0.5, abs=0.03)


def test_extreme_chances_are_tamed_in_sight(recommended):
    wild = recommended.assign(chance=recommended.chance.mask(recommended.index < 3, 1e-9))
    model = GraphRegClassifier(EXPOSED, model="linear").fit(wild)
    assert "3 rows had a chance below" in str(model.summary_)
    assert accuracy(model) > OPTIMUM - 0.08


@pytest.mark.parametrize("chance", [0, -0.1, 25, np.nan])
def test_an_impossible_chance_is_refused_with_its_row(recommended, chance):
    with pytest.raises(DataError, match=r'position 7: .*"chance".*above 0 and at most 1'):
        GraphRegClassifier(EXPOSED).fit(
            recommended.assign(chance=recommended.chance.mask(recommended.index == 7, chance))
        )


def test_very_uneven_weights_do_not_hide_a_shift(anticausal):
    e = np.repeat([0, 1, 2], 5000)
    table, weight = traces([np.array([2, 1, 1.5])[e]], 0).assign(e=e), np.random.default_rng(4).lognormal(0, 2, len(e))
    assert accuracy(GraphRegClassifier(anticausal).fit(table, sample_weight=weight)) > OPTIMUM - 0.03


def seasons(prices, rates, ads, seed, continuous=False):
    """The price causes the choice, and rises with the base rate. The ad budget only follows that rate."""
    generator, e = np.random.default_rng(seed), np.repeat(np.arange(len(rates)), 1500)
    price, ad = (
        np.array(means)[e] + spread * generator.normal(size=len(e)) for means, spread in ((prices, 1), (ads, 0.2))
    )
    score = -1.5 * price + np.array(rates)[e] + generator.logistic(size=len(e))
    return pd.DataFrame({"x_price": price, "x_ad": ad, "e": e, "y": score if continuous else (score > 0).astype(int)})


def drifting(ordered=False):
    return graphreg.parse_graph(BLOCK + f"  y: {{drifts: true}}\n  e: {{ordered: {ordered}}}\nedges: [e -> x -> y]")


RATES = np.array([-2, 1, 0, -1, 0.5, 2])


@pytest.mark.slow
@pytest.mark.parametrize("model", ["linear", "trees", "mlp"])
def test_drift_keeps_a_cause_that_moves_and_ignores_what_follows_the_base_rate(model):
    table, new = seasons(RATES / 2, RATES, RATES, 0), seasons([0], [RATES.mean()], [-2], 1)
    ours, plain = (GraphRegClassifier(drifting(), model=model, reach=reach).fit(table) for reach in (10, 0))
    best = log_loss(new.y, 1 / (1 + np.exp(1.5 * new.x_price - RATES.mean())))
    assert log_loss(new.y, ours.predict_proba(new)) < best + 0.025 < log_loss(new.y, plain.predict_proba(new)) - 0.1
    assert "use that of all rows together" in str(ours.summary_)


def test_in_time_predictions_use_the_latest_intercept_and_labels_give_a_new_one():
    model = GraphRegRegressor(drifting(True), model="linear").fit(seasons(RATES / 2, RATES, RATES, 0, True))
    same, later = (seasons([0], [rate], [0], 1, True) for rate in (RATES[-1], -3))
    assert model.predict(same).mean() == pytest.approx(same.y.mean(), abs=0.3)
    assert 'the latest, "5"' in str(model.summary_)
    assert model.adapt(later[:200], later.y[:200]).predict(later).mean() == pytest.approx(later.y.mean(), abs=0.3)


def test_a_symptom_gives_the_new_intercept_without_labels():
    def with_symptom(table):
        return table.assign(r=2 * table.y + np.random.default_rng(5).normal(size=len(table)))

    graph = graphreg.parse_graph(BLOCK + "  y: {drifts: true}\nedges: [e -> x -> y -> r]")
    model = GraphRegClassifier(graph, model="linear").fit(with_symptom(seasons(RATES / 2, RATES, RATES, 0)))
    new = with_symptom(seasons([0], [2], [0], 1))
    errors = [abs(each.predict_proba(new)[:, 1].mean() - new.y.mean()) for each in (model.adapt(new), model)]
    assert errors[0] < 0.04 < 0.1 < errors[1]


@pytest.mark.parametrize("drift", [-2, -1, 1])
def test_a_drift_against_a_feature_s_trend_leaves_its_slope(drift):
    random = np.random.default_rng(0)
    e = random.integers(6, size=3000)
    x = random.normal(size=len(e)) + 0.4 * e
    rows = pd.DataFrame({"e": e, "x": x, "y": x + drift * e + random.normal(size=len(e))})
    graph = graphreg.parse_graph("nodes: {y: {drifts: true}, e: {ordered: true}}\nedges: [e -> x -> y]")
    model = graphreg.GraphRegRegressor(graph, model="linear").fit(rows)
    assert model.predict({"x": [1.0, 2]}) == pytest.approx(np.array([1, 2]) + 5 * drift, abs=0.15)
