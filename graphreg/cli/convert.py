"""``graphreg convert``."""

import click

from graphreg.cli.graph_options import role_options
from graphreg.cli.output import spare_inputs
from graphreg.formats import load_graph, save_graph


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@role_options
def command(source: str, target: str, environment: str | None, label: str | None) -> None:
    """Write the graph in IN to OUT, in the format that its suffix names: .yaml, .dot, .dagitty or .gml."""
    graph = load_graph(source, environment=environment, label=label)
    spare_inputs(target, source)
    save_graph(graph, target)
    click.echo(
        f"wrote {target} with every edge, role, column and flag. Comments, positions, an SCM's mechanisms and "
        "dagitty's marks exposure and adjusted are not carried over.",
        err=True,
    )
