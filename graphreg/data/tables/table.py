"""Named columns whose rows remember where they came from."""

import glob
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graphreg.data.tables.column import UNEVEN, Column, as_column
from graphreg.data.tables.options import Conventions, ReadOptions
from graphreg.data.tables.spelling import fold, matches, shown
from graphreg.errors import DataError, did_you_mean

PREVIEW_ROWS = 100  # among which the header is looked for


@dataclass(frozen=True, eq=False)
class Origin:
    """What all the tables cut from one source share.

    Attributes
    ----------
    lines : ndarray or None
        For a text file, the line on which each row starts; for a workbook, its row.
    files : tuple of (int, str)
        For Parquet, each file with the position of its first row.
    kept : ndarray or None
        Where the source is a part of a larger one, each row's position in that.
    spellings : dict
        The name first reported for each value of a column, so that every chunk calls the value the same.
    skipped : tuple of int
        The lines that were passed over as empty.
    proved : frozenset of str
        The decimal marks that a text file's cells prove, where none was given.
    separator : str
        That of a text file's cells.
    recalled : bool
        Whether the options' decimal mark is the one that a model remembers.
    told : set of str
        What has been warned of, so that every chunk does not do so again.
    """

    name: str = "the table"
    options: ReadOptions = field(default_factory=ReadOptions)
    lines: NDArray[np.int64] | None = None
    files: tuple[tuple[int, str], ...] = ()
    kept: NDArray[np.int64] | None = None
    spellings: dict[tuple[str, str], str] = field(default_factory=dict)
    skipped: tuple[int, ...] = ()
    proved: frozenset[str] = frozenset()
    separator: str = ""
    recalled: bool = False
    told: set[str] = field(default_factory=set)

    def place(self, position: int) -> str:
        if self.kept is not None:
            position = int(self.kept[position])
        if self.lines is not None:
            return f"{self.name}:{self.lines[position]}"
        if self.files:
            start, file = next(entry for entry in reversed(self.files) if entry[0] <= position)
            return f"{file}, row {position - start + 1}"
        return f"{self.name} at position {position}"


class Table:
    """Immutable named columns of one length. Make one with `as_table`.

    Attributes
    ----------
    columns : tuple of str
    positions : ndarray of int64
        Each row's position in the whole source.
    """

    def __init__(self, cells: Mapping[str, Column], origin: Origin, positions: NDArray[np.int64]) -> None:
        self._cells = dict(cells)
        self.origin = origin
        self.positions = positions
        self.columns = tuple(cells)

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def name(self) -> str:
        """What messages call the table."""
        return self.origin.name

    @property
    def options(self) -> ReadOptions:
        return self.origin.options

    @property
    def cells_per_row(self) -> int:
        return sum(int(np.prod(column.shape)) for column in self._cells.values())

    def place(self, row: int) -> str:
        """Name a row for a message, as in ``clicks.csv:12``."""
        return self.origin.place(int(self.positions[row]))

    def column(self, name: str) -> Column:
        """Return the column with exactly this name."""
        column = self._cells[self._known(name)]
        if column.fault:
            raise DataError(f"{self.name}: the column {shown(name)} {column.fault}.")
        return column

    def scalars(self, name: str) -> Column:
        """Return a column that must hold one number or text a row."""
        column = self.column(name)
        if column.listed:
            raise DataError(
                f"{self.name}: the column {shown(name)} {UNEVEN}. If they are lists of tags, pass "
                f"--kind {shown(name + '=tags')}."
            )
        if np.prod(column.shape) != 1:
            raise DataError(
                f"{self.name}: the column {shown(name)} holds arrays of shape {column.shape}, "
                "where one value a row is needed."
            )
        return replace(column, cells=column.cells.reshape(len(self))) if column.shape else column

    def is_verbatim(self, name: str) -> bool:
        """Tell whether the options declare this column to be categories, taken as they are written."""
        return any(matches(name, pattern) for pattern in self.options.categorical)

    def kind(self, name: str) -> str | None:
        """Return the kind that the options declare a column to be, if any."""
        return _kind_in(self.options.kinds, name).partition(":")[0] or ("category" if self.is_verbatim(name) else None)

    def detail(self, name: str) -> str:
        """Return what follows the colon in a column's kind, as in ``time:day-first``, or nothing."""
        return _kind_in(self.options.kinds, name).partition(":")[2]

    def with_kinds(self, kinds: Mapping[str, str]) -> "Table":
        """Return the table with a graph's kinds, for the columns that its own options leave open."""
        undeclared = (name for name in self.columns if not self.kind(name))
        added = {glob.escape(name): kind for name in undeclared if (kind := _kind_in(kinds, name))}
        options = replace(self.options, kinds={**added, **self.options.kinds})
        return Table(self._cells, replace(self.origin, options=options), self.positions)

    def take(self, rows: ArrayLike) -> "Table":
        """Return the rows at some indices, or those of a mask. They keep their places."""
        indices = np.asarray(rows)
        indices = np.flatnonzero(indices) if indices.dtype == bool else indices.astype(np.int64, copy=False)
        cells = {name: column.take(indices) for name, column in self._cells.items()}
        return Table(cells, self.origin, self.positions[indices])

    def select(self, columns: Iterable[str] | None) -> "Table":
        """Return only these columns; None stands for all."""
        if columns is None:
            return self
        return Table({name: self._cells[self._known(name)] for name in columns}, self.origin, self.positions)

    def with_column(self, name: str, values: Any) -> "Table":
        """Return the table with one column added or replaced."""
        column = as_column(values)
        if len(column) != len(self):
            raise DataError(f"{shown(name)} has {len(column)} values, but {self.name} has {len(self)} rows.")
        return Table({**self._cells, name: column}, self.origin, self.positions)

    @property
    def conventions(self) -> Conventions:
        """What a model that is fitted on this table must remember of it."""
        return Conventions(self.options.missing, self.options.decimal or "")

    def following(self, conventions: Conventions) -> "Table":
        """Return the table as a model reads it. Only a decimal mark that was given overrules the model's."""
        origin, missing = self.origin, tuple(dict.fromkeys((*self.options.missing, *conventions.missing)))
        given = self.options.decimal and not origin.proved and not origin.recalled
        recalled = conventions.decimal is not None and not given
        decimal = (conventions.decimal or None) if recalled else self.options.decimal
        options = replace(self.options, missing=missing, decimal=decimal)
        return Table(self._cells, replace(origin, options=options, recalled=recalled), self.positions)

    def renumbered(self) -> "Table":
        """Return the table as a whole of its own: its positions count from 0, and its rows keep their places."""
        positions = np.arange(len(self))
        if np.array_equal(positions, self.positions):
            return self
        kept = self.positions if self.origin.kept is None else self.origin.kept[self.positions]
        return Table(self._cells, replace(self.origin, kept=kept), positions)

    @staticmethod
    def concat(tables: Iterable["Table"]) -> "Table":
        """Stack tables of one source that have the same columns. Their rows keep their places."""
        first, *rest = parts = list(tables)
        if not rest:
            return first
        cells = {name: Column.concat([part._cells[part._known(name)] for part in parts]) for name in first.columns}
        return Table(cells, first.origin, np.concatenate([part.positions for part in parts]))

    def _known(self, name: str) -> str:
        if name not in self._cells:
            raise DataError(f"{self.name} has no column {shown(name)}.{did_you_mean(name, self.columns)}")
        return name


def _kind_in(kinds: Mapping[str, str], name: str) -> str:
    """A column's own name goes before a pattern, and an earlier pattern before a later one."""
    own = kinds.get(name) or kinds.get(glob.escape(name))
    return own or next((kind for pattern, kind in kinds.items() if matches(name, pattern)), "")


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


def distinct_names(names: Iterable[str], where: str) -> list[str]:
    """Return column names, refusing any that occurs twice."""
    seen: dict[str, None] = {}
    for name in names:
        if name in seen:
            raise DataError(f"{where}: two columns are called {shown(name)}. Rename or remove one.")
        seen[name] = None
    return list(seen)
