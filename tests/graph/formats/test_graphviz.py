"""Random DOT, read as Graphviz draws it. GRAPHREG_FUZZ_ROUNDS=20000 makes a long run."""

import os
import random

import networkx as nx
import pytest

import graphreg
from graphreg.render.drawing.engine import parsed

ROUNDS = int(os.environ.get("GRAPHREG_FUZZ_ROUNDS", "250"))
EDGE_ATTRIBUTES = [
    *("dir=back", "dir=both", "dir=forward", 'dir=""', "dir=both, arrowtail=none", "dir=both, arrowhead=none") * 3,
    *("style=invis", 'style="dashed,invis"', "style=bold", 'style=""', "arrowhead=vee", "arrowtail=onormal") * 2,
    *('arrowhead=""', 'arrowtail=""', "arrowhead=normal", "arrowtail=odot", "arrowhead=odot", "dir=none", "key=k"),
]
NODE_ATTRIBUTES = ["role=latent", "role=unseen", "role=feature", 'role=""', "color=red"]


def random_dot(rng):
    def names():
        return rng.sample("abcdfg", rng.choice([1, 1, 1, 2]))

    def subgraph(depth):
        return f"{rng.choice(['', 'subgraph s ', 'subgraph s ', 'subgraph t '])}{{ {body(depth + 1, 3)} }}"

    def statement(depth):
        kind = rng.choices(["edge", "edges", "node", "nodes", "subgraph", "to subgraph"], [6, 2, 1, 1, 3, 0.5])[0]
        if kind.endswith("subgraph") and depth < 2:
            return "z -> " * (kind == "to subgraph") + subgraph(depth)
        if kind in ("edges", "nodes"):
            return f"{kind[:-1]} [{rng.choice(EDGE_ATTRIBUTES if kind == 'edges' else NODE_ATTRIBUTES)}]"
        if kind == "node":
            return f"{', '.join(names())} [{rng.choice(NODE_ATTRIBUTES)}]"
        chain = " -> ".join(sorted(rng.sample("abcdfg", rng.choice([2, 2, 3]))))
        return chain + "".join(f" [{listed}]" for listed in rng.sample(EDGE_ATTRIBUTES, rng.choice([0, 0, 1, 2])))

    def body(depth, most):
        return "; ".join(statement(depth) for _ in range(rng.randint(1, most)))

    text = f"digraph {{ {body(0, 6)}; a }}"
    # Graphviz does not hold a strict graph to its rule where an edge has a key.
    return rng.choice(["", "strict "]) * ("key" not in text) + text


def as_drawn(text):
    """The graph that a reader of Graphviz's picture sees, or None if that is no causal graph, or an unsure one."""
    picture = parsed(parsed(text).draw(format="xdot", prog="dot").decode())
    edges, confounded = [], []
    for edge in picture.edges():
        if edge.attr["_draw_"]:
            tail, head = (edge.attr[key] or "" for key in ("_tdraw_", "_hdraw_"))
            if not (tail or head) or " e " in tail + head:  # e draws a hollow ellipse
                return None
            (confounded if tail and head else edges).append(tuple(map(str, edge[:: 1 if head else -1])))
    if not nx.is_directed_acyclic_graph(nx.DiGraph(edges)) or any(a == b for a, b in confounded):
        return None
    nodes = [graphreg.Node(str(node), node.attr["role"] or "feature") for node in picture.nodes()]
    return graphreg.CausalGraph(edges, confounded=confounded, nodes=nodes)


def read(reader, *arguments):
    try:
        graph = reader(*arguments)
    except graphreg.GraphFileError:
        return None
    return None if graph.unsure else graph


def test_random_dot_is_read_as_graphviz_draws_it():
    rng, graphs = random.Random(0), 0
    for _ in range(ROUNDS):
        text = random_dot(rng)
        drawn = as_drawn(text)
        assert read(graphreg.parse_graph, text) == drawn, text
        if "key" not in text:  # networkx takes a key for its own
            held = nx.nx_agraph.from_agraph(parsed(text))
            if read(graphreg.from_networkx, held) != drawn:  # a default before all looks like any of pydot's
                with pytest.raises(graphreg.GraphFileError, match="the DOT default"):
                    graphreg.from_networkx(held)
        graphs += drawn is not None
    assert 0.5 < graphs / ROUNDS < 0.95


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("digraph { subgraph s {edge [dir=back]} subgraph s {a -> b} }", "b -> a"),
        ("digraph { subgraph s {edge [dir=back]} subgraph t { subgraph s {a -> b} } }", "a -> b"),
        ("strict digraph { a -> b; a -> b [dir=back] }", "b -> a"),
        ("strict digraph { a -> b; edge [dir=both]; a -> b }", "a -> b"),
        ("digraph { a -> b; a -> b [dir=both] }", "a -> b; a <-> b"),
        ("digraph { a -> b; b -> a [style=invis, dir=none] }", "a -> b"),
        ('digraph { edge [dir=back]; a -> b [dir=""] }', "a -> b"),
        ("digraph { a -> b [arrowhead=tee, arrowtail=odot] }", "a -> b"),
    ],
)
def test_the_corners_of_dot(text, meaning):
    assert graphreg.parse_graph(text) == as_drawn(text) == graphreg.parse_graph(f"dag {{ {meaning} }}")


def test_a_spacer_is_no_node():
    text = "digraph { gap [style=invis]; a -> gap -> b [style=invis]; b -> a [color=transparent]; a -> b }"
    assert graphreg.parse_graph(text) == graphreg.CausalGraph([("a", "b")])
