import numpy as np
import pytest

import graphreg
from graphreg import GraphregError, parse_graph
from graphreg.scm import SCM, Choice, Function, Table, verify

COIN = Table([0.5, 0.5])


def test_a_sample_holds_the_logged_rows_of_training(shipped):
    rows = shipped("fig5_skeptic").sample(40_000)
    assert list(rows) == ["e", "r", "x_ac", "x_sp", "y"] and len(rows) == 40_000
    assert rows.groupby("e")["y"].mean().to_dict() == pytest.approx({"e1": 0.6, "e2": 0.4}, abs=0.012)
    assert (rows.x_sp == rows.y).groupby(rows.e).mean().to_dict() == pytest.approx({"e1": 0.9, "e2": 0.66}, abs=0.012)


def test_a_sample_takes_a_split_or_named_environments(shipped):
    scm = shipped("fig5_skeptic")
    assert set(scm.sample(100, split="test").e) == {"e3"}
    assert set(scm.sample(100, split="all").e) == {"e1", "e2", "e3"}
    assert set(scm.sample(100, environments="e2").e) == {"e2"}
    assert set(scm.sample(100, hidden=True).s) == {1}
    with pytest.raises(GraphregError, match='e has no value "e4"'):
        scm.sample(10, environments=["e4"])


def test_a_seed_fixes_the_rows_whatever_their_number(shipped):
    scm = shipped("gaussian")
    assert scm.sample(30_000, seed=3).head(10).equals(scm.sample(10, seed=3))
    assert not scm.sample(10, seed=4).equals(scm.sample(10, seed=3))


def test_an_intervention_is_not_conditioning(shipped):
    scm = shipped("fig7b_anticausal")
    seen, set_ = scm.sample(20_000).query("x_core == 1"), scm.do({"x_core": 1}).sample(20_000)
    assert set(set_.x_core) == {1}
    assert (seen.y.mean(), set_.y.mean()) == pytest.approx((0.8, 0.5), abs=0.02)
    assert scm.do({"y": 1}).sample(20_000).x_core.mean() == pytest.approx(0.8, abs=0.02)


def test_an_intervention_may_set_a_value_of_probability_zero(written):
    scm = written("edges: [a -> b]\nmechanisms: {a: 0, b: {linear: {weights: {a: 2}, noise: 0}}}")
    assert set(scm.do({"a": 1}).sample(5).b) == {2}
    assert set(scm.do({"b": "2.5"}).sample(5).b) == {2.5}


def test_setting_what_the_user_cannot_see_leaves_her_choice_alone(shipped):
    old, new = (shipped("fig2_user").do({"x_bar": value}).sample(1000) for value in (1, 0))
    assert old.y.equals(new.y)


def test_twins_share_their_noise(shipped):
    twins = shipped("gaussian").twins(500)
    first, last = twins["e1"], twins["e3"]
    assert (set(first.e), set(last.e)) == ({"e1"}, {"e3"})
    assert first[["x_core", "y"]].equals(last[["x_core", "y"]])
    np.testing.assert_allclose(first.x_sp - last.x_sp, 5 * first.y, atol=1e-12)


def test_twins_keep_their_label_only_when_asked(shipped):
    for hold in (False, True):
        twins = shipped("fig2_user").twins(500, hold_label=hold)
        assert twins["boutique"].y.equals(twins["market"].y) == hold


def test_a_choice_follows_equation_1():
    beliefs = Table([[0.8, 0.2], [0.3, 0.7]], given={"e": [0, 1]})
    choice = Choice(lambda item: item["x"] * item["x_bar"] - 0.5, {"x_bar": beliefs}, sees=["x"])
    graph = parse_graph("edges: [e -> x_bar -> y, x -> y]")
    scm = SCM(graph, {"e": COIN, "x": COIN, "x_bar": beliefs, "y": choice})
    cases = {"e": np.array([0, 1, 1]), "x": np.array([1, 1, 0])}
    assert choice.perceived_value(cases) == pytest.approx([-0.3, 0.2, -0.5])
    rows = scm.sample(500)
    assert (rows.y == rows.e * rows.x).all()


@pytest.mark.parametrize("chance", [0, 1e-7])
def test_a_selection_that_never_holds_is_refused(chance):
    graph = parse_graph("nodes: {s: selection}\nedges: [e -> y -> s]")
    scm = SCM(graph, {"e": COIN, "y": COIN, "s": Table([1 - chance, chance])})
    with pytest.raises(GraphregError, match="the selection s never holds"):
        scm.sample(1000)


@pytest.mark.parametrize("method", ["exact", "sampling"])
def test_an_environment_that_is_never_logged_is_named(method):
    graph = parse_graph("nodes: {s: selection}\nedges: [e -> s, x -> y]")
    scm = SCM(graph, {"e": COIN, "x": COIN, "y": COIN, "s": Table([[0, 1], [1, 0]], given={"e": [0, 1]})})
    with pytest.raises(GraphregError, match="never holds in the environment 1"):
        verify(scm, method=method)


@pytest.mark.parametrize(
    ("mechanism", "message"),
    [
        (lambda p, noise: p["y"], "asks for 'y'. Its parents: e"),
        (lambda p, noise: noise[:3], "Return one value a row"),
        (lambda p, noise: noise * np.nan, "NaN"),
        (Table([[1, 0]], given={"e": [0]}), "e takes the value 1, which a table lacks"),
        (Table([[1, 0], [0, 1]], given={"y": [0, 1]}), "no edge y -> x"),
        (0.5, "is a float"),
    ],
)
def test_a_faulty_mechanism_is_named(mechanism, message):
    with pytest.raises(GraphregError, match=message):
        SCM(parse_graph("edges: [e -> x -> y]"), {"e": COIN, "x": mechanism, "y": COIN}).sample(10)


def test_a_table_in_python_must_sum_to_one():
    with pytest.raises(GraphregError, match=r"for e = b has the probabilities \[0.5, 0.6\]"):
        Table([[0.5, 0.5], [0.5, 0.6]], given={"e": "ab"})


def test_the_environment_must_be_discrete():
    with pytest.raises(GraphregError, match="Make it discrete"):
        SCM(parse_graph("edges: [e -> y]"), {"e": Function(lambda _, noise: noise), "y": COIN})


def test_an_scm_stands_for_its_graph():
    scm = graphreg.random_scm(graphreg.parse_graph("edges: [e -> x, y -> x]"))
    assert graphreg.from_pgmpy(graphreg.to_pgmpy(scm)) == scm.graph
    assert graphreg.to_graphviz(scm).source == graphreg.to_graphviz(scm.graph).source


def test_a_default_row_of_bif_is_named(tmp_path):
    (file := tmp_path / "net.bif").write_text("probability ( b | a ) {\n  default 0.5, 0.5;\n}\n")
    with pytest.raises(graphreg.GraphFileError, match="bif:2: this is valid BIF"):
        graphreg.load_scm(file)
