import json
from itertools import compress, product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from experiments.support.graph_checks_tables import FIGURE_8, NESTED, binary, continuous, nested, population
from graphreg import parse_graph, save_graph
from graphreg.analysis.inference import families, mixture
from graphreg.analysis.inference.infer import infer_graphs
from graphreg.cli import main
from graphreg.data.tables import read_users
from graphreg.errors import GraphregError


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def scores(graphs, table):
    """The shares of users with the right graph, and with a wrong one."""
    found = infer_graphs(graphs, table, by="user").assignments
    pairs = [(found[str(user)], kind) for user, kind in table.groupby("user").kind.first().items()]
    return np.mean([(graph == kind, graph not in ("", kind)) for graph, kind in pairs], axis=0)


@pytest.mark.parametrize("draw", [binary, continuous])
def test_believers_and_skeptics_are_told_apart(draw, rng):
    right, wrong = scores(FIGURE_8, population(draw, 200, 50, rng))
    assert right >= 0.95
    assert wrong <= 0.01


def test_the_probabilities_are_those_of_the_true_tables(rng):
    table = population(binary, 1000, 15, rng)
    rate = np.where(table.e, 0.55, 0.95)

    def chance(a, b, agreement):
        return np.log(np.where(table[a] == table[b], agreement, 1 - agreement))

    odds = chance("x_sp", "y", rate) + chance("r", "x_sp", 0.85) - chance("r", "y", 0.85) - chance("x_sp", "r", rate)
    exact = 1 / (1 + np.exp(-pd.Series(odds).groupby(table.user, sort=False).sum()))
    found = infer_graphs(FIGURE_8, table, by="user").to_frame().probability_believer
    assert np.abs(found.to_numpy() - exact.to_numpy()).mean() < 0.02


@pytest.mark.parametrize("kinds", [["sparse"], ["dense"], ["sparse", "dense", "shifted"]])
def test_nested_candidates_and_absent_ones(kinds, rng):
    right, wrong = scores(NESTED, nested(kinds, 120, 60, rng))
    assert right >= 0.9
    assert wrong <= 0.01


def test_causal_and_anticausal_users_with_a_block(rng):
    user = np.repeat(np.arange(80), 50)
    causal, e = user % 2 == 0, rng.integers(0, 2, 4000)
    x, r = rng.normal(e[:, None], size=(4000, 2)), rng.normal(-e)
    y = np.where(causal, 2 * x.sum(1) + 3 * r + rng.logistic(size=4000) > 0, rng.random(4000) < 0.5)
    x, r = x + (y * ~causal)[:, None], r + 1.5 * y * ~causal
    table = pd.DataFrame(
        {"user": user, "kind": np.where(causal, "c", "a"), "e": e, "y": y, "p": x[:, 0], "q": x[:, 1], "r": r}
    )
    text = "nodes: {x: {columns: [p, q]}}\nedges: [e -> x, e -> r, e <-> y, %s]"
    graphs = {"c": parse_graph(text % "x -> y, r -> y"), "a": parse_graph(text % "y -> x, y -> r")}
    assert scores(graphs, table)[0] >= 0.95


def test_rows_beyond_those_fitted_on_still_count(rng, monkeypatch):
    monkeypatch.setattr(mixture, "_FIT_ROWS", 3000)
    monkeypatch.setattr(mixture, "_SCORE_ROWS", 2500)
    assert scores(FIGURE_8, population(binary, 200, 50, rng))[0] >= 0.95


def test_little_evidence_gets_no_graph(rng):
    table = population(binary, 100, 50, rng)
    table.loc[0, "user"] = 999
    assert infer_graphs(FIGURE_8, table, by="user").assignments["999"] == ""
    for seed in range(10):
        assert scores(FIGURE_8, population(continuous, 4, 30, np.random.default_rng(seed)))[1] == 0


@pytest.mark.parametrize("choices", [False, True])
@pytest.mark.slow
def test_habits_do_not_pass_for_an_edge(choices, rng):
    table = nested(list(NESTED), 60, 60, rng, habit=1)
    if choices:
        table["r"] = table.r > 1
    right, wrong = scores(NESTED, table)
    assert right >= (0.5 if choices else 0.95)
    assert wrong <= 0.02


def test_habits_draw_a_note(rng):
    assert "differ among themselves in r" in str(infer_graphs(NESTED, nested(["sparse"], 30, 30, rng, 1), by="user"))
    assert "differ among" not in str(infer_graphs(NESTED, nested(["sparse"], 30, 30, rng), by="user"))


def test_an_environment_that_each_user_stays_in_is_not_told_from_a_habit(rng):
    table = nested(["shifted"], 40, 60, rng, habit=1).query("e == user % 2")
    report = infer_graphs(NESTED, table, by="user")
    assert set(report.assignments.values()) == {""}
    assert "That leaves out e." in str(report)


@pytest.mark.slow
def test_the_work_grows_no_faster_than_the_candidates(rng, monkeypatch):
    extras = ["x -> r", "e -> r", "e -> w", "x -> w", "r -> w"]
    chosen = [compress(extras, bits) for bits in product((0, 1), repeat=5)]
    graphs = {
        f"g{at}": parse_graph(f"edges: [e -> x, y -> x, y -> r, y -> w, {', '.join(own)}]")
        for at, own in enumerate(chosen)
    }
    table = nested(["sparse", "dense"], 40, 80, rng)  # enough to outweigh five rivals with an edge more
    table = table.assign(w=rng.normal(table.y), kind=table.kind.map({"sparse": "g0", "dense": "g16"}))
    fits, original = [], families._Gaussian.log_likelihood
    monkeypatch.setattr(families._Gaussian, "log_likelihood", lambda *given: fits.append(0) or original(*given))
    infer_graphs({name: graphs[name] for name in ("g0", "g1", "g8", "g16", "g24", "g17")}, table, by="user")
    few = len(fits)
    assert scores(graphs, table)[0] >= 0.9
    assert len(fits) - few < few * 32 / 6


def test_markov_equivalent_candidates_are_never_guessed(graphs, rng):
    table = population(continuous, 20, 50, rng).rename(columns={"x_sp": "x"})
    report = infer_graphs([graphs / "fig1b_believer.yaml", graphs / "fig1b_skeptic.dot"], table, by="user")
    assert set(report.assignments.values()) == {""}
    (pair,) = report.indistinguishable
    assert (pair.markov_equivalent, pair.intervention) == (True, "x")
    assert "r then follows it under fig1b_believer" in str(report)


def test_one_environment_makes_figure_8_equivalent(rng):
    report = infer_graphs(FIGURE_8, population(binary, 40, 50, rng).query("e == 0"), by="user")
    assert set(report.assignments.values()) == {""}
    assert "one value in every row" in str(report)


def test_nodes_are_matched_by_their_columns(rng):
    text = "nodes: {spur: {columns: [x_sp]}}\nedges: [e <-> y, y -> spur, y -> r, e -> spur, r -> spur]"
    assert scores(FIGURE_8 | {"skeptic": parse_graph(text)}, population(binary, 100, 50, rng))[0] >= 0.95


def test_bad_input(rng):
    table = population(binary, 4, 10, rng)
    with pytest.raises(GraphregError, match="only one candidate"):
        infer_graphs(FIGURE_8["skeptic"], table, by="user")
    with pytest.raises(GraphregError, match="position 3: the user's id is missing"):
        infer_graphs(FIGURE_8, table.assign(user=table.user.mask(table.index == 3)), by="user")


def test_the_command_writes_what_fit_reads(tmp_path, rng):
    for name, graph in FIGURE_8.items():
        save_graph(graph.replace(name=name), tmp_path / "graphs" / f"{name}.yaml")
    table = population(binary, 60, 50, rng)
    table["user"] = table.user.map(lambda user: {0: "007", 1: "7", 2: "=1+1", 3: "NA"}.get(user, f"u{user}"))
    table.to_csv(tmp_path / "rows.csv", index=False)
    arguments = [tmp_path / "graphs", tmp_path / "rows.csv", "--by", "user", "-o", tmp_path / "users.csv", "--json"]
    result = CliRunner().invoke(main, ["infer", *map(str, arguments)])
    users = read_users(tmp_path / "users.csv")
    assert users == {entry["user"]: entry["graph"] or "" for entry in json.loads(result.stdout)["users"]}
    assert [users[user] for user in ("007", "7", "=1+1", "NA")] == ["believer", "skeptic"] * 2


def test_users_who_differ_only_in_their_mechanisms_keep_the_populations_graph(rng):
    user, e = np.repeat(np.arange(60), 60), rng.integers(2, size=3600)
    y = rng.integers(2, size=3600)
    x = rng.normal(y * (1 + user % 2) + e, 1 + user % 2 * y)
    table = pd.DataFrame({"user": user, "e": e, "y": y, "x": x, "r": rng.normal(y)})
    graphs = {
        name: parse_graph(f"edges: [e -> x, y -> x, y -> r{more}]") for name, more in {"a": "", "b": ", r -> x"}.items()
    }
    report = infer_graphs(graphs, table, by="user")
    assert not report.differ and set(report.assignments.values()) == {"a"} and "no difference" in str(report)


def test_no_user_gets_a_graph_that_their_rows_refute(rng):
    table = nested(["sparse", "dense", "shifted"], 90, 60, rng)
    found = infer_graphs({name: NESTED[name] for name in ("sparse", "dense")}, table, by="user").assignments
    assert np.mean([found[str(user)] == "" for user in table.user[table.kind == "shifted"]]) >= 0.85


def test_the_undecided_get_the_unsure_graph_that_covers_their_candidates(rng):
    table = population(binary, 100, 50, rng)
    table.loc[0, "user"] = 999
    assert set(FIGURE_8.values()) <= set(infer_graphs(FIGURE_8, table, by="user").undecided.completions())
