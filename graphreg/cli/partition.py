"""``graphreg partition``."""

from typing import Any

import click

from graphreg.cli.graph_options import loaded_graphs, population_options
from graphreg.cli.output import json_option, show
from graphreg.graph import CausalGraph
from graphreg.population import partition


@click.command("partition")
@click.argument("graphs")
@population_options
@loaded_graphs
@json_option
def command(graphs: dict[str, CausalGraph], as_json: bool, **population: Any) -> None:
    """Group the users of GRAPHS, a file or a folder, who can share one model."""
    show(partition(graphs, **population), as_json)
