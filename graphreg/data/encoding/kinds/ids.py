"""Ids: users, items and anything else with up to millions of values."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreg.data.encoding.kinds.base import ColumnEncoding, Matrix, is_whole, unpacked
from graphreg.data.encoding.kinds.category import UNKNOWN
from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.spelling import shown, tidy, unguard
from graphreg.data.tables.table import Table
from graphreg.errors import DataError

MOST_CODES = 2**24  # float32 holds no more whole numbers exactly
_ROUNDED = r"^-?[1-9]\.[0-9]+[eE]\+(1[1-9]|[2-9][0-9])$"  # spreadsheets write twelve digits or more like this
_WHOLE = re.compile(r"(-?[1-9][0-9]*|0)\.0*")


@dataclass(frozen=True)
class Vocabulary(ColumnEncoding):
    """Ids are compared exactly, but for padding and a whole number's ``.0``. A blank is the id ``""``."""

    identifies: ClassVar[bool] = True
    values: tuple[str, ...]

    @property
    def known(self) -> tuple[str, ...]:
        return self.values

    def codes(self, table: Table, name: str) -> NDArray[np.int64]:
        """Return each row's index into `values`, or `UNKNOWN`."""
        (rows, cells), index = _exact_cells(table, name), self._index
        found = [
            index[cell] if cell in index else index.get(_spelled(cell, table.options.missing), UNKNOWN)
            for cell in cells.to_pylist()
        ]
        return np.array(found, dtype=np.int64)[rows]

    def watched(self, table: Table, name: str) -> NDArray[np.float64]:
        rows, cells = _exact_cells(table, name)
        blank = np.array([not _spelled(cell, table.options.missing) for cell in cells.to_pylist()], dtype=bool)
        return np.where(blank[rows], np.nan, self.codes(table, name))

    def describe(self) -> str:
        return f"id of {len(self.values):,}"

    @cached_property
    def _index(self) -> dict[str, int]:
        return dict(zip(self.values, range(len(self.values)), strict=True))


@dataclass(frozen=True)
class Id(Vocabulary):
    """An id as what training learned of it: its effects and tastes, how common it is, and its place among others.

    Attributes
    ----------
    outputs : int
        How many effects and tastes it has.
    numbers : str
        A packed row for each of `values`, and a last one for a new id.
    """

    kind: ClassVar[str] = "id"
    outputs: int
    numbers: str

    @property
    def shape(self) -> tuple[int, ...]:
        return self._numbers.shape[1:]

    @property
    def new_mark(self) -> tuple[int, float]:
        return self.outputs, float(self._numbers[-1, self.outputs]) + math.log(2) / 2  # its count is under one

    @property
    def taught(self) -> int:
        return self.outputs

    def write(self, table: Table, name: str, out: Matrix) -> None:
        out[:] = self._numbers[self.codes(table, name)]

    def direct(self, cells: Sequence[object]) -> Matrix | None:
        """A whole number has one spelling. A text that is not known as it stands may be, once it is tidied."""
        if all(is_whole(cell) or (type(cell) is str and cell in self._index) for cell in cells):
            return self._numbers[[self._index.get(str(cell), UNKNOWN) for cell in cells]]
        return None

    def names(self) -> list[str]:
        return ["count", *(f"axis_{at}" for at in range(self.shape[0] - self.outputs - 1))]

    @cached_property
    def _numbers(self) -> Matrix:
        return unpacked(self.numbers, len(self.values) + 1)


@dataclass(frozen=True)
class IdCodes(Vocabulary):
    """An id as its place among `values`, for a user's own encoder."""

    kind: ClassVar[str] = "id codes"
    shape: ClassVar[tuple[int, ...]] = (1,)

    @property
    def levels(self) -> int:
        return len(self.values)

    def write(self, table: Table, name: str, out: Matrix) -> None:
        out[:, 0] = self.codes(table, name)


def read_ids(table: Table, name: str) -> tuple[tuple[str, ...], NDArray[np.int64]]:
    """Return a column's ids, the commonest first, and each row's index among them."""
    rows, cells = _exact_cells(table, name)
    spelled = pa.array([_spelled(cell, table.options.missing) for cell in cells.to_pylist()], pa.large_string())
    merged = spelled.dictionary_encode()
    if len(merged.dictionary) > MOST_CODES:
        raise DataError(
            f"{table.name}: the column {shown(name)} has {len(merged.dictionary):,} ids, and the limit is "
            f"{MOST_CODES:,}. Blank the rarest, or leave the column out of the graph."
        )
    rows = merged.indices.to_numpy()[rows]
    order = np.argsort(-np.bincount(rows), kind="stable")
    return tuple(merged.dictionary.take(order).to_pylist()), np.argsort(order)[rows]


def _exact_cells(table: Table, name: str) -> tuple[NDArray[np.int64], pa.Array]:
    """Return what `distinct_cells` does, unless a float has lost an id's last digits."""
    rows, cells = distinct_cells(table.scalars(name))
    if (rounded := pc.match_substring_regex(cells, _ROUNDED)).true_count:
        row = int(rounded.to_numpy(zero_copy_only=False)[rows].argmax())
        raise DataError(
            f"{table.place(row)}: the id {shown(cells[rows[row]].as_py())} in the column {shown(name)} has been "
            "rounded, as pandas does to long numbers in a column with gaps, and a spreadsheet always. Keep the ids as "
            "text, from their source on."
        )
    return rows, cells


def _spelled(cell: str, missing: Sequence[str]) -> str:
    text = unguard(tidy(cell))
    text = whole[1] if (whole := _WHOLE.fullmatch(text)) else text
    return "" if text in missing else text
