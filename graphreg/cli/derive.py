"""``graphreg derive``."""

import click

from graphreg.cli.graph_options import role_options
from graphreg.cli.output import json_option, show
from graphreg.formats import load_graph
from graphreg.objective import derive


@click.command("derive")
@click.argument("graph")
@role_options
@json_option
def command(graph: str, environment: str | None, label: str | None, as_json: bool) -> None:
    """Print the objective that GRAPH implies, and the path behind each part."""
    show(derive(load_graph(graph, environment=environment, label=label)), as_json)
