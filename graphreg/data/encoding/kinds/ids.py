"""Ids: users, items and anything else with up to millions of values."""

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreg.data.encoding.kinds.base import ColumnEncoding, Matrix, is_whole, packed, unpacked
from graphreg.data.tables.ids import IdIndex, exact_ids, id_key
from graphreg.data.tables.spelling import seal, shown
from graphreg.data.tables.table import Table
from graphreg.errors import DataError

MOST_CODES = 2**24  # float32 holds no more whole numbers exactly


@dataclass(frozen=True)
class Vocabulary(ColumnEncoding):
    """The ids that training saw, the commonest first. A blank is the id ``""``."""

    identifies: ClassVar[bool] = True
    values: tuple[str, ...]

    @property
    def known(self) -> tuple[str, ...]:
        return self.values

    def codes(self, table: Table, name: str) -> NDArray[np.int64]:
        """Return each row's index into `values`, or `UNKNOWN`."""
        return self._index.find(table, name)

    def watched(self, table: Table, name: str) -> NDArray[np.float64]:
        rows, cells = exact_ids(table, name)
        blank = np.array([not id_key(cell, table.options.missing) for cell in cells], dtype=bool)
        return np.where(blank[rows], np.nan, self.codes(table, name))

    def sealed(self) -> Self:
        return replace(self, values=tuple(map(seal, self.values)))

    def describe(self) -> str:
        return f"id of {len(self.values):,}"

    @cached_property
    def _index(self) -> IdIndex:
        return IdIndex(self.values, "the model")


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
        places = [self._index.places.find(str(cell)) for cell in cells]
        sure = (
            (at >= 0 or not self._index.respelled(str(cell))) if is_whole(cell) else type(cell) is str and at >= 0
            for at, cell in zip(places, cells, strict=True)
        )
        return self._numbers[places] if all(sure) else None

    def only(self, ids: Container[str]) -> "Id":
        """Forget all other ids."""
        places = [at for at, value in enumerate(self.values) if value in ids]
        return Id(tuple(self.values[at] for at in places), self.outputs, packed(self._numbers[[*places, -1]]))

    def with_offsets(self, ids: Sequence[str], offsets: Matrix) -> "Id":
        """Give some ids, known or new, further numbers after their own. All other ids get zeros there."""
        places = np.array([self._index.places.find(each) for each in ids], dtype=np.int64)
        values = (*self.values, *(each for each, at in zip(ids, places, strict=True) if at < 0))
        places[places < 0] = np.arange(len(self.values), len(values))
        numbers = self._numbers[np.arange(len(values) + 1).clip(max=len(self.values))]
        numbers = np.pad(numbers, [(0, 0), (0, offsets.shape[1])])
        numbers[places, self.shape[0] :] = offsets
        return Id(values, self.outputs, packed(numbers))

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
    count = pc.count_distinct(pa.array(table.scalars(name).cells)).as_py() if len(table) > MOST_CODES else 0
    if count > MOST_CODES:
        raise DataError(
            f"{table.name}: the column {shown(name)} has {count:,} ids, and the limit is {MOST_CODES:,}. Blank the "
            "rarest, or leave the column out of the graph."
        )
    rows, cells = exact_ids(table, name)
    merged = pa.array([id_key(cell, table.options.missing) for cell in cells], pa.large_string()).dictionary_encode()
    rows = merged.indices.to_numpy()[rows]
    order = np.argsort(-np.bincount(rows), kind="stable")
    return tuple(merged.dictionary.take(order).to_pylist()), np.argsort(order)[rows]
