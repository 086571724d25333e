import warnings

import numpy as np
import pandas as pd
import pytest

from experiments.support.graph_checks_tables import FIGURE_8, STEADY, binary, spread
from graphreg import GraphRegRegressor, derive, parse_graph
from graphreg.data.tables import as_table
from graphreg.training.assumptions import refuted_assumptions


def test_a_kept_feature_that_shifts_is_named():
    objective, rng = derive(FIGURE_8["skeptic"]), np.random.default_rng(0)
    (sentence,) = refuted_assumptions(objective, as_table(binary("believer", 20_000, rng)))
    assert "the environment moves r" in sentence
    assert refuted_assumptions(objective, as_table(binary("skeptic", 20_000, rng).drop(columns="x_sp"))) == []


def test_a_label_that_shifts_in_a_stable_graph_is_named():
    rng = np.random.default_rng(0)
    e, x = rng.integers(0, 2, 3000), rng.normal(size=3000)
    table = as_table({"e": e, "x": x, "y": (2 * e - 1) * x + rng.normal(size=3000) > 0})
    (sentence,) = refuted_assumptions(derive(parse_graph("edges: [e -> x -> y]")), table)
    assert "y ⊥ e | x" in sentence


def test_a_dropped_feature_that_tells_of_the_label_is_named():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(2, 3000))
    table = as_table({"e": rng.integers(0, 2, 3000), "x": x, "w": w, "y": x + w + rng.normal(size=3000)})
    (sentence,) = refuted_assumptions(derive(parse_graph("edges: [e -> x -> y, x -> w]")), table)
    assert "w is dropped" in sentence


@pytest.mark.parametrize("rows", [0, 1, 25])
def test_a_few_rows_refute_nothing(rows):
    assert refuted_assumptions(derive(STEADY), as_table(spread(rows, np.random.default_rng(0), 3))) == []


def stepped(rng, shift):
    x = rng.uniform(size=1000)
    stairs = np.digitize(x, [0.3, 0.5, 0.7])
    w = rng.normal(8 * stairs)
    return {"e": rng.integers(0, 2, 1000), "x": x, "w": w, "y": rng.normal(8 * stairs + shift * (w - 8 * stairs))}


def habitual(rng, shift):
    user = np.arange(1000) // 20
    habit, (x, w) = 2 * rng.normal(size=50)[user], rng.normal(size=(2, 1000))
    return {"e": rng.integers(0, 2, 1000), "x": x, "w": w + habit, "y": rng.normal(x + habit + shift * w), "user": user}


@pytest.mark.parametrize("shift", [0, 0.8])
def test_the_second_look_at_a_large_table_draws_whole_users(shift):
    rng, user = np.random.default_rng(0), np.arange(600_000) // 2
    habit, (x, w) = rng.normal(size=300_000)[user], rng.normal(size=(2, 600_000))
    table = as_table({"e": user % 2, "x": x, "w": w + habit, "y": rng.normal(x + habit + shift * w)})
    objective = derive(parse_graph("edges: [e -> x -> y, x -> w]"))
    assert len(refuted_assumptions(objective, table, groups=user)) == bool(shift)


def copied(rng, shift):
    x, w = rng.normal(size=(2, 200))
    rows = {"e": rng.integers(0, 2, 200), "x": x, "w": w, "y": rng.normal(x + shift * w)}
    return {name: np.tile(column, 6) for name, column in rows.items()}


@pytest.mark.parametrize("draw", [stepped, habitual, copied])
@pytest.mark.parametrize("shift", [0, 0.8])
def test_a_fit_warns_of_an_edge_and_not_of_steps_habits_or_copies(draw, shift):
    table = pd.DataFrame(draw(np.random.default_rng(0), shift))
    graph, groups = parse_graph("edges: [e -> x -> y, x -> w]"), "user" if "user" in table else None
    with warnings.catch_warnings(record=True, action="always") as caught:
        GraphRegRegressor(graph, groups=groups, model="linear", baseline=False).fit(table)
    refuted = [text for warning in caught if "The data refutes" in (text := str(warning.message))]
    assert ["w is dropped" in text for text in refuted] == [True] * bool(shift)
