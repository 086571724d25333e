import pytest

from graphreg import derive, parse_graph
from tests.graph.oracles import random_graph

SUBCLASS = "edges: [y -> x_ac, y -> r, y -> x_sp, e -> x_sp, e <-> y, {}]"
SELECTION = """
nodes: {s: selection, quality: {role: latent, atomic: true}, style: {role: latent, atomic: true}}
edges: [quality -> y, quality -> x, e -> style -> x, e -> s, y -> s]
"""
PROPOSED = "edges: [e -> a -> y -> b, e -> b{}]"


@pytest.mark.parametrize(
    ("text", "status", "relearn", "anchor", "carries", "said"),
    [
        ("edges: [e -> x, y -> x, e <-> y]", "both", "x", "x", "likelihood", "the shifting part of x"),
        ("edges: [e -> x -> y, e <-> y]", "nothing", "", "", None, "x → y ↔ e"),
        ("edges: [e -> x -> y, e -> x_bar -> y]", "nothing", "", "", None, "x → y ← x_bar ← e"),
        ("edges: [e -> x -> y]", "not_needed", "", "x", "posterior", "y ⊥ e | x"),
        ("edges: [e -> x, x <-> y]", "nothing", "", "x", "posterior", "x ↔ y  ties"),
        ("edges: [e -> x -> y -> r, e -> r, e <-> y]", "shifting_part", "r x", "r", "likelihood", "r and all of x"),
        ("edges: [x -> y -> r, e -> y]", "shifting_part", "x", "r", "likelihood", "separated from r"),
        (SELECTION, "base_rate", "", "x", "likelihood", "x ← quality  ties"),
        (PROPOSED.format(""), "shifting_part", "b", "a b", "posterior", "separated from a, φ(b)"),
        (PROPOSED.format(", a -> b"), "nothing", "", "a b", "posterior", "b ← a"),
        (SUBCLASS.format("x_sp -> r"), "both", "r x_sp", "x_ac", "likelihood", "all of r, x_sp"),
        (SUBCLASS.format("r -> x_sp"), "both", "r x_sp", "x_ac", "likelihood", "all of r, x_sp"),
    ],
)
def test_what_common_graphs_can_adapt(text, status, relearn, anchor, carries, said):
    objective = derive(parse_graph(text))
    told = objective.to_dict()["adaptation"]
    assert (told["status"], told["base_rate"]) == (status, status in ("base_rate", "both"))
    assert (told["relearn"], told["anchor"], told["carries"]) == (relearn.split(), anchor.split(), carries)
    assert said in objective.explain()


def test_a_refusal_has_nothing_to_adapt():
    objective = derive(parse_graph("edges: [e -> x, e -> y]"))
    assert (objective.status, objective.adaptation.status) == ("no_signal", "nothing")


def test_each_blocked_feature_has_a_reason_in_the_users_names():
    blocked = 0
    for seed in range(500):
        adaptation = derive(random_graph(seed)).adaptation
        assert not any("core of" in reason or " confounder " in reason for reason in adaptation.reasons)
        if adaptation.anchor:
            assert len(adaptation.reasons) == 1 + bool(adaptation.relearn) + len(adaptation.blocked)
            for name, reason in zip(adaptation.blocked[::-1], adaptation.reasons[::-1], strict=False):
                assert f"{name} needs labels:  {name} " in reason
                blocked += 1
    assert blocked > 50
