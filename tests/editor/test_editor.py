import random
import re
import shutil

import pytest

import graphreg
from graphreg.editor import patching
from graphreg.editor.editor import Editor

TEXTS = [
    """# Top.
name: mine   # its name
nodes:
  # About e.
  e: {columns: [year]}   # the year
  x:
    columns:   # two
      - "photo_*"   # many
      - price
    atomic: no
  u: latent   # hidden
  lone:
edges:
- e -> x, r   # both
# Between.
- y -> x -> r
- [u, y]   # a pair
- "e <-> y"
maybe: [u -- r]   # who knows
kinds: {price: number}
# The end.
""",
    "edges: [e -> x,   # one\n        x -> y,   # two\n        r -> y]\nnodes: [lone, {u: latent}]   # a list",
    '{"nodes": {"x": {"atomic": true}}, "edges": ["e -> x", ["x", "y"]], "positions": {"x": [0, 90]}}',
    "edges: |   # a block\n  e -> x\n  x -> y\n# After.\n",
    "nodes:\nedges:\n",
    "---\n  edges:\n    - e -> x   # indented\n    - x -> y\n...\n",
]
NAMES = ["a b", "on", "null", "1", "é#'", "a: b", "x->y", "o", "*", "n1", "n2", "n3"]


def act(editor, action, **arguments):
    return editor.handle({"action": action, "arguments": arguments, "revision": editor.document.revision})


def random_gesture(rng, graph):
    names, edges = [node.name for node in graph.nodes], graph.all_edges
    if len(names) < 3:
        return "add", {"at": [rng.randint(0, 500), rng.randint(0, 500)]}
    (a, b), old = rng.sample(names, 2), rng.choice([None, *edges])
    arrow, maybe = rng.choice(["->", "->", "<->", "--", "o->"]), rng.random() < 0.2
    fields = [{"name": rng.choice(NAMES)}, {"role": rng.choice(list(graphreg.Role))}, {"atomic": rng.random() < 0.5}]
    return rng.choice(
        [
            ("add", {"at": [rng.randint(0, 500), 7]}),
            ("remove", {"name": a}),
            ("move", {"name": a, "at": [rng.randint(-99, 99), 300]}),
            ("edge", {"old": old}),
            ("edge", {"new": [a, arrow, b, maybe]}),
            ("edge", {"old": old, "new": old and [old[2], arrow, old[0], maybe]}),
            *(
                ("node", {"name": a, "fields": each})
                for each in [*fields, {"columns": rng.sample(NAMES, rng.randint(0, 2))}]
            ),
        ]
    )


@pytest.mark.parametrize("text", TEXTS)
def test_any_gestures_change_the_text_in_place_and_keep_its_comments(text, tmp_path, monkeypatch):
    monkeypatch.setattr(patching, "write_yaml", lambda graph: pytest.fail(f"rewritten: {gesture}\n{before}"))
    comments = re.findall(r"(?m)(?:^| )(# .*)", text)
    for seed in range(6):
        (file := tmp_path / f"{seed}.yaml").write_text(text)
        editor, rng = Editor(file), random.Random(seed)
        for _ in range(10):
            before, gesture = editor.document.now.text, random_gesture(rng, editor.document.now.graph)
            state = act(editor, gesture[0], **gesture[1])["state"]
            assert state["error"] is None
            assert sorted(re.findall(r"(?m)(?:^| )(# .*)", state["text"])) == sorted(comments), (gesture, before)
        act(editor, "save")
        assert graphreg.load_graph(file) == editor.document.now.graph
        assert act(editor, "step", steps=-99)["state"]["text"] == text


def test_a_change_touches_only_its_own_lines(tmp_path):
    (file := tmp_path / "g.yaml").write_bytes(TEXTS[0].replace("\n", "\r\n").encode())
    editor = Editor(file)
    act(editor, "edge", old=["e", "->", "r", False])
    act(editor, "node", name="u", fields={"name": "mood"})
    act(editor, "save")
    expected = TEXTS[0].replace("e -> x, r ", "e -> x ").replace("[u, y]", "mood -> y").replace("  u:", "  mood:")
    assert file.read_bytes() == expected.replace("u -- r", "mood -- r").replace("\n", "\r\n").encode()


def test_aliases_are_written_out_beneath_the_comments(tmp_path):
    (file := tmp_path / "g.yaml").write_text("nodes:\n  a: &own {atomic: true}  # shared\n  b: *own\nedges: [a -> b]\n")
    text = act(Editor(file), "node", name="b", fields={"atomic": False})["state"]["text"]
    assert "# shared" in text
    assert [node.atomic for node in graphreg.parse_graph(text).nodes] == [True, False]


def test_an_scm_s_mechanisms_are_never_overwritten(graphs, tmp_path):
    file = shutil.copy(graphs / "scms" / "fig7a_causal.yaml", tmp_path / "m.yaml")
    before, editor = file.read_bytes(), Editor(file)
    act(editor, "add", at=[0, 0])
    assert act(editor, "save", force=True)["refusal"]["conflict"] == {"forcible": False}
    for name in ("m.yaml", "../up.yaml", str(tmp_path / "abs.yaml"), ".hidden.yaml", "run.sh"):
        assert "refusal" in act(editor, "save", name=name)
    assert "refusal" not in act(editor, "save", name="new.dot")
    assert file.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.yaml", "new.dot"]


def test_another_format_is_rewritten_only_when_told_and_dagitty_s_positions_are_used(tmp_path):
    (file := tmp_path / "g.dagitty").write_text('dag { e [pos="0,1"] x [pos="-1,0"] y [pos="1,0"] e -> x -> y }')
    editor = Editor(file)
    places = {node["name"]: node["at"] for node in editor.state()["state"]["nodes"]}
    assert places["x"][0] + 60 < places["e"][0] < places["y"][0] - 60
    assert places["e"][1] > places["x"][1] + 60
    act(editor, "move", name="e", at=[5, 500])
    assert act(editor, "save")["refusal"]["conflict"] == {"forcible": True}
    act(editor, "save", force=True)
    assert graphreg.load_graph(file).positions["e"] == (5, 500)


def test_a_recovered_draft_still_conflicts_with_a_newer_file(tmp_path):
    (file := tmp_path / "g.yaml").write_text("edges: [e -> x -> y]\n")
    act(Editor(file), "edge", new=["e", "<->", "y", False])
    file.write_text("edges: [e -> z -> y]\n")
    again = Editor(file)
    assert again.document.now.graph.confounded == (("e", "y"),)
    assert "changed on disk" in act(again, "save")["refusal"]["text"]
    assert "z" in act(again, "reload")["state"]["text"]
    assert list(tmp_path.iterdir()) == [file]


def test_no_draft_or_file_of_another_editor_is_touched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = Editor(), Editor()
    act(first, "add", at=[100, 100])
    assert [node["at"] for node in act(first, "add", at=[130, 130])["state"]["nodes"]] == [(100, 100), (130, 130)]
    assert "Another editor" in act(second, "add", at=[0, 0])["state"]["notice"]
    act(second, "step", steps=-1)
    (tmp_path / "graph.yaml").write_text("edges: [a -> b]")
    assert Editor().document.now.graph == first.document.now.graph
    assert act(Editor(graphreg.parse_graph("edges: [c -> d]")), "save")["state"]["file"] == "graph2.yaml"


def test_a_folder_opens_with_a_broken_file_and_keeps_a_graph_that_is_saved_anew(tmp_path):
    (tmp_path / "a.yaml").write_text("edges: [e -> zip -> y]\nkinds: {zip: category}")
    (tmp_path / "b.dot").write_text("digraph { e ->")
    editor = Editor(tmp_path)
    assert "b.dot" in editor.documents["1"].notice
    act(editor, "node", name="zip", fields={"name": "postcode"})
    act(editor, "save", name="c.yaml")
    assert graphreg.load_graph(tmp_path / "c.yaml").node("postcode").columns == ("zip",)
    cards = [card["name"] for part in editor.advice()["advice"]["partitions"] for card in part["members"]]
    assert sorted(cards) == ["a.yaml", "b.dot", "c.yaml"]


def test_an_edit_from_a_window_that_is_behind_is_refused(tmp_path):
    editor = Editor(tmp_path / "g.yaml")
    act(editor, "add", at=[0, 0])
    reply = editor.handle({"action": "write", "arguments": {"text": ""}, "revision": 0})
    assert ("another window" in reply["refusal"]["text"], len(reply["state"]["nodes"])) == (True, 1)


def test_every_shipped_graph_can_be_started_from(graphs, tmp_path):
    editor = Editor(tmp_path / "g.yaml")
    cards = editor.gallery()["gallery"]
    assert len(cards) == len(graphreg.load_graphs(graphs))
    for card in cards:
        assert act(editor, "start", example=card["key"])["state"]["objective"]
        assert editor.document.now.graph == graphreg.load_graph(graphs / card["key"])


def test_the_widget_s_graph_and_objective_follow_its_messages(tmp_path, monkeypatch):
    pytest.importorskip("anywidget")
    monkeypatch.chdir(tmp_path)
    widget = graphreg.edit(graphreg.parse_graph("edges: [e -> x -> y, e <-> y]"))
    assert widget.objective.invariance == "marginal"
    turned = {"old": ["x", "->", "y", False], "new": ["y", "->", "x", False]}
    widget._handle_custom_msg({"action": "edge", "arguments": turned, "revision": 0}, [])
    assert widget.objective.invariance == "conditional"
    widget.graph = graphreg.parse_graph("edges: [a -> b]")
    assert (widget.graph.edges, widget.objective) == ((("a", "b"),), None)
    assert '"./' not in widget._esm
    assert not list(tmp_path.iterdir())


def test_a_renamed_node_keeps_its_column_and_tabs_keep_the_text(tmp_path):
    (tmp_path / "g.yaml").write_text("edges:\n  - e -> user -> y\t# mine\n  - r -> y\t# too\nkinds: {user: id}\n")
    editor = Editor(tmp_path / "g.yaml")
    act(editor, "node", name="user", fields={"name": "shopper"})
    graph = editor.document.now.graph
    assert graph.features == ("r", "shopper") and graph.node("shopper").columns == ("user",)
    assert "  - r -> y\t# too\n" in editor.document.now.text
