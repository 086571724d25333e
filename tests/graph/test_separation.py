import random
from collections import Counter

import networkx as nx

from graphreg import CausalGraph
from graphreg.graph import Routes, Separator
from graphreg.scm.files.pgmpy_models import pgmpy
from tests.graph.oracles import expanded, is_declared, is_open, random_graph


def queries(seeds):
    for seed in seeds:
        graph, rng = random_graph(seed, largest=11), random.Random(seed)
        for _ in range(5):
            names = rng.sample([node.name for node in graph.nodes], len(graph.nodes))
            cut = rng.choice([1, 1, 2])
            yield graph, names[:cut], names[cut : cut + rng.choice([1, 1, 2])], names[cut + 2 :][: rng.randint(0, 4)]


def test_verdicts_agree_with_networkx_and_each_witness_is_open():
    verdicts = Counter()
    for graph, left, right, given in queries(range(600)):
        verdict = graph.d_separated(left, right, given)
        assert bool(verdict) == nx.is_d_separator(expanded(graph), set(left), set(right), set(given))
        verdicts[bool(verdict)] += 1
        if not verdict:
            path = verdict.path
            assert path.nodes[0] in left and path.nodes[-1] in right
            assert len(set(path.nodes)) == len(path.nodes)
            assert is_declared(graph, path) and is_open(graph, path, given)
    assert min(verdicts[True], verdicts[False]) > 500


def test_verdicts_agree_with_pgmpy():
    for graph, left, right, given in queries(range(100)):
        dag = pgmpy("base").DAG(expanded(graph).edges)
        dag.add_nodes_from(node.name for node in graph.nodes)
        connected = dag.is_dconnected(left[0], right[0], observed=given, include_latents=True)
        assert bool(graph.d_separated(left[0], right[0], given)) != connected


def test_one_search_finds_every_connected_node():
    for graph, left, _, given in queries(range(100)):
        dag, reached = expanded(graph), graph.dag.connected(left, set(given))
        for name in {node.name for node in graph.nodes} - set(left):
            assert (name in reached) != nx.is_d_separator(dag, set(left), {name}, set(given) - {name})


def test_minimal_separators_are_those_of_networkx():
    found = 0
    for graph, (a, *_), (b, *_), given in queries(range(600)):
        included = set(given[:1])
        allowed = {node.name for node in graph.nodes if node.role != "latent"} - {a, b, *given[3:]} | included
        ours = graph.dag.minimal_separator(a, b, included, allowed)
        assert ours == nx.find_minimal_d_separator(expanded(graph), a, b, included=included, restricted=allowed)
        found += bool(ours)
    assert found > 300


def test_order_takes_the_smallest_ready_name():
    for seed in range(50):
        dag = random_graph(seed).dag
        reference = nx.DiGraph(dag.children)
        assert dag.order() == list(nx.lexicographical_topological_sort(reference))


def test_a_chain_longer_than_the_recursion_limit():
    graph = CausalGraph((f"n{step}", f"n{step + 1}") for step in range(3000))
    assert len(graph.d_separated("n0", "n3000").path.nodes) == 3001
    assert graph.d_separated("n0", "n3000", given="n1500")


def test_a_separator_admits_just_what_networkx_says_it_may():
    refusals = 0
    for seed in range(600):
        graph, rng = random_graph(seed, largest=11), random.Random(seed)
        dag, theirs = graph.dag, nx.DiGraph(graph.dag.edges)
        theirs.add_nodes_from(dag.parents)
        others = [name for name in dag.order() if name not in "ey"]
        given = set(rng.sample(others, len(others) // 3))
        if nx.is_d_separator(theirs, "e", "y", given):
            separator = Separator(dag, "e", "y", given)
            for name in (name for name in others if name not in given and rng.random() < 0.8):
                allowed = nx.is_d_separator(theirs, "e", "y", given | {name})
                assert separator.admit(name) == allowed
                given |= {name} if allowed else set()
                refusals += not allowed
    assert refusals > 30


def test_routes_are_the_paths_that_a_search_from_each_start_finds():
    for seed in range(200):
        dag, rng = random_graph(seed, largest=11).dag, random.Random(seed)
        others = [name for name in dag.parents if name != "y"]
        given = set(rng.sample(others, len(others) // 2))
        routes = Routes(dag, "y", given)
        for name in others:
            found = routes.path_apart(name) if name in given else routes.path([name])
            assert found == dag.open_path([name], {"y"}, given - {name})
        assert routes.path(set(others) - given) == dag.open_path(set(others) - given, {"y"}, given)
