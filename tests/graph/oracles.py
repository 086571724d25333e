"""Random graphs, awkward names, and checks that share no code with graphreg."""

import itertools
import random

import networkx as nx

from graphreg import CausalGraph, Node

AWKWARD_NAMES = [
    *("on", "no", "007", "1", "1.5", "null", "~", "true", "-3", "node", "graph", "dag", "G", "U1", "<<", "%1"),
    *('say "hi"', "it's", "<script>alert(1)</script>", "a\\Nb\\", "\\", "&amp; &x; &#60;", "a&notes", "]]>", "[a]"),
    *("a -> b", "a, b", "a; b", "{a b}", "a: b", "#a", "a # b", "//a", "/*a", "*a", "a*", "a  b", "--", "→", "-->"),
    *("$x^2$ {}~%", "\\input{x}", "年齢", "שלום", "é", "x⊥", "🙂", "a\u00a0b", "{0}"),
]


def random_graph(seed, largest=8):
    """A graph with e and y, and at random latents, unseen nodes, atomics, confounding and a selection."""
    rng = random.Random(seed)
    others = rng.sample("abcdfghxz", rng.randint(1, largest - 2))
    order = ["y", *others]
    rng.shuffle(order)
    order.insert(0 if rng.random() < 0.6 else rng.randrange(len(order)), "e")
    density = rng.uniform(0.2, 0.55)
    edges = [pair for pair in itertools.combinations(order, 2) if rng.random() < density]
    confounded = [
        pair for pair in itertools.combinations(order, 2) if rng.random() < (0.4 if {*pair} == {*"ey"} else 0.04)
    ]
    nodes = [
        Node(name, rng.choices(["feature", "latent", "unseen"], [7, 1.5, 1.5])[0], atomic=rng.random() < 0.2)
        for name in others
    ]
    if rng.random() < 0.3:
        nodes.append(Node("s", "selection"))
        edges += [(parent, "s") for parent in rng.sample(order, rng.randint(1, 2))]
    return CausalGraph(edges, confounded=confounded, nodes=[*nodes, "e", "y"], name=f"random{seed}")


def awkward_graph(names=AWKWARD_NAMES):
    """An anti-causal user whose features, and their columns, have these names."""
    nodes = [Node(name, columns=(name, f"{name},2"), atomic=number % 5 == 4) for number, name in enumerate(names)]
    edges = [(parent, name) for name in names for parent in "ey"]
    return CausalGraph(edges, confounded=[("e", "y")], nodes=nodes, name=names[-1])


def expanded(graph):
    """The networkx graph in which each a <-> b is a parent of both, under a name that sorts first."""
    dag = nx.DiGraph(graph.edges)
    dag.add_nodes_from(node.name for node in graph.nodes)
    dag.add_edges_from((f"!{a}{b}", end) for a, b in graph.confounded for end in (a, b))
    return dag


def is_declared(graph, path):
    """Whether every step of a path is an edge that the user wrote, in the direction told."""
    written = {(a, "→", b) for a, b in graph.edges} | {(b, "←", a) for a, b in graph.edges}
    written |= {(a, "↔", b) for pair in graph.confounded for a, b in (pair, pair[::-1])}
    steps = zip(path.nodes, path.arrows, path.nodes[1:], strict=False)
    return (
        len(path.nodes) == len(path.arrows) + 1 and all(name in graph for name in path.nodes) and written >= set(steps)
    )


def is_open(graph, path, given):
    """The textbook definition: a collider needs a given descendant, and no other inner node may be given."""
    dag = expanded(graph)
    for before, node, after in zip(path.arrows, path.nodes[1:], path.arrows[1:], strict=False):
        if before in "→↔" and after in "←↔":
            if not {node, *nx.descendants(dag, node)} & set(given):
                return False
        elif node in given:
            return False
    return True
