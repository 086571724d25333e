"""Mutated graph files. GRAPHREG_FUZZ_ROUNDS=200000 makes a long run."""

import os
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

import graphreg

ROUNDS = int(os.environ.get("GRAPHREG_FUZZ_ROUNDS", "600"))
PIECES = [
    *"{}[]<>\"'\\,;:=#&*!|%@`?-+~.\n\t\r\x00\x85\u2028\ufeff\ud800 →é",
    *("->", "<-", "<->", "--", "---\n", "...\n", "- ", ": ", "? ", "/*", "*/", "//", "<<: ", "&a ", "*a ", "!!", "|\n"),
    *("\\U99999999", "\\ud800", "\\x", "&#0;", "&#55296;", "&#9999999;", "%YAML 9.9\n", "%TAG ! a\n", '""', "[]", "{}"),
    *("node", "edge", "graph", "subgraph", "strict", "digraph", "dir=", "role", "columns", "atomic", "selection"),
    *(
        "latent",
        "label",
        "id",
        "source",
        "target",
        "confounder",
        "name",
        "format",
        "nodes",
        "edges",
        "blocks",
        "e",
        "y",
    ),
]


def mutated(text, rng):
    tokens = re.findall(r"\w+|\s+|.", text, re.S)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other = (rng.randint(0, len(tokens)) for _ in range(2))
        replacement = rng.choice(
            [[], [rng.choice(PIECES)], [rng.choice(PIECES)], tokens[other : other + rng.randint(1, 9)]]
        )
        tokens[at : at + rng.choice([0, 0, 1, 1, 3, 999])] = replacement
    return "".join(tokens)


@pytest.mark.filterwarnings("ignore:dagitty cannot", "ignore:.*each word of")
@pytest.mark.parametrize("format", ["yaml", "dot", "gml", "graphml"])
def test_a_mutant_is_refused_or_is_a_graph_that_derives_and_survives_writing(graphs, format):
    files = sorted([*graphs.rglob(f"*.{format}"), *(Path(__file__).parents[2] / "cases" / "dot").glob(f"*.{format}")])
    seeds = [re.sub(r"(?m)(^| +)# .*", "", file.read_text(encoding="utf-8"))[:800] for file in files]
    seeds += [graphreg.dump_graph(graph, format) for graph in graphreg.load_graphs(graphs).values()]
    rng, accepted = random.Random(0), 0
    for _ in range(ROUNDS):
        text = mutated(rng.choice(seeds), rng)
        try:
            graph = graphreg.parse_graph(text, format=rng.choice([format, None]))
        except graphreg.GraphFileError as error:
            assert error.line is None or 1 <= error.line <= len(text.splitlines()) + 1, text
            continue
        accepted += 1
        written = graphreg.dump_graph(graph, rng.choice(["yaml", "dot", "dagitty", "gml", "graphml"]))
        assert graphreg.parse_graph(written.encode().decode()) == graph, text
        with suppress(graphreg.ObjectiveError):
            graphreg.derive(graph).explain().encode()
    assert 0.05 < accepted / ROUNDS < 0.95
