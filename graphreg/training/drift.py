"""An intercept for each environment, for any learner.

The intercepts are found beside a linear model, and shrunk as random effects. The rows are then made to look as if
all environments had the same one, so a learner needs no input for them, and gains nothing from a column that only
follows the base rate. A number has its intercept subtracted. For a class, weighing the rows by exp(-intercept) takes
just that much off its log-odds.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import pad

from graphreg.data.encoding import Layout
from graphreg.model.predictor import Calibration
from graphreg.stats import Rows, Task
from graphreg.stats.cells import one_hot
from graphreg.stats.mixed_model import RandomEffects
from graphreg.stats.solvers import INTERCEPT_RIDGE, ridge_solution
from graphreg.tuning import DRIFT_RIDGE

FLAG = (DRIFT_RIDGE / INTERCEPT_RIDGE) ** 0.5  # the value of an environment's flag, which so gets the lighter ridge


@dataclass(frozen=True)
class Drift:
    """For each environment node, the intercepts of its values, of shape (values, outputs).

    With intercepts of 0, the rows would have the base rate that they have together.
    """

    task: Task
    intercepts: tuple[Tensor, ...]
    base: Tensor
    ordered: bool

    @classmethod
    def fit(cls, layout: Layout, rows: Rows, sizes: list[int], ordered: bool) -> Self:
        """Estimate the intercepts. `sizes` says how many values each node has."""
        center, scale = layout.scaling(rows.inputs)
        base = layout.task.constant(rows.label, rows.weight)
        if rows.offset is not None and rows.logged is not None:  # it stands in for the weights of a cut
            rows = replace(rows, weight=rows.logged)
        numbers = ((rows.inputs - center) / scale).index_fill_(1, torch.tensor(layout.coded, dtype=torch.int64), 0)
        categories = zip(rows.inputs[:, layout.coded].long().unbind(1), layout.encoding.levels.values(), strict=True)
        parts = [sparse.csr_array(torch.cat([numbers, numbers.abs()], 1).numpy())]  # with |x| as a feature too
        parts += [one_hot(codes.numpy(), levels) for codes, levels in categories]
        parts += [FLAG * one_hot(codes.numpy(), size) for codes, size in zip(rows.nodes, sizes, strict=True)]
        design, task = sparse.hstack(parts).tocsr(), layout.task
        weights, bias = ridge_solution(design, rows, task, DRIFT_RIDGE)
        shared = (torch.from_numpy(design[:, : -sum(sizes)] @ weights.T[: -sum(sizes)].numpy()) + bias).double()
        # The mean intercept would be no centre: that of an environment which lacks a class is all but infinite.
        shared += Calibration.fit(shared, rows, task, torch.ones(())).offset
        shared += 0 if rows.offset is None else rows.offset
        # Free intercepts served to find the slopes. Those of small environments would follow each row's own label.
        effects = RandomEffects(rows.nodes, rows.label, rows.weight, task, shared).effects()
        tables = (pad(own, (0, 0, 0, size - len(own))) for own, size in zip(effects, sizes, strict=True))
        return cls(task, tuple(tables), base, ordered)

    def undone(self, rows: Rows, to: Tensor | float = 0.0) -> Rows:
        """Return rows as they would be if every intercept were `to`."""
        intercept = torch.stack([table[codes] for table, codes in zip(self.intercepts, rows.nodes, strict=True)]).sum(0)
        moved = less_offset(rows, intercept - to, self.base + to, self.task)
        if self.task.continuous:
            return moved
        # Each environment counts by its effective share of rows, so one that lacks a class hardly counts.
        usual, own = self.task.probabilities(self.base[None] + to), self.task.probabilities(self.base + intercept)
        weight = moved.weight / (usual.square() / own).sum(1).float()
        return replace(rows, weight=weight, logged=None if rows.logged is None else rows.logged * weight / rows.weight)

    def in_use(self, rows: Rows) -> Tensor:
        """Return the intercept that a model of `rows` predicts with: their latest environment's, or else 0."""
        latest = self.intercepts[0][rows.nodes[0].max()]
        return latest if self.ordered else torch.zeros_like(latest)


def less_offset(rows: Rows, offset: Tensor, base: Tensor, task: Task) -> Rows:
    """Return rows as they would be without an offset, of shape (rows, outputs). `base` is the usual output."""
    if task.continuous:
        return replace(rows, label=rows.label - offset[:, 0])
    usual, own = task.probabilities(base[None])[0], task.probabilities(base + offset)
    return replace(rows, weight=rows.weight * (usual[rows.label] / own.gather(1, rows.label[:, None])[:, 0]).float())
