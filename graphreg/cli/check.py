"""``graphreg check``."""

from typing import Any

import click

from graphreg.cli.graph_options import loaded_graph
from graphreg.cli.output import json_option, progress_bar, show
from graphreg.cli.table_options import table_options
from graphreg.graph import CausalGraph


@click.command("check")
@click.argument("graph")
@click.argument("data")
@click.option("--groups", metavar="COLUMN", help="The users' ids, where each has many rows and habits of their own.")
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    help="The chance of refuting a true graph, over all tests.",
)
@click.option(
    "--min-effect",
    type=click.FloatRange(min=0),
    default=0.05,
    help="A smaller effect is a trifle, and refutes nothing.",
)
@click.option("--max-rows", type=click.IntRange(min=1), default=20_000, help="A larger table is sampled.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses that sample.")
@loaded_graph
@table_options
@json_option
def command(graph: CausalGraph, data: str, read_options: Any, as_json: bool, **settings: Any) -> None:
    """Test the independences that GRAPH implies on the table DATA. The exit status is 1 if it is refuted."""
    from graphreg.analysis.checking.check import check

    with progress_bar() as progress:
        report = check(graph, data, options=read_options, progress=progress, **settings)
    show(report, as_json)
    if report.refuted:
        raise click.exceptions.Exit(1)
