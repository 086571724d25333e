import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import graphreg
from graphreg.cli import main
from tests.analysis.evaluation.test_evaluation import GRAPH, log
from tests.analysis.evaluation.test_standing import TRUSTING


def test_a_compared_graph_gets_the_figures_that_it_would_get_alone():
    table = log([2, 1, 1.5])
    both = graphreg.evaluate(TRUSTING, table, compare={"wary": GRAPH}, model="linear")
    alone = graphreg.evaluate(GRAPH, table, model="linear")
    np.testing.assert_allclose(both.scores["wary"], alone.scores["graphreg"])
    assert both.standings["wary"] == alone.standings["graphreg"]
    assert both.by_environment[0].others["wary"] == alone.by_environment[0].graphreg
    assert both.standings["graphreg"].outcome == "same" and both.ranking[-1] == "wary"
    assert f"{alone.break_even:.2g}  loses" in str(both)


def test_one_graph_for_everyone_stands_beside_a_population():
    table = log([2, 1, 1.5]).assign(kind=lambda rows: np.where(rows.index % 2, "a", "b"))
    compare = [GRAPH, {"a": TRUSTING, "b": GRAPH}]
    found = graphreg.evaluate({"a": GRAPH, "b": TRUSTING}, table, by="kind", compare=compare, model="linear")
    assert [len(other.partitions) for other in found.others.values()] == [1, 2]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Three graph files that leave it to the command to name the environment."""
    monkeypatch.chdir(tmp_path)
    log([2, 1, 1.5]).rename(columns={"e": "year"}).to_csv("data.csv", index=False)
    Path("all").mkdir()
    for name, edge in {"a": "y -> x", "b": "x -> y", "plain": "x -> y"}.items():
        Path(f"all/{name}.yaml").write_text(
            f'name: {name}\nnodes: {{x: {{columns: "x_*"}}}}\nedges: [year -> x, {edge}]'
        )
    return lambda line: CliRunner().invoke(main, f"evaluate {line} --environment year --model linear".split())


@pytest.mark.parametrize("compare", ["all/b.yaml --compare all/plain.yaml", "all/b.yaml all/plain.yaml", "all"])
@pytest.mark.slow
def test_the_command_takes_graphs_in_any_natural_way(run, compare):
    told = json.loads(run(f"all/a.yaml data.csv --compare {compare} --json").stdout)
    assert {name: other["outcome"] for name, other in told["others"].items()} == {"b": "same", "plain 2": "same"}
    assert told["environments"]["0"]["b"] == told["environments"]["0"]["plain"]


@pytest.mark.parametrize(
    ("line", "mend"),
    [
        ("all data.csv", "give the others to --compare"),
        ("all/a.yaml all/b.yaml data.csv", "Further graphs come last"),
        ("--compare all/b.yaml all/plain.yaml all/a.yaml data.csv", "Further graphs come last"),
        ("all/a.yaml data.csv --compare all/b.yaml --report all/b.yaml", "would be lost"),
    ],
)
def test_the_command_says_how_otherwise(run, line, mend):
    result = run(line)
    assert result.exit_code == 2 and mend in result.output


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("plain", "edges: [e -> x_core -> y]", "Choose another name"),
        ("b", "edges: [e -> price -> y]", 'compared graph "b".*price'),
        ("b", "{nodes: {x_fad: label}, edges: [e -> x_core -> x_fad]}", 'compared graph "b".*another label'),
    ],
)
def test_a_graph_that_cannot_be_compared_is_named(name, text, message):
    with pytest.raises(graphreg.GraphregError, match=message):
        graphreg.evaluate(GRAPH, log([2, 1, 1.5]), compare={name: graphreg.parse_graph(text)})
