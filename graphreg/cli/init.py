"""``graphreg init``."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphreg.cli.table_options import table_options
from graphreg.errors import DataError
from graphreg.files import replacing
from graphreg.formats import save_graph

if TYPE_CHECKING:
    from graphreg.tables import ReadOptions


@click.command("init")
@click.argument("data")
@click.option("--environment", required=True, multiple=True, metavar="COLUMN", help="What shifts. May be repeated.")
@click.option("--label", required=True, metavar="COLUMN", help="The choice to predict.")
@click.option("--ordered", is_flag=True, help="The environments follow one another in time.")
@click.option("-o", "--output", metavar="FILE", help="Write the graph here, and not to standard output.")
@table_options
def command(
    data: str, environment: tuple[str, ...], label: str, ordered: bool, output: str | None, read_options: "ReadOptions"
) -> None:
    """Write a starter graph file for the table DATA."""
    from graphreg.proposal.starter import starter_graph
    from graphreg.tables import open_source

    if output and Path(output).exists():
        raise DataError(f"{output} exists already, and may hold your edits. Remove it, or choose another name.")
    source = open_source(data, expected=[*environment, label], options=read_options)
    name = Path(output or data).name.partition(".")[0]
    graph, text, left_out = starter_graph(source, environment, label, name, ordered)
    for line in left_out:
        click.echo(line, err=True)
    if output is None:
        click.echo(text, nl=False)
    elif Path(output).suffix.lower() in (".yaml", ".yml"):
        with replacing(output) as scratch:
            scratch.write_text(text, encoding="utf-8")
    else:
        save_graph(graph, output)
