import subprocess
import sys
from xml.etree import ElementTree

import graphreg
from tests.graph.oracles import AWKWARD_NAMES, awkward_graph, random_graph


def words(page):
    return list(ElementTree.fromstring(page).itertext())


def test_graphs_objectives_and_partitions_show_themselves(graphs):
    graph = graphreg.load_graph(graphs / "shopper.yaml")
    objective, partitions = graphreg.derive(graph), graphreg.partition({"ana": graph, "bo": graph})
    assert "x̄" in words(graph._repr_svg_())
    assert objective._repr_latex_() == rf"$$\min\ {objective.latex()}$$"
    terms = ["".join(math.itertext()) for math in ElementTree.fromstring(objective._repr_html_()).iter("math")]
    assert terms == ["loss(f(φ(r,x)),y)", "+λ∑y∑kMMD2(φ(r,x)\u00a0in\u00a0k,φ(r,x)\u00a0elsewhere∣y)"]
    assert {"2 users in 1 partition", ": ana, bo"} <= set(words(partitions._repr_html_()))
    assert partitions[0]._repr_html_() == partitions._repr_html_()


def test_each_penalty_names_its_environment_node_where_there_are_several():
    graph = graphreg.parse_graph("nodes: {a<b: environment, c: environment}\nedges: [a<b -> x, c -> x, y -> x]")
    assert {"k∈a<b", "k∈c"} <= {
        "".join(sums[1].itertext())
        for sums in ElementTree.fromstring(graphreg.derive(graph)._repr_html_()).iter("msub")
    }


def test_drawing_is_loaded_only_when_a_notebook_asks():
    script = """if True:
        import sys
        import graphreg
        objective = graphreg.derive(graphreg.parse_graph("edges: [e -> x -> y]"))
        assert not {"graphreg.render.drawing", "graphviz", "jinja2"} & sys.modules.keys()
        assert "<svg" in objective._repr_html_()
    """
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_a_refusal_shows_its_mends_and_no_formula():
    objective = next(found for found in map(graphreg.derive, map(random_graph, range(99))) if found.mends)
    assert objective._repr_latex_() is None and "<math>" not in objective._repr_html_()
    assert objective.mends[0].change in "".join(words(objective._repr_html_()))


def test_names_stay_text_in_a_notebook():
    page = graphreg.partition({"<script>": awkward_graph(), "<img>": awkward_graph(["<script>"])})._repr_html_()
    assert set(AWKWARD_NAMES) <= set(words(page))
    assert "<script" not in page and "<img" not in page


def test_a_large_graph_shows_without_a_picture():
    graph = awkward_graph([f"x{number}" for number in range(200)])
    assert graph._repr_svg_() is None
    page = graphreg.derive(graph)._repr_html_()
    assert "<svg" not in page and "x199" in words(page)
