"""``graphreg evaluate``."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from graphreg.cli.output import json_option, progress_bar, show, spare_inputs
from graphreg.cli.table_options import table_options
from graphreg.cli.training_options import launched, training_options
from graphreg.formats import load_graphs

if TYPE_CHECKING:
    from graphreg.tables import ReadOptions


@click.command("evaluate")
@click.argument("graphs")
@click.argument("data")
@click.option("--test", metavar="FILE", help="Train once on all of DATA, and test on this table.")
@click.option("--folds", default=10, show_default=True, help="With more environments, several are left out at a time.")
@click.option("--report", metavar="FILE.html", help="Also write one self-contained page.")
@training_options
@json_option
@table_options
def command(
    graphs: str,
    data: str,
    test: str | None,
    folds: int,
    report: str | None,
    by: str | None,
    users: str | None,
    default_graph: str | None,
    environment: str | None,
    label: str | None,
    as_json: bool,
    read_options: "ReadOptions",
    **options: Any,
) -> None:
    """Leave each environment of DATA out in turn, and compare graphreg there with plain training."""
    loaded = load_graphs(graphs, environment=environment, label=label)
    spare_inputs(report, data, test, users, *(graph.source for graph in loaded.values()))
    with launched(options) as (settings, leads), progress_bar() if leads else nullcontext() as progress:
        from graphreg.evaluation.contest import evaluate

        routing = {"by": by, "users": users, "default_graph": default_graph}
        evaluation = evaluate(
            loaded,
            data,
            test=test,
            folds=folds,
            read_options=read_options,
            progress=progress,
            **routing,
            **vars(settings),
        )
    if not leads:
        return
    show(evaluation, as_json)
    if report:
        from graphreg.evaluation.report import write_report

        write_report(evaluation, report)
        click.echo(f"Wrote the report to {report}", err=True)
