"""What pydot and igraph lose on the way. The graphs here are built as those tools leave them."""

import networkx as nx
import pytest

from graphreg import CausalGraph, GraphFileError, from_networkx, load_graph, parse_graph, save_graph
from graphreg.graph.formats.attributes import join_columns
from graphreg.graph.formats.dot_graph import quote

EDGES = [("e", "x"), ("y", "x"), ("e", "y")]


@pytest.mark.parametrize(
    "defaults",
    [
        {"edge": {"dir": "both", "style": "dashed"}},
        {"edge": {"dir": '"back"'}},
        {"edge": {"style": "invis"}},
        {"edge": {"dir": "none"}},
        {"node": {"latent": "true"}},
        {"node": {"atomic": "true"}, "edge": {"color": "gray"}},
    ],
)
def test_a_dot_default_of_unknown_reach_is_refused(defaults):
    with pytest.raises(GraphFileError, match=rf"the DOT default {next(iter(defaults))} \[.*load_graph"):
        from_networkx(nx.MultiDiGraph(EDGES, **defaults))


def test_defaults_that_mean_nothing_or_whose_reach_is_known_are_read():
    layout = nx.MultiDiGraph(EDGES, node={"shape": "box"}, edge={"style": "dashed", "dir": "forward"})
    assert from_networkx(layout) == CausalGraph(EDGES)
    assert from_networkx(nx.DiGraph([("x", "e")], edge_default={"dir": "back"})) == CausalGraph([("e", "x")])
    scoped = nx.MultiDiGraph([("e", "x", {"dir": ""}), ("e", "y", {})], edge={"dir": "both"})
    assert from_networkx(scoped) == CausalGraph([("e", "x")], confounded=[("e", "y")])


@pytest.mark.parametrize("columns", [("a", "b"), ("a, b",), ("a, b", 'c "d"'), ("['a']",)])
@pytest.mark.parametrize("spell", [str, quote])
def test_columns_and_kinds_are_read_with_and_without_the_quotes_of_pydot(columns, spell):
    kinds = dict.fromkeys(columns, "id")
    held = nx.MultiDiGraph(EDGES, graph={"kinds": spell(join_columns([f"{column}=id" for column in columns]))})
    held.nodes["x"]["columns"] = spell(join_columns(list(columns)))
    graph = from_networkx(held)
    assert (graph.node("x").columns, dict(graph.kinds)) == (columns, kinds)


@pytest.mark.parametrize("write", [nx.write_gml, nx.write_graphml])
@pytest.mark.parametrize("roles", [{}, {"e": "environment", "y": "label"}])
def test_a_graph_in_which_no_node_is_observed_is_refused(write, roles, tmp_path):
    held, path = nx.DiGraph(EDGES), tmp_path / f"graph.{write.__name__.removeprefix('write_')}"
    nx.set_node_attributes(held, False, "observed")
    nx.set_node_attributes(held, roles, "role")
    write(held, path)
    with pytest.raises(GraphFileError, match=r"every node has observed=false.*igraph"):
        load_graph(path)


def test_a_graph_that_is_declared_all_latent_still_loads(tmp_path):
    graph = parse_graph("nodes: {a: latent, b: latent}\nedges: [a -> b]")
    save_graph(graph, tmp_path / "graph.gml")
    assert load_graph(tmp_path / "graph.gml") == graph
