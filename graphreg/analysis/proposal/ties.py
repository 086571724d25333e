"""How strongly a column is tied to the label, and how far that tie moves between environments.

A tie is the slope of the label's log-odds on a score, with an intercept for each environment. So it stays put where
only the label's rate moves, or only the distribution of a cause. A move of that slope is a gap between the environments
in the score residuals, which `cell_shifts` measures as it does for a fit.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphreg.analysis.proposal.sample import ProposalRows, Question
from graphreg.stats import Cells, Codes, Floats
from graphreg.stats.cells import centered
from graphreg.stats.gaps import cell_shifts
from graphreg.stats.solvers import GroupedRegression

_TINY = 1e-9
_LEVEL_ROWS = 100  # with fewer, the noise in an id's fitted effect passes for a move of it


class Move(NamedTuple):
    """How far a tie moves, from 0 to 1 beside the tie itself, and the chance of such evidence if it does not."""

    size: float = 0.0
    p_value: float = 1.0


def strength(score: Floats, question: Question, rows: ProposalRows) -> float:
    """Return the share of an answer's variance that a score explains, with a slope for each environment."""
    environment = rows.environment[question.rows]
    score, surprise = (centered(each[question.rows], environment) for each in (score, question.answer))
    squares = np.bincount(environment, score * surprise) ** 2 - np.bincount(environment, (score * surprise) ** 2)
    return float((squares / (np.bincount(environment, score**2) + _TINY)).sum() / (surprise @ surprise + _TINY))


def move(score: Floats, question: Question, rows: ProposalRows, levels: Tensor | None = None) -> Move:
    """Measure the slopes' deviation over their root mean square, beyond what noise explains.

    `levels` are a category's codes, whose order by the label may move too.
    """
    asked = torch.from_numpy(question.rows)
    place, answer = rows.environment[question.rows], question.answer[question.rows]
    score, group = centered(score[question.rows], place), None if rows.group is None else rows.group[asked]
    if score.std() < _TINY:
        return Move()
    fit = GroupedRegression.fit((score := score / score.std())[:, None], answer, place, False, _TINY**0.5)
    residual, curvature, slope = answer - fit.expected, fit.expected * (1 - fit.expected), float(fit.weights[0])
    left = score - (np.bincount(place, curvature * score) / (np.bincount(place, curvature) + _TINY))[place]

    def variance(pulls: Floats, information: Floats, cells: Cells, part: int) -> Move:
        """Give each cell's pulls a noise of 1, and turn their gaps back into log-odds."""
        unit = cells.means(torch.from_numpy(information)[:, None]).clamp_min(_TINY).sqrt()
        found = cell_shifts(cells.residuals(torch.from_numpy(pulls)[:, None] / unit), cells, group)[part]
        mean_square = found.value.flatten()[cells.code].square().sum() / information.sum()
        return Move(float(mean_square), found.p_value)

    slopes = variance(residual * left, curvature * left**2, Cells.of(torch.from_numpy(place)), 0)
    found = [Move((slopes.size / (slopes.size + slope**2 + _TINY)) ** 0.5, slopes.p_value)]
    if levels is not None:
        levels = levels[asked]
        common = Codes.of((levels + 1) * (torch.bincount(levels)[levels] >= _LEVEL_ROWS)).values
        # The part of the levels' effects that is each environment's own is the part of the tie that a new one loses.
        effects = variance(residual, curvature, Cells.of(torch.from_numpy(place), common), 1)
        found.append(Move(effects.size / (effects.size + slope**2 + _TINY), effects.p_value))
    return max(found, key=lambda each: each.size)
