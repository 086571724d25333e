"""A node's columns in the form that tests and likelihoods use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from graphreg.encoding import FeatureEncoding
from graphreg.graph import Role
from graphreg.strata import FEW_VALUES
from graphreg.tables import Table, codes, numbers
from graphreg.tables.categories import MAX_CATEGORIES, categories
from graphreg.tables.environments import environment_codes
from graphreg.tables.numeric import holds_numbers

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MAX_WIDTH = 256
MAX_LEVELS = 400


@dataclass(frozen=True, eq=False)
class Variable:
    """One variable, or a block of them, over some rows.

    Attributes
    ----------
    continuous : ndarray of shape (rows, c)
        Standardized, with 0 for a missing cell.
    discrete : ndarray of shape (rows, d)
        Codes from 0, the commonest value first. That a cell is missing is a value too.
    complete : ndarray of bool
        The rows that have no missing cell.
    lossless : bool
        False for a block so wide that only a projection of it is held. Given that, the block may still matter.
    """

    continuous: Floats
    discrete: Ints
    complete: NDArray[np.bool_]
    lossless: bool = True

    @property
    def constant(self) -> bool:
        return not self.continuous.shape[1] and not self.discrete.shape[1]

    @property
    def columns(self) -> Floats:
        """The continuous columns, and then indicators of the discrete ones."""
        return np.hstack([self.continuous, indicators(self.discrete)])

    def take(self, rows: Ints) -> "Variable":
        """Return some rows, with codes and scales as they are."""
        return Variable(self.continuous[rows], self.discrete[rows], self.complete[rows], self.lossless)

    @staticmethod
    def join(parts: Sequence["Variable"], rows: int) -> "Variable":
        """Make one block of several, or an empty one of none."""
        return Variable(
            np.hstack([np.empty((rows, 0)), *(part.continuous for part in parts)]),
            np.hstack([np.empty((rows, 0), dtype=np.int64), *(part.discrete for part in parts)]),
            np.all([np.ones(rows, dtype=bool), *(part.complete for part in parts)], axis=0),
            all(part.lossless for part in parts),
        )


def read_variable(table: Table, columns: Sequence[str], role: Role = Role.FEATURE) -> Variable:
    """Read a node's columns. An environment or a label may have no missing cell."""
    if role is Role.ENVIRONMENT and not any(_is_measured(table, column) for column in columns):
        numbered, names, dated = environment_codes(table, columns, ordered=False)
        complete = np.ones(len(table), dtype=bool)
        if dated and _hardly_repeat(len(names), len(table)):
            return Variable(
                _standardized(ranks(numbered.astype(float))[:, None]), np.empty((len(table), 0), np.int64), complete
            )
        return _discrete(numbered, complete)
    block = Variable.join([_read_column(table, column) for column in columns], len(table))
    if role in (Role.ENVIRONMENT, Role.LABEL) and not block.complete.all():
        codes(table.take(~block.complete), columns, role)  # raises, and names the line
    if block.continuous.shape[1] <= MAX_WIDTH:
        return block
    return Variable(_standardized(narrowed(block.continuous, MAX_WIDTH)), block.discrete, block.complete, False)


def ranks(values: Floats) -> Floats:
    """Return each value's rank as a fraction strictly between 0 and 1; ties share theirs."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[inverse] / len(values))


def indicators(discrete: Ints) -> Floats:
    """One-hot encode each column of codes, leaving out its first value."""
    columns = [column[:, None] == np.arange(1, column.max(initial=0) + 1) for column in discrete.T]
    return np.hstack([np.empty((len(discrete), 0)), *columns])


def narrowed(features: NDArray[np.floating], width: int) -> Floats:
    """Project features onto at most `width` fixed random directions."""
    if features.shape[1] > width:
        directions = np.random.default_rng(0).standard_normal((features.shape[1], width), dtype=np.float32)
        features = features @ (directions / np.float32(np.sqrt(features.shape[1])))
    return features.astype(np.float64, copy=False)


def _is_measured(table: Table, column: str) -> bool:
    return holds_numbers(table, column) and _hardly_repeat(len(np.unique(numbers(table, column))), len(table))


def _hardly_repeat(values: int, rows: int) -> bool:
    """Tell a quantity or a time from the name of an environment."""
    return values > max(FEW_VALUES, rows / 10)


def _read_column(table: Table, column: str) -> Variable:
    rows = len(table)
    none = np.empty((rows, 0), dtype=np.int64)
    if table.column(column).shape or table.kind(column) in ("time", "tags", "text"):
        flat = FeatureEncoding.fit(table, [column]).transform(table)
        reduced = _standardized(narrowed(flat, MAX_WIDTH))
        return Variable(reduced, none, np.ones(rows, dtype=bool), flat.shape[1] <= MAX_WIDTH)
    if not holds_numbers(table, column):
        found = categories(table, column, limit=None if table.kind(column) == "id" else MAX_CATEGORIES).codes
        return _discrete(found, found >= 0)
    values = numbers(table, column)
    present = ~np.isnan(values)
    if len(np.unique(values[present])) <= FEW_VALUES:
        return _discrete(values, present)
    scores = np.zeros((rows, 1))
    scores[present] = _standardized(values[present, None] / np.abs(values[present]).max())
    if np.mean(scores[present] ** 4) > 6:  # with heavy tails, a few rows would decide everything
        scores[present] = _standardized(ndtri(ranks(values[present]))[:, None])
    return Variable(scores, _discrete(present, present).discrete, present)


def _discrete(values: NDArray[np.generic], present: NDArray[np.bool_]) -> Variable:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    code_of = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), MAX_LEVELS - 1)
    varies = len(counts) > 1
    discrete = code_of[inverse][:, None][:, : int(varies)]
    return Variable(np.empty((len(values), 0)), discrete, present | (not varies), len(counts) <= MAX_LEVELS)


def _standardized(values: Floats) -> Floats:
    varying = values[:, np.ptp(values, axis=0) > 0]
    return np.asarray((varying - varying.mean(axis=0)) / varying.std(axis=0))
