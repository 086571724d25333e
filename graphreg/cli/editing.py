"""The command that opens the editor."""

import webbrowser
from contextlib import suppress
from threading import Thread
from typing import Any

import click

from graphreg.cli.options import read_options_of, table_flags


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
