"""Finding the few cells of a label that are likely mistakes, and would change what is learned."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from graphreg.data.encoding.labels import MAX_NUMBERED_CLASSES, LabelEncoding
from graphreg.data.tables import Table
from graphreg.data.tables.spelling import shown
from graphreg.errors import Notice

_LEAST_ROWS = 30  # in fewer, any value may be rare
_FEW_CELLS, _FEW_SHARE = 10, 0.001  # a class with more rows than both of these was meant
_RARE = 0.05  # of the rows of the second commonest class, or of all rows if they are fractions among whole numbers
_ROUNDING = 1e-4  # by which a sum that was written out may be off


def stray_labels(table: Table, label: LabelEncoding, task: str) -> Iterator[Notice]:
    """Yield a warning that names the first such cell, if there is one. `task` is what was asked for."""
    if len(table) < _LEAST_ROWS or table.is_verbatim(label.column):
        return
    values = label.transform(table)
    if label.classes is not None:
        strays = _rare_classes(values)
        doubt = (
            f"is a class of its own, with {np.sum(values == values[strays.argmax()]):,} of {len(table):,} rows. If "
            "that is a slip, correct it or remove the row"
        )
    elif (strays := _sums(values)).any():
        doubt = "is the sum of all the others. If this is a row of totals, remove it"
    else:
        strays = _rare_fractions(values) & (task == "auto")
        doubt = (
            f"makes this a regression, though all but {strays.sum():,} of {len(table):,} rows hold one of a few whole "
            "numbers. Correct it, or pass --task regression"
        )
    if strays.any():
        row = int(strays.argmax())
        cell = table.take([row]).scalars(label.column).text()[0].as_py()
        yield Notice(f"{table.place(row)}: the label {shown(cell)} {doubt}.", "stray-label")


def _sums(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark a number that is the sum of the rest, if it is the first, the last or the largest."""
    likely = np.isin(np.arange(len(values)), (0, len(values) - 1, int(np.abs(values).argmax()))) & (values != 0)
    return likely & np.isclose(values.sum(), 2 * values, rtol=_ROUNDING, atol=0) & (np.count_nonzero(values) > 2)


def _rare_classes(codes: NDArray[np.int64]) -> NDArray[np.bool_]:
    sizes = np.bincount(codes)
    if len(sizes) < 3:
        return np.zeros(len(codes), dtype=bool)
    most = min(max(1, _RARE * np.sort(sizes)[-2]), max(_FEW_CELLS, _FEW_SHARE * len(codes)))
    return sizes[codes] <= most


def _rare_fractions(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    fractions = values != np.trunc(values)
    few = fractions.mean() <= _RARE and 1 < len(np.unique(values[~fractions])) <= MAX_NUMBERED_CLASSES
    return fractions & few
