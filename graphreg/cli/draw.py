"""``graphreg draw``."""

from typing import Any

import click

from graphreg.cli.graph_options import loaded_graphs, population_options
from graphreg.cli.output import spare_inputs
from graphreg.graph import CausalGraph
from graphreg.population import partition
from graphreg.render.drawing import VIEWS, draw


@click.command("draw")
@click.argument("graphs")
@click.option("-o", "--output", metavar="FILE", required=True, help="The picture: .svg, .png, .pdf or .dot.")
@click.option(
    "--view",
    type=click.Choice(VIEWS),
    help="One graph; the user's beliefs beside their data graph; or a panel per partition, the default for several.",
)
@click.option("--why", metavar="NODE", help="Highlight the path that decides this node.")
@population_options
@loaded_graphs
def command(graphs: dict[str, CausalGraph], output: str, view: str | None, why: str | None, **population: Any) -> None:
    """Draw GRAPHS, a file or a folder, with the objective that each implies."""
    spare_inputs(output, population["users"], *(graph.source for graph in graphs.values()))
    ungrouped = population["users"] is None and population["grouping"] == "graph"
    draw(graphs if ungrouped else partition(graphs, **population), output, view=view, why=why)
    click.echo(f"wrote {output}", err=True)
