"""Finding the separator and the header of a CSV file in its first lines."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

from graphreg.data.tables.spelling import fold, tidy

SEPARATORS = ",;\t|"
PREVIEW_ROWS = 100  # among which the header is looked for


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


def find_header(lines: Sequence[str], expected: Sequence[str]) -> Header | None:
    """Choose the separator and the row that name most of the `expected` columns, or else that look most regular."""
    readings = [reading for separator in SEPARATORS if (reading := _read_with(separator, lines, expected))]
    return max(readings, key=lambda reading: reading[0])[1] if readings else None


def header_row(rows: Sequence[Sequence[str]], expected: Sequence[str]) -> tuple[int, int]:
    """Return the index of the header among some rows that are not empty, and how many `expected` columns it names."""
    patterns = {fold(pattern) for pattern in expected if pattern.strip("*?")}
    globs = [pattern for pattern in patterns if set(pattern) & set("*?[")]
    filled = sorted(sum(map(bool, cells)) for cells in rows)[len(rows) // 2]

    def merit(index: int) -> tuple[int, bool]:
        cells = rows[index]
        names = {fold(cell) for cell in cells if cell}
        by_glob = {glob for glob in globs if any(fnmatchcase(name, glob) for name in names)}
        return len(patterns & names | by_glob), 2 * sum(map(bool, cells)) > filled and len(cells) >= filled

    best = max(range(len(rows)), key=merit)
    return best, merit(best)[0]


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
