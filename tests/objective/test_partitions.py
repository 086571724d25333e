import itertools
import json
import random
from dataclasses import replace

import networkx as nx
import pytest
from click.testing import CliRunner

import graphreg
from graphreg import CausalGraph, Node, parse_graph
from graphreg.cli import main
from tests.graph.oracles import expanded, random_graph


def members(graphs, **options):
    return [list(part.members) for part in graphreg.partition(graphs, **options)]


@pytest.fixture
def figure_1(graphs):
    return {file.stem.split("_")[1]: graphreg.load_graph(file) for file in sorted(graphs.glob("fig1*"))}


@pytest.mark.parametrize(
    ("grouping", "expected"),
    [
        ("graph", [["anticausal"], ["causal"], ["believer"], ["skeptic"]]),
        ("objective", [["anticausal"], ["causal", "believer", "skeptic"]]),
        ("class", [["anticausal"], ["causal", "believer", "skeptic"]]),
        ("pooled", [["anticausal", "causal", "believer", "skeptic"]]),
    ],
)
def test_groupings_of_figure_1(figure_1, grouping, expected):
    assert members(figure_1, grouping=grouping) == expected


def test_a_pooled_partition_keeps_each_class_s_objective(figure_1):
    [pooled] = graphreg.partition(figure_1, grouping="pooled")
    assert pooled.objective is None
    assert [told["invariance"] for told in pooled.to_dict()["objectives"]] == ["conditional", "marginal"]


def test_markov_equivalent_graphs_stay_apart():
    texts = [
        "dag { e -> {x r y}; x -> r -> y; x -> y }",
        "dag { e -> {x r y}; r -> x -> y; r -> y }",
        "dag { e -> {x r y}; y -> x -> r; y -> r }",
    ]
    assert len(members(dict(enumerate(map(parse_graph, texts))))) == 3


def test_the_name_or_spelling_of_a_hidden_cause_does_not_matter():
    texts = [
        "dag { e -> x -> y; e <-> y }",
        "dag { c [latent]; e -> x -> y; c -> {e y} }",
        "{nodes: {u: latent}, edges: [y <- u -> e -> x -> y]}",
    ]
    assert members(dict(zip("abc", map(parse_graph, texts), strict=True))) == [["a", "b", "c"]]


def test_beliefs_that_give_one_data_graph_share_a_model():
    texts = ["dag { e -> x -> y; e -> x_bar -> y }", "dag { e -> x -> y; e -> x_bar -> y; e -> y }"]
    assert members(dict(zip("ab", map(parse_graph, texts), strict=True))) == [["a", "b"]]


@pytest.mark.parametrize("node", [Node("x", atomic=True), Node("x", columns="price"), Node("x", "unseen")])
def test_roles_columns_and_atomic_set_users_apart(node):
    graph = parse_graph("dag { e -> {x r}; y -> {x r} }")
    assert members({"a": graph, "b": graph.replace(node)}) == [["a"], ["b"]]


def test_renamed_latents_keep_a_user_in_their_partition():
    for graph in map(random_graph, range(200)):
        new = {node.name: f"0{node.name}"[::-1].upper() if node.role == "latent" else node.name for node in graph.nodes}
        renamed = CausalGraph(
            [(new[a], new[b]) for a, b in graph.edges],
            confounded=[(new[a], new[b]) for a, b in graph.confounded],
            nodes=[replace(node, name=new[node.name]) for node in graph.nodes],
        )
        assert members({"a": graph, "b": renamed}) == [["a", "b"]]


def test_partitions_are_the_isomorphism_classes_of_networkx():
    rng, latents, graphs = random.Random(0), list("abcd"), {}
    for number in range(120):
        rng.shuffle(latents)
        edges = [pair for pair in itertools.combinations(latents, 2) if rng.random() < 0.4]
        edges += [("e", "x"), ("x", "y"), *((latent, "x") for latent in latents if rng.random() < 0.9)]
        graphs[str(number)] = CausalGraph(edges, nodes=[Node(latent, "latent") for latent in latents])
    labelled = {name: expanded(graph) for name, graph in graphs.items()}
    for dag in labelled.values():
        nx.set_node_attributes(dag, {name: name for name in "exy"}, "name")
    classes = nx.equivalence_classes(
        graphs, lambda a, b: nx.is_isomorphic(labelled[a], labelled[b], node_match=dict.__eq__)
    )
    assert set(map(frozenset, members(graphs))) == classes and 10 < len(classes) < 100


def test_users_hold_graphs_by_name(figure_1):
    users = {"007": "causal", "7": " Causal", "bo": ""}
    assert members(figure_1, users=users, default_graph="skeptic") == [[], ["007", "7"], [], ["bo"]]
    with pytest.raises(graphreg.DataError, match='"bo" has no graph'):
        graphreg.partition(figure_1, users=users)
    with pytest.raises(graphreg.DataError, match='Did you mean "skeptic"'):
        graphreg.partition(figure_1, users={"bo": "sceptic"})


def test_the_command_prints_members_and_objectives(graphs):
    result = CliRunner().invoke(main, ["partition", str(graphs / "shopper.yaml"), "--json"])
    [part] = json.loads(result.stdout)["partitions"]
    assert (part["members"], part["objective"]["invariance"]) == (["shopper"], "conditional")
