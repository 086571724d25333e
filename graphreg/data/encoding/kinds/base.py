"""What the encoding of one column can do, and how its tables of numbers are kept as text."""

import base64
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graphreg.data.tables.spelling import SEAL, tidy
from graphreg.data.tables.table import Table
from graphreg.stats import Floats

Matrix = NDArray[np.float32]


FARTHEST = 1e6  # in deviations; beyond it float32 would overflow inside the network


class Scale(NamedTuple):
    """How numbers are standardized. Its fields are floats for one column, and arrays or tensors for several."""

    low: Any
    high: Any
    mean: Any
    deviation: Any

    def __call__(self, values: Any) -> Any:
        """Standardize an array or a tensor. NaN stays NaN."""
        return ((values.clip(self.low, self.high) - self.mean) / self.deviation).clip(-FARTHEST, FARTHEST)


@dataclass(frozen=True)
class ColumnEncoding(ABC):
    """Its `kind` and its fields are saved as they are, so they hold plain JSON values and keep their meaning.

    Other code never asks for the kind. It asks for the traits below, whose defaults suit a kind that writes a few
    standardized numbers.

    Attributes
    ----------
    varies : bool
        Whether training saw more than one value.
    opaque : bool
        Whether its numbers mean something only together, as an image's do.
    identifies : bool
        Whether its values name individuals, such as users.
    refuses : bool
        Whether there are cells that it cannot read.
    watched_as : str
        What `watched` measures, if that is not the cell itself.
    """

    kind: ClassVar[str]
    varies: ClassVar[bool] = True
    opaque: ClassVar[bool] = False
    identifies: ClassVar[bool] = False
    refuses: ClassVar[bool] = True
    watched_as: ClassVar[str] = ""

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
    def known(self) -> tuple[str, ...]:
        """The values that it knows, if it lists some and treats all others alike."""
        return ()

    @property
    def scale(self) -> Scale | None:
        """How it standardizes, if a cell is one number. Any second number that it writes flags a blank."""
        return None

    @property
    def new_mark(self) -> tuple[int, float] | None:
        """Which of its numbers shows that a value is new, and the limit below which it does."""
        return None

    @property
    def taught(self) -> int:
        """How many of its first numbers were learned from the label."""
        return 0

    def names(self) -> list[str]:
        """Give a suffix for each number that `exported` returns. An empty one stands for the column's own name."""
        return list(map(str, range(math.prod(self.shape) - self.taught)))

    def exported(self, table: Table, name: str, encoded: Matrix, taken: Floats) -> NDArray[Any]:
        """Return the column as other libraries' models take it, given its encoding and what to subtract from that.

        What the label taught is left out, since it would give the rows of training their own labels back.
        """
        return (encoded - taken)[:, self.taught :]

    def direct(self, cells: Sequence[object]) -> Matrix | None:
        """Encode a few Python values as `write` would, if that needs no table. None of them is a missing marker."""
        return None

    @abstractmethod
    def watched(self, table: Table, name: str) -> Floats:
        """Return the one number of each row that monitoring compares: NaN for a blank.

        Where there are `known` values it is the place among them, or -1.
        """

    def seasons(self, table: Table, name: str) -> list[NDArray[np.int64]]:
        """For each cycle that the column goes through, number the rows by their part of it."""
        return []

    def cells_like(self, watched: Floats, table: Table | None, name: str) -> NDArray[Any]:
        """Make up cells that `watched` would give those numbers, from a table's own if any. Blanks will do."""
        return np.array(self.known, dtype=object)[watched.astype(int)] if self.known else np.full(len(watched), "")

    def other_spellings(self) -> list[str]:
        """List how its `known` values are often respelled, for an exported model, which can only look text up."""
        return []

    def sealed(self) -> Self:
        """Return an encoding that reads cells alike, and holds only digests of the values that it knows."""
        return self

    def revealed(self, table: Table, name: str) -> Self:
        """Undo `sealed`, for those `known` values that a table's column holds."""
        if not any(value.startswith(SEAL) for value in self.known):
            return self
        values, cells = list(self.known), table.scalars(name).text()
        for place, row in zip(*np.unique(self.watched(table, name), return_index=True), strict=True):
            if place >= 0:
                values[int(place)] = tidy(cells[row].as_py())
        return replace(self, values=tuple(values))  # type: ignore[call-arg]  # every kind with `known` has them

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # it never changes, and may hold millions of values


def is_whole(cell: object) -> bool:
    """Tell whether a cell is an integer of Python or NumPy, and not a truth value or a duration."""
    return isinstance(cell, int | np.integer) and not isinstance(cell, bool | np.timedelta64)


def packed(values: ArrayLike) -> str:
    """Spell numbers as little-endian float32 in base 64, row by row."""
    return base64.b64encode(np.asarray(values, dtype="<f4").tobytes()).decode("ascii")


def unpacked(text: str, rows: int) -> Matrix:
    """Undo `packed`.

    >>> unpacked(packed([[1, 2], [3, 4]]), 2).tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """
    values = np.frombuffer(base64.b64decode(text), dtype="<f4")
    return values.reshape(rows, len(values) // max(rows, 1))


@dataclass(frozen=True)
class Constant(ColumnEncoding):
    """Training saw one value or none, so nothing can be learned from any other."""

    kind: ClassVar[str] = "constant"
    varies: ClassVar[bool] = False
    shape: ClassVar[tuple[int, ...]] = (1,)

    def write(self, table: Table, name: str, out: Matrix) -> None:
        out[:] = 0

    def watched(self, table: Table, name: str) -> Floats:
        return np.zeros(len(table))

    def describe(self) -> str:
        return "constant"
