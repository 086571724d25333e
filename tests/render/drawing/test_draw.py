import itertools
from xml.etree import ElementTree

import graphviz
import pygraphviz
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

import graphreg
from graphreg.cli import main
from graphreg.render.drawing import draw
from graphreg.render.drawing.style import ACCENT
from tests.graph.oracles import AWKWARD_NAMES, awkward_graph, random_graph

SVG = "{http://www.w3.org/2000/svg}"


def texts(picture):
    return [text.text.replace("\u00a0", " ") for text in ElementTree.fromstring(picture.render()).iter(f"{SVG}text")]


def parsed(picture):
    return pygraphviz.AGraph().from_string(picture.dot)


def stressed(picture):
    graph = parsed(picture)
    return {tuple(map(str, edge)) for edge in graph.edges() if edge.attr["color"] == ACCENT and edge[0][0] != " "}


def assert_legible(picture):
    """Graphviz's own sizes, for each node with its label: none overlaps another, or leaves the page."""
    graph = parsed(picture)
    for node in graph.nodes():
        node.attr["fixedsize"] = "false"
    places = {node: complex(*map(float, node.attr["pos"].split(","))) for node in graph.nodes() if node.attr["label"]}
    graph.layout("nop2")
    halves = {node: complex(float(node.attr["width"]), float(node.attr["height"])) * 36 for node in places}
    for node, place in places.items():
        low, high = place - halves[node], place + halves[node]
        assert min(low.real, low.imag) >= 0 and high.real <= picture.width and high.imag <= picture.height
    for a, b in itertools.combinations(places, 2):
        apart, needed = places[a] - places[b], halves[a] + halves[b]
        assert abs(apart.real) >= needed.real or abs(apart.imag) >= needed.imag, (a, b)


@pytest.fixture
def shopper(graphs):
    return graphreg.load_graph(graphs / "shopper.yaml")


@pytest.fixture
def figure_1(graphs):
    return graphreg.load_graphs(sorted(graphs.glob("fig1*")))


def test_no_label_overlaps_or_is_clipped(graphs, figure_1):
    for graph in [*graphreg.load_graphs(graphs).values(), awkward_graph(AWKWARD_NAMES[16:])]:
        assert_legible(draw(graph))
    assert_legible(draw(figure_1))
    for seed in range(12):
        assert_legible(draw(random_graph(seed, largest=11), view="beliefs"))


def test_the_picture_carries_the_objective_its_reasons_and_a_legend(shopper):
    shown = texts(draw(shopper))
    assert {"shopper", "x̄", "e → x̄ → y", "penalize", "drop", "environment", "label", "unseen"} <= set(shown)
    assert "MMD²(φ(r, x) in k, φ(r, x) elsewhere | y)" in "".join(shown) and "x_bar" not in "".join(shown)


def test_roles_differ_by_shape_and_actions_by_more_than_colour():
    text = "dag { u [latent]; s [selected]; d [atomic]; y -> {k p d u}; e -> {p d x_bar s}; e <-> y }"
    graph = parsed(draw(graphreg.parse_graph(text)))
    assert len({graph.get_node(name).attr["shape"] for name in ("e", "y", "k", "x_bar", "u", "s")}) == 6
    assert len({graph.get_node(name).attr["penwidth"] for name in "kpd"}) == 3
    for name, action in zip("kpd", ("keep", "penalize", "drop"), strict=True):
        assert action in graph.get_node(name).attr["label"]
    assert (graph.get_edge("e", "y").attr["style"], graph.get_edge("e", "y").attr["dir"]) == ("dashed", "both")


def test_why_stresses_exactly_the_deciding_path(shopper):
    assert stressed(draw(shopper)) == set()
    assert stressed(draw(shopper, why="x")) == {("e", "x")}
    assert stressed(draw(shopper, why="x̄")) == stressed(draw(shopper, why="x_bar")) == {("e", "x_bar"), ("x_bar", "y")}
    for graph in map(random_graph, range(12)):
        for reason in graphreg.derive(graph).reasons[:1]:
            walked = {frozenset(pair) for pair in itertools.pairwise(reason.path.nodes)}
            picture = draw(graph, why=reason.node)
            assert set(map(frozenset, stressed(picture))) == walked
            assert graphreg.parse_graph(picture.dot) == graph


@pytest.mark.parametrize(
    "text",
    [
        "edges: [e -> x -> y]\nmaybe: [e -> y, x <-> y]",
        "edges: [e -> x -> y]\nkinds: {x: id, 'a, \\b': text}",
        "edges: [e -> x -- y]\nequivalence_class: true",
        "nodes: {n: nuisance}\nedges: [x -> y, n <-> x, n -> y]",
    ],
)
def test_a_dot_picture_reads_back_with_its_doubts_kinds_and_cut_edges(text):
    graph = graphreg.parse_graph(text)
    assert graphreg.parse_graph(draw(graph).dot) == graph


def test_beliefs_stand_beside_the_data_graph(shopper):
    assert stressed(draw(shopper, view="beliefs")) == {("1: x_bar", "1: y"), ("2: e", "2: y")}


def test_a_population_counts_its_users_and_keeps_nodes_in_place(figure_1):
    held = ["fig1b_skeptic"] * 1200 + ["fig1b_believer"] * 3 + ["fig1a_causal"]
    del figure_1["fig1a_anticausal"]
    picture = draw(graphreg.partition(figure_1, users={str(user): name for user, name in enumerate(held)}))
    counts = [text.split(" ·")[0] for text in texts(picture) if " user" in text]
    assert counts == ["1,204 users in 3 partitions", "1,200 users", "3 users", "1 user"]
    assert stressed(picture) == {("1: r", "1: x"), ("2: x", "2: r")}
    graph = parsed(picture)
    places = {node: complex(*map(float, node.attr["pos"].split(","))) for node in graph.nodes()}
    for panel, name in itertools.product("23", "xry"):
        assert places[f"{panel}: {name}"] - places[f"{panel}: e"] == pytest.approx(
            places[f"1: {name}"] - places["1: e"], abs=0.05
        )


def test_a_partition_is_set_apart_from_those_with_the_same_nodes(graphs):
    picture = draw([*sorted(graphs.glob("fig1b_*")), *sorted(graphs.glob("fig5_*"))])
    assert stressed(picture) == {("1: x", "1: r"), ("2: r", "2: x"), ("3: x_sp", "3: r"), ("4: r", "4: x_sp")}


def test_a_node_lists_its_columns(shopper):
    wide = graphreg.Node("r", columns=("<b>a</b>", "c" * 99, "two\nlines", "d", "f"))
    picture = draw(shopper.replace(graphreg.Node("x", columns=("photo_*", "price")), wide))
    assert {"photo_*", "price", "<b>a</b>", "c" * 27 + "…", "two lines", "and 2 more"} <= set(texts(picture))
    assert_legible(picture)


def test_partitions_with_the_same_edges_say_what_differs(shopper):
    other = shopper.replace(graphreg.Node("r", atomic=True), name="other")
    assert "declares r in its own way" in texts(draw([shopper, other]))


def test_a_pooled_panel_dots_the_edges_that_only_some_hold(figure_1):
    graph = parsed(draw(graphreg.partition(figure_1, grouping="pooled")))
    assert (graph.get_edge("x", "r").attr["style"], graph.get_edge("e", "x").attr["style"]) == ("dotted", "")


def test_graphs_without_an_objective_still_draw(shopper):
    bare = graphreg.parse_graph("dag bare { a -> b }")
    assert {"a", "b"} <= set(texts(draw(bare))) & set(texts(draw(bare, view="beliefs"))) & set(
        texts(draw([bare, shopper]))
    )
    refused = graphreg.parse_graph("dag { s [selected]; e -> x -> y; {e x y} -> s }")
    assert "causal · no valid penalty" in texts(draw(refused))


def test_names_stay_text(capfd):
    graph = awkward_graph()
    picture = draw(graph)
    assert {name.replace("\u00a0", " ") for name in AWKWARD_NAMES} <= set(texts(picture))
    tags = {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(picture.render()).iter()}
    assert tags <= {"svg", "g", "text", "path", "polygon", "ellipse"}
    assert graphreg.parse_graph(picture.dot) == graph
    for name in AWKWARD_NAMES[16:36]:
        assert texts(draw(awkward_graph([name]), why=name)).count(name) == 4  # node, column, reason and title
    assert capfd.readouterr().err == ""


def test_to_graphviz_gives_the_picture_of_each_subject(shopper, figure_1, graphs):
    for subject in (shopper, graphreg.derive(shopper), graphreg.partition(figure_1), figure_1, graphs / "heart.yaml"):
        digraph = graphreg.to_graphviz(subject)
        assert isinstance(digraph, graphviz.Digraph) and digraph.source == draw(subject).dot
    assert graphreg.to_graphviz(shopper, view="beliefs", why="x").source == draw(shopper, view="beliefs", why="x").dot


@pytest.mark.parametrize("name", ["a:b", "a:b:sw", 'say "hi"', "a\\b", "ends\\", '\\"', "<b>", "<a> <b>", "node", "1."])
def test_a_node_is_restyled_by_its_own_name(name):
    columns = graphreg.Node(name, columns=[name])
    graph = graphreg.CausalGraph([("e", name), (name, "y")], nodes=[columns], name=name)
    digraph = graphreg.to_graphviz(graph)
    digraph.node(name, fillcolor="gold")
    copy = graphreg.parse_graph(digraph.source)
    assert (copy, copy.name) == (graph, name)
    theirs = pygraphviz.AGraph(string=digraph.source)
    [gold] = (node for node in theirs.nodes() if node.attr["fillcolor"] == "gold")
    assert (theirs.predecessors(gold), theirs.successors(gold)) == (["e"], ["y"])
    groups = ElementTree.fromstring(theirs.draw(format="svg", prog="nop2")).iter(f"{SVG}g")
    [painted] = (group for group in groups if group.find("*[@fill='gold']") is not None)
    assert painted.find(f"{SVG}text").text == name


def test_the_command_writes_each_format(graphs, tmp_path):
    for suffix, opening in {"svg": b"<svg", "PNG": b"\x89PNG", "pdf": b"%PDF", "dot": b"digraph"}.items():
        file = tmp_path / f"a.{suffix}"
        assert CliRunner().invoke(main, ["draw", str(graphs / "shopper.yaml"), "-o", str(file)]).exit_code == 0
        assert file.read_bytes().startswith(opening)
    pixels = imread(tmp_path / "a.PNG")
    assert pixels.mean() < 0.99 and pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.dot -o a.jpg", ".svg, .png, .pdf, .dot"),
        ("a.dot -o a.dot", "would be lost"),
        ("a.dot -o a.svg --why pirce", 'Did you mean "price"'),
        ("a.dot -o a.svg --why y", "Choose from price"),
        (". -o a.svg --view beliefs", "shows one graph"),
        ("b.dot -o a.svg --why a", "--environment NODE"),
    ],
)
def test_the_command_refuses_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    files = {"a.dot": "dag { e -> price -> y }", "b.dot": "dag { a -> b }"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = CliRunner().invoke(main, ["draw", *arguments.split()])
    assert result.exit_code == 2 and message in result.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == files


def test_a_graph_that_is_empty_or_too_large_to_read_is_refused():
    with pytest.raises(graphreg.GraphregError, match="nothing to draw"):
        draw(graphreg.CausalGraph())
    with pytest.raises(graphreg.GraphregError, match="up to 2,000"):
        draw(graphreg.CausalGraph((f"a{number}", "b") for number in range(2001)))
