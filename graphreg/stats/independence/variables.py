"""A variable as tests and likelihoods use it, and sets of rows that each have a level of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphreg.stats.arrays import Floats, Ints
from graphreg.stats.strata import Codes

MAX_WIDTH = 256
MAX_LEVELS = 400
_LEAST_CAP = 200  # rows that a sample leaves to a large group: enough to show its habits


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
    def width(self) -> int:
        return int(self.continuous.shape[1] + self.discrete.shape[1])

    @property
    def constant(self) -> bool:
        return not self.width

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
    return (np.cumsum(counts) - counts / 2)[inverse] / len(values)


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


class Levels:
    """Least squares on a level for each cell, and on a slope along each of `terms` for each block of whole cells.

    Attributes
    ----------
    codes : ndarray
        Each row's cell. Every number up to the highest is used.
    freedom : ndarray
        One minus each row's leverage.

    Examples
    --------
    >>> Levels(np.array([0, 0, 1, 1])).residuals(np.array([1.0, 3.0, 10.0, 20.0])).round(9).tolist()
    [-1.0, 1.0, -5.0, 5.0]
    """

    def __init__(self, codes: Ints, terms: Floats | None = None, blocks: Ints | None = None) -> None:
        self.codes = codes
        self._bases = [_unit_columns(np.ones(len(codes)), codes)]
        for term in () if terms is None else terms.T:
            self._bases.append(_unit_columns(self.residuals(term), codes if blocks is None else blocks))
        self.freedom: Floats = 1 - np.sum([basis.power(2).sum(axis=1) for basis in self._bases], axis=0)

    def residuals(self, features: Floats) -> Floats:
        """Return what is left of `features`."""
        for basis in self._bases:
            features = features - basis @ (basis.T @ features)
        return features

    def means(self, features: Floats) -> Floats:
        """Return each cell's mean, as (cells, features)."""
        return self._bases[0].T @ features / np.sqrt(np.bincount(self.codes))[:, None]

    def share_within(self, features: Floats) -> Floats:
        """Return the share of each feature's variance that lies within the cells."""
        within = np.sum(self.residuals(features) ** 2, axis=0) / max(self.freedom.sum(), 1)
        return within / (features.var(axis=0) + 1e-12)


def crossed(*columns: NDArray[np.generic]) -> Ints:
    """Number the combinations of some columns' values, from 0."""
    return reduce(Codes.cross, (Codes.of(torch.tensor(column).long()) for column in columns)).compact().values.numpy()


def draw_groups(groups: Ints, limit: int, rng: np.random.Generator) -> Ints:
    """Draw about `limit` rows, in order: those of some groups, and no more than a share of any one group's."""
    if len(groups) <= limit:
        return np.arange(len(groups))
    sizes = np.bincount(groups)
    shuffled = rng.permutation(len(groups))
    cap = min(limit, max(_LEAST_CAP, limit // len(sizes)))
    by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
    capped = by_group[np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < cap]
    order = rng.permutation(len(sizes))
    drawn = order[np.cumsum(np.minimum(sizes, cap)[order]) <= limit]
    return np.sort(capped[np.isin(groups[capped], drawn)])


def _unit_columns(values: Floats, cells: Ints) -> csr_array:
    """Make a column of length 1 from each cell's values, or one of zeros."""
    lengths = np.sqrt(np.bincount(cells, values**2))[cells]
    return csr_array((values / np.where(lengths > 1e-6, lengths, np.inf), (np.arange(len(cells)), cells)))
