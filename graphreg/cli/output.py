"""Results go to standard output, and progress to standard error."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import click

from graphreg.errors import GraphregError
from graphreg.files import StrPath

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class Report(Protocol):
    """A result that prints as text and converts to JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain JSON values."""


def show(report: Report, as_json: bool) -> None:
    """Print a result."""
    click.echo(json.dumps(report.to_dict(), indent=2, ensure_ascii=False, allow_nan=False) if as_json else str(report))


def spare_inputs(output: str | None, *inputs: StrPath | None) -> None:
    """Refuse an output that is one of the command's input files, or a table in an input folder."""
    if output is None or not (target := Path(output).resolve()).is_file():
        return
    for source in map(Path, filter(None, inputs)):
        if source.exists() and (target.samefile(source) or source.resolve() in target.parents):
            raise GraphregError(f"{output} is an input of this command, and would be lost. Name another file.")


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a callback ``(task, done, total)``. It draws a bar on a terminal, and elsewhere prints each task once."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        bar = bars.add_task("", total=None)

        def report(task: str, done: int, total: int) -> None:
            if not console.is_terminal and task != bars.tasks[0].description:
                click.echo(task, err=True)
            bars.update(bar, description=task, completed=done, total=total)

        yield report
