"""One graph as each tool exports it. The texts keep the habits of causal-learn 0.1.4, igraph 1.0, Tetrad and yEd."""

import networkx as nx
import pytest

import graphreg
from graphreg import CausalGraph, GraphFileError, Node, from_networkx, parse_graph
from graphreg.render.drawing.engine import parsed
from graphreg.scm.files.pgmpy_models import pgmpy
from tests.graph.oracles import random_graph

EDGES = [("e", "my photo"), ("y", "my photo"), ("mood", "y"), ("mood", "e")]
GRAPH = CausalGraph(EDGES, nodes=[Node("mood", "latent")])
ENDS = "[dir=both, arrowtail=none, arrowhead=normal]"
CAUSAL_LEARN = f"""digraph {{ dpi=200; 0 [label=e]; 1 [label="my photo"]; 2 [label=y]; 3 [label=mood, shape=square];
0 -> 1 {ENDS}; 2 -> 1 {ENDS}; 3 -> 2 {ENDS}; 0 -> 3 [dir=both, arrowtail=normal, arrowhead=none] }}"""
TETRAD = """Graph Nodes:\ne;my photo;y;(mood)\n\nGraph Edges:
1. e --> my photo dd nl\n2. my photo <-- y\n3. mood --> y [mood --> y]:0.9000;[no edge]:0.1000;\n4. mood --> e
5. e ... y [no edge]:0.8000;[e o-o y]:0.2000;\n\nGraph Attributes:\nBIC: -10.5\n\nGraph Node Attributes:\nBIC: [e: -2.5]
"""
ROLES = {"e": "None", "my photo": "None", "y": "None", "mood": "latent"}
PAIRS = [(0, 1), (2, 1), (3, 2), (3, 0)]


def each(template, rows):
    return "\n".join(template.format(*row) for row in rows)


NUMBERED = [(number, name, role) for number, (name, role) in enumerate(ROLES.items())]
YED_NODE = '<node id="{}"><data key="d6"><y:ShapeNode><y:NodeLabel>{}<y:LabelModel/></y:NodeLabel></y:ShapeNode></data>'
YED_EDGE = (
    '<edge source="{}" target="{}"><data key="d9"><y:Edge><y:Arrows source="{}" target="{}"/></y:Edge></data></edge>'
)
EXPORTS = {
    "causal-learn": CAUSAL_LEARN,
    "causal-learn, laid out": parsed(CAUSAL_LEARN).draw(format="xdot", prog="dot").decode(),
    "causal-learn, with a role added": CAUSAL_LEARN.replace("label=e", "label=e, role=environment"),
    "Tetrad": TETRAD,
    "Tetrad's command": "====\nAlgorithm Parameters:\nalpha: 0.05\n\n" + TETRAD.replace(";my photo;y;", ",my photo,y,"),
    "igraph DOT": "digraph {" + each('{} [name="{}"\nrole={}];', NUMBERED) + each("{} -> {} [weight=NaN]", PAIRS) + "}",
    "igraph GML": 'Creator "igraph"\ngraph\n[ directed 1 '
    + each('node [ id {} name "{}" role "{}" ]', NUMBERED)
    + each("edge [ source {} target {} ]", PAIRS)
    + "]",
    "igraph GraphML": '\n<?xml version="1.0"?><graphml>'
    '<key id="v_name" for="node" attr.name="name" attr.type="string"/>'
    '<key id="v_role" for="node" attr.name="role" attr.type="string"/><graph id="G" edgedefault="directed">'
    + each('<node id="n{}"><data key="v_name">{}</data><data key="v_role">{}</data></node>', NUMBERED)
    + each('<edge source="n{}" target="n{}"/>', PAIRS)
    + "</graph></graphml>",
    "yEd GraphML": '<graphml><key id="d1" for="node" attr.name="role"><default/></key><graph edgedefault="directed">'
    + each(YED_NODE + "</node>", [("n0", "e"), ("n1", "my\nphoto")])
    + YED_NODE.format("n2", "A group")
    + '<graph edgedefault="directed">'
    + each(YED_NODE + '<data key="d1">{}</data></node>', [("n2::n0", "y", ""), ("n2::n1", "mood", "latent")])
    + YED_EDGE.format("n2::n1", "n2::n0", "none", "standard")
    + "</graph></node>"
    + each(YED_EDGE, [("n0", "n1", "none", "delta"), ("n2::n0", "n1", "none", "standard")])
    + YED_EDGE.format("n0", "n2::n1", "standard", "none")
    + "</graph></graphml>",
    "yEd GML": "graph [ directed 1 "
    + each('node [ id {} label "{}" role "{}" ]', NUMBERED).replace(' role "None"', "")
    + each('edge [ source {1} target {0} graphics [ sourceArrow "standard" ] ]', PAIRS)
    + "]",
}
WRITERS = {
    "DOT": lambda graph: nx.nx_agraph.to_agraph(graph).string(),
    "GML": lambda graph: "\n".join(nx.generate_gml(graph, stringizer=str)),
    "GraphML": lambda graph: "\n".join(nx.generate_graphml(graph)),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_is_the_graph_that_its_tool_held(tool):
    assert parse_graph(EXPORTS[tool]) == GRAPH


@pytest.mark.parametrize("format", WRITERS)
def test_what_networkx_and_pgmpy_write(format):
    write, base = WRITERS[format], pgmpy("base")
    plain = nx.DiGraph(EDGES)
    nx.set_node_attributes(plain, {name: name == "mood" for name in plain}, "latent")
    assert parse_graph(write(plain)) == GRAPH
    mixed = base.ADMG(directed_ebunch=EDGES[:2], bidirected_ebunch=[("e", "y")])
    assert parse_graph(write(mixed)) == CausalGraph(EDGES[:2], confounded=[("e", "y")])
    for outcomes in ({"my photo"}, {"my photo", "e"}) if format != "GraphML" else ():  # GraphML holds no sets
        dag = base.DAG(EDGES, latents={"mood"}, exposures={"e", "mood"}, outcomes=outcomes)
        label = "my photo" if len(outcomes) == 1 else "y"
        assert parse_graph(write(dag)) == graphreg.from_pgmpy(dag) == GRAPH.with_roles(label=label)


def test_igraph_s_copy_of_a_graphml_file_has_the_old_ids_as_data():
    copy = EXPORTS["igraph GraphML"].replace('attr.name="name"', 'attr.name="id"').replace(">None<", "><")
    assert parse_graph(copy) == GRAPH


def test_a_list_of_columns_survives_networkx_s_dot():
    graph = GRAPH.replace(Node("my photo", columns=("red, dark", "blue")), Node("e", "environment", "['a']"))
    assert parse_graph(WRITERS["DOT"](graphreg.to_networkx(graph))) == parse_graph(graphreg.dump_graph(graph, "dot"))
    assert parse_graph(graphreg.dump_graph(graph, "dot")) == graph


def test_a_file_means_the_same_once_networkx_has_read_it():
    for graph in map(random_graph, range(20)):
        assert from_networkx(nx.nx_agraph.from_agraph(parsed(graphreg.dump_graph(graph, "dot")))) == graph
        assert from_networkx(nx.parse_graphml(graphreg.dump_graph(graph, "graphml"))) == graph
    assert from_networkx(nx.nx_agraph.from_agraph(parsed(CAUSAL_LEARN)), environment=0, label="y") == GRAPH
    assert from_networkx(nx.parse_graphml(EXPORTS["igraph GraphML"].strip())) == GRAPH


@pytest.mark.parametrize(
    "nodes",
    [
        "0 [label=same]; 1 [label=same]",
        "0 [label=<<b>a</b>>]; 1 [label=<b>]",
        'node [label="\\N"]; 0; 1',
        "0 [label=Year, role=feature]; 1 [label=Bought]",
        "0 [label=Year]; 1 [label=Bought]; x [label=Photo]",
    ],
)
def test_a_label_that_is_a_caption_names_no_node(nodes):
    graph = parse_graph(f"digraph {{ {nodes}; 0 -> 1 }}", environment=0, label=1)
    assert (graph.edges, graph.environment, graph.label) == ((("0", "1"),), "0", "1")


def test_dagitty_s_target_is_the_label_unless_that_is_taken():
    assert parse_graph("dag { a [source] b [target] a -> b }").label == "b"
    assert parse_graph("dag { a [outcome] b [target] a -> b }").label == "a"
    assert parse_graph("digraph { b [target=_blank] a -> b }").label is None


def test_pgmpy_s_unquoted_names_are_refused():
    with pytest.raises(GraphFileError, match='line 2: each word of "e -> my photo" would be a node'):
        parse_graph(pgmpy("base").DAG(EDGES).to_dagitty())


def graphml(body, default="directed"):
    return f'<graphml><graph edgedefault="{default}"><node id="a"/><node id="b"/>\n{body}</graph></graphml>'


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("digraph {\n a -> b [arrowtail=none, arrowhead=odot] }", 2, "circle"),
        ("digraph {\n a -> b [dir=both, arrowtail=diamond] }", 2, "arrowtail=none"),
        ("digraph {\n a [roles=latent] }", 2, 'Did you mean "role"'),
        ("Graph Nodes:\nage;b\nGraph Edges:\n1. b --> aeg", 4, 'Did you mean "age"'),
        ("Graph Nodes:\na;b\nGraph Edges:\n1. a -> b", 4, "not an edge"),
        ("Graph Nodes:\na;b\n1. a --> b", None, "Graph Edges:"),
        ("Graph Nodes:\na\nGraph Edges:\nGraph Nodes:\nb", 4, "second graph"),
        (graphml('<edge source="a" target="b"/>', "undirected"), 2, "no direction"),
        (graphml('<edge source="a" target="b" directed="false"/>'), 2, "no direction"),
        (graphml('<edge source="a" target="c"/>'), 2, 'no node has the id "c"'),
        (graphml('<edge source="a"/>'), 2, "no target"),
        (graphml('<egde source="a" target="b"/>'), 2, 'Did you mean "edge"'),
        (graphml('<node id="c"><edge source="a" target="b"/></node>'), 2, "Move it"),
        (graphml('<node id="a"/>'), 2, "line 1 has this id"),
        (graphml("<hyperedge/>"), 2, "hyperedge"),
        (graphml('<node id="R&D"/>'), 2, "&amp;"),
        (graphml("<a>" * 60), 2, "levels deep"),
        ('<!DOCTYPE graphml [\n<!ENTITY a "b">]>' + graphml(""), 2, "entity"),
        ("<gexf/>", 1, "<gexf>"),
        ("*vertices 2", None, "Pajek"),
        ('{"directed": true, "nodes": []}', None, "node-link"),
    ],
)
def test_what_is_no_causal_graph_is_refused_at_its_line(text, line, message):
    with pytest.raises(GraphFileError) as caught:
        parse_graph(text)
    assert caught.value.line == line and message in caught.value.cause


def test_a_folder_takes_graphml_but_not_as_a_double(tmp_path):
    for name in ("ana.yaml", "ana.graphml", "bo.graphml"):
        graphreg.save_graph(GRAPH.replace(name=name.split(".")[0]), tmp_path / name)
    assert [graph.source[-7:] for graph in graphreg.load_graphs(tmp_path).values()] == ["na.yaml", "graphml"]


def test_gml_is_read_as_its_tool_draws_it():
    nodes = 'node [ id 0 label "a" gid 2 ] node [ id 1 label "b" gid 2 ] node [ id 2 label "Frame" isGroup 1 ]'
    text = f'graph [ directed 1 {nodes} edge [ source 0 target 1 graphics [ arrow "%s" ] ] ]'
    assert parse_graph(text % "first") == parse_graph("edges: [b -> a]")
    assert parse_graph(text % "both") == parse_graph("edges: [a <-> b]")
    with pytest.raises(GraphFileError, match='"1node" is read as the value of directed'):
        parse_graph("graph [ directed 1node [ id 0 ] ]", format="gml")


@pytest.mark.parametrize("mark", ["DIR=back", "dir=BACK"])
def test_a_direction_that_graphviz_ignores_is_refused(mark):
    with pytest.raises(GraphFileError, match="dir"):
        parse_graph(f"digraph {{ a -> b [{mark}] }}")
