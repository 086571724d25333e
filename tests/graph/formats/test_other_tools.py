import json

import pytest

import graphreg


def test_dagitty_s_graphs_give_its_edges_latents_and_independences(shared):
    folder = shared / "cases" / "dagitty"
    truths = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    del truths["test_small_mixed"]
    assert len(truths) == 16
    for name, truth in truths.items():
        graph = graphreg.load_graph(folder / f"{name}.dagitty")
        assert {node.name for node in graph.nodes} == set(truth["nodes"])
        assert set(graph.edges) == {(a, b) for a, arrow, b in truth["edges"] if arrow == "->"}
        assert set(graph.confounded) == {(min(a, b), max(a, b)) for a, arrow, b in truth["edges"] if arrow != "->"}
        assert set(graph.with_role("latent")) == set(truth["latent"])
        assert not truth["outcome"] or [graph.label] == truth["outcome"]
        for a, b, given in truth.get("minimal_implications", []):
            assert graph.d_separated(a, b, given)
        assert not any(graph.d_separated(a, b) for a, b in graph.edges)


def test_dagitty_s_separation_cases(shared):
    for case in json.loads((shared / "cases" / "dagitty" / "dsep_cases.json").read_text(encoding="utf-8")):
        graph = graphreg.parse_graph("dag { " + "; ".join(map(" ".join, case["edges"])) + " }")
        assert bool(graph.d_separated(case["x"], case["y"], case["z"])) != case["connected"]


def test_dagitty_s_undirected_edges_are_unsure(shared):
    graph = graphreg.load_graph(shared / "cases" / "dagitty" / "test_small_mixed.dagitty")
    assert "--" in {edge.arrow for edge in graph.unsure}


def test_dagitty_s_marks_in_full_and_by_letter():
    full = graphreg.parse_graph('dag { bb="0,0,1,1" a [exposure,pos="0,1"] b [outcome] c [latent] a -> {b c} }')
    assert full == graphreg.parse_graph("dag{a[e] b[o] c[u] a->{b c}}")
    assert (full.label, full.features, full.with_role("latent")) == ("b", ("a",), ("c",))


@pytest.mark.parametrize(
    "text",
    [
        'graph[directed 1 node[id "e" label "e"]node[id "y" label "y"] node[id "U" label "U" observed "no"]'
        'edge[source "U" target "e"]edge[source "U" target "y"]]',
        'Creator "yFiles"\nVersion "2.2"\ngraph\n[\n\tdirected\t1'
        "\n\tedge [ source 2 target 0 ] edge [ source 2 target 1 ]"
        '\n\tnode [ id 0 label "e" graphics [ x -1.5e3 fill "#FFCC00" ] ] # a comment\n'
        '\tnode [ id 1 label "&#121;" ] node [ id 2 label "U" role "latent" ]\n]',
        'digraph { U [label="Unobserved Confounders", observed="no"]; U -> e; U -> y }',
    ],
    ids=["DoWhy GML", "yEd GML", "DoWhy DOT"],
)
def test_one_graph_as_other_tools_write_it(text):
    assert graphreg.parse_graph(text) == graphreg.parse_graph("dag { U [latent]; e <- U -> y }")


def test_no_attribute_of_graphviz_is_taken_for_a_misspelling():
    attributes = """area arrowhead arrowsize arrowtail bb bgcolor center charset class clusterrank color colorscheme
    comment compound concentrate constraint decorate dim distortion dpi edgetooltip fillcolor fixedsize fontcolor
    fontname fontsize forcelabels gradientangle group headlabel height href id image imagescale label labelangle
    labeldistance labelfloat labeljust labelloc landscape layer layers layerselect layout len levels lhead lp ltail
    margin minlen mode model newrank nodesep nojustify normalize ordering orientation outputorder overlap pack pad page
    pencolor penwidth peripheries pin pos quantum rank rankdir ranksep ratio rects regular resolution root rotate
    rotation samehead scale searchsize sep shape sides size skew splines start style stylesheet taillabel target tooltip
    truecolor URL vertices viewport weight width xlabel xlp z"""
    for key in attributes.split():
        text = f"digraph {{ {key}=1; e [{key}=1]; e -> y [{key}=1] }}"
        assert graphreg.parse_graph(text) == graphreg.CausalGraph([("e", "y")])
