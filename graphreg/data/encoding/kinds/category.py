"""Categories. Missing is one of them."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from graphreg.data.encoding.kinds.base import ColumnEncoding, Matrix
from graphreg.data.encoding.kinds.constant import Constant
from graphreg.data.tables.categories import MAX_CATEGORIES, categories
from graphreg.data.tables.table import Table

#: The code of a category that training did not see.
UNKNOWN = -1
#: Only the commonest categories of a one-hot column get an input of their own, which bounds the matrix's width.
MAX_ONE_HOT = 1_000


@dataclass(frozen=True)
class Category(ColumnEncoding):
    """One-hot. A new value is all zeros."""

    kind: ClassVar[str] = "category"
    values: tuple[str, ...]
    indicator: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.values) + self.indicator,)

    def write(self, table: Table, name: str, out: Matrix) -> None:
        found = categories(table, name, verbatim=True, limit=None)
        slots = found.among(self.values, missing=len(self.values) if self.indicator else -1)
        rows = np.flatnonzero(slots >= 0)
        out[rows, slots[rows]] = 1

    def describe(self) -> str:
        return f"category of {len(self.values):,}" + ", with gaps" * self.indicator


@dataclass(frozen=True)
class Codes(ColumnEncoding):
    """A category as one whole number, however many values it has. The commonest comes first, and missing last."""

    kind: ClassVar[str] = "codes"
    shape: ClassVar[tuple[int, ...]] = (1,)
    values: tuple[str, ...]
    indicator: bool

    def write(self, table: Table, name: str, out: Matrix) -> None:
        found = categories(table, name, verbatim=True, limit=None)
        out[:, 0] = found.among(self.values, missing=len(self.values) if self.indicator else UNKNOWN)

    def describe(self) -> str:
        return f"category of {len(self.values):,}" + ", with gaps" * self.indicator

    @property
    def levels(self) -> int:
        return len(self.values) + self.indicator


def fit_category(table: Table, name: str, coded: bool) -> Category | Codes | Constant:
    """Learn a column's values."""
    found = categories(table, name, limit=None if table.kind(name) == "id" else MAX_CATEGORIES)
    gaps = bool((found.codes < 0).any())
    if len(found.names) + gaps < 2:
        return Constant()
    counts = np.bincount(found.codes[found.codes >= 0])
    commonest = np.argsort(-counts, kind="stable")
    if not coded:
        return Category(tuple(found.names[index] for index in np.sort(commonest[:MAX_ONE_HOT])), gaps)
    return Codes(tuple(found.names[index] for index in commonest), gaps)
