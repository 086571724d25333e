import json
from functools import partial

import numpy as np
import pytest
from click.testing import CliRunner

from experiments.benchmarks.graph_checks import SHAPES, refuted_share
from experiments.support.graph_checks_tables import (
    BLOCKS,
    FIGURE_8,
    FORK,
    STEADY,
    binary,
    blocks,
    bounded,
    continuous,
    few_repeat,
    habits,
    kinks,
    spread,
)
from graphreg import parse_graph, save_graph
from graphreg.analysis.checking.check import check
from graphreg.cli import main
from graphreg.errors import DataError, GraphregError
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


@pytest.mark.parametrize("shape", SHAPES)
def test_a_fork_is_refuted_for_shared_noise_and_not_for_the_shape_of_its_links(shape):
    assert refuted_share(FORK, partial(SHAPES[shape], tie=0), 10, 500) <= 0.2
    assert refuted_share(FORK, partial(SHAPES[shape], tie=0.6), 2, 500) == 1


def test_shared_noise_is_seen_beside_a_curve_that_explains_nearly_all():
    assert refuted_share(FORK, partial(kinks, tie=0.4), 20, 500) >= 0.9


def test_a_large_table_is_sampled_by_whole_groups(rng):
    true, false = (habits(30_000, rng, tie).sample(frac=1, random_state=0) for tie in (0, 0.4))
    assert check(FORK, true.drop(columns="user"), max_rows=1000).refuted
    assert not check(FORK, true, max_rows=1000).refuted
    report = check(FORK, true, groups="user", max_rows=1000)
    assert (report.verdict, 980 < report.rows_used <= 1000, 50 <= report.groups <= 200) == ("not refuted", True, True)
    assert check(FORK, false, groups="user", max_rows=1000).refuted


@pytest.mark.parametrize("given", ["of the row", "of the user"])
def test_what_describes_a_user_is_tested_across_users(given, rng):
    user = np.repeat(np.arange(80), 15)
    refuted = []
    for shift in [0] * 8 + [2]:
        age, country, habit = rng.normal(size=(3, 80))[:, user]
        z = age if given == "of the user" else rng.normal(size=len(user))
        table = {"user": user, "z": z, "a": country > 0, "b": rng.normal(z + habit + shift * (country > 0))}
        refuted.append(check(FORK, table, groups="user").refuted)
    assert (sum(refuted[:-1]) <= 1, refuted[-1]) == (True, True)


@pytest.mark.parametrize(
    ("link", "each", "columns"), [("sure clicks", 15, 1), ("sure clicks", 15, 4), ("ratings", 2, 1), ("counts", 2, 1)]
)
def test_a_habit_behind_a_bounded_link_is_no_dependence(link, each, columns, rng):
    true, false = (bounded(2400, rng, tie, link, each, columns) for tie in (0, 0.7))
    assert [check(FORK, table, groups="user").refuted for table in (true, false)] == [False, True]


def test_the_users_who_repeat_are_tested_and_the_report_says_if_too_few_do(rng):
    true, false = (check(FORK, few_repeat(3000, rng, tie), groups="user") for tie in (0, 0.5))
    assert (true.refuted, false.refuted, true.tests[0].dependence.rows) == (False, True, 300)
    assert true.to_dict()["tests"][0]["within_groups"] == 60
    assert "Only 60 of the groups have several rows" in str(true)
    assert "Habits could not be told apart" not in str(true)
    assert "Habits could not be told apart" in str(check(FORK, few_repeat(300, rng, 0), groups="user"))


def test_odd_groups(rng):
    table = habits(400, rng, 0.6)
    assert "So few groups" in str(check(FORK, table.assign(user=table.user % 3), groups="user"))
    assert check(FORK, table.assign(user=""), groups="user").groups == 400
    assert not check(FORK, table.assign(user=1), groups="user").refuted
    assert check(FORK, table[:0], groups="user").verdict == "untestable"
    with pytest.raises(DataError, match='Did you mean "user"'):
        check(FORK, table, groups="usr")
    with pytest.raises(GraphregError, match="groups names a column"):
        check(FORK, table, groups=table.user)


def test_the_command_takes_groups(tmp_path, rng):
    save_graph(FORK, tmp_path / "fork.yaml")
    habits(600, rng, 0).rename(columns={"user": "who"}).to_csv(tmp_path / "rows.csv", index=False)
    arguments = ["check", str(tmp_path / "fork.yaml"), str(tmp_path / "rows.csv")]
    assert [CliRunner().invoke(main, arguments + more).exit_code for more in ([], ["--groups", "who"])] == [1, 0]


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
