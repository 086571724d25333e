"""``graphreg predict``."""

from typing import TYPE_CHECKING

import click

from graphreg.cli.graph_options import default_graph_option
from graphreg.cli.output import spare_inputs
from graphreg.cli.table_options import table_options

if TYPE_CHECKING:
    from graphreg.tables import ReadOptions


@click.command("predict")
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="FILE", help="A CSV or Parquet file for the predictions.")
@click.option("--users", metavar="FILE", help="A table of further users and their graphs.")
@default_graph_option
@table_options
def command(
    model: str, data: str, output: str, users: str | None, default_graph: str | None, read_options: "ReadOptions"
) -> None:
    """Predict each row of DATA, in order: its prediction, probability and partition.

    With two classes the probability is that of the second, such as 1 or yes. With more it is that of the prediction,
    and each class gets a column too.
    """
    from dataclasses import replace

    from graphreg.model.storage import model_files, read_model
    from graphreg.tables import open_source, read_users, write_table

    spare_inputs(output, data, users, *model_files(model))
    fitted = read_model(model)
    routing = replace(fitted.routing, default=default_graph or fitted.routing.default)
    if users:
        routing = replace(routing, users={**(routing.users or {}), **read_users(users, options=read_options)})
    source = open_source(data, expected=fitted.columns, options=read_options)
    write_table(replace(fitted, routing=routing).frames(source), output)
    click.echo(f"Wrote {source.rows:,} predictions to {output}", err=True)
