"""Turning feature columns into the matrix that a learner reads."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreg.data.encoding.kinds.array import Array
from graphreg.data.encoding.kinds.base import ColumnEncoding, Matrix
from graphreg.data.encoding.kinds.category import Category, Codes, fit_category
from graphreg.data.encoding.kinds.constant import Constant
from graphreg.data.encoding.kinds.ids import Id, IdCodes
from graphreg.data.encoding.kinds.number import Number, fit_number
from graphreg.data.encoding.kinds.sentences import Sentences
from graphreg.data.encoding.kinds.tags import Tags, fit_tags
from graphreg.data.encoding.kinds.text import Text, fit_text
from graphreg.data.encoding.kinds.times import Time, fit_time
from graphreg.data.tables.binding import find_column, find_columns
from graphreg.data.tables.column import as_arrays
from graphreg.data.tables.numeric import holds_numbers
from graphreg.data.tables.options import Conventions
from graphreg.data.tables.table import Table
from graphreg.data.tables.times import holds_durations

_CLASSES: tuple[type[ColumnEncoding], ...] = (
    Constant,
    Number,
    Category,
    Codes,
    Array,
    Id,
    IdCodes,
    Time,
    Tags,
    Text,
    Sentences,
)
_KINDS = {each.kind: each for each in _CLASSES}
_DECLARED = {"time": fit_time, "tags": fit_tags, "text": fit_text}


@dataclass(frozen=True)
class FeatureEncoding:
    """The fitted encoding of some columns. Make one with `fit` or `from_dict`."""

    columns: tuple[str, ...]
    _encodings: tuple[ColumnEncoding, ...]
    conventions: Conventions

    @classmethod
    def fit(
        cls,
        table: Table,
        columns: Sequence[str],
        *,
        coded: bool = False,
        known: Mapping[str, ColumnEncoding] | None = None,
    ) -> "FeatureEncoding":
        """Learn each column's kind, and its scale or its values, unless its encoding is `known`."""
        encodings = ((known or {}).get(name) or fit_column(table, name, coded) for name in columns)
        return cls(tuple(columns), tuple(encodings), table.conventions)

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
        """The `kind` of each column's encoding."""
        return {name: encoding.kind for name, encoding in zip(self.columns, self._encodings, strict=True)}

    @cached_property
    def levels(self) -> dict[str, int]:
        """How many codes each coded column has."""
        pairs = zip(self.columns, self._encodings, strict=True)
        return {name: each.levels for name, each in pairs if each.levels is not None}

    def describe(self, column: str) -> str:
        """Say how a column is read."""
        return self[column].describe()

    def __getitem__(self, column: str) -> ColumnEncoding:
        return self._encodings[self.columns.index(column)]

    def indices(self, columns: Sequence[str]) -> list[int]:
        """Return the places of some columns in the matrix, in the order given."""
        return [at for name in columns for at in range(self.slices[name].start, self.slices[name].stop)]

    @property
    def width(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes.values())

    def select(self, columns: Sequence[str]) -> "FeatureEncoding":
        """Return the encoding of some of the columns."""
        encodings = dict(zip(self.columns, self._encodings, strict=True))
        return FeatureEncoding(tuple(columns), tuple(encodings[name] for name in columns), self.conventions)

    def transform(self, table: Table) -> Matrix:
        """Encode a table as (rows, width). Its columns may come in any order, among others."""
        table = table.following(self.conventions)
        found = find_columns(table, self.columns, "a feature of the model")
        matrix = np.zeros((len(table), self.width), dtype=np.float32)
        for name, encoding, where in zip(found, self._encodings, self.slices.values(), strict=True):
            encoding.write(table, name, matrix[:, where])
        return matrix

    def numbers(self, table: Table, column: str) -> NDArray[np.float64]:
        """Read a column of the kind "number" as `transform` does, but without scaling it."""
        own, name = self[column], find_column(table, column, "a feature of the model")
        assert isinstance(own, Number)
        return own.watched(table.following(self.conventions), name)

    def to_dict(self) -> dict[str, Any]:
        """Describe the encoding in plain JSON."""
        columns = [
            {"name": name, "kind": encoding.kind}
            | {key: list(value) if isinstance(value, tuple) else value for key, value in _fields(encoding).items()}
            for name, encoding in zip(self.columns, self._encodings, strict=True)
        ]
        return {"columns": columns, **self.conventions.to_dict()}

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
        return cls(tuple(names), tuple(encodings), Conventions.from_dict(saved))


def _fields(encoding: ColumnEncoding) -> dict[str, Any]:
    return {field.name: getattr(encoding, field.name) for field in dataclasses.fields(encoding)}


def fit_column(table: Table, name: str, coded: bool) -> ColumnEncoding:
    """Encode a column by its own cells. With no label to teach its effects, an id is a category."""
    if fit := _DECLARED.get(table.kind(name) or ""):
        return fit(table, name)
    if shape := as_arrays(table.column(name)).shape:
        return Array(shape)
    if holds_durations(table, name):
        return fit_time(table, name)
    return fit_number(table, name) if holds_numbers(table, name) else fit_category(table, name, coded)
