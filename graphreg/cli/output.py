"""Results go to standard output, and progress to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any, Protocol

import click

from graphreg.cli.terminal import escaped, escaping
from graphreg.errors import GraphregError
from graphreg.files import StrPath

LOG_SECONDS = 30  # between lines of progress in a log: enough to show that a long run is alive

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
    """Yield a callback ``(task, done, total)``. It draws a bar on a terminal, and elsewhere prints a line at times."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(file=getattr(sys.stderr, "stream", sys.stderr))  # the bar itself has to steer the terminal
    if not console.is_terminal:
        yield _logger()
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True) as bars, escaping():  # rich has replaced the streams
        bar = bars.add_task("", total=None)
        yield lambda task, done, total: bars.update(bar, description=escaped(task), completed=done, total=total)


def _logger() -> Callable[[str, int, int], None]:
    due = monotonic()

    def report(task: str, done: int, total: int) -> None:
        nonlocal due
        if monotonic() >= due:
            due = monotonic() + LOG_SECONDS
            click.echo(task, err=True)

    return report
