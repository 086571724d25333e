"""``graphreg monitor``."""

from typing import TYPE_CHECKING

import click

from graphreg.cli.output import json_option, show, spare_inputs
from graphreg.cli.table_options import table_options

if TYPE_CHECKING:
    from graphreg.data.tables import ReadOptions


@click.command("monitor")
@click.argument("model")
@click.argument("data")
@click.option("--by", metavar="COLUMN", help="Judge each period of this column, in time order. The latest decides.")
@click.option("--report", metavar="FILE.html", help="Also write one self-contained page.")
@json_option
@table_options
def command(
    model: str, data: str, by: str | None, report: str | None, as_json: bool, read_options: "ReadOptions"
) -> None:
    """Say what moved in DATA since MODEL was fitted, whether it matters, and what to do. DATA needs no labels.

    The answer is nothing, adapt, retrain or mend the feed. The exit status is 1 unless it is nothing.
    """
    from graphreg.analysis.monitoring.monitor import monitor_model
    from graphreg.data.tables import open_source
    from graphreg.model.storage import model_files, read_model

    spare_inputs(report, data, *model_files(model))
    fitted = read_model(model)
    found = monitor_model(fitted, open_source(data, expected=fitted.columns, options=read_options), by)
    show(found, as_json)
    if report:
        from graphreg.analysis.monitoring.page import write_monitor_page

        write_monitor_page(found, report)
        click.echo(f"Wrote the report to {report}", err=True)
    if found.action != "nothing":
        raise click.exceptions.Exit(1)
