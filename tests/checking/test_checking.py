import json

import numpy as np
import pytest
from click.testing import CliRunner

from experiments.support.graph_checks_tables import BLOCKS, FIGURE_8, STEADY, binary, blocks, continuous, spread
from graphreg import parse_graph, save_graph
from graphreg.checking.check import check
from graphreg.cli import main
from graphreg.errors import DataError
from graphreg.graph import CausalGraph


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("draw", [binary, continuous])
@pytest.mark.parametrize(
    ("kind", "other", "edge"), [("believer", "skeptic", "r -> x_sp"), ("skeptic", "believer", "x_sp -> r")]
)
def test_figure_8_fits_its_own_rows_and_not_the_others(draw, kind, other, edge, rng):
    table = draw(kind, 3000, rng)
    assert check(FIGURE_8[kind], table).verdict == "not refuted"
    report = check(FIGURE_8[other], table)
    assert report.reversals == (edge,)
    assert {(test.missing_edge.edge, test.missing_edge.changes_objective) for test in report.violations} == {
        ("e -> r", other == "skeptic")
    }


def test_blocks_and_selection(rng):
    table = blocks(2000, rng)
    assert not check(BLOCKS, table).refuted
    unselected = BLOCKS.replace(edges=[edge for edge in BLOCKS.edges if edge != ("e", "s")])
    assert check(unselected, table).refuted


def test_a_change_of_spread_is_refuted(rng):
    (violation,) = check(STEADY, spread(1000, rng, 3)).violations
    assert violation.missing_edge.edge == "e -> x"
    assert "x would be penalized given y, not kept" in violation.missing_edge.change


def test_an_interaction_that_no_pair_shows_is_refuted(rng):
    a, b = rng.integers(0, 2, (2, 1000))
    report = check(CausalGraph(nodes="abc"), {"a": a, "b": b, "c": a ^ b})
    assert [str(test.claim) for test in report.violations] == ["c ⊥ (a, b)"]
    assert report.violations[0].missing_edge.changes_objective is None


def test_many_rows_do_not_refute_over_a_trifle(rng):
    a, noise = rng.normal(size=(2, 200_000))
    table = {"a": a, "b": 0.03 * a + noise}
    assert [test.outcome for test in check(CausalGraph(nodes="ab"), table).tests] == ["trifle"]
    assert check(CausalGraph(nodes="ab"), table, min_effect=0).refuted


def test_the_data_graph_is_what_is_tested(rng):
    e = rng.integers(0, 2, 3000)
    x_bar = e + rng.normal(size=3000)
    graph = parse_graph("edges: [e -> x_bar -> y]")
    assert not check(graph, {"e": e, "x_bar": x_bar, "y": e + rng.normal(size=3000)}).refuted
    assert check(graph, {"e": e, "x_bar": x_bar, "y": x_bar + rng.normal(size=3000)}).refuted
    assert check(graph, {"e": e, "y": e + rng.normal(size=3000)}).verdict == "untestable"


def test_a_large_graph_finds_its_one_missing_edge(rng):
    names = [f"v{index:02}" for index in range(20)]
    table = {names[0]: rng.normal(size=1500)}
    for index, name in enumerate(names[1:]):
        table[name] = 0.6 * table[names[index]] + rng.normal(size=1500) + (table["v03"] if name == "v15" else 0)
    report = check(CausalGraph([(names[index], names[index + 1]) for index in range(19)]), table)
    assert {test.missing_edge.edge for test in report.violations} == {"v03 -> v15"}


def test_nothing_testable_is_never_called_confirmed(graphs, rng):
    report = check(graphs / "fig1b_believer.yaml", binary("believer", 100, rng).rename(columns={"x_sp": "x"}))
    assert (report.verdict, report.tests) == ("untestable", ())
    assert "nothing testable" in str(report)
    assert check(STEADY, spread(8, rng, 3)).verdict == "untestable"


@pytest.mark.parametrize("column", ["e", "y"])
def test_a_missing_environment_or_label_is_named(column, rng):
    table = spread(100, rng, 1).astype(float)
    table.loc[7, column] = np.nan
    with pytest.raises(DataError, match=r"position 7: .* is missing"):
        check(STEADY, table)


@pytest.mark.parametrize(("factor", "status"), [(1, 0), (3, 1)])
def test_the_command(tmp_path, rng, factor, status):
    save_graph(STEADY, tmp_path / "steady.yaml")
    spread(1000, rng, factor).to_csv(tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    result = CliRunner().invoke(main, ["check", str(tmp_path / "steady.yaml"), str(tmp_path / "rows.csv"), "--json"])
    assert (result.exit_code, json.loads(result.stdout)["refuted"]) == (status, bool(status))


def test_the_consensus_graph_of_sachs_is_refuted(shared):
    report = check(shared / "data/sachs.dagitty", shared / "data/sachs.csv", max_rows=800)
    assert "mek -> akt" in {test.missing_edge.edge for test in report.violations}
