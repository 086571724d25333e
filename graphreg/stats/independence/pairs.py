"""Telling a dependence from an error of the fit, where each user has too few rows for a fit of their own.

Behind a bounded link, such as a rating or a click, a habit bends a user's whole curve, and it bends both sides alike.
A level and a slope leave that bend in the residuals. But take the differences between two rows of one user. What the
error adds to their product vanishes as the rows come close in the given, and what a dependence adds stays. So the
products are followed to a distance of zero. Geostatistics calls what is left there the nugget.
"""

import numpy as np
from scipy.sparse import csr_array

from graphreg.stats.arrays import Floats, Ints

_REACH = 11  # partners on each side of a row, which is all of a usual cell
_RIDGE = 0.01  # pairs that are all equally far apart give no line, and are then averaged


def close_contrasts(features: Floats, cells: Ints, places: Floats) -> Floats:
    """Return each row's differences from the others of its cell, summed with weights that aim at a distance of zero.

    Their product with another side's residuals is a sum over pairs of rows. It keeps the size that noise gives the
    plain product, and loses what grows with the squared distance between the rows' `places`.

    >>> z = np.random.default_rng(0).normal(size=(1000, 1))
    >>> bool(abs(np.mean(z * close_contrasts(z, np.arange(1000) // 5, z))) < 0.01)
    True
    """
    rows, sizes, order = len(cells), np.bincount(cells), np.lexsort([places[:, 0], cells])
    pairs = np.hstack([(order[:-step], order[step:]) for step in range(1, _REACH + 1)])
    first, second = pairs[:, cells[pairs[0]] == cells[pairs[1]]]
    squares = np.sum((places[first] - places[second]) ** 2, axis=1)
    weights = _intercept_weights(squares, 1 / np.minimum(sizes[cells[first]], 2 * _REACH))
    weights *= (rows - len(sizes)) / (2 * weights.sum())
    ties = csr_array((np.r_[weights, weights], (np.r_[first, second], np.r_[second, first])), shape=(rows, rows))
    return np.asarray(ties.sum(axis=1)[:, None] * features - ties @ features)


def _intercept_weights(squares: Floats, shares: Floats) -> Floats:
    """Weigh pairs as the intercept of a line in their squared distance does, which is fitted to the closer half."""
    squares = squares / (np.median(squares) + 1e-9)
    near = shares * np.exp(-squares)
    mean, square = (np.average(squares**power, weights=near) for power in (1, 2))
    return np.asarray(near * (1 - squares * mean / ((1 + _RIDGE) * square + 1e-12)))
