"""``graphreg evaluate``."""

from contextlib import nullcontext
from typing import Any

import click

from graphreg.cli.output import json_option, progress_bar, show, spare_inputs
from graphreg.cli.table_options import table_options
from graphreg.cli.training_options import launched, training_options
from graphreg.graph import CausalGraph


@click.command("evaluate")
@click.argument("graphs")
@click.argument("data")
@click.option("--test", metavar="FILE", help="Train once on all of DATA, and test on this table.")
@click.option("--folds", default=10, help="With more environments, several are tested at a time.")
@click.option("--report", metavar="FILE.html", help="Also write one self-contained page.")
@training_options
@json_option
@table_options
def command(graphs: dict[str, CausalGraph], data: str, report: str | None, as_json: bool, **options: Any) -> None:
    """Leave each environment of DATA out in turn, and compare graphreg there with plain training.

    Ordered environments go forward in time: each is predicted from those before it alone.
    """
    spare_inputs(report, data, options["test"], options["users"], *(graph.source for graph in graphs.values()))
    with launched(options) as (settings, leads), progress_bar() if leads else nullcontext() as progress:
        from graphreg.evaluation.contest import evaluate

        evaluation = evaluate(graphs, data, progress=progress, **options | vars(settings))
    if not leads:
        return
    show(evaluation, as_json)
    if report:
        from graphreg.evaluation.report import write_report

        write_report(evaluation, report)
        click.echo(f"Wrote the report to {report}", err=True)
