"""Writing a table that is safe to open in a spreadsheet."""

import gzip
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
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
            schema = pa.Schema.from_pandas(first, preserve_index=False)
            with scratch.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
                for frame in chain([first], stream):
                    writer.write_table(pa.Table.from_pandas(frame, schema, preserve_index=False))
        else:
            opener = gzip.open if name.endswith(".gz") else open
            with opener(scratch, "wt", encoding="utf-8", newline="") as text:
                write_csv(chain([first], stream), text, "\t" if name.removesuffix(".gz").endswith(".tsv") else ",")


def write_csv(frames: Iterable[pd.DataFrame], file: IO[Any], separator: str = ",") -> None:
    """Write frames to an open text file, as `write_table` does."""
    changed = 0
    for index, frame in enumerate(frames):
        # The csv module quotes a carriage return in a cell only if it is a part of the line ending.
        guarded, ending = frame.copy(deep=False), "\n"
        for place, (_, cells) in enumerate(frame.items()):
            texts = [cell for cell in cells.unique() if isinstance(cell, str)] if cells.dtype.kind == "O" else []
            if risky := {text: guard(text) for text in texts if guard(text) != text}:
                guarded.isetitem(place, np.array([risky.get(cell, cell) for cell in cells], dtype=object))
                changed += int(cells.isin(list(risky)).sum())
            if any("\r" in text for text in texts):
                ending = "\r\n"
        header = [guard(str(column)) for column in frame.columns] if index == 0 else False
        guarded.to_csv(file, sep=separator, header=header, index=False, lineterminator=ending)
    if changed:
        told = "got a leading apostrophe, so that no spreadsheet runs them. To join on them, write Parquet"
        warn("cells-guarded", f"{counted(changed, 'cell')} {told}, which keeps them as they are.", stacklevel=2)
