"""Columns whose shift shows only beside the others.

A sensor that nearly follows other columns has a steady tie to the label by itself, since theirs drowns its own. A model
of all columns subtracts them, and is left with just the part that moves. So these are found by how much better such a
model does with coefficients for each environment than with shared ones: its *heterogeneity*.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from graphreg.analysis.proposal.sample import ProposalRows
from graphreg.stats import Floats
from graphreg.stats.solvers import GroupedRegression
from graphreg.tuning import FOLLOWS, JOINT_MOVE, JOINT_PRICE, JOINT_SHARE

MOST_COLUMNS, MOST_ROWS, MOST_ENVIRONMENTS = 24, 8_000, 12
ROWS_PER_COLUMN = 30  # that an environment needs for a model of its own
RIDGE = 0.01  # light, since what such a column adds has a small variance


class _Losses(NamedTuple):
    """As shares of a constant's: the loss with shared coefficients, what each environment's own save, and its noise."""

    shared: float
    heterogeneity: float
    noise: float


def jointly_shifting(scores: Mapping[str, Floats], rows: ProposalRows) -> Iterator[tuple[str, float]]:
    """Yield in turn the column without which the heterogeneity falls most, and by how much, while that is worth it.

    `scores` has each column's tie to the label and its plain values, the strongest columns first.
    """
    asked, answer = rows.questions[0]
    chosen = np.flatnonzero(asked)[:: 1 + asked.sum() // MOST_ROWS]
    names, place, answer = list(scores)[:MOST_COLUMNS], rows.environment[chosen], answer[chosen]
    # Neighbours are merged, so that each environment can bear a model.
    count = min(rows.environments, MOST_ENVIRONMENTS, len(chosen) // (ROWS_PER_COLUMN * max(len(names), 1)))
    place = place * count // rows.environments
    # A number counts as it is, since the others are subtracted from that. Any other column counts by its tie.
    terms = {name: scores[name][chosen, int(bool(rows.columns[name].own.scale))] for name in names}
    terms = {name: (own - own.mean()) / max(own.std(), 1e-9) for name, own in terms.items()}
    constant = len(answer) * special.entr([answer.mean(), 1 - answer.mean()]).sum()
    inflation = 1 if rows.group is None else len(chosen) / len(rows.group[chosen].unique())

    @cache
    def losses(without: str | None = None) -> _Losses:
        among = [name for name in names if name != without]
        design, freedom = np.column_stack([terms[name] for name in among]), (count - 1) * (len(among) + 1)
        shared = _loss(design, answer)
        own = sum(_loss(design[at], answer[at]) for code in range(count) if (at := place == code).any())
        saved, noise = shared - own - inflation * freedom / 2, inflation * (freedom / 2) ** 0.5
        return _Losses(shared / constant, saved / constant, noise / constant)

    while count > 1 and len(names) > 1:
        inverse = np.linalg.inv(np.corrcoef([terms[name] for name in names]) + RIDGE * np.eye(len(names)))
        explained = dict(zip(names, 1 - 1 / inverse.diagonal(), strict=True))
        followers, whole = [name for name in names if explained[name] >= FOLLOWS], losses()
        least = max(JOINT_MOVE + 3 * whole.noise, JOINT_SHARE * whole.heterogeneity)
        if whole.heterogeneity <= least or all(
            whole.heterogeneity - losses(name).heterogeneity < least for name in followers
        ):
            return
        # Without one of its causes, the column's own part is drowned too. It is the one that the others explain best.
        lowest = min(losses(name).heterogeneity for name in names) + whole.noise
        name = max((name for name in names if losses(name).heterogeneity <= lowest), key=explained.__getitem__)
        fall, price = whole.heterogeneity - losses(name).heterogeneity, losses(name).shared - whole.shared
        if fall < max(least, JOINT_PRICE * price) or name not in followers:
            return
        yield name, fall
        names.remove(name)
        losses.cache_clear()


def _loss(design: Floats, answer: Floats) -> float:
    expected = GroupedRegression.fit(design - design.mean(0), answer, np.zeros(len(answer), int), False, RIDGE).expected
    return float(-np.log(np.where(answer > 0, expected, 1 - expected).clip(1e-9)).sum())
