"""``graphreg simulate``."""

from typing import Any

import click

from graphreg.cli.graph_options import role_options
from graphreg.cli.output import spare_inputs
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
def command(scm: str, output: str, only: tuple[str, ...], settings: tuple[str, ...], **options: Any) -> None:
    """Write rows drawn from SCM, as a table that `graphreg fit SCM` takes."""
    from graphreg.data.tables import write_table
    from graphreg.scm import load_scm
    from graphreg.scm.model import frames

    model = load_scm(scm, environment=options.pop("environment"), label=options.pop("label"))
    spare_inputs(output, scm)
    if unset := [setting for setting in settings if "=" not in setting]:
        raise GraphregError(f"--do {unset[0]} gives no value. Write --do {unset[0]}=VALUE.")
    if settings:
        model = model.do({name: value.strip() for name, _, value in (setting.partition("=") for setting in settings)})
    write_table(frames(model, environments=only or None, **options), output)
    click.echo(f"wrote {options['rows']:,} rows to {output}", err=True)
