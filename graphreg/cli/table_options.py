"""The flags that settle how a table is read, for every command that reads one."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_FLAGS = (
    click.option("--encoding", default="utf-8", show_default=True, metavar="NAME", help="The encoding of CSV files."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where a table leaves it open."),
    click.option("--missing", multiple=True, metavar="TEXT", help="A cell that means missing. May be repeated."),
    click.option(
        "--categorical",
        multiple=True,
        metavar="COLUMN",
        help="A column of categories, taken as they are written. May be a pattern, and may be repeated.",
    ),
)


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags to a command, which receives them as one `ReadOptions` in its argument ``read_options``."""

    @wraps(command)
    def with_options(
        *args: Any,
        encoding: str,
        decimal: str | None,
        missing: tuple[str, ...],
        categorical: tuple[str, ...],
        **rest: Any,
    ) -> Any:
        from graphreg.tables import ReadOptions

        options = ReadOptions(encoding=encoding, decimal=decimal, missing=missing, categorical=categorical)
        return command(*args, read_options=options, **rest)

    for flag in reversed(_FLAGS):
        flag(with_options)
    return with_options
