import numpy as np
import pytest

from experiments.support.graph_checks_tables import FIGURE_8, STEADY, binary, spread
from graphreg import derive, parse_graph
from graphreg.independence import refuted_assumptions
from graphreg.tables import as_table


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
