"""What people write by the habits of other languages is refused, or read as they meant it."""

import pytest

from graphreg import GraphFileError, GraphWarning, derive, parse_graph


@pytest.mark.parametrize(
    "edge", ["e -> [x, r]", "e -> (x, r)", "e -> 'x'", "e -> x# shifts", "e -> x // shifts", "e -> x [style=bold]"]
)
def test_another_language_s_syntax_makes_no_node(edge):
    with pytest.raises(GraphFileError, match=r"line 3.*hardly a name"):
        parse_graph(f"edges:\n  - y -> x\n  - {edge}\n")


@pytest.mark.parametrize("name", ["x[0]", "price (USD)", "C#", "x'", "km/h"])
def test_a_name_may_still_hold_such_signs(name):
    assert parse_graph(f"edges:\n  - e -> {name}\n").edges == (("e", name),)


def test_a_comma_inside_a_chain_is_told_unless_braces_settle_it():
    with pytest.warns(GraphWarning, match="line 2: each of x, y"):
        graph = parse_graph("edges:\n  - e -> x, y -> r\n")
    assert graph == parse_graph("edges:\n  - e -> {x, y} -> r\n")
    assert len(parse_graph("edges:\n  - e -> x; y -> r\n").edges) == 2


def test_an_ambiguous_triple_of_tetrad_may_be_a_collider():
    text = "Graph Nodes:\ne;x;y\n\nGraph Edges:\n1. e --- x\n2. x --- y\n"
    doubted = parse_graph(text + "\nAmbiguous triples (i.e. list of triples with ambiguous data):\n<e, x, y>\n")
    collider = (("e", "x"), ("y", "x"))
    assert collider not in [each.edges for each in parse_graph(text).completions()]
    assert collider in [each.edges for each in doubted.completions()] and derive(doubted).questions
