"""``graphreg verify``."""

from typing import Any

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
    help="With auto, each figure is exact if it can be enumerated.",
)
@click.option("--rows", type=int, default=20_000, help="Rows an environment, where it samples.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The seed, where it samples.")
@json_option
def command(model: str | None, as_json: bool, **options: Any) -> None:
    """Check the paper's claims on SCM, a YAML or BIF file; with OTHER, a second one, also proposition 2.

    The exit status is 1 if the graph implies a claim that the numbers deny.
    """
    report = graphreg.verify(predictor=None if model is None else graphreg.load_model(model).predict, **options)
    show(report, as_json)
    if report.denied:
        raise click.exceptions.Exit(1)
