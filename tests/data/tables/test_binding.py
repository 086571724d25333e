import pytest

from graphreg.data.tables import as_table, bind, expected_columns, find_column
from graphreg.errors import DataError
from graphreg.graph import CausalGraph, Node


def table(*names):
    return as_table({name: [0] for name in names})


def graph(**columns):
    nodes = [Node(name, columns=patterns, line=4) for name, patterns in columns.items()]
    return CausalGraph([("e", "x_bar"), ("x_bar", "y")], nodes=nodes, source="shopper.yaml")


def test_patterns_bind_in_natural_order_whatever_the_case():
    bound = bind(graph(x=["photo_*", "Cafe\u0301 [EUR]"]), table("photo_10", "Photo_2", "CAFÉ  [eur]", "Y"), ["x", "y"])
    assert bound == {"x": ("Photo_2", "photo_10", "CAFÉ  [eur]"), "y": ("Y",)}


def test_an_exact_spelling_wins():
    bound = bind(graph(a=["x*"], b=["X*"]), table("x1", "X1", "y", "Y"), ["a", "b", "y"])
    assert bound == {"a": ("x1",), "b": ("X1",), "y": ("y",)}


def test_a_nodes_own_name_is_no_pattern():
    assert bind(CausalGraph([("a*", "y")]), table("a*", "ab"), ["a*"]) == {"a*": ("a*",)}
    with pytest.raises(DataError, match="does not have"):
        bind(CausalGraph([("a*", "y")]), table("ab"), ["a*"])


def test_an_unseen_node_may_be_absent_but_still_claims_its_column():
    assert bind(graph(x=["x_*"]), table("x_1"), ["x", "x_bar"]) == {"x": ("x_1",), "x_bar": ()}
    with pytest.raises(DataError, match='claims the column "x_bar", and so does node x'):
        bind(graph(x=["x_*"]), table("x_1", "x_bar"), ["x"])


def test_a_missing_column_suggests_the_nearest():
    with pytest.raises(DataError, match=r'shopper.yaml:4: node x names the column "pirce".*Did you mean "price"'):
        bind(graph(x=["pirce"]), table("price"), ["x"])


def test_an_ambiguous_name_is_refused():
    with pytest.raises(DataError, match="could be any of"):
        bind(graph(x=["price"]), table("Price", "PRICE"), ["x"])
    with pytest.raises(DataError, match="could be any of"):
        find_column(table("User", "USER"), "user", "--by")


def test_expected_columns():
    assert expected_columns({"a": graph(x=["p_*"])}) == ["e", "p_*", "x_bar", "y"]


def test_a_node_without_a_column_may_be_a_forgotten_latent():
    with pytest.raises(DataError, match="If nobody measured mood, mark it in the graph with `role: latent`"):
        bind(CausalGraph([("mood", "y")]), table("y"), ["mood"])
