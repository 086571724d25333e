import json

import numpy as np
import pandas as pd
import pytest

import graphreg
from graphreg import GraphRegClassifier
from tests.codes import warned

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def drifting(rows, seed, environments=((0, 2), (0.02, 1), (0.04, 1.5))):
    """x_core drifts a little, and x_fad's tie to the label moves much."""
    generator = np.random.default_rng(seed)
    e, y = np.repeat(np.arange(len(environments)), rows), generator.integers(2, size=rows * len(environments))
    drift, strength = np.array(environments)[e].T
    noise = generator.normal(size=(3, len(y)))
    columns = {"x_core": noise[0] + 2 * y - 1 + drift, "x_fad": noise[1] + (2 * y - 1) * strength, "x_idle": noise[2]}
    return pd.DataFrame(columns).assign(e=e, y=y)


FLIPPED = drifting(4000, 1, [(0.1, -1.5)])


@pytest.mark.parametrize("rows", [1000, 30_000])
@pytest.mark.slow
def test_more_rows_do_not_turn_a_harmless_drift_into_a_reason_to_drop(anticausal, rows):
    assert GraphRegClassifier(anticausal, model="linear").fit(drifting(rows, 0)).score(FLIPPED, FLIPPED.y) > 0.82


def test_the_reach_sets_how_much_of_a_shifting_column_is_kept(anticausal):
    table = drifting(2000, 0)
    models = [GraphRegClassifier(anticausal, model="linear", reach=reach).fit(table) for reach in (0, 1, 10, np.inf)]
    scores = [model.score(FLIPPED, FLIPPED.y) for model in models]
    assert scores[0] < scores[1] < 0.7 < 0.82 < min(scores[2:])
    assert [model.summary_.partitions[0].columns[1].fate for model in models] == [
        "kept",
        "shrunk",
        "dropped",
        "dropped",
    ]
    plain = GraphRegClassifier(anticausal, model="linear", constraint="none").fit(table)
    assert np.array_equal(models[0].predict_proba(table), plain.predict_proba(table))


def test_shifts_that_cancel_in_training_are_still_stressed(anticausal):
    table, generator = drifting(3000, 0, [(0, 0), (0, 0)]), np.random.default_rng(1)
    for name, rates in {"x_a": (0.9, 0.7), "x_b": (0.7, 0.9)}.items():
        table[name] = np.where(table.y ^ (generator.random(len(table)) > np.array(rates)[table.e]), "on", "off")
    assert {"x_a", "x_b"} <= set(GraphRegClassifier(anticausal).fit(table).summary_.partitions[0].dropped)


def test_no_candidate_beats_the_model_on_the_criterion(anticausal):
    (summary,) = GraphRegClassifier(anticausal).fit(drifting(1000, 0)).summary_.partitions
    at_reach = next(point for point in summary.stress if point.size == 10)
    assert at_reach.graphreg <= min(trial.stressed_loss for trial in summary.trials) + 1e-6


def test_the_price_is_told_with_the_columns_that_cost_it(anticausal, tmp_path):
    with warned("costly", match='robustness costs much.*are "x_fad"\\.'):
        model = GraphRegClassifier(anticausal, reach=np.inf).fit(drifting(1000, 0, [(0, 3), (0, 2)]))
    model.save(tmp_path / "model")
    reopened = graphreg.load_model(tmp_path / "model")
    assert reopened.summary_ == model.summary_
    (told,) = json.loads(json.dumps(reopened.summary_.to_dict(), allow_nan=False))["partitions"]
    assert told["dropped"] == ["x_fad"]
    assert told["plain_log_loss"] < told["log_loss"] and told["plain_auc"] > told["auc"]
    assert told["stress"][0]["plain"] < told["stress"][0]["graphreg"] < told["stress"][-1]["plain"]
    assert 0 < told["break_even"] < 5
    assert reopened.get_params()["reach"] == np.inf


@pytest.mark.parametrize("reach", [-1, "far", np.nan])
def test_a_bad_reach_is_named(anticausal, reach):
    with pytest.raises(graphreg.GraphregError, match="reach is"):
        GraphRegClassifier(anticausal, reach=reach).fit(drifting(20, 0))
