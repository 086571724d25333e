"""The flags that settle how a table is read, for every command that reads one."""

from typing import Any

import click

from graphreg.cli.graph_options import gathered


def _read_options(encoding: str, decimal: str | None, missing: tuple[str, ...], categorical: tuple[str, ...]) -> Any:
    from graphreg.tables import ReadOptions

    return ReadOptions(encoding=encoding, decimal=decimal, missing=missing, categorical=categorical)


table_options = gathered(
    "read_options",
    _read_options,
    click.option("--encoding", default="utf-8", metavar="NAME", help="The encoding of CSV files."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where a table leaves it open."),
    click.option("--missing", multiple=True, metavar="TEXT", help="A cell that means missing. May be repeated."),
    click.option(
        "--categorical",
        multiple=True,
        metavar="COLUMN",
        help="A column of categories, taken as they are written. May be a pattern, and may be repeated.",
    ),
)
