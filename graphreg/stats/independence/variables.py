"""A variable in the form that tests and likelihoods use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphreg.stats.arrays import Floats, Ints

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
