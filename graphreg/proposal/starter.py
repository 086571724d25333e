"""The starter graph: every usable column in one block."""

import glob
from collections.abc import Sequence

from graphreg.encoding import FeatureEncoding
from graphreg.errors import DataError
from graphreg.formats import dump_graph
from graphreg.graph import CausalGraph, Node, Role
from graphreg.tables import Source, Table, find_columns, numbers

_ADVICE = """\
# A starting point, not a finding: the edges below are a guess. Edit them to say how your users reason.
#   y -> x    the item's worth shows in x (anti-causal). If x is what makes it worth choosing, write x -> y.
#   e -> x    the environment moves x. Move the columns that it leaves alone into a node without this edge.
#   e <-> y   the environment and the choice have a hidden common cause.
# Remove columns that are unknown at the time of prediction. Then: graphreg derive FILE, and graphreg check FILE DATA.
"""


def starter_graph(
    source: Source, environment: Sequence[str], label: str, name: str, ordered: bool
) -> tuple[CausalGraph, str, list[str]]:
    """Return the graph, its commented YAML, and a line for each column that was left out."""
    if len({*environment, label}) <= len(environment):
        raise DataError("a column is named twice. --environment and --label need different columns.")
    *places, choice = find_columns(source, [*environment, label], "named on the command line")
    sample = source.sample(10_000, 0)
    flaws = {column: _unusable(sample, column) for column in source.columns if column not in (*places, choice)}
    features = [column for column, flaw in flaws.items() if flaw is None]
    left_out = [" ".join(f"Left out {column!r}: {flaw}".split()) for column, flaw in flaws.items() if flaw]
    if not features:
        raise DataError(f"{source.name} has no usable column besides the environment and the label. Add a feature.")
    roles = {"e": (Role.ENVIRONMENT, places), "y": (Role.LABEL, [choice]), "x": (Role.FEATURE, features)}
    nodes = [
        Node(name, role, tuple(map(glob.escape, columns)), ordered=ordered and role is Role.ENVIRONMENT)
        for name, (role, columns) in roles.items()
    ]
    graph = CausalGraph([("e", "x"), ("y", "x")], confounded=[("e", "y")], nodes=nodes, name=name)
    return graph, _ADVICE + "".join(f"# {line}\n" for line in left_out) + dump_graph(graph), left_out


def _unusable(table: Table, column: str) -> str | None:
    """Say why a column should not start out as a feature."""
    try:
        encoding = FeatureEncoding.fit(table, [column])
    except DataError as error:
        return str(error)
    if encoding.kinds[column] == "constant":
        return "it has one value"
    if encoding.kinds[column] == "category" and encoding.width > max(20, min(len(table) / 2, 500)):
        return "it looks like an id or free text"
    if encoding.kinds[column] == "number" and len(table) > 20:
        values = numbers(table, column)
        if (values[1:] > values[:-1]).all() and not (values % 1).any():
            return "it rises with every row, like an id or a time"
    return None
