"""Images, embeddings and other arrays of one shape."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from graphreg.data.encoding.kinds.base import ColumnEncoding, Matrix
from graphreg.data.tables.column import as_arrays
from graphreg.data.tables.spelling import shown
from graphreg.data.tables.table import Table
from graphreg.errors import DataError


@dataclass(frozen=True)
class Array(ColumnEncoding):
    """It is only flattened."""

    kind: ClassVar[str] = "array"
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

    def describe(self) -> str:
        return f"array of {' × '.join(map(str, self.shape))}"
