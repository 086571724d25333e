"""The way in: a file, a DataFrame or arrays become a Table or a Source."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphreg.data.tables.column import Column, as_column, unmasked
from graphreg.data.tables.delimited import read_delimited
from graphreg.data.tables.json_lines import JSON_SUFFIXES, read_json_lines
from graphreg.data.tables.options import ReadOptions
from graphreg.data.tables.parquet import ParquetSource, is_parquet
from graphreg.data.tables.source import MemorySource, Source
from graphreg.data.tables.spelling import fold, shown
from graphreg.data.tables.table import Origin, Table, distinct_names
from graphreg.data.tables.workbooks import WORKBOOK_SUFFIXES, read_workbook
from graphreg.errors import DataError, did_you_mean

_TOTALS = ("total", "totals", "grand total", "subtotal", "sum")
_SUBTOTALS = ("Subtotal", "SUBTOTAL", "subtotal", "Sub-total", "Sub Total", "Grand Total")
OTHER_FORMATS = (
    *(".zip", ".zst", ".bz2", ".xz", ".lz4", ".7z", ".tar", ".tgz", ".numbers", ".db", ".sqlite", ".duckdb"),
    *(".arrow", ".ipc", ".feather", ".orc", ".avro", ".pkl", ".pickle", ".npy", ".npz", ".h5", ".hdf5"),
)


def _refuse_odd_rows(table: Table) -> None:
    """Refuse a first row of mere signs, a subtotal, and a last row that alone calls itself a total."""
    columns = {}
    for name in table.columns if len(table) > 2 else ():
        with suppress(DataError):
            columns[name] = table.column(name)

    # A unit such as kg is refused among numbers, but a dash would pass for a missing cell.
    signs = [cell for column in columns.values() if (cell := _cell(column, 0).strip())]
    if len(signs) > 1 and not any(map(str.isalnum, "".join(signs))) and not set(signs) <= {*table.options.missing}:
        raise DataError(
            f"{table.place(0)}: this first row has only signs such as {shown(signs[0])}. If it gives units or "
            "underlines the header, remove it. If its cells are missing, name those signs with --missing."
        )
    for name, column in columns.items():
        if not column.is_text or table.is_verbatim(name):
            continue
        last = _cell(column, row := len(table) - 1)
        alone = fold(last).rstrip(":") in _TOTALS and pc.equal(column.cells, last).true_count == 1
        if alone or (row := pc.index(pc.is_in(column.cells, pa.array(_SUBTOTALS)), True).as_py()) >= 0:
            raise DataError(
                f"{table.place(row)}: this {'last row' if alone else 'row'} says {shown(_cell(column, row))}. If it "
                f"sums up others, remove it. If that is a value like any other, pass --categorical {shown(name)}."
            )


def _cell(column: Column, row: int) -> str:
    """Spell one cell, as an empty text if it is missing."""
    if column.is_text:
        return column.cells[row].as_py() or ""
    return "" if str(cell := column.cells[row]) == "nan" else str(cell)


def open_source(
    data: Any,
    *,
    feature_names: Sequence[str] | None = None,
    expected: Iterable[str] = (),
    options: ReadOptions | None = None,
) -> Source:
    """Open a table for reading in chunks. Parquet stays on disk, and everything else is held in memory.

    Parameters
    ----------
    data : path, DataFrame, mapping of names to arrays, 2-d array, Table or Source
        A Table or a Source keeps the options that it was read with.
    feature_names : sequence of str, optional
        The names of a bare array's columns. They default to ``x0``, ``x1`` and so on.
    expected : iterable of str
        Names or patterns of columns that should be there, by which a header below a title is recognized.
    options : ReadOptions, optional
    """
    if isinstance(data, Source):
        return data
    if isinstance(data, Table):
        return MemorySource(data)
    options = options or ReadOptions()
    if isinstance(data, str | os.PathLike):
        return _open_path(Path(data).expanduser(), list(expected), options)
    return MemorySource(_from_memory(data, feature_names, options))


def as_table(data: Any, **how: Any) -> Table:
    """Read a whole table into memory. The parameters are those of `open_source`."""
    if isinstance(data, Table):
        return data
    source = open_source(data, **how)
    return source.take(np.arange(source.rows))


def _open_path(path: Path, expected: Sequence[str], options: ReadOptions) -> Source:
    if not path.exists():
        nearby = [file.name for file in path.parent.glob("*")]
        raise DataError(f"{path}: there is no such file.{did_you_mean(path.name, nearby)}")
    if path.suffix.lower() in OTHER_FORMATS:
        raise DataError(f"{path}: {path.suffix} files are not read. Save the table as CSV or Parquet.")
    if path.is_dir() or is_parquet(path):
        return ParquetSource(path, options)
    table = _read_whole(path, expected, options)
    _refuse_odd_rows(table)
    return MemorySource(table)


def _read_whole(path: Path, expected: Sequence[str], options: ReadOptions) -> Table:
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return read_workbook(path, expected, options)
    with _text_file(path, options.encoding) as file:
        if path.name.lower().removesuffix(".gz").endswith(JSON_SUFFIXES):
            return read_json_lines(file, str(path), options)
        return read_delimited(file, str(path), expected, options)


@contextmanager
def _text_file(path: Path, encoding: str) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding, newline="") as file:
            yield file
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {encoding} text. Save it in UTF-8, or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except LookupError as error:
        raise DataError(f"{shown(encoding)} is not a text encoding. Try utf-8, cp1252 or utf-16.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path} is not a whole gzip file ({error}). Copy or compress it again.") from error


def _from_memory(data: Any, feature_names: Sequence[str] | None, options: ReadOptions) -> Table:
    pairs = _named_values(data, feature_names)
    names = distinct_names((str(name) for name, _ in pairs), "the table")
    cells = {}
    for name, (_, values) in zip(names, pairs, strict=True):
        if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
            raise DataError(f"the column {shown(name)} is a single value. Give it one value for each row.")
        cells[name] = as_column(values)
        if len(cells[name]) != len(cells[names[0]]):
            raise DataError(
                f"the column {shown(name)} has {len(cells[name])} rows, but {shown(names[0])} has "
                f"{len(cells[names[0]])}. All columns need the same rows."
            )
    return Table(cells, Origin(options=options), np.arange(len(cells[names[0]]) if names else len(data)))


def is_list_of_tables(data: Any) -> bool:
    """Tell several tables, or their paths, from a list of rows."""
    return isinstance(data, list | tuple) and any(
        hasattr(each, "columns") or isinstance(each, Path) for each in data[:1]
    )


def _named_values(data: Any, feature_names: Sequence[str] | None) -> list[tuple[Any, Any]]:
    if hasattr(type(data), "collect") and hasattr(type(data), "collect_schema"):  # a polars LazyFrame
        data = data.collect()
    if isinstance(data, Mapping):
        return list(data.items())
    if hasattr(data, "get_columns"):  # polars, whose widest integers Arrow lacks
        data = data.cast({name: str for name, kind in data.schema.items() if str(kind) in ("Int128", "UInt128")})
    if isinstance(data, pd.DataFrame):
        if feature_names is None or all(isinstance(name, str) for name in data.columns):
            return list(data.items())
        values = [series for _, series in data.items()]
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series):
        try:
            arrow = pa.table(data)
        except pa.ArrowException as error:
            raise DataError(f"the table has a type that Arrow lacks ({error}). Cast or drop that column.") from error
        return list(zip(arrow.column_names, arrow.columns, strict=True))
    elif hasattr(data, "toarray"):
        raise DataError("sparse matrices are not supported. Pass a dense array, as from X.toarray().")
    else:
        if is_list_of_tables(data):
            raise DataError(
                "this is a list of tables, and one is needed. Join or stack them, as pandas' merge and concat do."
            )
        array = (
            data if hasattr(data, "detach") else np.asarray(unmasked(data), object if isinstance(data, list) else None)
        )
        if array.ndim != 2:
            raise DataError(
                f"a bare array must have 2 dimensions, rows and columns, and this one has {array.ndim}. Reshape your "
                "data, or pass a DataFrame, a path, or a mapping from column names to arrays."
            )
        values = [array[:, index] for index in range(array.shape[1])]
    names = [f"x{index}" for index in range(len(values))] if feature_names is None else list(feature_names)
    if len(names) != len(values):
        raise DataError(f"X has {len(values)} features, but feature_names has {len(names)} names.")
    return list(zip(names, values, strict=True))
