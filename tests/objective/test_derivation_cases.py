import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import graphreg

CASES = YAML(typ="safe").load(Path(__file__).parents[1] / "cases" / "derivation.yaml")


def graph_of(case):
    return graphreg.parse_graph(json.dumps(case["graph"]))


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_objective_is_the_expected_one(case):
    told = graphreg.derive(graph_of(case)).to_dict()
    told["drop"] = list(told["drop"])
    assert {key: told[key] for key in case["expected"]} == case["expected"]


@pytest.mark.parametrize("format", ["yaml", "dot"])
def test_every_case_survives_writing(format):
    for graph in map(graph_of, CASES):
        assert graphreg.parse_graph(graphreg.dump_graph(graph, format)) == graph
