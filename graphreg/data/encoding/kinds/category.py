"""Categories. Missing is one of them."""

import unicodedata
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from graphreg.data.encoding.kinds.base import ColumnEncoding, Constant, Matrix
from graphreg.data.tables.categories import MAX_CATEGORIES, TRUTH_WORDS, are_truths, categories, loose_key
from graphreg.data.tables.spelling import SEAL, SealedIndex, seal, shown
from graphreg.data.tables.table import Table
from graphreg.errors import DataError
from graphreg.stats import Floats

#: The code of a category that training did not see.
UNKNOWN = -1
#: Only the commonest categories of a one-hot column get an input of their own, which bounds the matrix's width.
MAX_ONE_HOT = 1_000
MOST_FLAGS = 50  # that a coded category is exported as: the matrix is dense


@dataclass(frozen=True)
class Category(ColumnEncoding):
    """One-hot. A new value is all zeros."""

    kind: ClassVar[str] = "category"
    values: tuple[str, ...]
    indicator: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.values) + self.indicator,)

    @property
    def known(self) -> tuple[str, ...]:
        return self.values

    def write(self, table: Table, name: str, out: Matrix) -> None:
        out[:] = self._codes(table, name)[:, None] == np.arange(out.shape[1])

    def watched(self, table: Table, name: str) -> Floats:
        found = categories(table, name, verbatim=True, limit=None)
        places = found.among(self.values)
        if not table.scalars(name).is_text and (lost := self._alike_as_numbers.intersection(found.names)):
            raise DataError(
                f"{table.name}: the column {shown(name)} has become numbers, so {min(lost)} may be any of several "
                "categories that differ in their zeros. Keep it as text."
            )
        if self._index.sealed:
            by_seal = [
                max(map(self._index.find, (text, loose_key(text), loose_key(text, True)))) for text in found.names
            ]
            places = np.where(places < 0, np.array([*by_seal, -1])[found.codes], places)
        return np.where(found.codes < 0, np.nan, places)

    def other_spellings(self) -> list[str]:
        plain = [value for value in self.values if not value.startswith(SEAL)]
        plain += [word for word in TRUTH_WORDS if are_truths(plain)]
        cased = (str, str.lower, str.upper, str.title, str.capitalize, partial(unicodedata.normalize, "NFD"))
        numbers = [each for value in plain if value.isdecimal() for each in (value.lstrip("0") or "0", f"{value}.0")]
        respelled = (case(value) for value in plain for case in cased)
        return [each for text in respelled for each in (text, f" {text}", f"{text} ")] + numbers

    def sealed(self) -> Self:
        """A value is sealed in its loosest spelling, unless another shares that."""
        counts = Counter(keys := [loose_key(value, are_truths(self.values[:3])) for value in self.values])
        loose = (key if counts[key] == 1 else value for key, value in zip(keys, self.values, strict=True))
        return replace(self, values=tuple(map(seal, loose)))

    def describe(self) -> str:
        return f"category of {len(self.values):,}" + (", with gaps" if self.indicator else "")

    @cached_property
    def _index(self) -> SealedIndex:
        return SealedIndex(self.values)

    @cached_property
    def _alike_as_numbers(self) -> set[str]:
        return {key for key, count in Counter(map(loose_key, self.values)).items() if count > 1 and "." in key}

    def _codes(self, table: Table, name: str) -> Floats:
        return np.nan_to_num(self.watched(table, name), nan=len(self.values) if self.indicator else UNKNOWN)


@dataclass(frozen=True)
class CodedCategory(Category):
    """A category as one whole number, however many values it has. The commonest comes first, and missing last."""

    kind: ClassVar[str] = "codes"

    @property
    def shape(self) -> tuple[int, ...]:
        return (1,)

    @property
    def levels(self) -> int:
        return len(self.values) + self.indicator

    def write(self, table: Table, name: str, out: Matrix) -> None:
        out[:, 0] = self._codes(table, name)

    def names(self) -> list[str]:
        others = ["other"] if len(self.values) > MOST_FLAGS else []
        return [*self.values[:MOST_FLAGS], *others, *(["missing"] if self.indicator else [])]

    def exported(self, table: Table, name: str, encoded: Matrix, taken: Floats) -> NDArray[Any]:
        """Flag the commonest values, then the others if there are any, and then a missing cell."""
        count = len(self.values)
        common, missing = encoded == np.arange(min(count, MOST_FLAGS)), encoded == count
        other = ~(common.any(1, keepdims=True) | missing)
        return np.hstack([common, other[:, : int(count > MOST_FLAGS)], missing[:, : int(self.indicator)]])


def fit_category(table: Table, name: str, coded: bool, limit: int | None = MAX_CATEGORIES) -> Category | Constant:
    """Learn a column's values."""
    found = categories(table, name, limit=limit)
    gaps = bool((found.codes < 0).any())
    if len(found.names) + gaps < 2:
        return Constant()
    counts = np.bincount(found.codes[found.codes >= 0])
    commonest = np.argsort(-counts, kind="stable")
    if not coded:
        return Category(tuple(found.names[index] for index in np.sort(commonest[:MAX_ONE_HOT])), gaps)
    return CodedCategory(tuple(found.names[index] for index in commonest), gaps)
