"""``graphreg init``."""

from pathlib import Path
from typing import Any

import click

from graphreg.cli.output import json_option, show
from graphreg.cli.table_options import table_options
from graphreg.errors import DataError
from graphreg.files import replacing
from graphreg.graph.formats import save_graph


@click.command("init")
@click.argument("data")
@click.option("--environment", required=True, multiple=True, metavar="COLUMN", help="What shifts. May be repeated.")
@click.option("--label", required=True, metavar="COLUMN", help="The choice to predict.")
@click.option("--ordered", is_flag=True, help="The environments follow one another in time.")
@click.option("-o", "--output", metavar="FILE", help="Write the graph here, and not to standard output.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the sample of a large table.")
@table_options
@json_option
def command(data: str, output: str | None, as_json: bool, **settings: Any) -> None:
    """Propose a graph for the table DATA, with the evidence for each column in its comments."""
    from graphreg.analysis.proposal.propose import propose_graph

    if output and Path(output).exists():
        raise DataError(f"{output} exists already, and may hold your edits. Remove it, or choose another name.")
    graph = propose_graph(data, name=Path(output or data).name.partition(".")[0], **settings)
    for column, found in graph.evidence.items():
        if found.verdict != "steady":
            click.echo(f"{found.verdict.capitalize()} {column!r}: {found.reason}", err=True)
    if graph.drifts:
        click.echo(f"The label drifts: {graph.drift.reason}", err=True)
    if output and Path(output).suffix.lower() in (".yaml", ".yml"):
        with replacing(output) as scratch:
            scratch.write_text(f"{graph}\n", encoding="utf-8")
    elif output:
        save_graph(graph, output)
    if as_json or not output:
        show(graph, as_json)
