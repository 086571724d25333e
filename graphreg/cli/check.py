"""``graphreg check``."""

from typing import Any

import click

from graphreg.cli.graph_options import role_options
from graphreg.cli.output import json_option, progress_bar, show
from graphreg.cli.table_options import table_options
from graphreg.formats import load_graph


@click.command("check")
@click.argument("graph")
@click.argument("data")
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    help="The chance of refuting a true graph, over all tests.",
)
@click.option(
    "--min-effect",
    type=click.FloatRange(min=0),
    default=0.05,
    show_default=True,
    help="A smaller effect is a trifle, and refutes nothing.",
)
@click.option(
    "--max-rows", type=click.IntRange(min=1), default=20_000, show_default=True, help="A larger table is sampled."
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Chooses that sample.")
@role_options
@table_options
@json_option
def command(
    graph: str, data: str, environment: str | None, label: str | None, read_options: Any, as_json: bool, **settings: Any
) -> None:
    """Test the independences that GRAPH implies on the table DATA. The exit status is 1 if it is refuted."""
    from graphreg.checking.check import check

    loaded = load_graph(graph, environment=environment, label=label)
    with progress_bar() as progress:
        report = check(loaded, data, options=read_options, progress=progress, **settings)
    show(report, as_json)
    if report.refuted:
        raise click.exceptions.Exit(1)
