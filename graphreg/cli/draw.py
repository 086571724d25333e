"""``graphreg draw``."""

import click

from graphreg.cli.graph_options import population_options, role_options
from graphreg.cli.output import spare_inputs
from graphreg.drawing import VIEWS, draw
from graphreg.formats import load_graphs
from graphreg.population import partition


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
@role_options
def command(
    graphs: str,
    output: str,
    view: str | None,
    why: str | None,
    users: str | None,
    default_graph: str | None,
    grouping: str,
    environment: str | None,
    label: str | None,
) -> None:
    """Draw GRAPHS, a file or a folder, with the objective that each implies."""
    loaded = load_graphs(graphs, environment=environment, label=label)
    spare_inputs(output, users, *(graph.source for graph in loaded.values()))
    if users is None and grouping == "graph":
        draw(loaded, output, view=view, why=why)
    else:
        draw(partition(loaded, users=users, default_graph=default_graph, grouping=grouping), output, view=view, why=why)
    click.echo(f"wrote {output}", err=True)
