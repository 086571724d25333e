"""What one id makes of the other's traits: a user's liking for popular items, or for those at one end of an axis.

Each taste is a random slope in the mixed model of `RandomEffects`, taken by one Newton step from its solution.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from graphreg.stats.rows import Rows
from graphreg.stats.splits import FOLDS, HELD_OUT
from graphreg.stats.task import Task, average

SURE = 3.0  # standard errors, by which a taste must agree between an id's folds to be kept
PRIOR = 10.0  # of curvature, as from 40 rows: ids with less have less say in the spread of a taste
MEAN_PRIOR = 3.0  # of curvature: of the traits that an id met, its own effect has taken the mean only so far


@dataclass(frozen=True)
class RandomSlopes:
    """The slopes of one column's ids, for the traits in which they surely differ.

    Attributes
    ----------
    whole : Tensor of shape (ids, tastes)
    crossed : Tensor of shape (rows, tastes)
        Each row's, by the other folds.
    spread : float
        The sum of their variances.
    """

    whole: Tensor
    crossed: Tensor
    spread: float

    @classmethod
    def fit(cls, codes: Tensor, traits: Iterable[Tensor], rows: Rows, fold: Tensor, task: Task) -> Self:
        """Explain what the rows' one input, a cross-fitted output, leaves. Each of `traits` has the shape (rows,)."""
        expected, weight = task.expected(rows.inputs)[:, 0].float(), rows.weight
        errors = task.indicators(rows.label)[:, 0].float() - expected
        weight = (
            weight / average(errors.square(), weight * (fold != HELD_OUT)).clamp_min(1e-6)
            if task.continuous
            else weight
        )
        errors, curvature = errors * weight, weight * (1 if task.continuous else expected * (1 - expected))
        ids, folds = int(codes.max()) + 1, FOLDS + 1
        cell, mass = codes * folds + fold, torch.bincount(codes, curvature) + MEAN_PRIOR
        teaches = torch.arange(folds) != HELD_OUT
        wholes, crossed, spread = [torch.zeros(ids, 0)], [torch.zeros(len(codes), 0)], 0.0
        for trait in traits:
            trait = (trait - trait.mean()) / trait.std(correction=0).clamp_min(1e-6)
            trait = trait - (torch.bincount(codes, curvature * trait) / mass)[codes]
            pull, information = (
                torch.bincount(cell, terms * trait, ids * folds).view(ids, folds)
                for terms in (errors, curvature * trait)
            )
            if variance := _variance(pull[:, :FOLDS], information[:, :FOLDS]):
                wholes.append((pull.sum(1) / (information.sum(1) + 1 / variance))[:, None])
                others = [each[:, :FOLDS].sum(1, keepdim=True) - each * teaches for each in (pull, information)]
                crossed.append((others[0] / (others[1] + 1 / variance)).flatten()[cell][:, None])
                errors, spread = errors - curvature * trait * crossed[-1][:, 0], spread + variance
        return cls(torch.cat(wholes, 1).float(), torch.cat(crossed, 1).float(), spread)


def _variance(pull: Tensor, information: Tensor) -> float:
    """Estimate the slopes' variance from the products of an id's different folds, which share no noise; 0 if unsure."""
    agreement, chance = (
        (each.sum(1).square() - each.square().sum(1)) / (information.sum(1) + PRIOR).square()
        for each in (pull.double(), information.double())
    )
    return float(agreement.sum() / chance.sum()) if agreement.sum() > SURE * agreement.norm() else 0.0
