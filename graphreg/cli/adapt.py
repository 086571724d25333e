"""``graphreg adapt``."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from graphreg.cli.output import json_option, show
from graphreg.cli.table_options import table_options
from graphreg.errors import DataError

if TYPE_CHECKING:
    from graphreg.data.tables import ReadOptions


@click.command("adapt")
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="FOLDER", help="Where to save the adapted model.")
@click.option("--labels/--no-labels", default=True, help="Use the label's column, if DATA has it. Cells may be blank.")
@json_option
@table_options
def command(model: str, data: str, output: str, labels: bool, as_json: bool, read_options: "ReadOptions") -> None:
    """Adapt MODEL to DATA, the rows of one new environment, as far as its graph allows. They need no labels."""
    import numpy as np

    from graphreg.analysis.adaptation.adapt import adapt_model
    from graphreg.data.tables import find_column, open_source
    from graphreg.model.storage import check_destination, read_model, save_model

    check_destination(output)
    fitted = read_model(model)
    source, columns = open_source(data, expected=fitted.columns, options=read_options), []
    with suppress(DataError):
        columns = [find_column(source, fitted.label.column, "the label")] if labels else []
    adapted = adapt_model(fitted, source, source.take(np.arange(source.rows), columns) if columns else None)
    save_model(adapted, output)
    click.echo(f"Saved the adapted model in {output}", err=True)
    show(adapted.summary, as_json)
