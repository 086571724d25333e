"""``graphreg predict``."""

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from graphreg.cli.graph_options import default_graph_option
from graphreg.cli.output import spare_inputs
from graphreg.cli.table_options import table_options

if TYPE_CHECKING:
    from graphreg.data.tables import ReadOptions
    from graphreg.model.model import Model

users_option = click.option("--users", metavar="FILE", help="A table of further users and their graphs.")


def rerouted(model: "Model", users: str | None, default_graph: str | None, options: "ReadOptions") -> "Model":
    """Return the model with further users, or another default graph."""
    from graphreg.data.tables import read_users

    routing = replace(model.routing, default=default_graph or model.routing.default)
    if users:
        routing = replace(routing, users={**(routing.users or {}), **read_users(users, options=options)})
    return replace(model, routing=routing)


@click.command("predict")
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="FILE", help="A CSV or Parquet file for the predictions.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy this column, such as an id. May be repeated.")
@users_option
@default_graph_option
@table_options
def command(
    model: str,
    data: str,
    output: str,
    keep: tuple[str, ...],
    users: str | None,
    default_graph: str | None,
    read_options: "ReadOptions",
) -> None:
    """Predict each row of DATA, in order: its prediction, probability and partition.

    With two classes the probability is that of the second, such as 1 or yes. With more it is that of the prediction,
    and each class gets a column too.
    """
    from graphreg.data.tables import open_source, write_table
    from graphreg.model.storage import model_files, read_model

    spare_inputs(output, data, users, *model_files(model))
    fitted = rerouted(read_model(model), users, default_graph, read_options)
    as_written = replace(read_options, categorical=(*read_options.categorical, *keep))
    source = open_source(data, expected=[*fitted.columns, *keep], options=as_written)
    write_table(fitted.frames(source, keep), output)
    click.echo(f"Wrote {source.rows:,} predictions to {output}", err=True)
