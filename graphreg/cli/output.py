"""Results go to standard output, and progress to standard error. No name or cell in them can steer the terminal."""

import io
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from time import monotonic
from typing import Any, Protocol, TextIO

import click

from graphreg.errors import GraphregError
from graphreg.files import StrPath

# Control characters but for tabs and line ends, those that reverse the text, and halves of a character.
_STEERING = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)")
LOG_SECONDS = 30  # between lines of progress in a log: enough to show that a long run is alive

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def escaped(text: str) -> str:
    r"""Spell those characters as JSON does, so that JSON keeps its meaning.

    >>> print(escaped("a\x1b[2Jb"))
    a\u001b[2Jb
    """
    return _STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class Escaping(io.TextIOBase):
    """A stream that passes text on to another, `escaped`."""

    encoding, errors = "utf-8", "strict"

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        self.stream.write(escaped(text))
        return len(text)

    def flush(self) -> None:
        self.stream.flush()

    def __del__(self) -> None:
        """Leave the other stream to its owner."""

    def isatty(self) -> bool:
        return self.stream.isatty()

    def fileno(self) -> int:
        return self.stream.fileno()


@contextmanager
def escaping() -> Iterator[None]:
    """Escape all that is written to standard output and standard error."""
    with redirect_stdout(Escaping(sys.stdout)), redirect_stderr(Escaping(sys.stderr)):
        yield


class Report(Protocol):
    """A result that prints as text and converts to JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain JSON values."""


def show(report: Report, as_json: bool) -> None:
    """Print a result."""
    click.echo(json.dumps(report.to_dict(), indent=2, ensure_ascii=False, allow_nan=False) if as_json else str(report))


def spare_inputs(output: str | None, *inputs: StrPath | None) -> None:
    """Refuse an output that is one of the command's input files, or would become a part of an input folder."""
    target = Path(output or "").resolve()
    for source in map(Path, filter(None, inputs if output else ())):
        if source.exists() and target.is_file() and target.samefile(source):
            raise GraphregError(f"{output} is an input of this command, and would be lost. Name another file.")
        if source.resolve() in target.parents:
            raise GraphregError(f"{output} is inside {source}, an input of this command. Name a file outside it.")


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
