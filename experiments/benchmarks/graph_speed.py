"""Processor time of graph work at scale:  python -m experiments.benchmarks.graph_speed

It derives objectives on munin, the 1,041-node network in pgmpy's wheel (Andreassen et al.), and on wide graphs of
900 and 9,000 features. It partitions 100,000 users over a folder of 1,000 graph files, half YAML and half DOT.
"""

import gzip
import itertools
import random
import re
import statistics
import tempfile
import time
from collections import Counter
from importlib.metadata import distribution
from pathlib import Path

import networkx as nx

import graphreg

PAIRS, USERS, FILES = 40, 100_000, 1_000


def munin() -> "nx.DiGraph":
    """Read the edges alone; pgmpy's reader would spend its time on the probability tables."""
    file = Path(str(distribution("pgmpy").locate_file("pgmpy/utils/example_models/munin.bif.gz")))
    text = gzip.decompress(file.read_bytes()).decode()
    families = (re.findall(r"\w+", family) for family in re.findall(r"probability \((.*?)\)", text))
    return nx.DiGraph((parent, child) for child, *parents in families for parent in parents)


def time_derivations(rng: random.Random) -> None:
    """Take a root as the environment and one of its descendants as the label, with and without confounding."""
    network = munin()
    graph = graphreg.CausalGraph(network.edges)
    roots = sorted(node for node in network if not network.in_degree(node))
    pairs = [(root, rng.choice(sorted(nx.descendants(network, root)))) for root in rng.sample(roots, PAIRS)]
    print(f"munin: {len(graph.nodes):,} nodes, {len(graph.edges):,} edges, {PAIRS} pairs of environment and label")
    for confounded in (False, True):
        derived, explained, statuses = [], [], Counter[str]()
        for environment, label in pairs:
            declared = graph.replace(confounded=[(environment, label)] * confounded)
            start = time.process_time()
            objective = graphreg.derive(declared, environment=environment, label=label)
            derived.append(time.process_time() - start)
            objective.to_dict()
            objective.explain()
            explained.append(time.process_time() - start)
            statuses[objective.status] += 1
        print(f"  {'with e <-> y' if confounded else 'as published'}: {dict(statuses)}")
        for what, seconds in (("derive", derived), ("derive, to_dict and explain", explained)):
            print(f"    {what}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s")


def wide_graphs(width: int) -> dict[str, graphreg.CausalGraph]:
    """Return graphs in which each column is a node of its own."""
    columns = [f"x{number}" for number in range(width)]
    effects, causes, moved = [("y", x) for x in columns], [(x, "y") for x in columns], [("e", x) for x in columns]
    selection = graphreg.Node("s", graphreg.Role.SELECTION)
    return {
        "y -> x_i, e -> x_0": graphreg.CausalGraph([*effects, moved[0]]),
        "y -> x_i <- e": graphreg.CausalGraph([*effects, *moved]),
        "e -> x_i -> y": graphreg.CausalGraph([*causes, *moved]),
        "the same, selected on e and y": graphreg.CausalGraph(
            [*causes, *moved, ("e", "s"), ("y", "s")], nodes=[selection]
        ),
    }


def time_growth() -> None:
    """Derive and explain each wide graph at two widths."""
    for width in (900, 9_000):
        print(f"{width:,} features: derive, to_dict and explain")
        for name, graph in wide_graphs(width).items():
            start = time.process_time()
            objective = graphreg.derive(graph)
            objective.to_dict()
            objective.explain()
            print(f"  {name} ({objective.status}): {time.process_time() - start:.2f} s")


def time_partition(rng: random.Random) -> None:
    """Partition users whose graphs are random, over eight nodes, from files on disk."""
    with tempfile.TemporaryDirectory() as folder:
        for number in range(FILES):
            order = ["e", *rng.sample(["y", "x", "r", "u", "price", "brand", "x_bar"], 7)]
            edges = [pair for pair in itertools.combinations(order, 2) if rng.random() < 0.4]
            graph = graphreg.CausalGraph(edges, nodes=order, name=f"type{number}")
            graphreg.save_graph(graph, Path(folder, f"{graph.name}.{'yaml' if number % 2 else 'dot'}"))
        users = {f"user{number}": f"type{rng.randrange(FILES)}" for number in range(USERS)}
        start = time.process_time()
        partitions = graphreg.partition(folder, users=users)
        grouped = time.process_time() - start
        partitions.to_dict()
        print(f"{USERS:,} users over {FILES:,} files give {len(partitions):,} partitions")
        print(f"  read and partition: {grouped:.2f} s; with to_dict: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    time_derivations(random.Random(0))
    time_growth()
    time_partition(random.Random(0))
