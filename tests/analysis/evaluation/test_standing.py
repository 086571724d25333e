import json

import numpy as np
import pandas as pd
import pytest

import graphreg
from graphreg.analysis.evaluation.standing import VersusPlain
from graphreg.model.summary import StressPoint
from tests.analysis.evaluation.test_evaluation import GRAPH, log

TRUSTING = graphreg.parse_graph('nodes: {x: {columns: "x_*"}}\nedges: [e -> x -> y]')


@pytest.mark.parametrize(
    ("loss", "slope", "outcome", "break_even", "words"),
    [
        (0.1, 0.1, "wins", 0, "beats"),
        (0.3, 0.1, "loses", 1, "wins from a shift 1 times"),
        (0.6, 0.1, "ruined", 4, "is ruined"),
        (0.35, 0.01, "ruined", 15, "no shift within its reach"),
        (0.3, 0.001, "ruined", None, "no shift within its reach"),
        (0.3, None, "loses", None, "loses to plain training here."),
        (0.201, 0.001, "level", 1, "is level"),
    ],
)
def test_the_outcome_follows_the_price_and_the_break_even(loss, slope, outcome, break_even, words):
    """Plain training has a loss of 0.2, which grows in a line, and the base rate one of 0.7."""
    stress = tuple(StressPoint(size, loss, 0.2 + slope * size) for size in (0, 3, 20)) if slope else ()
    standing = VersusPlain(loss, 0.2, (loss - 0.2, loss - 0.2), (loss - 0.2) / 0.5, stress, False, 10)
    assert (standing.outcome, standing.break_even) == (outcome, pytest.approx(break_even))
    assert words in standing.finding(True)


def test_the_curve_foretells_where_a_real_shift_turns_the_contest():
    past, options = log([1.4, 1.0]), {"model": "linear"}
    found = graphreg.evaluate(GRAPH, past, test=log([1.2] * 3, 1), **options)
    assert found.standings["graphreg"].outcome == "loses"
    losses = [found.mean[model]["log_loss"] for model in ("graphreg", "plain")]
    assert [found.stress[0].graphreg, found.stress[0].plain] == pytest.approx(losses)
    assert found.to_dict()["price"] == pytest.approx((losses[0] - losses[1]) / (np.log(2) - losses[1]), abs=0.01)
    outcomes = [
        graphreg.evaluate(GRAPH, past, test=log([1.2 - 0.4 * size] * 3, 1), **options).to_dict()["outcome"]
        for size in (0.6 * found.break_even, 1.4 * found.break_even)
    ]
    assert outcomes[0] != "wins" == outcomes[1]


@pytest.mark.parametrize("continuous", [False, True])
def test_a_partition_with_no_constraint_thins_the_curve_by_its_share(continuous):
    table = log([2, 1]).assign(kind="wary")
    table["y"] += continuous * np.random.default_rng(0).normal(0, 0.1, len(table))
    table = pd.concat([table, table.assign(kind="trusting")])
    test = table[(table.kind == "wary") | (table.index % 2 == 0)].drop(columns="e")
    found = graphreg.evaluate({"trusting": TRUSTING, "wary": GRAPH}, table, test=test, by="kind", model="linear")
    ours, fits = (
        np.array([point.plain for point in curve]) ** (1 + continuous)
        for curve in (found.stress, found.folds[0].summary.partitions[1].stress)
    )
    np.testing.assert_allclose(ours - ours[0], 2 / 3 * (fits - fits[0]), atol=1e-9)


@pytest.mark.slow
def test_a_model_that_keeps_no_signal_is_ruined():
    found = graphreg.evaluate(GRAPH, log([2, 1, 1.5]).drop(columns="x_core"), model="linear")
    assert found.verdict[0] == "graphreg loses to plain training here, and is ruined."


@pytest.mark.parametrize(
    ("graph", "why"), [(TRUSTING, "Nothing was constrained"), (GRAPH, "No shift was worth removing")]
)
def test_the_same_model_twice_is_no_contest(graph, why):
    found = graphreg.evaluate(graph, log([1, 1, 1]), model="linear")
    assert found.verdict[0] == f"{why}, so graphreg and plain training are the same model."
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["break_even"] is None
