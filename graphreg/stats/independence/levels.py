"""Sets of rows that each have a level of their own: neighbours, or the rows of one user."""

from functools import reduce

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphreg.stats.arrays import Floats, Ints
from graphreg.stats.strata import Codes

_LEAST_CAP = 200  # rows that a sample leaves to a large group: enough to show its habits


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
        return np.asarray(self._bases[0].T @ features / np.sqrt(np.bincount(self.codes))[:, None])

    def share_within(self, features: Floats) -> Floats:
        """Return the share of each feature's variance that lies within the cells."""
        within = np.sum(self.residuals(features) ** 2, axis=0) / max(self.freedom.sum(), 1)
        return np.asarray(within / (features.var(axis=0) + 1e-12))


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
