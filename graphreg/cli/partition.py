"""``graphreg partition``."""

import click

from graphreg.cli.graph_options import population_options, role_options
from graphreg.cli.output import json_option, show
from graphreg.formats import load_graphs
from graphreg.population import partition


@click.command("partition")
@click.argument("graphs")
@population_options
@role_options
@json_option
def command(
    graphs: str,
    users: str | None,
    default_graph: str | None,
    grouping: str,
    environment: str | None,
    label: str | None,
    as_json: bool,
) -> None:
    """Group the users of GRAPHS, a file or a folder, who can share one model."""
    loaded = load_graphs(graphs, environment=environment, label=label)
    show(partition(loaded, users=users, default_graph=default_graph, grouping=grouping), as_json)
