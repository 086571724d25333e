import pytest
from click.testing import CliRunner

import graphreg
from graphreg.cli import main

PLAIN = graphreg.parse_graph("edges: [e -> x -> y]")
ORDERED = PLAIN.replace(graphreg.Node("e", "environment", ordered=True))


@pytest.mark.parametrize(
    "text",
    [
        "nodes: {e: {ordered: yes}}\nedges: [e -> x -> y]",
        "digraph { e [ordered=true]; e -> x -> y }",
        "dag { e [ordered] e -> x -> y }",
    ],
)
def test_the_key_is_read(text):
    assert graphreg.parse_graph(text) == ORDERED != PLAIN


@pytest.mark.parametrize(
    "text", ["edges: [e -> x -> y]\nnodes:\n  x: {ordered: true}", "dag {\ne -> x -> y\nx [ordered]}"]
)
def test_another_role_is_refused_on_its_line(text):
    with pytest.raises(graphreg.GraphFileError, match=r"line 3: x is ordered and has the role feature.*Remove"):
        graphreg.parse_graph(text)


def test_a_slip_is_refused_and_other_tools_keys_are_not():
    with pytest.raises(graphreg.GraphFileError, match='Did you mean "ordered"'):
        graphreg.parse_graph("digraph { e [orderd=true]; e -> x -> y }")
    assert graphreg.parse_graph("digraph { ordering=out; e [order=1, border=2]; e -> x -> y [order=2] }") == PLAIN


def test_the_order_stays_only_with_its_environment():
    assert ORDERED.with_roles(environment="e") == ORDERED
    for roles in ({"environment": "x"}, {"environment": "y", "label": "e"}):
        assert ORDERED.with_roles(**roles) == PLAIN.with_roles(**roles)


def test_the_order_parts_no_users_and_is_not_lost():
    [shared] = graphreg.partition({"plain": PLAIN, "ordered": ORDERED})
    assert (shared.name, shared.objective.graph) == ("plain", ORDERED)


def test_init_writes_the_key(tmp_path):
    (tmp_path / "log.csv").write_text("week,price,bought\n1,2.5,yes\n2,3.5,no\n")
    for flags in ([], ["--ordered"]):
        line = ["init", str(tmp_path / "log.csv"), "--environment", "week", "--label", "bought", *flags]
        assert graphreg.parse_graph(CliRunner().invoke(main, line).stdout).node("e").ordered == bool(flags)
