"""The key `kinds`, in every format."""

import pytest

import graphreg
from graphreg import CausalGraph, GraphFileError, dump_graph, parse_graph

KINDS = {"user": "id", 'a, "b" = c': "time:day-first", "007": "tags", "no": "text:C:/My models/MiniLM"}
GRAPH = CausalGraph([("e", "x"), ("x", "y")], kinds=KINDS)


@pytest.mark.parametrize("form", ["yaml", "dot", "dagitty", "gml"])
def test_kinds_survive_a_file(form):
    assert parse_graph(dump_graph(GRAPH, format=form), format=form).kinds == KINDS


def test_kinds_survive_networkx_and_an_edit():
    assert graphreg.from_networkx(graphreg.to_networkx(GRAPH)) == GRAPH.replace(name="other") == GRAPH
    assert CausalGraph(GRAPH.edges) != GRAPH


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("edges: [x -> y]\nkinds: {x: tag}", '2: .* unknown kind "tag". Did you mean "tags"'),
        ("edges: [x -> y]\nkinds: {x: time:dmy}", '2: .* unknown kind "time:dmy". .* day-first'),
        ('digraph {\nkinds="x"\nx -> y }', '2: "x" needs a column and its kind'),
        ('digraph {\nx [kinds="x=id"]\nx -> y }', "2: kinds belongs to the graph"),
    ],
)
def test_a_wrong_kind_is_placed(text, message):
    with pytest.raises(GraphFileError, match=message):
        parse_graph(text)
