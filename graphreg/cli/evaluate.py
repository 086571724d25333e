"""``graphreg evaluate``."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from graphreg.analysis.evaluation.rivals import load_rivals
from graphreg.cli.output import json_option, progress_bar, show, spare_inputs
from graphreg.cli.table_options import table_options
from graphreg.cli.training_options import launched, training_options
from graphreg.errors import GraphregError
from graphreg.graph import CausalGraph
from graphreg.graph.formats.graph_files import SUFFIXES


@click.command("evaluate")
@click.argument("graphs")
@click.argument("data")
@click.argument("more", nargs=-1, metavar="[--compare OTHER...]")
@click.option("--compare", multiple=True, metavar="OTHER", help="Further graphs, or a folder of them, to test alike.")
@click.option("--adapt", is_flag=True, help="Also test the model adapted to each environment's rows, without labels.")
@click.option("--test", metavar="FILE", help="Train once on all of DATA, and test on this table.")
@click.option("--folds", default=10, help="With more environments, several are tested at a time.")
@click.option("--user", metavar="COLUMN", help="The users' ids: also report NDCG and AUC within each user.")
@click.option("--report", metavar="FILE.html", help="Also write one self-contained page.")
@training_options
@json_option
@table_options
def command(
    graphs: dict[str, CausalGraph],
    data: str,
    more: tuple[str, ...],
    compare: tuple[str, ...],
    report: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Leave each environment of DATA out in turn, and compare graphreg there with plain training.

    Ordered environments go forward in time: each is predicted from those before it alone.
    """
    if (more and not compare) or Path(data).suffix.lower() in SUFFIXES:
        raise GraphregError(
            "evaluate takes one graph or folder, and then the table. Further graphs come last, as in: "
            "graphreg evaluate a.yaml data.csv --compare b.yaml c.yaml"
        )
    roles = {role: click.get_current_context().params[role] for role in ("environment", "label")}
    rivals = load_rivals([*compare, *more], graphs, options["by"] is not None, **roles)
    files = (graph.source for each in (graphs, *rivals.values()) for graph in each.values())
    spare_inputs(report, data, options["test"], options["users"], *files)
    with launched(options) as (settings, leads), progress_bar() if leads else nullcontext() as progress:
        from graphreg.analysis.evaluation.evaluate import evaluate

        evaluation = evaluate(graphs, data, compare=rivals, progress=progress, **options | vars(settings))
    if not leads:
        return
    show(evaluation, as_json)
    if report:
        from graphreg.analysis.evaluation.report import write_report

        write_report(evaluation, report)
        click.echo(f"Wrote the report to {report}", err=True)
