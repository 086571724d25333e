"""Work is counted in the lines of graphreg that run, which no machine's speed changes."""

import sys

import pytest

import graphreg
from experiments.benchmarks.graph_speed import wide_graphs
from graphreg import CausalGraph, Node
from tests.graph.oracles import is_declared, is_open


def behind_a_collider(width):
    """Each x would open e -> w <- u -> x <- y."""
    edges = [("e", "w"), ("u", "w"), ("w", "y"), *((parent, f"x{n}") for n in range(width) for parent in "uy")]
    return CausalGraph(edges, nodes=[Node("u", "latent")])


def shapes(width):
    middle = [f"x{number}" for number in range(width)]
    layers = [edge for x in middle for edge in (("y", x), (x, f"z{x}"), ("e", f"z{x}"))]
    unseen = [edge for x in middle for edge in (("e", x), (x, "y"), (f"z{x}", x), (f"z{x}", "y"))]
    return wide_graphs(width) | {
        "two layers": CausalGraph(layers),
        "unseen": CausalGraph(unseen, nodes=[Node(x, "unseen") for x in middle]),
        "behind a collider": behind_a_collider(width),
    }


def lines_run(graph):
    count, before = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        objective = graphreg.derive(graph)
        objective.reasons, objective.rejected, objective.adaptation  # noqa: B018
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("shape", shapes(1))
def test_three_times_the_features_take_three_times_the_work(shape):
    assert lines_run(shapes(180)[shape]) < 3.3 * lines_run(shapes(60)[shape])


def test_each_of_many_refused_features_has_the_path_that_it_would_open():
    graph = behind_a_collider(60)
    refused = [reason for reason in graphreg.derive(graph).reasons if reason.action == "drop"]
    assert len(refused) == 60
    for reason in refused:
        assert (reason.path.nodes[0], reason.path.nodes[-1]) == ("e", "y") and is_declared(graph, reason.path)
        assert is_open(graph, reason.path, {"w", reason.node}) and not is_open(graph, reason.path, {"w"})
