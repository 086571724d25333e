"""Weighing rows so that what a projection took out says nothing of the label.

A projection removes a signal only as far as it is linear. A tint, say, also changes the contrast of every pixel, and a
model reads it from what is left. But it has no reason to once each tint goes equally often with each label.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import torch
from scipy.special import chdtri
from sklearn.cluster import KMeans
from torch import Tensor

from graphreg.model.removal import Removal
from graphreg.settings import Settings
from graphreg.stats import Cells, Rows, Task
from graphreg.training.candidates import Candidate, Recipe
from graphreg.training.encode import Problem
from graphreg.training.shifts import Shifts
from graphreg.tuning import LEAST_TRACE, LEVEL

MOST_CLUSTERS, ROWS_PER_CELL = 24, 50  # a cell is a cluster of scores with one kind of label
LABEL_CUTS = (-0.84, -0.25, 0.25, 0.84)  # the fifths of a standardized number
PRIOR_ROWS = 1.0  # are added to each cell


def balance(problem: Problem, shifts: Shifts, tried: Sequence[Candidate], settings: Settings) -> Iterator[Recipe]:
    """Train again on balanced rows wherever a candidate still reads what its projection took out of measurements."""
    if not (problem.continuous and problem.constrained) or len(problem.rows.cells) != 1:
        return
    projected = {each.recipe: each for each in reversed(tried) if len(each.recipe.removal.writes)}  # each one's blend
    for recipe, candidate in reversed(projected.items()):
        weights = Balance.of(recipe.removal, problem.layout.task, problem.rows)
        if weights.is_traced_in(candidate.output, problem.held_out):
            removal = copy(recipe.removal)
            removal.removed = tuple(
                replace(each, balanced=bool(each.means or each.spreads)) for each in removal.removed
            )
            yield Recipe(removal, weights, replaces=recipe)


@dataclass(frozen=True, eq=False)
class Balance:
    """Clusters of a removal's scores, and a weight for each with each kind of label.

    Attributes
    ----------
    centers : Tensor of shape (clusters, directions)
    weights : Tensor of shape (clusters, kinds)
    """

    removal: Removal
    task: Task
    centers: Tensor
    weights: Tensor

    @classmethod
    def of(cls, removal: Removal, task: Task, rows: Rows) -> Self:
        """Give the most weight to clusters that hold every label, so that no single row can count for many."""
        kinds, scores = task.classes or len(LABEL_CUTS) + 1, removal.scores(rows.inputs)
        count = max(1, min(MOST_CLUSTERS, len(rows) // (ROWS_PER_CELL * kinds), len(scores[:1_000].unique(dim=0))))
        centers = torch.from_numpy(KMeans(count, n_init=1, random_state=0).fit(scores.numpy()).cluster_centers_)
        even = cls(removal, task, centers, torch.ones(count, kinds))
        mass = torch.bincount(even._cell(rows), rows.weight / rows.weight.mean(), count * kinds).view(count, kinds)
        mass = mass.float() + PRIOR_ROWS
        inverse = mass.sum(0) * mass.sum(1, keepdim=True) / mass
        weights = inverse / (inverse * mass.sum(0)).sum(1, keepdim=True)
        return replace(even, weights=weights * mass.sum() / (weights * mass).sum())

    def __call__(self, rows: Rows) -> Rows:
        """Return rows, whose inputs are whole, with their new weights."""
        return replace(rows, weight=rows.weight * self.weights.flatten()[self._cell(rows)])

    def is_traced_in(self, output: Tensor, rows: Rows) -> bool:
        """Tell whether a model's output follows the clusters, within the cells of the rows' one constraint."""
        (cells,) = rows.cells
        left, code = cells.residuals(output), self._cluster(rows) * cells.strata + cells.stratum
        left = left - cells.means(left)
        share = float(Cells.of(code).means(left).square().sum() / left.square().sum().clamp_min(1e-12))
        return share - chdtri(len(code.unique()), LEVEL) / len(rows) > LEAST_TRACE

    def _cluster(self, rows: Rows) -> Tensor:
        return torch.cdist(self.removal.scores(rows.inputs), self.centers).argmin(1)

    def _cell(self, rows: Rows) -> Tensor:
        kind = torch.bucketize(rows.label, torch.tensor(LABEL_CUTS)) if self.task.continuous else rows.label
        return self._cluster(rows) * self.weights.shape[1] + kind
