from pathlib import Path
from unicodedata import normalize

import pytest
from ruamel.yaml import YAML

import graphreg

FOLDER = Path(__file__).parents[2] / "cases" / "dot"
EXPECTED = YAML(typ="safe").load(FOLDER / "expected.yaml")


@pytest.mark.parametrize("name", [name for name, expected in EXPECTED.items() if "error_line" not in expected])
def test_file_gives_its_graph(name):
    graph, expected = graphreg.load_graph(FOLDER / name), EXPECTED[name]
    # Both Unicode spellings of an accented name are one node, which takes the composed spelling.
    assert list(graph.edges) == sorted((normalize("NFC", a), normalize("NFC", b)) for a, b in expected["edges"])
    assert sorted(map(list, graph.confounded)) == expected.get("confounded", [])
    assert list(map(str, graph.unsure)) == expected.get("unsure", [])
    if "latent" in expected:
        assert list(graph.with_role("latent")) == expected["latent"]


@pytest.mark.parametrize("name", [name for name, expected in EXPECTED.items() if "error_line" in expected])
def test_file_is_refused_at_its_line(name):
    with pytest.raises(graphreg.GraphFileError) as caught:
        graphreg.load_graph(FOLDER / name)
    line = EXPECTED[name]["error_line"]
    assert f"{name}:{line or ''}" in str(caught.value)
