"""Encoded rows as other libraries' models take them: numbers in their own units, and categories one-hot."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreg.data.encoding.features import FeatureEncoding
from graphreg.data.encoding.kinds.base import ColumnEncoding, Matrix
from graphreg.data.tables import Table

MOST_FLAGS = 50  # for the values of one category: the matrix is dense, and an id may have a million


@dataclass(frozen=True)
class PlainNumbers:
    """Undoes the scaling and the codes of an encoding. Kinds with no units of their own stay as they are."""

    encoding: FeatureEncoding

    @cached_property
    def names(self) -> list[str]:
        """A different name for each output. A number has its column's own."""
        own = {column["name"] for column in self._saved["columns"] if column["kind"] == "number"}
        names, taken = [], set(own)
        for column in self._saved["columns"]:
            names += [column["name"]] * (column["name"] in own)
            for name in (f"{column['name']}_{suffix}" for suffix in _suffixes(column, self.encoding[column["name"]])):
                while name in taken:
                    name += "_"
                names.append(name)
                taken.add(name)
        return names

    def of(self, table: Table, encoded: Matrix, taken: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return a table's rows, given their encoding and what to subtract from that."""
        parts = []
        for column, where in zip(self._saved["columns"], self.encoding.slices.values(), strict=True):
            values = encoded[:, where] - taken[:, where]
            if column["kind"] == "codes":
                values = _flags(encoded[:, where], column).astype(np.float64)
            elif column["kind"] == "number":
                # From the cells again, since the encoding has rounded them to float32.
                cells = self.encoding.numbers(table, column["name"])
                if taken[:, where.start].any() and column["bounds"]:  # the projection was measured within these
                    cells = cells.clip(*column["bounds"])
                filled = np.where(np.isnan(cells), column["mean"], cells)
                values[:, 0] = filled - column["deviation"] * taken[:, where.start]
            # What the label taught would give the rows of training their own labels back.
            parts.append(values[:, self.encoding[column["name"]].taught :])
        return np.concatenate(parts, axis=1, dtype=np.float64)

    @cached_property
    def _saved(self) -> dict[str, Any]:
        return self.encoding.to_dict()


def _suffixes(column: Mapping[str, Any], encoding: ColumnEncoding) -> Iterator[str]:
    if column["kind"] not in ("number", "codes"):
        yield from encoding.names()
        return
    if column["kind"] == "codes":
        yield from column["values"][:MOST_FLAGS]
        yield from ["other"] * (len(column["values"]) > MOST_FLAGS)
    yield from ["missing"] * column.get("indicator", False)


def _flags(codes: Matrix, column: Mapping[str, Any]) -> NDArray[np.bool_]:
    """Flag the commonest values, then the others if there are any, and then a missing cell."""
    count = len(column["values"])
    common, missing = codes == np.arange(min(count, MOST_FLAGS)), codes == count
    other = ~(common.any(1, keepdims=True) | missing)
    return np.concatenate([common, *[other] * (count > MOST_FLAGS), *[missing] * column["indicator"]], axis=1)
