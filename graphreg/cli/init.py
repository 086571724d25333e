"""``graphreg init``."""

import glob
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphreg.cli.table_options import table_options
from graphreg.errors import DataError
from graphreg.files import replacing
from graphreg.formats import dump_graph, save_graph
from graphreg.graph import CausalGraph, Node, Role

if TYPE_CHECKING:
    from graphreg.tables import ReadOptions, Table

_ADVICE = """\
# A starting point, not a finding: the edges below are a guess. Edit them to say how your users reason.
#   y -> x    the item's worth shows in x (anti-causal). If x is what makes it worth choosing, write x -> y.
#   e -> x    the environment moves x. Move the columns that it leaves alone into a node without this edge.
#   e <-> y   the environment and the choice have a hidden common cause.
# Remove columns that are unknown at the time of prediction. Then: graphreg derive FILE, and graphreg check FILE DATA.
"""


def _unusable(table: "Table", column: str) -> str | None:
    """Say why a column should not start out as a feature."""
    from graphreg.encoding import FeatureEncoding
    from graphreg.tables import numbers

    try:
        encoder = FeatureEncoding.fit(table, [column])
    except DataError as error:
        return str(error)
    if encoder.kinds[column] == "constant":
        return "it has one value"
    if encoder.kinds[column] == "category" and encoder.width > max(20, min(len(table) / 2, 500)):
        return "it looks like an id or free text"
    if encoder.kinds[column] == "number" and len(table) > 20:
        values = numbers(table, column)
        if (values[1:] > values[:-1]).all() and not (values % 1).any():
            return "it rises with every row, like an id or a time"
    return None


@click.command("init")
@click.argument("data")
@click.option("--environment", required=True, multiple=True, metavar="COLUMN", help="What shifts. May be repeated.")
@click.option("--label", required=True, metavar="COLUMN", help="The choice to predict.")
@click.option("-o", "--output", metavar="FILE", help="Write the graph here, and not to standard output.")
@table_options
def command(
    data: str, environment: tuple[str, ...], label: str, output: str | None, read_options: "ReadOptions"
) -> None:
    """Write a starter graph file for the table DATA."""
    from graphreg.tables import find_columns, open_source

    if output and Path(output).exists():
        raise DataError(f"{output} exists already, and may hold your edits. Remove it, or choose another name.")
    source = open_source(data, expected=[*environment, label], options=read_options)
    if len({*environment, label}) <= len(environment):
        raise DataError("a column is named twice. --environment and --label need different columns.")
    *places, choice = find_columns(source, [*environment, label], "named on the command line")
    sample = source.sample(10_000, 0)
    flaws = {column: _unusable(sample, column) for column in source.columns if column not in (*places, choice)}
    features = [column for column, flaw in flaws.items() if flaw is None]
    left_out = [" ".join(f"Left out {column!r}: {flaw}".split()) for column, flaw in flaws.items() if flaw]
    for line in left_out:
        click.echo(line, err=True)
    if not features:
        raise DataError(f"{source.name} has no usable column besides the environment and the label. Add a feature.")
    roles = {"e": (Role.ENVIRONMENT, places), "y": (Role.LABEL, [choice]), "x": (Role.FEATURE, features)}
    nodes = [Node(name, role, tuple(map(glob.escape, columns))) for name, (role, columns) in roles.items()]
    name = Path(output or data).name.partition(".")[0]
    graph = CausalGraph([("e", "x"), ("y", "x")], confounded=[("e", "y")], nodes=nodes, name=name)
    text = _ADVICE + "".join(f"# {line}\n" for line in left_out) + dump_graph(graph)
    if output is None:
        click.echo(text, nl=False)
    elif Path(output).suffix.lower() in (".yaml", ".yml"):
        with replacing(output) as scratch:
            scratch.write_text(text, encoding="utf-8")
    else:
        save_graph(graph, output)
