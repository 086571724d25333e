"""``graphreg convert``."""

import click

from graphreg.cli.graph_options import loaded_graph
from graphreg.cli.output import spare_inputs
from graphreg.graph import CausalGraph
from graphreg.graph.formats import save_graph


@click.command("convert")
@click.argument("graph", metavar="IN")
@click.argument("target", metavar="OUT")
@loaded_graph
def command(graph: CausalGraph, target: str) -> None:
    """Write the graph in IN to OUT, in the format that its suffix names: .yaml, .dot, .dagitty, .gml or .graphml."""
    spare_inputs(target, graph.source)
    save_graph(graph, target)
    click.echo(
        f"wrote {target} with every edge, role, column and flag. Comments, positions, an SCM's mechanisms and "
        "dagitty's marks exposure and adjusted are not carried over.",
        err=True,
    )
