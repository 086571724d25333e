import re
from itertools import pairwise

import networkx as nx
import pygraphviz
import pytest
from click.testing import CliRunner

import graphreg
from graphreg import CausalGraph, Node
from graphreg.cli import main
from graphreg.graph.formats import from_networkx, to_networkx
from graphreg.scm.files.pgmpy_models import from_pgmpy, pgmpy, to_pgmpy
from tests.codes import warned
from tests.graph.oracles import AWKWARD_NAMES, awkward_graph, expanded, random_graph

pytestmark = pytest.mark.filterwarnings("ignore:dagitty cannot")
FORMATS = ["yaml", "dot", "dagitty", "gml", "graphml"]
ODD_ROLES = CausalGraph(
    [("y", "e"), ("x_bar", "year")],
    nodes=[
        Node("y"),
        Node("e", "label"),
        Node("x_bar"),
        Node("year", "environment", ("a\nb", "c\td"), ordered=True),
        "alone",
    ],
)
GRAPHS = [ODD_ROLES, awkward_graph(), *(awkward_graph([name]) for name in AWKWARD_NAMES), *map(random_graph, range(40))]


@pytest.mark.parametrize("format", FORMATS)
def test_text_reads_back_as_the_same_graph_with_its_name(format):
    for graph in GRAPHS:
        copy = graphreg.parse_graph(graphreg.dump_graph(graph, format))
        assert (copy, copy.name) == (graph, graph.name)


@pytest.mark.parametrize(("there", "back"), [(to_networkx, from_networkx), (to_pgmpy, from_pgmpy)])
def test_objects_convert_back_to_the_same_graph(there, back):
    for graph in GRAPHS:
        copy = back(there(graph))
        assert (copy, copy.name) == (graph, graph.name)


def test_networkx_reads_our_gml_and_we_read_its():
    for graph in GRAPHS:
        assert from_networkx(nx.parse_gml(graphreg.dump_graph(graph, "gml"))) == graph
    for graph in map(random_graph, range(40)):
        graph = graph.replace(Node("e", "environment", "year"), Node("y", "label", ("a", "b")))
        assert graphreg.parse_graph("\n".join(nx.generate_gml(to_networkx(graph)))) == graph


def test_graphviz_reads_our_dot_with_as_many_nodes_and_edges():
    for graph in GRAPHS:
        theirs = pygraphviz.AGraph().from_string(graphreg.dump_graph(graph, "dot"))
        assert (len(theirs), theirs.number_of_edges()) == (len(graph.nodes), len(graph.edges + graph.confounded))


def test_converted_graphs_keep_their_confounding():
    for graph in map(random_graph, range(40)):
        assert nx.is_isomorphic(to_networkx(graph), expanded(graph))
        dag = to_pgmpy(graph)
        assert len(dag.latents) == len(graph.with_role("latent")) + len(graph.confounded) and dag.outcomes == {"y"}


def test_pgmpy_s_latents_outcome_and_bidirected_edges_are_read():
    base = pgmpy("base")
    dag = base.DAG([("u", "a"), ("u", "b"), (1, "a")], latents={"u"}, outcomes={"b"})
    graph = from_pgmpy(dag, environment=1)
    assert (graph.environment, graph.label, graph.with_role("latent")) == ("1", "b", ("u",))
    mixed = base.ADMG(directed_ebunch=[("e", "x"), ("x", "y")], bidirected_ebunch=[("e", "y")])
    assert from_pgmpy(mixed) == graphreg.parse_graph("dag { e -> x -> y; e <-> y }")


def test_a_confounder_that_gained_an_edge_stays_a_node():
    converted = to_networkx(graphreg.parse_graph("dag { e -> x -> y; e <-> y }"))
    converted.add_edge("U1", "x")
    assert from_networkx(converted) == graphreg.parse_graph("dag { U1 [latent]; e -> x -> y; U1 -> {e x y} }")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: nx.Graph([("a", "b")]), "no direction"),
        (lambda: pgmpy("base").PDAG(undirected_ebunch=[("a", "b")]), "no direction"),
        (lambda: nx.DiGraph([("a", "b"), ("b", "a")]), "cycle"),
        (lambda: nx.DiGraph([(1, "a"), ("1", "b")]), "two nodes have the name"),
    ],
)
def test_an_object_that_is_no_causal_graph_is_refused(build, message):
    with pytest.raises(graphreg.GraphFileError, match=message):
        from_networkx(build())


@pytest.mark.parametrize(
    ("name", "message"), [("a\\b", "backslash"), ("node", '"node"'), ("constructor", "take a node")]
)
def test_dagitty_is_told_what_it_cannot_hold(name, message):
    with warned("graph-file", match=message):
        graphreg.dump_graph(awkward_graph([name]), "dagitty")


def test_dagitty_s_header_holds_at_most_a_plain_word():
    for graph in GRAPHS:
        assert re.match(r"dag( \w+)? \{\n", graphreg.dump_graph(graph, "dagitty"), re.ASCII)


def test_the_command_converts_through_every_format(graphs, tmp_path):
    files = [graphs / "heart.yaml", *(tmp_path / f"heart.{suffix}" for suffix in reversed(FORMATS))]
    for source, target in pairwise(files):
        assert CliRunner().invoke(main, ["convert", str(source), str(target)]).exit_code == 0
        assert graphreg.load_graph(target) == graphreg.load_graph(files[0])
    for target, message in ((tmp_path / "heart.png", "suffix"), (files[-1], "would be lost")):
        result = CliRunner().invoke(main, ["convert", str(files[-1]), str(target)])
        assert result.exit_code == 2 and message in result.stderr
