"""``graphreg recommend``."""

from typing import TYPE_CHECKING

import click

from graphreg.cli.graph_options import default_graph_option
from graphreg.cli.output import spare_inputs
from graphreg.cli.predict import rerouted, users_option
from graphreg.cli.table_options import table_options

if TYPE_CHECKING:
    from graphreg.data.tables import ReadOptions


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
def command(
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

    With two classes the second is best, such as 1 or yes. Several that are numbers, such as stars, are ranked by their
    expected value.
    """
    import sys

    from graphreg.data.tables import open_source, write_table
    from graphreg.data.tables.writing import write_csv
    from graphreg.model.serving.ranking import Recommender
    from graphreg.model.storage import model_files, read_model

    spare_inputs(output, wanting, items, seen, users, *model_files(model))
    fitted = rerouted(read_model(model), users, default_graph, read_options)
    people, catalogue = (open_source(path, options=read_options) for path in (wanting, items))
    log = open_source(seen, options=read_options) if seen else None
    recommender = Recommender(fitted, people, catalogue, k, log, user, item, best or None)
    if output:
        write_table(recommender.frames(), output)
    else:
        write_csv(recommender.frames(), sys.stdout)
    told = f"Ranked {catalogue.rows:,} items for {people.rows:,} users by {recommender.criterion.words}"
    click.echo(f"{told}, and wrote {output}" if output else told, err=True)
