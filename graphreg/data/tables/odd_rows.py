"""Noticing a file's first or last row that speaks of the data, and is no part of it."""

import warnings
from contextlib import suppress

import pyarrow.compute as pc

from graphreg.data.tables.column import Column
from graphreg.data.tables.spelling import fold, shown
from graphreg.data.tables.table import Table
from graphreg.errors import DataError

_TOTALS = ("total", "totals", "grand total", "sum")


def warn_of_odd_rows(table: Table) -> None:
    """Warn of a first row of mere signs, and of a last row that calls itself a total, as no row above it does."""
    columns = []
    for name in table.columns if len(table) > 2 else ():
        with suppress(DataError):
            columns.append(table.column(name))

    # A unit such as kg is refused among numbers, but a dash would pass for a missing cell.
    signs = [cell for column in columns if (cell := _cell(column, 0).strip())]
    if signs and not any(map(str.isalnum, "".join(signs))):
        told = f"this first row has only signs such as {shown(signs[0])}, and is read like any other."
        warnings.warn(f"{table.place(0)}: {told} If it gives units or underlines the header, remove it.", stacklevel=2)

    for column in columns:
        last = _cell(column, len(table) - 1)
        if fold(last).rstrip(":") in _TOTALS and pc.equal(column.cells, last).true_count == 1:
            told = f"this last row says {shown(last)}, and is read like any other. If it sums them up, remove it."
            warnings.warn(f"{table.place(len(table) - 1)}: {told}", stacklevel=2)
            return


def _cell(column: Column, row: int) -> str:
    """Spell one cell, as an empty text if it is missing."""
    if column.is_text:
        return column.cells[row].as_py() or ""
    return "" if str(cell := column.cells[row]) == "nan" else str(cell)
