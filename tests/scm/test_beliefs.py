import numpy as np
import pytest

import graphreg
from graphreg.scm import load_scm, verify
from tests.scm.claims import enumeration

WORLD = """
nodes: {quality: unseen, age: unseen}
edges: ["e, quality -> r", "quality -> age", "r, age -> x", "quality, age -> y"]
environments: [a, b]
mechanisms:
  quality: 0.4
  age: {table: {0: 0.2, 1: 0.7}}
  r: {given: [e, quality], table: {a: {0: 0.1, 1: 0.9}, b: {0: 0.6, 1: 0.3}}}
  x: {given: [r, age], table: {0: {0: 0.1, 1: 0.6}, 1: {0: 0.5, 1: 0.95}}}
  y:
    choice:
      value: {given: [quality, age], table: {0: {0: -1, 1: 0}, 1: {0: 0.5, 1: 3}}}
      noise: 1
      believes: %s
"""


@pytest.mark.parametrize(
    "edges",
    [
        ["quality -> r", "quality -> age", "r -> x", "age -> x"],
        ["x -> quality", "r -> quality", "quality -> age"],
        ["r -> x", "x -> age"],
        [],
    ],
)
def test_beliefs_are_the_true_distribution_factorized_by_the_user_s_graph(written, edges):
    scm = written(WORLD % edges)
    rows = enumeration.states(scm)
    believed = 1.0
    for name in ("quality", "age", "r", "x"):
        parents = ["e", *(edge.split()[0] for edge in edges if edge.endswith(f" {name}"))]
        believed *= rows.groupby([*parents, name]).chance.transform("sum") / rows.groupby(parents).chance.transform(
            "sum"
        )
    rows = rows.assign(believed=believed, worth=believed * np.array([[-1, 0], [0.5, 3]])[rows.quality, rows.age])
    sums = rows.groupby(["e", "r", "x"])[["worth", "believed"]].transform("sum")
    seen = {name: rows[name].to_numpy(dtype=str if name == "e" else int) for name in ("e", "r", "x")}
    np.testing.assert_allclose(scm.mechanisms["y"].perceived_value(seen), sums.worth / sums.believed)


def test_a_wrong_graph_changes_the_choice_and_the_objective(graphs, written):
    file = graphs / "scms" / "cursed_user.yaml"
    cursed, rational = load_scm(file), written(file.read_text().replace("believes: [e -> r]", "believes: x_bar -> r"))
    assert (cursed.mechanisms["y"].parents, set(rational.mechanisms["y"].parents)) == (("x",), {"e", "r", "x"})
    assert graphreg.load_graph(file) == cursed.graph
    assert graphreg.derive(cursed.graph).stable
    assert not graphreg.derive(rational.graph).stable
    assert not verify(cursed).denied + verify(rational).denied
    assert rational.do({"x_bar": 1}).probability({"y": 1}, {"r": 1, "e": "spring"}) == 1


def test_the_picture_marks_what_the_user_has_wrong(graphs):
    svg = graphreg.draw(graphs / "scms" / "cursed_user.yaml", view="beliefs").render().decode()
    assert "What is true" in svg
    assert "they miss x̄ → r" in svg


def test_a_graph_file_is_found_beside_the_scm(written, tmp_path):
    (tmp_path / "own.dot").write_text("digraph { r -> x; x -> age; age -> y; e -> y [dir=both] }")
    assert written(WORLD % "own.dot").probability({"y": 1}) == written(WORLD % "[r -> x -> age]").probability({"y": 1})
    assert written(WORLD % "m.yaml").mechanisms["y"].beliefs


@pytest.mark.parametrize(
    ("believes", "words"),
    [("[r -> qualty]", 'Did you mean "quality"'), ("[y -> r]", "rest on itself"), ("[r <-> age]", "no factorization")],
)
def test_beliefs_that_cannot_be_computed_are_refused(written, believes, words):
    with pytest.raises(graphreg.GraphFileError, match=words):
        written(WORLD % believes)
