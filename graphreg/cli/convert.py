"""``graphreg convert``."""

from pathlib import Path

import click

from graphreg.cli.graph_options import role_options
from graphreg.errors import GraphregError
from graphreg.formats import load_graph, save_graph


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@role_options
def command(source: str, target: str, environment: str | None, label: str | None) -> None:
    """Write the graph in IN to OUT, in the format that its suffix names: .yaml, .dot, .dagitty or .gml."""
    graph = load_graph(source, environment=environment, label=label)
    if Path(target).exists() and Path(target).samefile(source):
        raise GraphregError(f"{target}: converting a file onto itself would lose its comments. Name another file.")
    save_graph(graph, target)
    click.echo(
        f"wrote {target} with every edge, role, column and flag. Comments, positions, an SCM's mechanisms and "
        "dagitty's marks exposure and adjusted are not carried over.",
        err=True,
    )
