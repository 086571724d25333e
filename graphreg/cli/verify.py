"""``graphreg verify``."""

from typing import Literal

import click

import graphreg
from graphreg.cli.graph_options import role_options
from graphreg.cli.output import json_option, show


@click.command("verify")
@click.argument("scm")
@click.argument("other", required=False)
@click.option("--graph", metavar="FILE", help="Check this believed graph in place of the SCM's own.")
@click.option("--model", metavar="MODEL", help="Check definition 1 on this saved model too.")
@role_options
@click.option(
    "--method",
    type=click.Choice(["auto", "exact", "sampling"]),
    default="auto",
    show_default=True,
    help="With auto, each figure is exact if it can be enumerated.",
)
@click.option("--rows", type=int, default=20_000, show_default=True, help="Rows an environment, where it samples.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="The seed, where it samples.")
@json_option
def command(
    scm: str,
    other: str | None,
    graph: str | None,
    model: str | None,
    environment: str | None,
    label: str | None,
    method: Literal["auto", "exact", "sampling"],
    rows: int,
    seed: int,
    as_json: bool,
) -> None:
    """Check the paper's claims on SCM, a YAML or BIF file; with OTHER, a second one, also proposition 2.

    The exit status is 1 if the graph implies a claim that the numbers deny.
    """
    from graphreg.scm import verify

    report = verify(
        scm,
        other,
        graph=graph,
        predictor=None if model is None else graphreg.load_model(model).predict,
        environment=environment,
        label=label,
        method=method,
        rows=rows,
        seed=seed,
    )
    show(report, as_json)
    if report.denied:
        raise click.exceptions.Exit(1)
