import subprocess
import sys

import pytest

import graphreg


def names(count, separator=" ", prefix="n"):
    return separator.join(f"{prefix}{number}" for number in range(count))


LAUGHS = "".join(f"a{level + 1}: &a{level + 1} [{f'*a{level}, ' * 9}]\n" for level in range(12))
OVERSIZED = {
    "bytes.yaml": ("#" * 3_000_000, "over 2 MB"),
    "deep.yaml": ("edges: " + "[" * 500_000, "levels deep"),
    "deep.dot": ("digraph " + "{" * 900_000 + "}" * 900_000, "levels deep"),
    "deep.gml": ("graph [ " * 200_000, "levels deep"),
    "laughs.yaml": ("a0: &a0 [x]\n" + LAUGHS, "aliases expand"),
    "long_alias.yaml": (f"edges: [&a a -> b{' ' * 100_000}c, {'*a, ' * 100_000}]", "aliases expand"),
    "nodes.dot": (f"digraph {{ {names(10_001)} }}", "10,000 nodes"),
    "nodes.yaml": (f"edges:\n- a -> {names(10_001, ', ')}", "10,000 nodes"),
    "chain.yaml": ("edges:\n" + "".join(f"- {number} -> {number + 1}\n" for number in range(100_000)), "10,000 nodes"),
    "braces.yaml": ("edges:\n- a -> " + "{b}" * 150_000, "100,000 edges"),
    "quotes.yaml": ("edges:\n- a -> b" + '"\\' * 200_000, "stray quote"),
    "edges.dot": (f"digraph {{ {{{names(4_000)}}} -> {{{names(4_000, prefix='m')}}} }}", "100,000 edges"),
    "name.dot": (f"digraph {{ {'a' * 1_900_000} }}", "1,000 characters"),
    "attributes.dot": (f"digraph {{ node [{names(5_000, '=1 ')}=1] {names(5_000)} }}", "200 attributes"),
    "columns.dot": (f'digraph {{ node [columns="{names(100_000, ",")}"] {names(9_000)} }}', "expand the file"),
    "subgraphs.dot": (f"digraph {{ subgraph s {{ {names(9_000)} }} {'subgraph s {} ' * 9_000} }}", "expand the file"),
}
# The operating system ends the process if it takes more memory or processor time than this.
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (500_000_000, 500_000_000))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import graphreg
for file in sys.argv[1:]:
    try:
        print("accepted", graphreg.load_graph(file).name)
    except graphreg.GraphFileError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
@pytest.mark.slow
def test_files_past_a_limit_are_refused_under_a_cap_on_memory(tmp_path):
    for name, (text, _) in OVERSIZED.items():
        (tmp_path / name).write_text(text)
    run = subprocess.run([sys.executable, "-c", CAPPED, *OVERSIZED], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for (name, (_, message)), line in zip(OVERSIZED.items(), run.stdout.splitlines(), strict=True):
        assert line.startswith(name) and message in line and len(line) < 250


@pytest.mark.parametrize(
    ("opening", "message"), [("", "bare list"), ("rows:\n", 'unknown key "rows"'), ("nodes:\n", "10,000 nodes")]
)
def test_a_long_list_is_refused_before_its_end_is_read(opening, message):
    with pytest.raises(graphreg.GraphFileError, match=message):
        graphreg.parse_graph(opening + "- a\n" * 21_000 + "]] no YAML")


@pytest.mark.slow
def test_a_graph_at_the_limits_loads():
    graph = graphreg.parse_graph(
        "digraph " + "{" * 49 + f"{{{names(9_990)}}} -> {{{names(10, prefix='m')}}}" + "}" * 49
    )
    assert (len(graph.nodes), len(graph.edges)) == (10_000, 99_900)


def test_aliases_and_merges_in_ordinary_use():
    graph = graphreg.parse_graph("nodes:\n  a: &hidden {role: latent, atomic: true}\n  b: {<<: *hidden, role: unseen}")
    assert [(node.role, node.atomic) for node in graph.nodes] == [("latent", True), ("unseen", True)]
