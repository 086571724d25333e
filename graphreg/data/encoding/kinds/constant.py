"""A column that never varied."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from graphreg.data.encoding.kinds.base import ColumnEncoding, Matrix
from graphreg.data.tables.table import Table
from graphreg.stats import Floats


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
