"""Reading the one table of an Excel or OpenDocument workbook."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineError, SheetVisibleEnum

from graphreg.data.tables.column import EXACT_INTEGERS, as_column
from graphreg.data.tables.options import ReadOptions
from graphreg.data.tables.spelling import listed, shown, tidy
from graphreg.data.tables.table import PREVIEW_ROWS, Origin, Table, distinct_names, header_row
from graphreg.errors import DataError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_workbook(path: Path, expected: Sequence[str], options: ReadOptions) -> Table:
    """Read the sheet that the options name, or else the visible one that names most of the `expected` columns."""
    try:
        with pd.ExcelFile(path, engine="calamine") as book:
            titles = [each.name for each in book.book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            titles = [title for title in book.sheet_names if title in titles]  # a chart's sheet has no cells
            if options.sheet and options.sheet not in book.sheet_names:
                raise DataError(f"{path} has no sheet {shown(options.sheet)}. Its sheets are {listed(titles)}.")
            wanted = [options.sheet] if options.sheet else titles
            sheets = pd.read_excel(book, wanted, header=None, dtype=object, keep_default_na=False, na_values=[""])
    except CalamineError as error:
        raise DataError(f"{path} is not a whole workbook ({error}). Save it again, or as CSV.") from error
    filled = {title: rows for title, sheet in sheets.items() if len(rows := sheet[sheet.map(_text).any(axis=1)])}
    if not filled:
        raise DataError(f"{path} is empty. A table needs a header that names its columns, and rows below it.")
    headers = {
        title: header_row(rows[:PREVIEW_ROWS].map(_text).to_numpy().tolist(), expected)
        for title, rows in filled.items()
    }
    most = max(named for _, named in headers.values())
    title, *others = (title for title, (_, named) in headers.items() if named == most)
    if others:
        raise DataError(
            f"{path}: the sheets {listed([title, *others])} could each hold the table. Put all its rows in one, and "
            f"name that, as in --sheet {shown(title)}."
        )
    header, body = filled[title].iloc[headers[title][0]].map(_text), filled[title][headers[title][0] + 1 :]
    names = distinct_names(filter(None, header), f"{path}:{header.name + 1}")
    if not len(body):
        raise DataError(f"{path}:{header.name + 1}: there are no rows below the header.")
    columns = (as_column(list(map(_stored, body[at]))) for at, name in header.items() if name)
    cells = {name: replace(column, untyped=column.is_text) for name, column in zip(names, columns, strict=True)}
    lines = body.index.to_numpy() + 1
    skipped = np.setdiff1d(np.arange(header.name + 1, len(sheets[title])) + 1, lines)
    return Table(cells, Origin(str(path), options, lines, skipped=tuple(skipped.tolist())), np.arange(len(body)))


def _text(cell: object) -> str:
    return "" if pd.isna(cell) else tidy(str(cell))


def _stored(cell: object) -> object:
    """Undo pandas' making integers of whole floats, where it would hide that a long number was rounded."""
    return float(cell) if isinstance(cell, int) and abs(cell) > EXACT_INTEGERS else cell
