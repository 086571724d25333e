"""Arithmetic within groups of rows."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphreg.stats import Floats

Codes = NDArray[np.int64]


def indicators(group: Codes) -> sparse.csr_array:
    """Return a matrix with a column for each group, and a one in each row."""
    return sparse.csr_array((np.ones(len(group)), group, np.arange(len(group) + 1)))


def centered(values: NDArray[np.number], group: Codes) -> Floats:
    """Subtract from each row the mean of its group.

    >>> centered(np.array([1, 3, 5]), np.array([0, 0, 1]))
    array([-1.,  1.,  0.])
    """
    sums = np.bincount(group, values) if values.ndim == 1 else indicators(group).T @ values
    return values - (sums.T / np.bincount(group).clip(1)).T[group]
