"""Reading a CSV file, block by block, with the line of every row."""

import csv
import gzip
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreg.errors import DataError
from graphreg.tables.column import Column
from graphreg.tables.header import Header, find_header
from graphreg.tables.numeric import decimal_marks, parse
from graphreg.tables.options import ReadOptions
from graphreg.tables.spelling import matches, shown
from graphreg.tables.table import Origin, Table, distinct_names

PREVIEW_LINES = 100
BLOCK_CHARACTERS = 1 << 23

Block = tuple[pa.Array, NDArray[np.int64]]  # lists of cells, and the line on which each starts


def read_delimited(path: Path, expected: Sequence[str], options: ReadOptions) -> Table:
    """Read a text table, plain or gzipped."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding=options.encoding, newline="") as file:
            return _read(file, str(path), expected, options)
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {options.encoding} text. Save it as CSV in UTF-8, or name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16."
        ) from error
    except LookupError as error:
        raise DataError(f"{shown(options.encoding)} is not a text encoding. Try utf-8, cp1252 or utf-16.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{path} is not a whole gzip file ({error}). Copy or compress it again.") from error


def _read(file: TextIO, name: str, expected: Sequence[str], options: ReadOptions) -> Table:
    preview = [file.readline().removeprefix("\ufeff"), *islice(file, PREVIEW_LINES)]
    header = find_header(preview, expected)
    if header is None:
        raise DataError(f"{name} is empty. A table needs a header that names its columns, and rows below it.")
    names = distinct_names(filter(None, header.names), f"{name}:{header.first_line}")
    parts: dict[str, list[Column]] = {column: [] for column in names}
    starts: list[NDArray[np.int64]] = []
    for rows, lines in _blocks(file, preview[header.last_line :], header, name):
        if not len(lines):
            continue
        _check_widths(rows, lines, header, name)
        cells = {column: pc.list_element(rows, index) for index, column in enumerate(header.names) if column}
        if not starts and options.decimal is None and header.separator != ",":
            marks = set().union(*map(decimal_marks, cells.values()))
            options = replace(options, decimal="," if marks == {","} else None)
        for column, text in cells.items():
            parts[column].append(_stored(column, text, options))
        starts.append(lines)
    if not starts:
        raise DataError(f"{name}:{header.first_line}: there are no rows below the header.")
    lines = np.concatenate(starts)
    columns = {}
    for column in names:
        columns[column] = Column.concat(parts.pop(column))
        pa.default_memory_pool().release_unused()  # or the table would be held twice
    return Table(columns, Origin(name, options, lines), np.arange(len(lines)))


def _blocks(file: TextIO, pending: list[str], header: Header, name: str) -> Iterator[Block]:
    done = header.last_line
    while lines := pending + file.readlines(BLOCK_CHARACTERS):
        pending = []
        if header.padded or any('"' in line for line in lines):
            rows, starts, count = _split_quoted(lines, file, header, name, done)
        else:
            text = pc.utf8_rtrim(pa.array(lines, pa.large_string()), "\r\n")
            filled = pc.match_substring_regex(text, rf"[^\s\x{{a0}}\x1a{header.separator}]")
            rows = pc.split_pattern(text.filter(filled), header.separator)
            starts, count = done + 1 + np.flatnonzero(filled.to_numpy(zero_copy_only=False)), len(lines)
        yield rows, starts
        done += count


def _split_quoted(
    lines: list[str], file: TextIO, header: Header, name: str, done: int
) -> tuple[pa.Array, NDArray[np.int64], int]:
    # The last row may go on past the block, inside quotes; the reader then takes the lines it needs from the file.
    reader = csv.reader(chain(lines, file), delimiter=header.separator, skipinitialspace=header.padded, strict=True)
    rows, starts = [], []
    while reader.line_num < len(lines):
        start = done + reader.line_num + 1
        try:
            row = next(reader)
        except csv.Error as error:
            raise DataError(
                f"{name}:{start}: a quoted cell does not end where it should ({error}). "
                'Close its quote, and write a quote inside it as "".'
            ) from error
        if any(map(str.strip, row)) or (row == [""] and len(header.names) == 1):
            rows.append(row)
            starts.append(start)
    return pa.array(rows, pa.list_(pa.large_string())), np.array(starts, dtype=np.int64), reader.line_num


def _check_widths(rows: pa.Array, lines: NDArray[np.int64], header: Header, name: str) -> None:
    width = len(header.names)
    lengths = pc.list_value_length(rows).to_numpy()
    ragged = ~np.isin(lengths, list(header.widths))
    if not ragged.any() and lengths.max() > width:
        beyond = pc.list_slice(rows, width)
        filled = pc.not_equal(pc.utf8_trim_whitespace(beyond.flatten()), "")
        ragged[pc.list_parent_indices(beyond).filter(filled).to_numpy()] = True
    if ragged.any():
        row = int(ragged.argmax())
        mend = (
            f"Put quotes around any cell that holds {shown(header.separator)}, and give every column a name."
            if lengths[row] > width
            else "Complete the row, with empty cells where values are missing, or remove it."
        )
        raise DataError(
            f"{name}:{lines[row]}: this row has {lengths[row]} {'cell' if lengths[row] == 1 else 'cells'}, "
            f"but the header on line {header.first_line} names {width} columns. {mend}"
        )


def _stored(name: str, text: pa.Array, options: ReadOptions) -> Column:
    """Keep text as text, except long runs of fractions, which would take three times the memory."""
    if len(text) >= 256 and options.decimal != "," and not any(matches(name, one) for one in options.categorical):
        first, stray = parse(text[:256], options)
        if not stray.any() and len(np.unique(first[first > np.floor(first)])) > 64:
            values, stray = parse(text, options)
            if not stray.any():
                return Column(values, untyped=True)
    return Column(text, untyped=True)
