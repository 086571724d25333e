"""Turning feature columns into the matrix that a learner reads."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from graphreg.errors import DataError
from graphreg.tables.binding import find_columns
from graphreg.tables.categories import categories
from graphreg.tables.numeric import holds_numbers, numbers
from graphreg.tables.spelling import shown
from graphreg.tables.table import Table

#: The code of a category that training did not see.
UNKNOWN = -1
#: Only the commonest categories of a one-hot column get an input of their own, which bounds the matrix's width.
MAX_ONE_HOT = 1_000
_FARTHEST = 1e6  # in deviations; beyond it float32 would overflow inside the network

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class _Constant:
    """Training saw one value or none, so nothing can be learned from any other."""

    kind: ClassVar[str] = "constant"
    shape: ClassVar[tuple[int, ...]] = (1,)

    def write(self, table: Table, name: str, out: Matrix) -> None:
        out[:] = 0


@dataclass(frozen=True)
class _Number:
    kind: ClassVar[str] = "number"
    mean: float
    deviation: float
    indicator: bool
    bounds: tuple[float, float] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return (1 + self.indicator,)

    def write(self, table: Table, name: str, out: Matrix) -> None:
        values = numbers(table, name).clip(*self.bounds or (-np.inf, np.inf))
        missing = np.isnan(values)
        if self.deviation:
            with np.errstate(over="ignore"):
                scores = np.clip((values - self.mean) / self.deviation, -_FARTHEST, _FARTHEST)
            out[:, 0] = np.where(missing, 0, scores)
        if self.indicator:
            out[:, 1] = missing


@dataclass(frozen=True)
class _Category:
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


@dataclass(frozen=True)
class _Codes:
    """A category as one whole number, however many values it has. The commonest comes first, and missing last."""

    kind: ClassVar[str] = "codes"
    shape: ClassVar[tuple[int, ...]] = (1,)
    values: tuple[str, ...]
    indicator: bool

    def write(self, table: Table, name: str, out: Matrix) -> None:
        found = categories(table, name, verbatim=True, limit=None)
        out[:, 0] = found.among(self.values, missing=len(self.values) if self.indicator else UNKNOWN)


@dataclass(frozen=True)
class _Array:
    kind: ClassVar[str] = "array"
    shape: tuple[int, ...]

    def write(self, table: Table, name: str, out: Matrix) -> None:
        column = table.column(name)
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


_Encoding = _Constant | _Number | _Category | _Codes | _Array
_KINDS: dict[str, type[_Encoding]] = {each.kind: each for each in (_Constant, _Number, _Category, _Codes, _Array)}


@dataclass(frozen=True)
class FeatureEncoding:
    """The fitted encoding of some columns. Make one with `fit` or `from_dict`.

    Numbers are standardized, and a missing one becomes the mean, with an indicator beside it if training had any.
    Missing is one of a column's categories. They are one-hot, where a new one is all zeros; or `coded`, where it
    is `UNKNOWN`. Arrays are only flattened.
    """

    columns: tuple[str, ...]
    _encodings: tuple[_Encoding, ...]
    _missing: tuple[str, ...] = ()

    @classmethod
    def fit(cls, table: Table, columns: Sequence[str], *, coded: bool = False) -> "FeatureEncoding":
        """Learn each column's kind, and its scale or its categories."""
        return cls(tuple(columns), tuple(_fit_column(table, name, coded) for name in columns), table.options.missing)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Each column's shape in a row: an array's own, or else the width of its slice."""
        return {name: encoding.shape for name, encoding in zip(self.columns, self._encodings, strict=True)}

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each column lies in the matrix."""
        edges = [0, *accumulate(math.prod(shape) for shape in self.shapes.values())]
        return {name: slice(edges[index], edges[index + 1]) for index, name in enumerate(self.columns)}

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Each column's kind: ``number``, ``codes``, one-hot ``category``, ``array`` or ``constant``."""
        return {name: encoding.kind for name, encoding in zip(self.columns, self._encodings, strict=True)}

    @cached_property
    def levels(self) -> dict[str, int]:
        """How many codes each coded column has."""
        pairs = zip(self.columns, self._encodings, strict=True)
        return {name: len(each.values) + each.indicator for name, each in pairs if isinstance(each, _Codes)}

    def describe(self, column: str) -> str:
        """Say how a column is read."""
        encoding = self._encodings[self.columns.index(column)]
        if isinstance(encoding, _Constant | _Array):
            return "constant" if isinstance(encoding, _Constant) else f"array of {' × '.join(map(str, encoding.shape))}"
        told = "number" if isinstance(encoding, _Number) else f"category of {len(encoding.values):,}"
        return told + ", with gaps" * encoding.indicator

    def indices(self, columns: Sequence[str]) -> list[int]:
        """Return the places of some columns in the matrix, in the order given."""
        return [at for name in columns for at in range(self.slices[name].start, self.slices[name].stop)]

    @property
    def width(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes.values())

    def select(self, columns: Sequence[str]) -> "FeatureEncoding":
        """Return the encoding of some of the columns."""
        encodings = dict(zip(self.columns, self._encodings, strict=True))
        return FeatureEncoding(tuple(columns), tuple(encodings[name] for name in columns), self._missing)

    def transform(self, table: Table) -> Matrix:
        """Encode a table as (rows, width). Its columns may come in any order, among others."""
        table = table.with_missing(self._missing)
        found = find_columns(table, self.columns, "a feature of the model")
        matrix = np.zeros((len(table), self.width), dtype=np.float32)
        for name, encoding, where in zip(found, self._encodings, self.slices.values(), strict=True):
            encoding.write(table, name, matrix[:, where])
        return matrix

    def to_dict(self) -> dict[str, Any]:
        """Describe the encoding in plain JSON."""
        columns = [
            {"name": name, "kind": encoding.kind}
            | {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(encoding).items()}
            for name, encoding in zip(self.columns, self._encodings, strict=True)
        ]
        return {"columns": columns, "missing": list(self._missing)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "FeatureEncoding":
        """Undo `to_dict`."""
        names, encodings = [], []
        for entry in saved["columns"]:
            fields: dict[str, Any] = {
                key: tuple(item) if isinstance(item, list) else item for key, item in entry.items()
            }
            names.append(fields.pop("name"))
            encodings.append(_KINDS[fields.pop("kind")](**fields))
        return cls(tuple(names), tuple(encodings), tuple(saved["missing"]))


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


def _fit_column(table: Table, name: str, coded: bool) -> _Encoding:
    if shape := table.column(name).shape:
        return _Array(shape)
    if holds_numbers(table, name):
        values = numbers(table, name)
        present = values[~np.isnan(values)]
        gaps = len(present) < len(values)
        if not len(present):
            return _Constant()
        if present.min() == present.max():
            return _Number(float(present[0]), 0.0, True) if gaps else _Constant()
        bounds = _outlier_bounds(present)
        present = present.clip(*bounds) if bounds else present
        unit = 2.0 ** (math.frexp(np.abs(present).max())[1] - 1)  # so that squares neither overflow nor vanish
        return _Number(float((present / unit).mean() * unit), float((present / unit).std() * unit), gaps, bounds)
    found = categories(table, name)
    gaps = bool((found.codes < 0).any())
    if len(found.names) + gaps < 2:
        return _Constant()
    counts = np.bincount(found.codes[found.codes >= 0])
    commonest = np.argsort(-counts, kind="stable")
    if not coded:
        return _Category(tuple(found.names[index] for index in np.sort(commonest[:MAX_ONE_HOT])), gaps)
    return _Codes(tuple(found.names[index] for index in commonest), gaps)
