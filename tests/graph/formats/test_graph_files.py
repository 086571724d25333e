import subprocess
import sys

import pytest

import graphreg
from graphreg import GraphFileError

CLEAN = {
    "yaml": "nodes:\n  café: {columns: [a, b]}\nedges:\n  - e -> café\n  - café -> y\n  - e <-> y\n",
    "dot": 'digraph {\n  café [columns="a, b"]\n  e -> café -> y\n  e <-> y\n}\n',
    "gml": 'graph [\n  directed 1\n  node [ id "e" ] node [ id "café" ]\n  edge [ source "e" target "café" ]\n]\n',
}
SAVINGS = {
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace("  ", "\t"),
    "arrows": lambda text: text.replace("<->", "↔").replace("->", "→"),
    "one accent decomposed": lambda text: text.replace("é", "e\u0301", 1),
    "spaces": lambda text: text.replace('"café"', '" café "').replace(" -> ", "   ->  ").replace("\n", "  \n"),
    "no-break spaces": lambda text: text.replace(" -> ", "\u00a0->\u00a0").replace(": ", ":\u00a0"),
    "indented on the web": lambda text: text.replace("  ", "\u00a0 ").replace("- ", "-\u00a0"),
    "no final newline": str.rstrip,
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("format", CLEAN)
def test_a_file_as_people_save_it_gives_the_same_graph(tmp_path, format, saving):
    for file in (tmp_path / f"a.{format.upper()}", tmp_path / "a.txt"):
        file.write_bytes(SAVINGS[saving](CLEAN[format]).encode())
        assert graphreg.load_graph(file) == graphreg.parse_graph(CLEAN[format])


def test_a_tab_within_yaml_s_quotes_stays_a_tab():
    text = """nodes:\n\tx:\t{columns: ["a\tb",\t'c\t''d', &f "e\t\\tf"]}\nedges:\n-\t"e\t->\t{x y}\t"\t# 'a\tnote'\n"""
    graph = graphreg.parse_graph(text)
    assert graph.node("x").columns == ("a\tb", "c\t'd", "e\t\tf") and graph.edges == (("e", "x"), ("e", "y"))


def test_yaml_names_stay_text():
    graph = graphreg.parse_graph(
        "nodes:\n  on: {columns: [no, 007]}\n  1: latent\nedges: [on -> 007, [1, 1.0], no -> 7]"
    )
    assert [node.name for node in graph.nodes] == ["007", "1", "1.0", "7", "no", "on"]
    assert graph.node("on").columns == ("no", "007") and graph.with_role("latent") == ("1",)


@pytest.mark.parametrize(
    ("suffix", "text", "line", "message"),
    [
        ("yaml", "edges: [e -> x]\nedges: [x -> y]", 2, "also on line 1"),
        ("yaml", "nodes:\n  caf\u00e9: latent\n  cafe\u0301: unseen", 3, "also on line 2"),
        ("yaml", "name: a\negdes: [e -> x]", 2, 'Did you mean "edges"'),
        ("yaml", "nodes:\n  x:\n    atomc: true", 3, 'Did you mean "atomic"'),
        ("yaml", "nodes:\n  x: lable", 2, 'Did you mean "label"'),
        ("yaml", "nodes:\n  x: {atomic: maybe}", 2, "true or false"),
        ("yaml", "nodes:\n  x: {columns: [*_id]}", 2, "alias"),
        ("yaml", 'nodes:\n  x: {columns: ["\\ud800"]}', 2, "U+D800"),
        ("yaml", "edges:\n  - e -> x\n  - x - y", 3, "no direction"),
        ("yaml", "edges:\n  - e -> x\n  - x => y", 3, "part of an arrow"),
        ("yaml", "edges:\n  - e -> x\n  - x ->", 3, "not an edge"),
        ("yaml", "edges:\n  - e -> x\n    x -> y", 2, "ran together"),
        ("yaml", "edges:\n  - e -> x\n  - x -> y\n  - y -> e", 4, "cycle: e -> x -> y -> e"),
        ("yaml", "edges:\n  - e -> x\u200b", 2, "U+200B"),
        ("yaml", "edges: [e -> x]\n---\nedges: [x -> y]", 3, "second document"),
        ("yaml", "edges: !!python/object:os.system [a]", 1, "tag"),
        ("yaml", "format: 2\nedges: [e -> x]", 1, "Upgrade"),
        ("yaml", "- e -> x", 1, "edges:"),
        ("yaml", "nodes:\n\ta: latent\n  b: latent", 3, "by tabs and others by spaces"),
        ("yaml", "# nothing", None, "empty"),
        ("yaml", "```yaml\nedges: [e -> x]\n```", 1, "code fence"),
        ("dot", "\n\x1b[32mdigraph\x1b[0m { e -> x }", 2, "colour codes"),
        ("dagitty", "e -> x\nx -> y", 1, "dag { ... }"),
        ("dot", "digraph {\n x [atomc]\n}", 2, 'Did you mean "atomic"'),
        ("dot", "digraph {\n x [role=lable]\n}", 2, 'Did you mean "label"'),
        ("dot", "digraph {\n e -> x [atomic]\n}", 2, "belongs to a node"),
        ("dot", "digraph {\n e -> “x”\n}", 2, "straight double quote"),
        ("dot", "digraph {\n s [selected]\n s -> x\n}", 2, "has the child x"),
        ("dot", "digraph {\n a [outcome]\n b [outcome]\n}", 3, "only one node"),
        ("dot", "digraph {\n e -> x\n x -> y\n", 3, "closing }"),
        ("gml", "graph [\n node [ id 0 ] node [ id 1 ]\n edge [ source 0 target 1 ]\n]", 3, "directed 1"),
        ("gml", 'graph [ directed 1 node [ id "age" ]\n edge [ source "aeg" target 1 ] ]', 2, 'Did you mean "age"'),
        ("gml", 'graph [ node [ id 0 label "a" ]\n node [ id 1 label "a" ] ]', 2, "line 1 has this id or label"),
        ("gml", 'graph [ node [ id 0 label "a" ]\n node [ id 0 label "b" ] ]', 2, "line 1 has this id or label"),
        ("gml", "graph [ node [ id 0\n node [ id 1 ] ] ]", 2, "inside another"),
        ("gml", "graph [ node [ id 0 ] ]\n node [ id 1 ]", 2, "outside the graph"),
        ("gml", "graph [ node [ id 0 ]\n egde [ source 0 target 1 ] ]", 2, 'Did you mean "edge"'),
        ("gml", "graph [ node [ id 0\n atomc 1 ] ]", 2, 'Did you mean "atomic"'),
        ("gml", "\ngraph [ node [ id 0 ]", 2, "never closes"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, suffix, text, line, message):
    file = tmp_path / f"a.{suffix}"
    file.write_text(text, encoding="utf-8")
    with pytest.raises(GraphFileError) as caught:
        graphreg.load_graph(file)
    assert (caught.value.source, caught.value.line) == (str(file), line)
    assert message in caught.value.cause


def test_a_file_that_cannot_be_read(tmp_path):
    (tmp_path / "shopper.yaml").write_text(CLEAN["yaml"], encoding="utf-16")
    for name, message in (("shopper.yaml", "as UTF-8"), ("shoper.yaml", 'Did you mean "shopper.yaml"'), ("", "folder")):
        with pytest.raises(GraphFileError, match=message):
            graphreg.load_graph(tmp_path / name)


def test_a_folder_may_hold_other_files_but_no_name_twice(tmp_path):
    for name in ("README.md", ".DS_Store", "._ana.yaml", "users.csv"):
        (tmp_path / name).write_bytes(b"\x00\xff")
    with pytest.raises(GraphFileError, match="no graph here"):
        graphreg.load_graphs(tmp_path)
    for name, format in (("ana", "yaml"), ("bo", "dot"), ("cy", "gml")):
        (tmp_path / f"{name}.{format}").write_text(CLEAN[format], encoding="utf-8")
    assert list(graphreg.load_graphs(tmp_path)) == ["ana", "bo", "cy"]
    (tmp_path / "ana.dot").write_text(CLEAN["dot"], encoding="utf-8")
    with pytest.raises(GraphFileError, match=r'ana.yaml: .*ana.dot has the name "ana" too'):
        graphreg.load_graphs(tmp_path)


def test_graph_commands_import_nothing_heavy(graphs, tmp_path):
    script = """if True:
        import sys
        import graphreg
        from graphreg.cli import main
        folder, out = sys.argv[1:]
        shopper = f"{folder}/shopper.yaml"
        for arguments in (
            ["derive", shopper, "--latex", "--torch"], ["partition", folder, "--json"],
            ["draw", shopper, "-o", f"{out}/a.png"], ["convert", shopper, f"{out}/a.gml"],
        ):
            main(arguments, standalone_mode=False)
        graphreg.derive(graphreg.load_graph(f"{out}/a.gml"))._repr_html_()
        sys.exit(sorted({"torch", "pandas", "sklearn", "pgmpy", "matplotlib"} & sys.modules.keys()) or 0)
    """
    run = subprocess.run([sys.executable, "-c", script, graphs, tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert [line.split()[0] for line in run.stderr.splitlines()] == ["wrote", "wrote"]
