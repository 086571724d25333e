"""Reading the label, as classes in the user's own spelling or as numbers, and finding its likely mistakes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreg.data.tables.binding import find_column
from graphreg.data.tables.categories import TRUTH_WORDS, Categories, complete_categories, missing_error, value_key
from graphreg.data.tables.numeric import holds_numbers, numbers, unit_of
from graphreg.data.tables.options import Conventions
from graphreg.data.tables.spelling import listed, shown
from graphreg.data.tables.table import Table
from graphreg.data.tables.times import DURATION, holds_durations, seconds
from graphreg.errors import DataError, Notice
from graphreg.stats.task import Task

MAX_NUMBERED_CLASSES = 20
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
        if task not in ("auto", "classification", "regression"):
            raise DataError(f"the task is auto, classification or regression, not {task!r}.")
        if task != "classification" and holds_durations(table, column, few=task == "regression"):
            _complete_numbers(table, column, _DURATIONS)
            return cls(column, None, table.conventions, _DURATIONS)
        if task == "regression" or holds_numbers(table, column):
            values = _complete_numbers(table, column)
            continuous = (values != np.trunc(values)).any() or len(np.unique(values)) > MAX_NUMBERED_CLASSES
            if task == "regression" or (task == "auto" and continuous):
                return cls(column, None, table.conventions, unit_of(table, column))
        found = complete_categories(table, column, "label")
        return cls(column, _classes(table, column, found), table.conventions)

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
    values = seconds(table, column, DURATION) if unit == _DURATIONS else numbers(table, column, unit)
    if (missing := np.isnan(values)).any():
        raise missing_error(table, column, int(missing.argmax()), "label")
    return values


def _classes(table: Table, name: str, found: Categories) -> NDArray[Any]:
    column = table.scalars(name)
    if not column.is_text:
        return np.unique(column.cells)
    truths = [TRUTH_WORDS.get(value_key(text)) for text in found.names]
    if None not in truths and len(truths) > len(set(truths)) and not table.is_verbatim(name):
        raise DataError(
            f"{table.name}: the label {shown(name)} spells yes and no in several ways: {listed(found.names)}. "
            f"Use one pair, or pass --categorical {shown(name)} if they are different classes."
        )
    if column.untyped and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in found.names):
        return np.array([int(text) for text in found.names])
    if column.untyped and all(re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?", text) for text in found.names):
        return np.array([float(text) for text in found.names])
    names = list(found.names)
    if not column.untyped:  # predictions are compared with the caller's own values, spaces and all
        names = column.cells.take(np.unique(found.codes, return_index=True)[1]).to_pylist()
    if len(truths) == 2 and set(truths) == {False, True}:
        return np.array(names if truths[1] else names[::-1])
    return np.array(sorted(names))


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
