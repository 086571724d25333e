import pickle

import pytest

from graphreg import CausalGraph, GraphFileError, GraphregError, Node


def test_graphs_are_values_whatever_their_name_and_order():
    one = CausalGraph([("e", "x"), ("x", "y")], confounded=[("e", "y")], name="one")
    other = CausalGraph([("x", "y"), (" e", "x ")], confounded=[("y", "e")], name="other")
    assert one == other == pickle.loads(pickle.dumps(one))
    assert len({one, other, one.replace(Node("x", atomic=True)), one.replace(Node("x", columns="a"))}) == 3


def test_both_spellings_of_an_accent_are_one_node():
    graph = CausalGraph([("e", "caf\u00e9"), ("cafe\u0301", "y")])
    assert graph.features == ("caf\u00e9",)
    assert "cafe\u0301" in graph
    assert graph.d_separated("e", "y", given="cafe\u0301")


def test_a_declared_role_wins_over_a_default():
    graph = CausalGraph([("e", "y"), ("year", "x̄")], nodes=[Node("year", "environment")])
    assert (graph.environment, graph.label, graph.features) == ("year", "y", ("e",))
    assert graph.with_role("unseen") == ("x̄",)
    assert graph.with_roles(environment="e").features == ("year",)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: CausalGraph([("a", "b"), ("b", "c"), ("c", "a")]), "cycle: a -> b -> c -> a"),
        (lambda: CausalGraph([("a", "a")]), "cycle: a -> a"),
        (lambda: CausalGraph(confounded=[("a", "a")]), "to itself"),
        (lambda: CausalGraph(["ex"]), "not a pair of names"),
        (lambda: CausalGraph([(0, 1)]), "not a pair of names"),
        (lambda: CausalGraph([(" ", "a")]), "empty name"),
        (lambda: CausalGraph([("a\nb", "c")]), r"U\+000A"),
        (lambda: CausalGraph([("s", "a")], nodes=[Node("s", "selection")]), "has the child a"),
        (lambda: CausalGraph(nodes=[Node("a", "label"), Node("b", "label")]), "a and b have the role label"),
        (lambda: Node("a", "lable"), 'Did you mean "label"'),
    ],
)
def test_a_malformed_graph_is_refused_by_an_error_that_can_cross_processes(build, message):
    with pytest.raises(GraphFileError, match=message) as caught:
        build()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_query_names_its_fault():
    graph = CausalGraph([("e", "price"), ("price", "y")])
    with pytest.raises(GraphregError, match='Did you mean "price"'):
        graph.d_separated("e", "pirce")
    with pytest.raises(GraphregError, match="e stands in two places"):
        graph.d_separated("e", "y", given="e")
    with pytest.raises(GraphregError, match="cannot be both"):
        graph.with_roles(environment="price", label="price")
