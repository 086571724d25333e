from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from graphreg.analysis.inference.equivalence import factorization, markov_equivalent
from graphreg.graph import CausalGraph, Node, Role
from graphreg.objective.implications import LoggedGraph


def random_graph(rng, names, density=0.4):
    edges = [pair for pair in combinations(rng.permutation(list(names)).tolist(), 2) if rng.random() < density]
    if "s" in names:
        edges = [(a, b) for a, b in edges if a != "s"]
    roles = {"h": Role.LATENT, "s": Role.SELECTION}
    return CausalGraph(edges, nodes=[Node(name, roles.get(name, Role.FEATURE)) for name in names])


def separations(graph, logged):
    """Every d-separation among the logged nodes, by networkx."""
    dag = nx.DiGraph(graph.edges)
    dag.add_nodes_from(node.name for node in graph.nodes)
    return {
        (frozenset((a, b)), frozenset(given))
        for a, b in combinations(logged, 2)
        for size in range(len(logged) - 1)
        for given in combinations(set(logged) - {a, b}, size)
        if nx.is_d_separator(dag, a, b, {*given, *graph.with_role(Role.SELECTION)})
    }


@pytest.mark.parametrize("seed", range(40))
def test_claims_are_true_and_cover_every_separable_pair(seed):
    graph = random_graph(np.random.default_rng(seed), "abcdfhs")
    true = separations(graph, "abcdf")
    claimed = {
        (frozenset((claim.node, other)), frozenset(claim.given))
        for claim in LoggedGraph.of(graph, "abcdf").local_claims()
        for other in claim.others
    }
    assert claimed <= true
    assert {pair for pair, _ in claimed} == {pair for pair, _ in true}


@pytest.mark.parametrize("names", ["abcd", "abcdhs"])
def test_equivalence_and_factorization_agree_with_enumeration(names):
    rng = np.random.default_rng(0)
    graphs = [random_graph(rng, names, 0.5) for _ in range(50)]
    logged = [LoggedGraph.of(graph, "abcd") for graph in graphs]
    truth = [separations(graph, "abcd") for graph in graphs]
    products = [factorization(graph, "abcd") for graph in logged]
    equivalent = 0
    for a, b in combinations(range(50), 2):
        same = truth[a] == truth[b]
        equivalent += same
        assert markov_equivalent(logged[a], logged[b]) == same
        assert products[a] == products[b] or not same
    assert equivalent
    for product, implied in zip(products, truth, strict=True):
        edges = [(parent, node) for node, given in product for parent in given]
        kept = separations(CausalGraph(edges, nodes="abcd"), "abcd")
        assert kept == implied if names == "abcd" else kept <= implied
