"""Numbers."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreg.data.encoding.kinds.base import ColumnEncoding, Constant, Matrix, Scale
from graphreg.data.tables.categories import TRUTH_WORDS, distinct_cells
from graphreg.data.tables.numeric import numbers, refuse_fractions, unit_of
from graphreg.data.tables.table import Table
from graphreg.stats import Floats

_DIGITS = {word: str(int(truth)) for word, truth in TRUTH_WORDS.items()}


@dataclass(frozen=True)
class Number(ColumnEncoding):
    """Standardized. A missing one becomes the mean, with an indicator beside it if training had any.

    Attributes
    ----------
    unit : str
        What training's cells carried, such as ``kg``. New cells may carry that, or none.
    flag : bool
        Training held only 0 and 1, so yes and no mean those.
    """

    kind: ClassVar[str] = "number"
    mean: float
    deviation: float
    indicator: bool
    bounds: tuple[float, float] | None = None
    unit: str = ""
    flag: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return (1 + self.indicator,)

    def watched(self, table: Table, name: str) -> NDArray[np.float64]:
        """Return the numbers as they are read, before any scaling."""
        if self.flag and (column := table.scalars(name)).is_text:
            rows, cells = distinct_cells(column)
            digits = [_DIGITS.get(cell.strip().lower(), cell) for cell in cells.to_pylist()]
            table = table.with_column(name, pa.array(digits).take(rows))
        values = numbers(table, name, self.unit)
        if self.unit == "%":
            refuse_fractions(table, name, values, self.largest_fraction)
        return values

    @property
    def largest_fraction(self) -> float:
        """Of percentages, the largest bare number that may be one's fraction, as a spreadsheet keeps it. Else -1."""
        return max(1, (abs(self.mean) + 3 * self.deviation) / 100) if self.unit == "%" else -1

    @property
    def scale(self) -> Scale:
        low, high = (self.bounds or (-np.inf, np.inf)) if self.deviation else (self.mean, self.mean)
        return Scale(low, high, self.mean, self.deviation or 1.0)

    def write(self, table: Table, name: str, out: Matrix) -> None:
        values = self.watched(table, name)
        with np.errstate(over="ignore"):
            out[:, 0] = np.nan_to_num(self.scale(values))
        out[:, 1:] = np.isnan(values)[:, None]

    def names(self) -> list[str]:
        return ["", "missing"][: self.shape[0]]

    def exported(self, table: Table, name: str, encoded: Matrix, taken: Floats) -> NDArray[Any]:
        """Return to the column's own units, from the cells again, since the encoding has rounded them to float32."""
        cells, values = self.watched(table, name), encoded - taken
        if taken[:, 0].any() and self.bounds:  # the projection was measured within these
            cells = cells.clip(*self.bounds)
        values[:, 0] = np.where(np.isnan(cells), self.mean, cells) - self.deviation * taken[:, 0]
        return values

    def cells_like(self, watched: Floats, table: Table | None, name: str) -> NDArray[Any]:
        return watched

    def describe(self) -> str:
        return "number" + (f" in {self.unit}" if self.unit else "") + (", with gaps" if self.indicator else "")


def fit_number(table: Table, name: str) -> Number | Constant:
    """Learn a column's scale."""
    values = numbers(table, name)
    present = values[~np.isnan(values)]
    gaps = len(present) < len(values)
    if not len(present):
        return Constant()
    unit, flag = unit_of(table, name), bool(np.isin(present, (0, 1)).all())
    if present.min() == present.max():
        return Number(float(present[0]), 0.0, True, None, unit, flag) if gaps else Constant()
    bounds = _outlier_bounds(present)
    present = present.clip(*bounds) if bounds else present
    size = 2.0 ** (math.frexp(np.abs(present).max())[1] - 1)  # so that squares neither overflow nor vanish
    return Number(float((present / size).mean() * size), float((present / size).std() * size), gaps, bounds, unit, flag)


def _outlier_bounds(values: NDArray[np.float64]) -> tuple[float, float] | None:
    """Return where to clip a column that has wild values, one of which would scale all the others to nothing."""
    low, high = float(np.quantile(values, 0.005, method="higher")), float(np.quantile(values, 0.995, method="lower"))
    bounds = low - 3 * (high - low), high + 3 * (high - low)
    wild = len(values) >= 20 and low < high and (values.min() < bounds[0] or values.max() > bounds[1])
    if not wild or not np.isfinite(bounds).all():
        return None
    # A long tail is signal, and must stay. Only values that make up nearly all the variance are clipped.
    with np.errstate(over="ignore", invalid="ignore"):
        return None if values.std() <= 4 * values.clip(*bounds).std() else bounds
