"""The commands that use a saved model."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from graphreg.cli.options import default_graph_option, table_options
from graphreg.cli.output import json_option, show, spare_inputs
from graphreg.errors import DataError, GraphregError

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
@click.option("--best", multiple=True, metavar="CLASS", help="The class whose probability is written. May be repeated.")
@users_option
@default_graph_option
@table_options
def predict_command(
    model: str,
    data: str,
    output: str,
    keep: tuple[str, ...],
    best: tuple[str, ...],
    users: str | None,
    default_graph: str | None,
    read_options: "ReadOptions",
) -> None:
    """Predict each row of DATA, in order: its prediction, probability and partition.

    The probability is that of 1 or yes. With other classes, each gets a column of its own.
    """
    from graphreg.data.tables import open_source, write_table
    from graphreg.model.storage import model_files, read_model

    spare_inputs(output, data, users, *model_files(model))
    fitted = rerouted(read_model(model), users, default_graph, read_options)
    as_written = replace(read_options, categorical=(*read_options.categorical, *keep))
    source = open_source(data, expected=[*fitted.columns, *keep], options=as_written)
    write_table(fitted.frames(source, keep, best), output)
    click.echo(f"Wrote {source.rows:,} predictions to {output}", err=True)


@click.command("recommend")
@click.argument("model")
@click.option("--for", "wanting", required=True, metavar="FILE", help="A row for each user to recommend to.")
@click.option("--items", required=True, metavar="FILE", help="The catalogue: a row for each item.")
@click.option("-k", default=10, metavar="N", help="How many items each user gets.")
@click.option("--seen", metavar="FILE", help="Pairs of user and item to leave out, such as the training log.")
@click.option("--user", metavar="COLUMN", help="The users' ids. By default, the column of ids in --for, or its first.")
@click.option(
    "--item", metavar="COLUMN", help="The items' ids. By default, the column of ids in --items, or its first."
)
@click.option(
    "--best",
    multiple=True,
    metavar="CLASS",
    help="The class to rank by; may be repeated. For a number, highest or lowest.",
)
@click.option("-o", "--output", metavar="FILE", help="A CSV or Parquet file. By default, CSV on standard output.")
@users_option
@default_graph_option
@table_options
def recommend_command(
    model: str,
    wanting: str,
    items: str,
    k: int,
    seen: str | None,
    user: str | None,
    item: str | None,
    best: tuple[str, ...],
    output: str | None,
    users: str | None,
    default_graph: str | None,
    read_options: "ReadOptions",
) -> None:
    """List each user's best items from a catalogue, by the model of that user's partition.

    The best class is 1 or yes. Several that are numbers, such as stars, are ranked by their expected value. For other
    classes, name it with --best.
    """
    from graphreg.data.tables import open_source, write_table
    from graphreg.data.tables.writing import write_csv
    from graphreg.model.serving.ranking import Recommender
    from graphreg.model.storage import model_files, read_model

    spare_inputs(output, wanting, items, seen, users, *model_files(model))
    fitted = rerouted(read_model(model), users, default_graph, read_options)
    people, catalogue = (open_source(path, expected=fitted.columns, options=read_options) for path in (wanting, items))
    log = open_source(seen, options=read_options) if seen else None
    recommender = Recommender(fitted, people, catalogue, k, log, user, item, best or None)
    if output:
        write_table(recommender.frames(), output)
    else:
        write_csv(recommender.frames(), sys.stdout)
    told = f"Ranked {catalogue.rows:,} items for {people.rows:,} users by {recommender.criterion.words}"
    click.echo(f"{told}, and wrote {output}" if output else told, err=True)


@click.command("export")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FILE.onnx", help="The file to write.")
@json_option
def export_command(model: str, output: str, as_json: bool) -> None:
    """Write MODEL as one ONNX file, and print what its caller passes."""
    if Path(output).suffix.lower() != ".onnx":
        raise GraphregError(f"{output}: export writes ONNX. Name a file that ends in .onnx.")
    from graphreg.data.tables import ReadOptions
    from graphreg.model.serving.onnx_file import write_onnx
    from graphreg.model.serving.signature import Signature
    from graphreg.model.storage import model_files, read_model

    spare_inputs(output, *model_files(model))
    signature = Signature(read_model(model), ReadOptions())
    write_onnx(signature, output)
    show(signature, as_json)
    click.echo(f"Wrote {output}", err=True)


@click.command("adapt")
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", required=True, metavar="FOLDER", help="Where to save the adapted model.")
@click.option("--labels/--no-labels", default=True, help="Use the label's column, if DATA has it. Cells may be blank.")
@json_option
@table_options
def adapt_command(model: str, data: str, output: str, labels: bool, as_json: bool, read_options: "ReadOptions") -> None:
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


@click.command("explain")
@click.argument("model")
@json_option
def explain_command(model: str, as_json: bool) -> None:
    """Say how MODEL reads each column, whether it was kept, shrunk or dropped, its worth, and how far it shifts."""
    from graphreg.model.explanation import explain_folder

    show(explain_folder(model), as_json)


@click.command("monitor")
@click.argument("model")
@click.argument("data")
@click.option("--by", metavar="COLUMN", help="Judge each period of this column, in time order. The latest decides.")
@click.option("--report", metavar="FILE.html", help="Also write one self-contained page.")
@json_option
@table_options
def monitor_command(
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
        from graphreg.analysis.monitoring.report import write_monitor_page

        write_monitor_page(found, report)
        click.echo(f"Wrote the report to {report}", err=True)
    if found.action != "nothing":
        raise click.exceptions.Exit(1)
