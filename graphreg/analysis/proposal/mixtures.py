"""A shift that no single column holds, because the columns are mixtures, as those of an embedding are.

Each column's own tie then says little. But a fit can project a few directions out of a block, and keep the rest.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import linalg, stats

from graphreg.analysis.proposal import ties
from graphreg.analysis.proposal.columns import Reading
from graphreg.analysis.proposal.groups import centered, indicators
from graphreg.analysis.proposal.sample import Sample
from graphreg.stats import Floats

_MEASURED = 1_000  # distinct values; counts, prices and ratings have fewer
_LEAST_COLUMNS = 3
_ROWS_A_COLUMN = 5  # with fewer, the columns' covariance is unknown
_MOST_DIRECTIONS = 2  # columns that move each in its own way are not one block
_ABOVE_NOISE = 1.3  # times the largest singular value that noise is expected to give
_BULK = 0.95
_RIDGE = 1e-3


@dataclass(frozen=True)
class Mixture:
    """A block of columns that moves in a direction or two.

    Attributes
    ----------
    output : ndarray of shape (rows,)
        A linear model's, from the block alone.
    move : Move
        That of the block's tie to the label.
    proxy : Move
        How much of a model's output only guesses the environment, for the label's rate there.
    """

    columns: tuple[str, ...]
    output: Floats
    move: ties.Move
    proxy: ties.Move


def find_mixture(columns: Mapping[str, Reading], sample: Sample) -> Mixture | None:
    """Return the measured numbers as one block, if they move in few directions that span many of them."""
    rows = sample.independent_rows
    times = len(sample.label) / rows
    names = [
        name
        for name, column in columns.items()
        if column.kind == "number" and column.codes.max() > min(_MEASURED, rows / 2)
    ]
    if not _LEAST_COLUMNS < len(names) <= (rows - sample.cell.max()) / _ROWS_A_COLUMN:
        return None
    block = np.column_stack([columns[name].standardized for name in names])
    answer, place = sample.answers[:, 0], sample.environment
    cell = np.unique(2 * place + answer, return_inverse=True)[1]
    noise = np.linalg.cholesky(np.cov(centered(block, cell).T) + _RIDGE * np.eye(len(names)))
    shifts = (indicators(cell).T @ centered(block, answer)) / np.sqrt(times * np.bincount(cell))[:, None]
    _, sizes, directions = np.linalg.svd(linalg.solve_triangular(noise, shifts.T, lower=True).T, full_matrices=False)
    directions = directions[sizes > _ABOVE_NOISE * (np.sqrt(len(shifts)) + np.sqrt(len(names)))]
    if not 0 < len(directions) <= _MOST_DIRECTIONS:
        return None
    loadings = np.sort((noise @ directions[0]) ** 2)[::-1]
    if np.searchsorted(loadings.cumsum(), _BULK * loadings.sum()) + 1 < max(_LEAST_COLUMNS, len(names) / 3):
        return None
    within = block @ np.linalg.lstsq(centered(block, place), sample.surprises[:, 0])[0]
    pooled = block @ np.linalg.lstsq(block, answer - answer.mean())[0]
    guess = pooled - within - centered(pooled - within, place)
    square = rows * guess.var() / np.var(answer - pooled)
    proxy = ties.Move(float(guess.std() / pooled.std()), float(stats.chi2.sf(square, sample.environments - 1)))
    return Mixture(tuple(names), pooled, ties.move(within, answer, sample), proxy)
