"""``graphreg fit``."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from graphreg.cli.output import json_option, progress_bar, show
from graphreg.cli.table_options import table_options
from graphreg.cli.training_options import launched, training_options
from graphreg.formats import load_graphs

if TYPE_CHECKING:
    from graphreg.tables import ReadOptions


@click.command("fit")
@click.argument("graphs")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="FOLDER", help="Where to save the model.")
@training_options
@click.option("--baseline/--no-baseline", default=True, help="Also train plainly, to say what the constraints cost.")
@json_option
@table_options
def command(
    graphs: str,
    data: str,
    output: str,
    by: str | None,
    users: str | None,
    default_graph: str | None,
    environment: str | None,
    label: str | None,
    as_json: bool,
    read_options: "ReadOptions",
    **options: Any,
) -> None:
    """Train one model for each partition of GRAPHS, a file or a folder, on the table DATA."""
    loaded = load_graphs(graphs, environment=environment, label=label)
    with launched(options) as (settings, leads):
        from graphreg.model.storage import check_destination, save_model
        from graphreg.training.fitting import fit_model, make_routing, open_data

        if leads:
            check_destination(output)
        routing = make_routing(loaded, by, users, default_graph, read_options)
        with progress_bar() if leads else nullcontext() as progress:
            model = fit_model(loaded, open_data(data, loaded, read_options), routing, settings, progress=progress)
    if leads:
        save_model(model, output)
        click.echo(f"Saved the model in {output}", err=True)
        show(model.summary, as_json)
