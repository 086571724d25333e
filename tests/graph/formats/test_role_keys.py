"""Several environment nodes, `probability` and `drifts`, in every format."""

import pytest

import graphreg
from graphreg import CausalGraph, Node, parse_graph
from graphreg.data.tables import expected_columns

GRAPH = CausalGraph(
    [("e", "x"), ("region", "x"), ("y", "x"), ("x", "s")],
    nodes=[
        Node("e", "environment"),
        Node("region", "environment"),
        Node("y", "label", drifts=True),
        Node("s", "selection", probability='Chance, "Shown"'),
    ],
)


@pytest.mark.parametrize("suffix", ["yaml", "dot", "dagitty", "gml"])
def test_a_file_keeps_them(suffix, tmp_path):
    graphreg.save_graph(GRAPH, tmp_path / f"graph.{suffix}")
    assert graphreg.load_graph(tmp_path / f"graph.{suffix}") == GRAPH


def test_networkx_pgmpy_and_a_picture_keep_them(tmp_path):
    assert graphreg.from_networkx(graphreg.to_networkx(GRAPH)) == GRAPH
    assert graphreg.from_pgmpy(graphreg.to_pgmpy(GRAPH)) == GRAPH
    graphreg.draw(GRAPH, tmp_path / "picture.dot")
    assert graphreg.load_graph(tmp_path / "picture.dot") == GRAPH


def test_a_declared_environment_switches_off_the_default():
    assert parse_graph("nodes: {region: environment}\nedges: [e -> x -> y, region -> x]").environments == ("region",)


def test_a_table_is_expected_to_hold_the_probability():
    assert expected_columns(GRAPH) == ["e", "region", "x", "y", 'Chance, "Shown"']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("edges: [e -> x -> y]\nnodes:\n  x: {drifts: true}", "x drifts and has the role feature.*Remove `drifts`"),
        ("dag {\ne -> x -> y\nx [probability=p]}", "x has a probability and has the role feature.*role selection"),
        ("dag {\ne -> x -> y\ns [selected, probability]}", "probability needs a value"),
        ("dag {\ne -> x -> y\ny [drift]}", 'unknown attribute "drift". Did you mean "drifts"'),
        ("edges: [x -> s]\nnodes:\n  s: {role: selection, probability: 0.3}", 'the probability of s is "0.3". Name'),
        ("dag {\ns [selected, probability=p]\nt [selected, probability=p]}", "s and t both have the probability"),
    ],
)
def test_a_misuse_is_refused_on_its_line(text, message):
    with pytest.raises(graphreg.GraphFileError, match=f"line 3: {message}"):
        parse_graph(text)


def test_another_tools_probabilities_mean_nothing():
    assert parse_graph("digraph { x [probability=0.3]; e -> x [probability=0.5] }") == parse_graph("edges: [e -> x]")
