"""A shift that no single column holds, because the columns are mixtures, as those of an embedding are.

Each column's own tie then says little. But a fit can project a few directions out of a block, and keep the rest.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from graphreg.analysis.proposal.columns import Reading
from graphreg.analysis.proposal.sample import ProposalRows
from graphreg.analysis.proposal.ties import Move, move
from graphreg.stats import Cells, Floats
from graphreg.stats.cells import centered
from graphreg.stats.gaps import gaps
from graphreg.training.directions import mean_directions

_MEASURED = 1_000  # distinct values; counts, prices and ratings have fewer
_LEAST_COLUMNS = 3
_ROWS_A_COLUMN = 5  # with fewer, the columns' covariance is unknown
_MOST_DIRECTIONS = 2  # columns that move each in its own way are not one block
_BULK = 0.95


@dataclass(frozen=True)
class Mixture:
    """A block of columns that moves in a direction or two.

    Attributes
    ----------
    output : ndarray of shape (rows,)
        A linear model's, from the block alone.
    move : Move
        That of the block's tie to the label.
    proxy : float
        How much of that output only guesses the environment, for the label's rate there.
    """

    columns: tuple[str, ...]
    output: Floats
    move: Move
    proxy: float


def find_mixture(columns: Mapping[str, Reading], rows: ProposalRows, seed: int) -> Mixture | None:
    """Return the measured numbers as one block, if they move in few directions that span many of them."""
    question, least = rows.questions[0], min(_MEASURED, len(rows.label) / 2)
    names = [name for name, each in columns.items() if each.own.scale and len(each.inputs[:, 0].unique()) > least]
    if not _LEAST_COLUMNS < len(names) <= len(rows.label) / _ROWS_A_COLUMN:
        return None
    values = torch.stack([columns[name].inputs[:, 0] for name in names], 1)
    directions = mean_directions(values, rows.cells, rows.group, seed)
    if not 0 < len(directions) <= _MOST_DIRECTIONS:
        return None
    loadings = np.sort(directions[0].square().numpy())[::-1]
    if np.searchsorted(loadings.cumsum(), _BULK * loadings.sum()) + 1 < max(_LEAST_COLUMNS, len(names) / 3):
        return None
    block, answer, place = values.double().numpy(), question.answer, rows.environment
    within = block @ np.linalg.lstsq(centered(block, place), centered(answer, place))[0]
    pooled = block @ np.linalg.lstsq(block, answer - answer.mean())[0]
    guess, cells = pooled - within - centered(pooled - within, place), Cells.of(torch.from_numpy(place))
    rates_differ = bool(gaps(cells.residuals(torch.from_numpy(answer - within)[:, None]), cells, rows.group).any())
    return Mixture(tuple(names), pooled, move(within, question, rows), float(guess.std() / pooled.std()) * rates_differ)
