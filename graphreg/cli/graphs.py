"""The commands that work on graphs."""

import json
import webbrowser
from contextlib import suppress
from threading import Thread
from typing import Any

import click

from graphreg.cli.options import loaded_graph, loaded_graphs, population_options, read_options_of, table_flags
from graphreg.cli.output import json_option, show, spare_inputs
from graphreg.graph import CausalGraph
from graphreg.graph.formats import save_graph
from graphreg.objective import derive
from graphreg.population import partition
from graphreg.render.drawing import VIEWS, draw


@click.command("derive")
@click.argument("graph")
@loaded_graph
@click.option("--latex", is_flag=True, help="Print the formula for LaTeX's math mode.")
@click.option("--torch", is_flag=True, help="Print the lines that add the objective to your own torch loop.")
@json_option
def derive_command(graph: CausalGraph, latex: bool, torch: bool, as_json: bool) -> None:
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


@click.command("partition")
@click.argument("graphs")
@population_options
@loaded_graphs
@json_option
def partition_command(graphs: dict[str, CausalGraph], as_json: bool, **population: Any) -> None:
    """Group the users of GRAPHS, a file or a folder, who can share one model."""
    show(partition(graphs, **population), as_json)


@click.command("draw")
@click.argument("graphs")
@click.option("-o", "--output", metavar="FILE", required=True, help="The picture: .svg, .png, .pdf or .dot.")
@click.option(
    "--view",
    type=click.Choice(VIEWS),
    help="One graph; the user's beliefs beside their data graph; or a panel per partition, the default for several.",
)
@click.option("--why", metavar="NODE", help="Highlight the path that decides this node.")
@population_options
@loaded_graphs
def draw_command(
    graphs: dict[str, CausalGraph], output: str, view: str | None, why: str | None, **population: Any
) -> None:
    """Draw GRAPHS, a file or a folder, with the objective that each implies."""
    spare_inputs(output, population["users"], *(graph.source for graph in graphs.values()))
    ungrouped = population["users"] is None and population["grouping"] == "graph"
    draw(graphs if ungrouped else partition(graphs, **population), output, view=view, why=why)
    click.echo(f"wrote {output}", err=True)


@click.command("convert")
@click.argument("graph", metavar="IN")
@click.argument("target", metavar="OUT")
@loaded_graph
def convert_command(graph: CausalGraph, target: str) -> None:
    """Write the graph in IN to OUT, in the format that its suffix names: .yaml, .dot, .dagitty, .gml or .graphml."""
    spare_inputs(target, graph.source)
    save_graph(graph, target)
    click.echo(
        f"wrote {target} with every edge, role, column and flag. Comments, an SCM's mechanisms and dagitty's marks "
        "exposure and adjusted are not carried over, and positions only into YAML, DOT and dagitty.",
        err=True,
    )


@click.command("edit")
@click.argument("graphs", required=False)
@click.option("--data", metavar="TABLE", help="A table to pick columns from, to propose a graph from, and to check on.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="With 0, a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@table_flags
def edit_command(graphs: str | None, data: str | None, port: int, no_browser: bool, **flags: Any) -> None:
    """Draw GRAPHS, a file or a folder, in the browser, and watch the objective change. Ctrl-C stops the editor."""
    from graphreg.editor.editor import Editor
    from graphreg.editor.server import serve

    def ready(address: str) -> None:
        click.echo(address)
        if not no_browser:
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    editor = Editor(graphs, data, read_options_of(**flags) if data else None)
    with suppress(KeyboardInterrupt):
        serve(editor, port, ready)
    for document in editor.documents.values():
        if document.unsaved:
            click.echo(
                f"{document.path.name} has unsaved edits. The editor offers them when it next opens it.", err=True
            )
