"""Whether a change matters: put the column back as training had it, and see how far the predictions move."""

import numpy as np
import torch
from torch import Tensor

from graphreg.data.encoding.kinds.base import ColumnEncoding
from graphreg.data.tables import Table
from graphreg.model.model import Model
from graphreg.model.profile import ColumnProfile
from graphreg.stats import Floats

MATTERS = 0.005  # of a constant's loss: less is lost in the noise of a column's worth


def put_back(
    table: Table, own: ColumnEncoding, name: str, profile: ColumnProfile | None, values: Floats | None
) -> Table:
    """Give a column training's distribution, and keep the order of its `values`. Without those, the order is random."""
    order = np.lexsort([np.random.default_rng(0).random(len(table))] + ([] if values is None else [values]))
    restored = np.zeros(len(table)) if profile is None else profile.quantiles((np.argsort(order) + 0.5) / len(table))
    return table.with_column(name, own.cells_like(restored, None if values is None else table, name))


def cost(model: Model, right: Tensor, served: Tensor) -> float:
    """Return how much is lost by serving one output where another is right, as a share of a constant's loss."""
    task = model.label.task
    if task.continuous:
        return float((right - served).square().mean())
    base, true, given = map(task.probabilities, (torch.tensor([model.base_output]), right, served))
    lost = (torch.xlogy(true, true) - true * given.clamp_min(1e-9).log()).sum(1).mean()
    return max(0.0, float(lost / -torch.xlogy(base, base).sum()))
