"""A mixed model of ids: random intercepts, and random slopes on the traits of another column's ids.

Each taste is a random slope in the mixed model of `RandomEffects`, taken by one Newton step from its solution.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from graphreg.stats.rows import Rows
from graphreg.stats.solvers import INTERCEPT_RIDGE
from graphreg.stats.splits import FOLDS, HELD_OUT, out_of_fold
from graphreg.stats.task import Task, average
from graphreg.tuning import standard_errors

SWEEPS, FOLD_SWEEPS = 8, 4  # over the columns; a fold is spared the search for the ridges
FIRST_RIDGE, LEAST_RIDGE, MOST_RIDGE = 3.0, 0.05, 1e4
LONGEST_STEP = 1.5  # in logits: Newton's step overshoots where a class is rare
TRAITS = 8  # at most, on each of which a slope is tested
PRIOR = 10.0  # of curvature, as from 40 rows: ids with less have less say in the spread of a taste
MEAN_PRIOR = 3.0  # of curvature: of the traits that an id met, its own effect has taken the mean only so far


@dataclass(frozen=True)
class RandomEffects:
    """The output is a constant plus one effect from each column.

    Each column's effects are shrunk by a ridge of its own, which is estimated from their spread (MacKay, 1992). So an
    id with few rows stays near zero, and so do all the ids of a column that says nothing.

    Attributes
    ----------
    codes : sequence of Tensor of int64, shape (rows,)
    start : Tensor of shape (rows, outputs), optional
        What the effects are added to, in place of the constant.
    """

    codes: Sequence[Tensor]
    label: Tensor
    weight: Tensor
    task: Task
    start: Tensor | None = None

    def cross_fitted(self, fold: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Return for each column its effects, (values, outputs), and each row's by the other folds, (rows, outputs)."""
        ridges = [FIRST_RIDGE] * len(self.codes)
        self._fitted(self.weight * (fold != HELD_OUT), ridges, SWEEPS, tune=True)
        crossed = [torch.zeros(len(fold), self.task.outputs) for _ in self.codes]
        for own, others in out_of_fold(fold):
            effects = self._fitted(self.weight * others, ridges, FOLD_SWEEPS)
            for rows, codes, table in zip(crossed, self.codes, effects, strict=True):
                rows[own] = table[codes[own]]
        return self._fitted(self.weight, ridges, SWEEPS), crossed

    def effects(self) -> list[Tensor]:
        """Return each column's effects, (values, outputs), from all rows. One that surely stands out is not shrunk."""
        ridges: list[Any] = [FIRST_RIDGE] * len(self.codes)
        effects = self._fitted(self.weight, ridges, 4 * SWEEPS, tune=True)
        start = self.task.constant(self.label, self.weight)[None] if self.start is None else self.start
        expected = self.task.expected(start)
        errors = self.task.indicators(self.label) - expected
        variance = errors.square().mean(0) if self.task.continuous else expected * (1 - expected)
        weight = self.weight[:, None]
        for at, (codes, own) in enumerate(zip(self.codes, effects, strict=True)):
            left, noise = (_sums(codes, each.T, own.T) for each in (errors * weight, variance * weight.square()))
            stands_out = left.abs() > standard_errors(2 * own.numel()) * noise.sqrt()
            ridges[at] = torch.where(stands_out, INTERCEPT_RIDGE, ridges[at])
        return self._fitted(self.weight, ridges, 4 * SWEEPS)

    def _fitted(self, weight: Tensor, ridges: list[Any], sweeps: int, tune: bool = False) -> list[Tensor]:
        """Take Newton's steps, one column at a time. With `tune`, `ridges` are updated in place."""
        # Here every table has a row for each output, and is in float32: that is quicker, and a log may be very long.
        task, target = self.task, self.task.indicators(self.label).float().T.contiguous()
        start = task.constant(self.label, weight) if self.start is None else self.start
        output = start.float().expand(len(weight), -1).T.clone(memory_format=torch.contiguous_format)
        effects = [torch.zeros(task.outputs, int(codes.max()) + 1) for codes in self.codes]
        for _ in range(sweeps):
            for at, (codes, own) in enumerate(zip(self.codes, effects, strict=True)):
                expected = output if task.continuous else output.sigmoid() if task.outputs == 1 else output.softmax(0)
                slope = _sums(codes, (target - expected).mul_(weight), own)
                curvature = _sums(
                    codes, weight[None] if task.continuous else (1 - expected).mul_(expected).mul_(weight), own
                )
                step = (slope - ridges[at] * own) / (curvature + ridges[at])
                if not task.continuous:
                    # Each class's step takes the others to stay put, so together they go up to twice too far.
                    step = (step * (1 - 1 / task.classes if task.outputs > 1 else 1)).clamp(-LONGEST_STEP, LONGEST_STEP)
                own += step
                for row, steps in zip(output, step, strict=True):
                    row += steps.index_select(0, codes)
                if tune:
                    freedom = (curvature / (curvature + ridges[at])).sum()
                    noise = average((target - output)[0].square(), weight) if task.continuous else 1
                    ridges[at] = float((noise * freedom / (own.square().sum() + 1e-12)).clamp(LEAST_RIDGE, MOST_RIDGE))
        return [own.T.contiguous() for own in effects]


def _sums(codes: Tensor, values: Tensor, like: Tensor) -> Tensor:
    """Add up each row of `values` by code, to the shape of `like`."""
    sums = torch.zeros_like(like, dtype=torch.float64)
    for total, row in zip(sums, values, strict=True):
        total.scatter_add_(0, codes, row.double())
    return sums.float()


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
    return (
        float(agreement.sum() / chance.sum()) if agreement.sum() > standard_errors(TRAITS) * agreement.norm() else 0.0
    )
