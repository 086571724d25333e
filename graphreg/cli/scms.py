"""The commands that work on structural causal models."""

from typing import Any

import click

import graphreg
from graphreg.cli.options import role_options
from graphreg.cli.output import json_option, show, spare_inputs
from graphreg.errors import GraphregError


@click.command("simulate")
@click.argument("scm")
@click.option("-o", "--output", required=True, metavar="FILE", help="The table to write: CSV, TSV or Parquet.")
@click.option("--rows", type=click.IntRange(min=1), default=10_000, help="How many rows to write.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The same seed, the same rows.")
@click.option(
    "--split", type=click.Choice(["train", "test", "all"]), default="train", help="The environments to draw from."
)
@click.option("--only", multiple=True, metavar="VALUE", help="Draw from this environment instead. May be repeated.")
@click.option("--do", "settings", multiple=True, metavar="NAME=VALUE", help="Intervene. May be repeated.")
@click.option("--hidden", is_flag=True, help="Also write the latent and selection variables.")
@role_options
def simulate_command(scm: str, output: str, only: tuple[str, ...], settings: tuple[str, ...], **options: Any) -> None:
    """Write rows drawn from SCM, as a table that `graphreg fit SCM` takes."""
    from graphreg.data.tables import write_table
    from graphreg.scm.model import frames

    model = graphreg.load_scm(scm, environment=options.pop("environment"), label=options.pop("label"))
    spare_inputs(output, scm)
    if unset := [setting for setting in settings if "=" not in setting]:
        raise GraphregError(f"--do {unset[0]} gives no value. Write --do {unset[0]}=VALUE.")
    if settings:
        model = model.do({name: value.strip() for name, _, value in (setting.partition("=") for setting in settings)})
    write_table(frames(model, environments=only or None, **options), output)
    click.echo(f"wrote {options['rows']:,} rows to {output}", err=True)


@click.command("verify")
@click.argument("scm")
@click.argument("other", required=False)
@click.option("--claim", "claims", multiple=True, metavar="TEXT", help="Such as 'x _||_ e | y'. May be repeated.")
@click.option("--graph", metavar="FILE", help="Check this believed graph in place of the SCM's own.")
@click.option("--model", metavar="MODEL", help="Score this saved model too, and check definition 1 on it.")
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
def verify_command(model: str | None, as_json: bool, **options: Any) -> None:
    """Check your claims and the paper's on SCM, a YAML or BIF file; with OTHER, a second one, also proposition 2.

    The exit status is 1 if the numbers deny a claim that you make or the graph implies.
    """
    report = graphreg.verify(predictor=None if model is None else graphreg.load_model(model).predict, **options)
    show(report, as_json)
    if report.denied:
        raise click.exceptions.Exit(1)


@click.command("prove")
@click.argument("graph")
@click.argument("claim")
@click.option("-o", "--output", metavar="FILE", help="Write a counterexample to this SCM file.")
@role_options
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Where the search for a counterexample starts.")
@json_option
def prove_command(graph: str, claim: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Say whether CLAIM holds in every SCM of GRAPH, with a derivation or a counterexample.

    The exit status is 0 if it is proved, 1 if it is refuted, and 3 if it is open.
    """
    from graphreg.scm import prove, save_scm
    from graphreg.scm.files.yaml_scm import write_scm

    spare_inputs(output, graph)
    proof = prove(graph, claim, **options)
    if proof.counterexample and output:
        save_scm(proof.counterexample, output)
        click.echo(f"wrote {output}", err=True)
    show(proof, as_json)
    if proof.counterexample and not (output or as_json):
        click.echo(f"\n{write_scm(proof.counterexample)}", nl=False)
    raise click.exceptions.Exit({"proved": 0, "refuted": 1, "open": 3}[proof.verdict])
