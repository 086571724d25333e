"""Reading a CSV file: its separator and header from the first lines, then its rows by blocks, each with its line."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreg.data.tables.column import Column
from graphreg.data.tables.numeric import decimal_marks, parse
from graphreg.data.tables.options import ReadOptions
from graphreg.data.tables.spelling import matches, shown, tidy
from graphreg.data.tables.table import PREVIEW_ROWS, Origin, Table, distinct_names, header_row
from graphreg.errors import DataError

SEPARATORS = ",;\t|"
BLOCK_CHARACTERS = 1 << 23
_LONGEST_CELL = 2**31 - 1  # the most that the csv module takes on every system
_PROBED_ROWS = 256  # enough to see how a column's numbers are written

# Lists of cells, the line on which each starts, and the lines of nothing but separators.
Block = tuple[pa.Array, NDArray[np.int64], list[int]]


@dataclass(frozen=True)
class Header:
    """The row that names the columns.

    Attributes
    ----------
    names : tuple of str
        Up to the last column that has a name.
    first_line, last_line : int
        The lines that it takes up, counted from 1.
    widths : frozenset of int
        The numbers of cells that a row may have. There are several where lines end in a separator.
    padded : bool
        Whether a space follows each separator.
    """

    separator: str
    names: tuple[str, ...]
    first_line: int
    last_line: int
    widths: frozenset[int]
    padded: bool


def read_delimited(file: TextIO, name: str, expected: Sequence[str], options: ReadOptions) -> Table:
    """Read a text table."""
    limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        return _read(file, name, expected, options)
    finally:
        csv.field_size_limit(limit)


def _read(file: TextIO, name: str, expected: Sequence[str], options: ReadOptions) -> Table:
    preview = [file.readline().removeprefix("\ufeff"), *islice(file, PREVIEW_ROWS)]
    header = _find_header(preview, expected)
    if header is None:
        raise DataError(f"{name} is empty. A table needs a header that names its columns, and rows below it.")
    names = distinct_names(filter(None, header.names), f"{name}:{header.first_line}")
    parts: dict[str, list[Column]] = {column: [] for column in names}
    starts: list[NDArray[np.int64]] = []
    skipped, proved = [], frozenset[str]()
    for rows, lines, empty in _blocks(file, preview[header.last_line :], header, name):
        skipped += empty
        if not len(lines):
            continue
        _check_widths(rows, lines, header, name)
        cells = {column: pc.list_element(rows, index) for index, column in enumerate(header.names) if column}
        if not starts and options.decimal is None:
            proved, decimal = _marks(cells.values(), header.separator)
            options = replace(options, decimal=decimal)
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
    skipped = [line for line in skipped if line < lines[-1] or len(header.names) > 1]
    origin = Origin(name, options, lines, skipped=tuple(skipped), proved=proved, separator=header.separator)
    return Table(columns, origin, np.arange(len(lines)))


def _find_header(lines: Sequence[str], expected: Sequence[str]) -> Header | None:
    """Choose the separator and the row that name most of the `expected` columns, or else that look most regular."""
    readings = [reading for separator in SEPARATORS if (reading := _read_with(separator, lines, expected))]
    return max(readings, key=lambda reading: reading[0])[1] if readings else None


def _read_with(
    separator: str, lines: Sequence[str], expected: Sequence[str]
) -> tuple[tuple[float, ...], Header] | None:
    rows: list[tuple[int, int, list[str]]] = []
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    with suppress(csv.Error):  # the rows before the fault are enough here; reading the body reports it
        for row in reader:
            if any(cells := [tidy(cell) for cell in row]):
                rows.append((start, reader.line_num, cells))
            start = reader.line_num + 1
    if not rows:
        return None
    usual = Counter(len(cells) for *_, cells in reversed(rows)).most_common(1)[0][0]
    best, named = header_row([cells for *_, cells in rows], expected)
    first, last, cells = rows[best]
    width = max(index for index, cell in enumerate(cells) if cell) + 1
    text = "".join(lines[first - 1 : last])
    padded = width > 1 and text.count(f"{separator} ") >= width - 1
    widths = frozenset({width, len(cells), max(usual, width)})
    regular = sum(len(row) in (width, len(cells)) for *_, row in rows[best:]) / len(rows[best:])
    rank = (named, width > 1, regular > 0.8, -first, width)
    return rank, Header(separator, tuple(cells[:width]), first, last, widths, padded)


def _marks(columns: Iterable[pa.Array], separator: str) -> tuple[frozenset[str], str | None]:
    """Return the decimal marks that some columns prove, and the one that settles their commas, if any does."""
    with_commas, without = set[str](), set[str]()
    for text in columns:
        if pc.match_substring(text, ",").true_count:
            with_commas |= decimal_marks(text)
        elif not without:
            without = decimal_marks(text[:_PROBED_ROWS])
    proved = frozenset(with_commas | without)
    # Where commas separate cells, those inside a cell may as well separate a list.
    return proved, with_commas.pop() if with_commas and len(proved) == 1 and separator not in proved else None


def _blocks(file: TextIO, pending: list[str], header: Header, name: str) -> Iterator[Block]:
    done = header.last_line
    while lines := pending + file.readlines(BLOCK_CHARACTERS):
        pending = []
        if header.padded or any('"' in line for line in lines):
            rows, starts, empty, count = _split_quoted(lines, file, header, name, done)
        else:
            text = pc.utf8_rtrim(pa.array(lines, pa.large_string()), "\r\n")
            filled = pc.match_substring_regex(text, rf"[^\s\x{{a0}}\x1a{header.separator}]")
            rows, mask = pc.split_pattern(text.filter(filled), header.separator), filled.to_numpy(zero_copy_only=False)
            starts, count = done + 1 + np.flatnonzero(mask), len(lines)
            blank = np.flatnonzero(~mask).tolist()
            empty = [done + 1 + at for at in blank if header.separator in lines[at] or len(header.names) == 1]
        yield rows, starts, empty
        done += count


def _split_quoted(
    lines: list[str], file: TextIO, header: Header, name: str, done: int
) -> tuple[pa.Array, NDArray[np.int64], list[int], int]:
    # The last row may go on past the block, inside quotes; the reader then takes the lines it needs from the file.
    reader = csv.reader(chain(lines, file), delimiter=header.separator, skipinitialspace=header.padded, strict=True)
    rows, starts, empty = [], [], []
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
        elif len(row) > 1 or len(header.names) == 1:
            empty.append(start)
    return pa.array(rows, pa.list_(pa.large_string())), np.array(starts, dtype=np.int64), empty, reader.line_num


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
    verbatim = any(matches(name, pattern) for pattern in options.categorical)
    if len(text) >= _PROBED_ROWS and options.decimal != "," and not verbatim:
        first, stray = parse(probe := text[:_PROBED_ROWS], options)
        fractions = not stray.any() and len(np.unique(first[first > np.floor(first)])) > _PROBED_ROWS // 4
        # To a model that knows decimal commas, a column of nothing but the likes of 3.900 holds thousands.
        if fractions and ((np.abs(first) < 1).any() or decimal_marks(probe)):
            values, stray = parse(text, options)
            if not stray.any() and not _has_telling_zeros(text.filter(~np.isnan(values))):
                return Column(values, untyped=True)
    return Column(text, untyped=True)


def _has_telling_zeros(text: pa.Array) -> bool:
    """Tell whether a fraction ends in a zero that is no padding to one width, as the code 3.10 does beside 3.2."""
    decimals = pc.subtract(pc.binary_length(text), pc.find_substring(text, "."))
    if len(decimals.unique()) == 1:
        return False
    return bool(pc.match_substring_regex(text.filter(pc.ends_with(text, "0")), r"\.[0-9]*[1-9]0+$").true_count)
