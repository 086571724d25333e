"""The commands that hold graphs against a table."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

import graphreg
from graphreg.analysis.evaluation.rivals import load_rivals
from graphreg.cli.options import launched, loaded_graph, loaded_graphs, table_options, training_options
from graphreg.cli.output import json_option, progress_bar, show, spare_inputs
from graphreg.errors import DataError, GraphregError
from graphreg.files import replacing
from graphreg.graph import CausalGraph
from graphreg.graph.formats import save_graph
from graphreg.graph.formats.graph_files import SUFFIXES


@click.command("init")
@click.argument("data")
@click.option("--environment", required=True, multiple=True, metavar="COLUMN", help="What shifts. May be repeated.")
@click.option("--label", required=True, metavar="COLUMN", help="The choice to predict.")
@click.option("--ordered", is_flag=True, help="The environments follow one another in time.")
@click.option("-o", "--output", metavar="FILE", help="Write the graph here, and not to standard output.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the sample of a large table.")
@table_options
@json_option
def init_command(data: str, output: str | None, as_json: bool, **settings: Any) -> None:
    """Propose a graph for the table DATA, with the evidence for each column in its comments."""
    if output and Path(output).exists():
        raise DataError(f"{output} exists already, and may hold your edits. Remove it, or choose another name.")
    graph = graphreg.propose_graph(data, name=Path(output or data).name.partition(".")[0], **settings)
    for column, found in graph.evidence.items():
        if found.verdict != "steady":
            click.echo(f"{found.verdict.capitalize()} {column!r}: {found.reason}", err=True)
    if graph.drifts:
        click.echo(f"The label drifts: {graph.drift.reason}", err=True)
    if output and Path(output).suffix.lower() in (".yaml", ".yml"):
        with replacing(output) as scratch:
            scratch.write_text(f"{graph}\n", encoding="utf-8")
    elif output:
        save_graph(graph, output)
    if as_json or not output:
        show(graph, as_json)


@click.command("check")
@click.argument("graph")
@click.argument("data", required=False)
@click.option(
    "-o", "--output", metavar="FILE", help="Write the graph, less the unsure edges' options that are refuted."
)
@click.option("--groups", metavar="COLUMN", help="The users' ids, where each has many rows and habits of their own.")
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    help="The chance of refuting a true graph, over all tests.",
)
@click.option(
    "--min-effect",
    type=click.FloatRange(min=0),
    default=0.05,
    help="A smaller effect is a trifle, and refutes nothing.",
)
@click.option("--max-rows", type=click.IntRange(min=1), default=20_000, help="A larger table is sampled.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses that sample.")
@loaded_graph
@table_options
@json_option
def check_command(
    graph: CausalGraph, data: str | None, output: str | None, read_options: Any, as_json: bool, **settings: Any
) -> None:
    """Test the independences that GRAPH implies on the table DATA, or without one list them.

    The exit status is 1 if it is refuted.
    """
    spare_inputs(output, data, graph.source)
    with progress_bar() as progress:
        report = graphreg.check(graph, data, options=read_options, progress=progress, **settings)
    show(report, as_json)
    if output:
        save_graph(report.narrowed, output)
    if report.refuted:
        raise click.exceptions.Exit(1)


@click.command("infer")
@click.argument("graphs")
@click.argument("data")
@click.option("--by", required=True, metavar="COLUMN", help="The column of users' ids.")
@click.option("-o", "--output", metavar="FILE", help="Write the users table here, for `fit --users`.")
@click.option("--undecided", metavar="FILE", help="Write the unsure graph that covers the users who get none.")
@click.option(
    "--min-probability",
    type=click.FloatRange(0.5, 1, min_open=True),
    default=0.9,
    help="A user gets a graph only if it is this probable.",
)
@click.option("--min-rows", type=click.IntRange(min=1), default=5, help="A user with fewer rows gets no graph.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Reproduces a run.")
@loaded_graphs
@table_options
@json_option
def infer_command(
    graphs: dict[str, CausalGraph],
    data: str,
    output: str | None,
    undecided: str | None,
    read_options: Any,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find which of GRAPHS, a folder of candidates, each user of the table DATA holds."""
    for written in (output, undecided):
        spare_inputs(written, data, *(graph.source for graph in graphs.values()))
    with progress_bar() as progress:
        report = graphreg.infer_graphs(graphs, data, options=read_options, progress=progress, **settings)
    if output is not None:
        report.save(output)
    if undecided and report.undecided:
        save_graph(report.undecided, undecided)
    elif undecided:
        click.echo(f"{undecided} is not written: every user has a graph, or the candidates' nodes differ.", err=True)
    show(report, as_json)


@click.command("fit")
@click.argument("graphs")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="FOLDER", help="Where to save the model.")
@training_options
@click.option("--baseline/--no-baseline", default=True, help="Also train plainly, to say what the constraints cost.")
@json_option
@table_options
def fit_command(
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


@click.command("evaluate")
@click.argument("graphs")
@click.argument("data")
@click.argument("more", nargs=-1, metavar="[--compare OTHER...]")
@click.option("--compare", multiple=True, metavar="OTHER", help="Further graphs, or a folder of them, to test alike.")
@click.option("--baselines", is_flag=True, help="Also test balanced training and GroupDRO.")
@click.option("--adapt", is_flag=True, help="Also test the model adapted to each environment's rows, without labels.")
@click.option("--test", metavar="FILE", help="Train once on all of DATA, and test on this table.")
@click.option("--folds", default=10, help="With more environments, several are tested at a time.")
@click.option("--user", metavar="COLUMN", help="The users' ids: also report NDCG and AUC within each user.")
@click.option("--report", metavar="FILE.html", help="Also write one self-contained page.")
@training_options
@json_option
@table_options
def evaluate_command(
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
        evaluation = graphreg.evaluate(graphs, data, compare=rivals, progress=progress, **options | vars(settings))
    if not leads:
        return
    show(evaluation, as_json)
    if report:
        graphreg.write_report(evaluation, report)
        click.echo(f"Wrote the report to {report}", err=True)
