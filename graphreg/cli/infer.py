"""``graphreg infer``."""

from typing import Any

import click

from graphreg.cli.graph_options import loaded_graphs
from graphreg.cli.output import json_option, progress_bar, show, spare_inputs
from graphreg.cli.table_options import table_options
from graphreg.graph import CausalGraph


@click.command("infer")
@click.argument("graphs")
@click.argument("data")
@click.option("--by", required=True, metavar="COLUMN", help="The column of users' ids.")
@click.option("-o", "--output", metavar="FILE", help="Write the users table here, for `fit --users`.")
@click.option(
    "--min-probability",
    type=click.FloatRange(0.5, 1, min_open=True),
    default=0.9,
    help="A user gets a graph only if it is this probable.",
)
@click.option("--min-rows", type=click.IntRange(min=1), default=5, help="A user with fewer rows gets no graph.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Reproduces a run.")
@loaded_graphs
@table_options
@json_option
def command(
    graphs: dict[str, CausalGraph], data: str, output: str | None, read_options: Any, as_json: bool, **settings: Any
) -> None:
    """Find which of GRAPHS, a folder of candidates, each user of the table DATA holds."""
    from graphreg.analysis.inference.infer import infer_graphs

    spare_inputs(output, data, *(graph.source for graph in graphs.values()))
    with progress_bar() as progress:
        report = infer_graphs(graphs, data, options=read_options, progress=progress, **settings)
    if output is not None:
        report.save(output)
    show(report, as_json)
