"""Writing a table that is safe to open in a spreadsheet."""

import gzip
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from graphreg.data.tables.json_lines import JSON_SUFFIXES
from graphreg.data.tables.parquet import PARQUET_SUFFIXES
from graphreg.data.tables.reading import OTHER_FORMATS
from graphreg.data.tables.spelling import guard
from graphreg.data.tables.workbooks import WORKBOOK_SUFFIXES
from graphreg.errors import DataError
from graphreg.files import StrPath, replacing


def write_table(frames: pd.DataFrame | Iterable[pd.DataFrame], path: StrPath) -> None:
    """Write one DataFrame, or a stream of them with the same columns, without the index.

    The suffix chooses the format: Parquet, or else CSV, with tabs for ``.tsv`` and gzipped for ``.gz``. In a CSV,
    text that a spreadsheet would run as a formula gets a leading apostrophe. A file that was there stays whole until
    the new one is complete.
    """
    if (suffix := Path(path).suffix.lower()) in (*OTHER_FORMATS, *WORKBOOK_SUFFIXES, *JSON_SUFFIXES):
        raise DataError(f"{path}: {suffix} files are not written. Name a .csv or .parquet file.")
    stream = iter([frames] if isinstance(frames, pd.DataFrame) else frames)
    first = next(stream, pd.DataFrame())
    with replacing(path) as scratch:
        if Path(path).suffix.lower() in PARQUET_SUFFIXES:
            _write_parquet(first, stream, scratch)
        else:
            _write_csv(chain([first], stream), scratch, Path(path).name.lower())


def _write_parquet(first: pd.DataFrame, rest: Iterator[pd.DataFrame], path: Path) -> None:
    schema = pa.Schema.from_pandas(first, preserve_index=False)
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for frame in chain([first], rest):
            writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))


def _write_csv(frames: Iterable[pd.DataFrame], path: Path, name: str) -> None:
    opener = gzip.open if name.endswith(".gz") else open
    separator = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        write_csv(frames, file, separator)


def write_csv(frames: Iterable[pd.DataFrame], file: IO[Any], separator: str = ",") -> None:
    """Write frames to an open text file, as `write_table` does."""
    for index, frame in enumerate(frames):
        guarded = pd.DataFrame({position: _guarded(cells) for position, (_, cells) in enumerate(frame.items())})
        header = [guard(str(column)) for column in frame.columns] if index == 0 else False
        # The csv module quotes a carriage return in a cell only if it is a part of the line ending.
        returns = any(_holds_return(cells) for _, cells in guarded.items())
        guarded.to_csv(file, sep=separator, header=header, index=False, lineterminator="\r\n" if returns else "\n")


def _guarded(cells: pd.Series) -> pd.Series:
    cells = cells.reset_index(drop=True)
    if cells.dtype.kind != "O":
        return cells
    risky = {cell: safe for cell in cells.unique() if isinstance(cell, str) and (safe := guard(cell)) != cell}
    return pd.Series([risky.get(cell, cell) for cell in cells], dtype=object) if risky else cells


def _holds_return(cells: pd.Series) -> bool:
    return cells.dtype.kind == "O" and any(isinstance(cell, str) and "\r" in cell for cell in cells.unique())
