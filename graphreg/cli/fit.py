"""``graphreg fit``."""

from contextlib import nullcontext
from typing import Any

import click

from graphreg.cli.output import json_option, progress_bar, show
from graphreg.cli.table_options import table_options
from graphreg.cli.training_options import launched, training_options
from graphreg.graph import CausalGraph


@click.command("fit")
@click.argument("graphs")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="FOLDER", help="Where to save the model.")
@training_options
@click.option("--baseline/--no-baseline", default=True, help="Also train plainly, to say what the constraints cost.")
@json_option
@table_options
def command(
    graphs: dict[str, CausalGraph], data: str, output: str, read_options: Any, as_json: bool, **options: Any
) -> None:
    """Train one model for each partition of GRAPHS, a file or a folder, on the table DATA."""
    with launched(options) as (settings, leads):
        from graphreg.data.tables import expected_columns, make_routing, open_source
        from graphreg.model.storage import check_destination, save_model
        from graphreg.training.fit import fit_model

        if leads:
            check_destination(output)
        routing = make_routing(graphs, options["by"], options["users"], options["default_graph"], read_options)
        with progress_bar() if leads else nullcontext() as progress:
            source = open_source(data, expected=expected_columns(graphs), options=read_options)
            model = fit_model(graphs, source, routing, settings, progress=progress)
    if leads:
        save_model(model, output)
        click.echo(f"Saved the model in {output}", err=True)
        show(model.summary, as_json)
