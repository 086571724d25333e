"""An effect for each value of some columns of ids, fitted together: a mixed model with random intercepts."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from graphreg.stats.splits import HELD_OUT, out_of_fold
from graphreg.stats.task import Task, average

SWEEPS, FOLD_SWEEPS = 8, 4  # over the columns; a fold is spared the search for the ridges
FIRST_RIDGE, LEAST_RIDGE, MOST_RIDGE = 3.0, 0.05, 1e4
LONGEST_STEP = 1.5  # in logits: Newton's step overshoots where a class is rare


@dataclass(frozen=True)
class RandomEffects:
    """The output is a constant plus one effect from each column.

    Each column's effects are shrunk by a ridge of its own, which is estimated from their spread (MacKay, 1992). So an
    id with few rows stays near zero, and so do all the ids of a column that says nothing.

    Attributes
    ----------
    codes : sequence of Tensor of int64, shape (rows,)
    """

    codes: Sequence[Tensor]
    label: Tensor
    weight: Tensor
    task: Task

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

    def _fitted(self, weight: Tensor, ridges: list[float], sweeps: int, tune: bool = False) -> list[Tensor]:
        """Take Newton's steps, one column at a time. With `tune`, `ridges` are updated in place."""
        task, target = self.task, self.task.indicators(self.label).float()
        output = task.constant(self.label, weight).float().repeat(len(weight), 1)
        effects = [torch.zeros(int(codes.max()) + 1, task.outputs) for codes in self.codes]
        for _ in range(sweeps):
            for at, (codes, own) in enumerate(zip(self.codes, effects, strict=True)):
                expected = output if task.continuous else output.sigmoid() if task.outputs == 1 else output.softmax(1)
                errors = target - expected
                slope = _sums(codes, errors * weight[:, None])
                curvature = _sums(codes, weight[:, None] * (1 if task.continuous else expected * (1 - expected)))
                step = (slope - ridges[at] * own) / (curvature + ridges[at])
                if not task.continuous:
                    # Each class's step takes the others to stay put, so together they go up to twice too far.
                    step = (step * (1 - 1 / task.classes if task.outputs > 1 else 1)).clamp(-LONGEST_STEP, LONGEST_STEP)
                own += step
                output += step[codes]
                if tune:
                    freedom = (curvature / (curvature + ridges[at])).sum()
                    noise = average((target - output)[:, 0].square(), weight) if task.continuous else 1
                    ridges[at] = float((noise * freedom / (own.square().sum() + 1e-12)).clamp(LEAST_RIDGE, MOST_RIDGE))
        return effects


def _sums(codes: Tensor, values: Tensor) -> Tensor:
    return torch.stack([torch.bincount(codes, column.double()) for column in values.T], 1).float()
