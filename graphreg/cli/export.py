"""``graphreg export``."""

from pathlib import Path

import click

from graphreg.cli.output import json_option, show, spare_inputs
from graphreg.errors import GraphregError


@click.command("export")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FILE.onnx", help="The file to write.")
@json_option
def command(model: str, output: str, as_json: bool) -> None:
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
