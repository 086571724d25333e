"""The flags that settle how a table is read, for every command that reads one."""

from typing import Any

import click

from graphreg.cli.graph_options import gathered
from graphreg.errors import GraphregError
from graphreg.graph.kinds import KINDS


def _read_options(
    encoding: str, decimal: str | None, missing: tuple[str, ...], categorical: tuple[str, ...], kind: tuple[str, ...]
) -> Any:
    from graphreg.data.tables import ReadOptions

    for entry in kind:
        if "=" not in entry:
            raise GraphregError(f'--kind "{entry}" needs a column and its kind. Write it as in --kind user=id.')
    kinds = dict(entry.rsplit("=", 1) for entry in kind)
    return ReadOptions(encoding=encoding, decimal=decimal, missing=missing, categorical=categorical, kinds=kinds)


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
    click.option(
        "--kind",
        multiple=True,
        metavar="COLUMN=KIND",
        help=f"How to read a feature: {', '.join(KINDS)}. May be a pattern, and may be repeated.",
    ),
)
