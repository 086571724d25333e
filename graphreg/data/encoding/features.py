"""Turning feature columns into the matrix that a learner reads."""

import dataclasses
import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from graphreg.data.encoding.kinds.array import Array, fit_array
from graphreg.data.encoding.kinds.base import ColumnEncoding, Constant, Matrix
from graphreg.data.encoding.kinds.category import Category, CodedCategory, fit_category
from graphreg.data.encoding.kinds.ids import Id, IdCodes
from graphreg.data.encoding.kinds.number import Number, fit_number
from graphreg.data.encoding.kinds.sentences import Sentences
from graphreg.data.encoding.kinds.tags import Tags, fit_tags
from graphreg.data.encoding.kinds.text import Text, fit_text
from graphreg.data.encoding.kinds.times import Time, fit_time
from graphreg.data.tables import Conventions, ReadOptions, Table, as_table, find_column, find_columns
from graphreg.data.tables.categories import MAX_CATEGORIES
from graphreg.data.tables.numeric import parse
from graphreg.stats import Floats

_KINDS: dict[str, type[ColumnEncoding]] = {
    each.kind: each
    for each in (Constant, Number, Category, CodedCategory, Array, Id, IdCodes, Time, Tags, Text, Sentences)
}
_FITTERS: dict[str, Callable[[Table, str], ColumnEncoding]] = {
    "number": fit_number,
    "array": fit_array,
    "time": fit_time,
    "tags": fit_tags,
    "text": fit_text,
}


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
        schema: Mapping[str, str],
        *,
        coded: bool = False,
        known: Mapping[str, ColumnEncoding] | None = None,
    ) -> "FeatureEncoding":
        """Learn the scale or the values of each column of a schema, unless its encoding is `known`."""
        encodings = ((known or {}).get(name) or fit_column(table, name, kind, coded) for name, kind in schema.items())
        return cls(tuple(schema), tuple(encodings), table.conventions)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Each column's shape in a row: an array's own, or else the width of its slice."""
        return {name: encoding.shape for name, encoding in self.items()}

    @cached_property
    def slices(self) -> dict[str, slice]:
        """Where each column lies in the matrix."""
        edges = [0, *accumulate(math.prod(shape) for shape in self.shapes.values())]
        return {name: slice(edges[index], edges[index + 1]) for index, name in enumerate(self.columns)}

    @cached_property
    def levels(self) -> dict[str, int]:
        """How many codes each coded column has."""
        return {name: each.levels for name, each in self.items() if each.levels is not None}

    def __getitem__(self, column: str) -> ColumnEncoding:
        return self._by_name[column]

    def items(self) -> Iterator[tuple[str, ColumnEncoding]]:
        """Yield each column's name and encoding."""
        return zip(self.columns, self._encodings, strict=True)

    @cached_property
    def _by_name(self) -> dict[str, ColumnEncoding]:
        return dict(self.items())

    def indices(self, columns: Sequence[str]) -> list[int]:
        """Return the places of some columns in the matrix, in the order given."""
        return [at for name in columns for at in range(self.slices[name].start, self.slices[name].stop)]

    @property
    def width(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes.values())

    def select(self, columns: Sequence[str]) -> "FeatureEncoding":
        """Return the encoding of some of the columns."""
        return FeatureEncoding(tuple(columns), tuple(self[name] for name in columns), self.conventions)

    def updated(self, encodings: Mapping[str, ColumnEncoding]) -> "FeatureEncoding":
        """Return it with other encodings for some of its columns."""
        return dataclasses.replace(self, _encodings=tuple(encodings.get(name, each) for name, each in self.items()))

    def joined(self, other: "FeatureEncoding") -> "FeatureEncoding":
        """Return it with the columns that only the other has, after its own."""
        encodings = self._by_name | {name: each for name, each in other.items() if name not in self._by_name}
        return FeatureEncoding(tuple(encodings), tuple(encodings.values()), self.conventions)

    def transform(self, table: Table) -> Matrix:
        """Encode a table as (rows, width). Its columns may come in any order, among others."""
        table = table.following(self.conventions)
        found = find_columns(table, self.columns, "a feature of the model")
        matrix = np.zeros((len(table), self.width), dtype=np.float32)
        for name, encoding, where in zip(found, self._encodings, self.slices.values(), strict=True):
            encoding.write(table, name, matrix[:, where])
        return matrix

    def watched(self, table: Table, name: str, column: str | None = None) -> Floats:
        """Read a table's `column` as `name`, to one number a row. What `transform` would refuse raises `DataError`."""
        column = column or find_column(table, name, "a feature of the model")
        return self[name].watched(table.following(self.conventions), column)

    def markers(self, options: ReadOptions) -> Floats:
        """Return the numbers that mean missing, beside NaN."""
        spelled = pa.array([*self.conventions.missing, *options.missing], pa.string())
        markers = parse(spelled, ReadOptions(decimal=options.decimal or self.conventions.decimal or None))[0]
        return markers[~np.isnan(markers)]

    def spellings(self, name: str, options: ReadOptions) -> list[str]:
        """List a column's `known` values, and then the spellings of a missing cell."""
        return list(dict.fromkeys([*self[name].known, "", *self.conventions.missing, *options.missing]))

    def transform_cells(self, name: str, cells: Sequence[Any], options: ReadOptions) -> Matrix:
        """Encode some Python values of one column, as (cells, the column's width)."""
        return self.select([name]).transform(as_table({name: cells}, options=options))

    def export_names(self) -> list[str]:
        """Give a different name to each number that `exported` returns."""
        pairs = [(name, suffix) for name, each in self.items() for suffix in each.names()]
        names, taken = [], {name for name, suffix in pairs if not suffix}
        for name, suffix in pairs:
            name = f"{name}_{suffix}" if suffix else name
            while suffix and name in taken:
                name += "_"
            names.append(name)
            taken.add(name)
        return names

    def exported(self, table: Table, encoded: Matrix, taken: Floats) -> Floats:
        """Return rows as other libraries' models take them, given their encoding and what to subtract from that."""
        table, found = table.following(self.conventions), find_columns(table, self.columns, "a feature of the model")
        parts = zip(self._encodings, found, self.slices.values(), strict=True)
        return np.hstack(
            [each.exported(table, name, encoded[:, at], taken[:, at]) for each, name, at in parts], dtype=float
        )

    def to_dict(self, read: Container[str] | None = None) -> dict[str, Any]:
        """Describe the encoding in plain JSON. The values of columns other than those that are `read` are sealed."""
        encodings = ((name, each if read is None or name in read else each.sealed()) for name, each in self.items())
        return {"columns": [{"name": name, **_fields(each)} for name, each in encodings], **self.conventions.to_dict()}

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
    fields = {field.name: getattr(encoding, field.name) for field in dataclasses.fields(encoding)}
    return {"kind": encoding.kind} | {
        key: list(each) if isinstance(each, tuple) else each for key, each in fields.items()
    }


def fit_column(table: Table, name: str, kind: str, coded: bool) -> ColumnEncoding:
    """Encode a column by its own cells. With no label to teach its effects, an id is a category."""
    if kind in ("category", "id"):
        return fit_category(table, name, coded, None if kind == "id" else MAX_CATEGORIES)
    return _FITTERS[kind](table, name)
