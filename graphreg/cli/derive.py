"""``graphreg derive``."""

import json

import click

from graphreg.cli.graph_options import loaded_graph
from graphreg.cli.output import json_option, show
from graphreg.graph import CausalGraph
from graphreg.objective import derive


@click.command("derive")
@click.argument("graph")
@loaded_graph
@click.option("--latex", is_flag=True, help="Print the formula for LaTeX's math mode.")
@click.option("--torch", is_flag=True, help="Print the lines that add the objective to your own torch loop.")
@json_option
def command(graph: CausalGraph, latex: bool, torch: bool, as_json: bool) -> None:
    """Print the objective that GRAPH implies, and the path behind each part."""
    objective = derive(graph)
    texts = {"latex": objective.latex()} if latex else {}
    if torch:
        texts["torch"] = objective.torch_code()
    if not texts:
        show(objective, as_json)
    elif as_json:
        click.echo(json.dumps(objective.to_dict() | texts, indent=2, ensure_ascii=False))
    else:
        click.echo("\n\n".join(texts.values()))
