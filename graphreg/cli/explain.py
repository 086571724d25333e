"""``graphreg explain``."""

import click

from graphreg.cli.output import json_option, show


@click.command("explain")
@click.argument("model")
@json_option
def command(model: str, as_json: bool) -> None:
    """Say how MODEL reads each column, whether it was kept, shrunk or dropped, its worth, and how far it shifts."""
    from graphreg.model.explanation import explain_folder

    show(explain_folder(model), as_json)
