"""Reading the label, as classes in the user's own spelling or as numbers, and finding its likely mistakes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreg.data.tables import Conventions, Table, find_column
from graphreg.data.tables.categories import (
    NUMBER,
    TRUTH_WORDS,
    Categories,
    canonical,
    complete_categories,
    missing_error,
    value_key,
)
from graphreg.data.tables.numeric import holds_numbers, numbers, unit_of
from graphreg.data.tables.spelling import NameIndex, listed, shown
from graphreg.data.tables.times import DURATION, TimeFormat, holds_durations
from graphreg.errors import DataError, GraphregError
from graphreg.stats.task import Task

MAX_NUMBERED_CLASSES = 20
MAX_CLASSES = 200  # time and memory grow with the square of their number
_DURATIONS = "h:m:s"  # the unit of a label of durations, which are read as seconds
_LEAST_ROWS = 30  # in fewer, any value may be rare
_FEW_CELLS, _FEW_SHARE = 10, 0.001  # a class with more rows than both of these was meant
_RARE = 0.05  # of the rows of the second commonest class, or of all rows if they are fractions among whole numbers
_ROUNDING = 1e-4  # by which a sum that was written out may be off


@dataclass(frozen=True, eq=False)
class LabelEncoding:
    """The fitted reading of a label column. Make one with `fit` or `from_dict`.

    Attributes
    ----------
    column : str
    classes : ndarray or None
        Sorted, except that the affirmative of a pair such as no and YES always comes last.
    unit : str
        What the numbers to regress on carried, such as ``kg``.
    """

    column: str
    classes: NDArray[Any] | None
    conventions: Conventions = field(default_factory=Conventions)
    unit: str = ""

    @classmethod
    def fit(cls, table: Table, column: str, task: str = "auto") -> "LabelEncoding":
        """Read the label's classes. Under ``auto``, fractions or more than 20 different numbers mean regression."""
        if task != "classification" and holds_durations(table, column, few=task == "regression"):
            _complete_numbers(table, column, _DURATIONS)
            return cls(column, None, table.conventions, _DURATIONS)
        if task == "regression" or holds_numbers(table, column):
            values = _complete_numbers(table, column)
            continuous = (values != np.trunc(values)).any() or len(np.unique(values)) > MAX_NUMBERED_CLASSES
            if task == "regression" or (task == "auto" and continuous):
                return cls(column, None, table.conventions, unit_of(table, column))
        found = complete_categories(table, column, "label")
        if len(found.names) > MAX_CLASSES:
            raise DataError(
                f"{table.name}: the label {shown(column)} has {len(found.names):,} classes, and the limit is "
                f"{MAX_CLASSES}. Group the rare ones. To choose among many items, predict whether each pair of a user "
                "and an item is chosen, and use recommend."
            )
        return cls(column, _classes(table, column, found), table.conventions)

    @property
    def positive(self) -> int | None:
        """Of two classes, the index of the one that means yes. None where the label's words leave that open."""
        if self.classes is None or len(self.classes) != 2:
            return None
        keys = [value_key(str(value)) for value in self.classes]
        truths = [TRUTH_WORDS.get(key) for key in keys]
        if set(truths) == {False, True}:
            return truths.index(True)
        return int(float(keys[1]) > float(keys[0])) if all(map(NUMBER.fullmatch, keys)) else None

    def places(self, chosen: Sequence[str]) -> list[int]:
        """Find the classes that the user names."""
        classes = list(map(str, () if self.classes is None else self.classes))
        places = list(map(NameIndex(classes, value_key).find, chosen))
        if -1 in places:
            mend = f"Choose from {listed(classes)}." if classes else "It is a number."
            raise GraphregError(
                f"the class {shown(chosen[places.index(-1)])} is not one of {shown(self.column)}. {mend}"
            )
        return places

    @property
    def task(self) -> Task:
        return Task(0 if self.classes is None else len(self.classes))

    def transform(self, table: Table) -> NDArray[Any]:
        """Return each row's index into `classes` as int64, or for regression its value as float64."""
        column, table = find_column(table, self.column, "the label"), table.following(self.conventions)
        if self.classes is None:
            return _complete_numbers(table, column, self.unit)
        known = [str(value) for value in self.classes]
        found = complete_categories(table, column, "label", known=known)
        indices = found.among(known)
        if (indices < 0).any():
            row = int(indices.argmin())
            raise DataError(
                f"{table.place(row)}: the label {shown(found.names[found.codes[row]])} is none of the classes that the "
                f"model knows, which are {listed(known)}. Correct it or remove the row."
            )
        return indices

    def to_dict(self) -> dict[str, Any]:
        """Describe the label in plain JSON."""
        classes = None if self.classes is None else self.classes.tolist()
        return {"column": self.column, "classes": classes, "unit": self.unit, **self.conventions.to_dict()}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "LabelEncoding":
        """Undo `to_dict`."""
        classes = None if saved["classes"] is None else np.array(saved["classes"])
        return cls(saved["column"], classes, Conventions.from_dict(saved), saved.get("unit", ""))


def _complete_numbers(table: Table, column: str, unit: str | None = None) -> NDArray[np.float64]:
    values = TimeFormat(DURATION).seconds(table, column) if unit == _DURATIONS else numbers(table, column, unit)
    if (missing := np.isnan(values)).any():
        raise missing_error(table, column, int(missing.argmax()), "label")
    return values


def _classes(table: Table, name: str, found: Categories) -> NDArray[Any]:
    column = table.scalars(name)
    if not column.is_text:
        return np.unique(column.cells)
    truths = [TRUTH_WORDS.get(value_key(text)) for text in found.names]
    meanings = [*map(value_key, found.names)] if None in truths else [*map(str, truths)]
    alike = [text for text, meaning in zip(found.names, meanings, strict=True) if meanings.count(meaning) > 1]
    if alike and not table.is_verbatim(name):
        raise DataError(
            f"{table.name}: the label {shown(name)} may spell one class in several ways: {listed(alike)}. "
            f"Keep one spelling, or pass --categorical {shown(name)} if they are different classes."
        )
    tidied = found.names if table.is_verbatim(name) else list(map(canonical, found.names))
    if column.untyped and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in found.names):
        return np.array([int(text) for text in found.names])
    if column.untyped and all(re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?", text) for text in tidied):
        return np.array([float(text) for text in tidied])
    names = list(found.names)
    if not column.untyped:  # predictions are compared with the caller's own values, spaces and all
        names = column.cells.take(np.unique(found.codes, return_index=True)[1]).to_pylist()
    if len(truths) == 2 and set(truths) == {False, True}:
        return np.array(names if truths[1] else names[::-1])
    return np.array(sorted(names))


def refuse_stray_labels(table: Table, label: LabelEncoding, task: str) -> None:
    """Refuse a few cells that would change what is predicted. `task` is what was asked for."""
    if len(table) < _LEAST_ROWS or table.is_verbatim(label.column):
        return
    values, meant = label.transform(table), f"If it is meant, pass --categorical {shown(label.column)}"
    if label.classes is not None:
        strays = _rare_classes(values)
        doubt = f"makes a third class, though all but {strays.sum():,} of {len(table):,} rows hold one of two"
    elif (strays := _sum_of_others(values)).any():
        doubt, meant = "is the sum of all the others, as in a row of totals", "It would outweigh them all"
    else:
        strays, meant = _rare_fractions(values) & (task == "auto"), "If it is meant, pass --task regression"
        doubt = f"makes this a regression, though all but {strays.sum():,} of {len(table):,} rows hold a few integers"
    if strays.any():
        row = int(strays.argmax())
        cell = table.take([row]).scalars(label.column).text()[0].as_py()
        raise DataError(f"{table.place(row)}: the label {shown(cell)} {doubt}. Correct it or remove the row. {meant}.")


def _sum_of_others(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the largest number, if it is the sum of the rest and stands out from them."""
    order = np.abs(values).argsort()
    stands_out = np.count_nonzero(values) > 2 and abs(values[order[-1]]) > 1.5 * abs(values[order[-2]])
    return np.isclose(values.sum(), 2 * values, rtol=_ROUNDING, atol=0) & (values == values[order[-1]]) & stands_out


def _rare_classes(codes: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark the rare classes beside two common ones. Beside more, they change nothing."""
    sizes = np.bincount(codes)
    rare = sizes <= min(max(1, _RARE * np.sort(sizes)[-2]), max(_FEW_CELLS, _FEW_SHARE * len(codes)))
    return rare[codes] & (np.count_nonzero(~rare) == 2)


def _rare_fractions(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    fractions = values != np.trunc(values)
    few = fractions.mean() <= _RARE and 1 < len(np.unique(values[~fractions])) <= MAX_NUMBERED_CLASSES
    return fractions & few
