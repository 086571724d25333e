"""Whether a change matters: put the column back as training had it, and see how far the predictions move."""

import numpy as np
import torch
from torch import Tensor

from graphreg.data.tables import Table
from graphreg.model.model import Model
from graphreg.model.profile import ColumnProfile
from graphreg.model.sketch import ColumnReader, Values

MATTERS = 0.005  # of a constant's loss: less is lost in the noise of a column's worth


def put_back(
    table: Table, reader: ColumnReader, name: str, profile: ColumnProfile | None, values: Values | None
) -> Table:
    """Give a column training's distribution, and keep its rows' order. Without `values`, the order is random."""
    entry, generator = reader.entries[name], np.random.default_rng(0)
    if reader.kind(name) in ("time", "tags", "text"):  # a profile cannot make up such cells, so they are left blank
        return table.with_column(name, np.full(len(table), ""))
    if profile is None:
        return table.with_column(name, np.zeros((len(table), *entry.get("shape", ()))))
    order = np.lexsort([generator.random(len(table))] + ([] if values is None else [values]))
    rank, points = (np.argsort(order) + 0.5) / len(table), np.array(profile.gauge.points)
    if profile.gauge.deviation is None:
        # The rare values are pooled, so the common ones stand in for them.
        shares = np.array(profile.means[: len(points)] or np.ones(len(points)))[points.argsort()]
        places = np.sort(points)[np.searchsorted(shares.cumsum() / shares.sum(), rank)].astype(int)
        return table.with_column(name, np.array(entry["values"], dtype=object)[places])
    filled = 1 - (profile.means[-1] / 2 if profile.means else 0)
    inner = points[1:-1]  # without the two extremes, which are rarer than the other percentiles
    restored = np.append(inner, np.nan)[(len(inner) * np.minimum(1, rank / max(filled, 1e-9))).astype(int)]
    if reader.kind(name) != "array":
        return table.with_column(name, restored)
    cells = np.ones((len(table), *entry["shape"])) if values is None else table.column(name).cells
    factor = restored if values is None else restored / np.where(values, values, 1)
    return table.with_column(name, cells * factor.reshape(-1, *[1] * len(entry["shape"])))


def cost(model: Model, right: Tensor, served: Tensor) -> float:
    """Return how much is lost by serving one output where another is right, as a share of a constant's loss."""
    task = model.label.task
    if task.continuous:
        return float((right - served).square().mean())
    base, true, given = map(task.probabilities, (torch.tensor([model.base_output]), right, served))
    lost = (torch.xlogy(true, true) - true * given.clamp_min(1e-9).log()).sum(1).mean()
    return max(0.0, float(lost / -torch.xlogy(base, base).sum()))
