"""A table of counts: one row for each cell and class, with how often it occurred as its weight.

Such rows are no independent draws. Hold out the row of a cell's clicks, and what is left says that the cell had none,
so all that is learned out of fold would run against the label. The counts are turned back into rows instead.
"""

import numpy as np
from numpy.typing import ArrayLike

from graphreg.data.identity import row_hashes
from graphreg.stats.arrays import Floats, Ints
from graphreg.training.dataset import Dataset
from graphreg.tuning import standard_errors

MOST_ROWS = 500_000  # beyond so many, each new row stands for several


def uncounted(dataset: Dataset, sample_weight: ArrayLike) -> tuple[Ints, Floats] | None:
    """Return the positions of the rows that a table of counts stands for, and their weights; None for any other."""
    weight = np.broadcast_to(np.asarray(sample_weight, dtype=np.float64), dataset.source.rows)
    if dataset.task.continuous or weight.max() < 2 or not _classes_repel(dataset, weight > 0):
        return None
    times = np.ceil(weight * min(1, MOST_ROWS / weight.sum())).astype(np.int64)
    return np.repeat(np.arange(len(weight)), times), np.repeat(weight / times.clip(1), times)


def _classes_repel(dataset: Dataset, used: np.ndarray) -> bool:
    """Tell whether rows that are alike in all else agree in their label less often than any two rows do."""
    labels = {column for member in dataset.members.values() for column in member.binding[member.objective.label]}
    columns = {column for member in dataset.members.values() for own in member.binding.values() for column in own}
    cell, label = (
        np.unique(row_hashes(dataset.source, sorted(columns - labels))[used], return_inverse=True)[1],
        dataset.values[used],
    )
    sizes = np.bincount(cell), np.unique(cell * dataset.task.classes + label, return_counts=True)[1]
    pairs, agreeing = (float(each @ (each - 1)) / 2 for each in sizes)
    chance = float(np.square(np.bincount(label) / len(label)).sum())
    return bool(agreeing < pairs * chance - standard_errors() * np.sqrt(pairs * chance * (1 - chance)))
