"""Images, embeddings and other arrays of one shape."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from graphreg.encoding.kinds.base import ColumnEncoding, Matrix
from graphreg.errors import DataError
from graphreg.tables.column import as_arrays
from graphreg.tables.spelling import shown
from graphreg.tables.table import Table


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
