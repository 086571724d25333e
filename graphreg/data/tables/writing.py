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
from graphreg.errors import DataError, counted, warn
from graphreg.files import StrPath, replacing

_NOT_CSV = *OTHER_FORMATS, *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, *JSON_SUFFIXES, ".html", ".xml"


def write_table(frames: pd.DataFrame | Iterable[pd.DataFrame], path: StrPath) -> None:
    """Write one DataFrame, or a stream of them with the same columns, without the index.

    The suffix chooses the format: Parquet, or else CSV, with tabs for ``.tsv`` and gzipped for ``.gz``. In a CSV,
    text that a spreadsheet would run as a formula gets a leading apostrophe. A file that was there stays whole until
    the new one is complete.
    """
    name = Path(path).name.lower()
    if not name.endswith(PARQUET_SUFFIXES) and name.removesuffix(".gz").endswith(_NOT_CSV):
        raise DataError(f"{path}: such files are not written. Name a .csv, .csv.gz, .tsv or .parquet file.")
    stream = iter([frames] if isinstance(frames, pd.DataFrame) else frames)
    first = next(stream, pd.DataFrame())
    with replacing(path) as scratch:
        if name.endswith(PARQUET_SUFFIXES):
            _write_parquet(first, stream, scratch)
        else:
            _write_csv(chain([first], stream), scratch, name)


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
    changed = 0
    for index, frame in enumerate(frames):
        columns = [_guarded(cells) for _, cells in frame.items()]
        guarded, changed = (
            pd.DataFrame(dict(enumerate(each for each, _ in columns))),
            changed + sum(count for _, count in columns),
        )
        header = [guard(str(column)) for column in frame.columns] if index == 0 else False
        # The csv module quotes a carriage return in a cell only if it is a part of the line ending.
        returns = any(_holds_return(cells) for _, cells in guarded.items())
        guarded.to_csv(file, sep=separator, header=header, index=False, lineterminator="\r\n" if returns else "\n")
    if changed:
        told = "got a leading apostrophe, so that no spreadsheet runs them. To join on them, write Parquet"
        warn("cells-guarded", f"{counted(changed, 'cell')} {told}, which keeps them as they are.", stacklevel=2)


def _guarded(cells: pd.Series) -> tuple[pd.Series, int]:
    """Return a column with its text guarded, and how many cells that changed."""
    cells = cells.reset_index(drop=True)
    distinct = cells.unique() if cells.dtype.kind == "O" else ()
    if not (risky := {cell: safe for cell in distinct if isinstance(cell, str) and (safe := guard(cell)) != cell}):
        return cells, 0
    return pd.Series([risky.get(cell, cell) for cell in cells], dtype=object), int(cells.isin(list(risky)).sum())


def _holds_return(cells: pd.Series) -> bool:
    return cells.dtype.kind == "O" and any(isinstance(cell, str) and "\r" in cell for cell in cells.unique())
