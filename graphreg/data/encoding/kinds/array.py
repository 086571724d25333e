"""Images, embeddings and other arrays of one shape."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from graphreg.data.encoding.kinds.base import ColumnEncoding, Matrix
from graphreg.data.tables.column import as_arrays
from graphreg.data.tables.spelling import shown
from graphreg.data.tables.table import Table
from graphreg.errors import DataError
from graphreg.stats import Floats


@dataclass(frozen=True)
class Array(ColumnEncoding):
    """It is only flattened."""

    kind: ClassVar[str] = "array"
    opaque: ClassVar[bool] = True
    watched_as: ClassVar[str] = "the size of its arrays"
    shape: tuple[int, ...]

    def write(self, table: Table, name: str, out: Matrix) -> None:
        column = as_arrays(table.column(name))
        if column.shape != self.shape:
            raise DataError(
                f"{table.name}: the column {shown(name)} holds cells of shape {column.shape}, "
                f"but the model was fitted on arrays of shape {self.shape}."
            )
        with np.errstate(over="ignore"):
            out[:] = column.cells.reshape(out.shape)
        if not (finite := np.isfinite(out).all(axis=1)).all():
            raise DataError(
                f"{table.place(int(finite.argmin()))}: the array in the column {shown(name)} holds NaN or an "
                "infinite value. Fill it in or remove the row."
            )

    def watched(self, table: Table, name: str) -> Floats:
        self.write(table, name, cells := np.zeros((len(table), math.prod(self.shape)), dtype=np.float32))
        return np.asarray(np.sqrt(np.square(cells, dtype=np.float64).mean(1)))

    def cells_like(self, watched: Floats, table: Table | None, name: str) -> NDArray[Any]:
        if table is None:
            return np.multiply.outer(watched, np.ones(self.shape))
        sizes = self.watched(table, name)
        return (as_arrays(table.column(name)).cells.T * (watched / np.where(sizes, sizes, 1))).T

    def describe(self) -> str:
        return f"array of {' × '.join(map(str, self.shape))}"


def fit_array(table: Table, name: str) -> Array:
    """Learn a column's shape."""
    return Array(as_arrays(table.column(name)).shape)
