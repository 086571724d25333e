"""What the encoding of one column can do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from graphreg.data.tables.table import Table

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class ColumnEncoding(ABC):
    """Its `kind` and its fields are saved as they are, so they hold plain JSON values and keep their meaning."""

    kind: ClassVar[str]

    if TYPE_CHECKING:

        @property
        def shape(self) -> tuple[int, ...]:
            """An array's own shape, or else how many numbers are written for each row."""

    @abstractmethod
    def write(self, table: Table, name: str, out: Matrix) -> None:
        """Encode a table's column into `out`, which has the shape (rows, width) and holds zeros."""

    @abstractmethod
    def describe(self) -> str:
        """Say how the column is read."""

    @property
    def levels(self) -> int | None:
        """How many codes it has, if it writes a code and not numbers."""
        return None

    @property
    def taught(self) -> int:
        """How many of its first numbers were learned from the label."""
        return 0

    def names(self) -> list[str]:
        """Name the numbers that follow those."""
        return list(map(str, range(math.prod(self.shape) - self.taught)))

    def direct(self, cells: Sequence[object]) -> Matrix | None:
        """Encode a few Python values as `write` would, if that needs no table. None of them is a missing marker."""
        return None

    def watched(self, table: Table, name: str) -> NDArray[np.float64] | None:
        """Return the one number of each row that monitoring compares, NaN for a blank, if the kind has its own."""
        return None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it never changes, and may hold millions of values


def is_whole(cell: object) -> bool:
    """Tell whether a cell is an integer of Python or NumPy, and not a truth value or a duration."""
    return isinstance(cell, int | np.integer) and not isinstance(cell, bool | np.timedelta64)
