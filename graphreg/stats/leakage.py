"""Finding label leakage: a feature that is the label under another name."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from torch import Tensor

from graphreg.stats.arrays import Ints

MOST_ROWS = 5_000  # enough for a class of one row in a hundred
LEAST_CHANGES = 20  # where chance would give fewer, an honest column may give none
# Of the changes that chance gives. Two rows in a hundred may then have another class, or ranks correlate by 0.99.
LEFT_OF_CLASSES, LEFT_OF_RANKS = 0.08, 0.02
LEFT_IN_GROUPS = 0.1  # a label that varies more within groups is beyond what a column of the group can tell


def label_copies(columns: Mapping[str, Tensor], label: Tensor, group: Tensor | None = None) -> list[str]:
    """Name each column, of shape (rows, width), such that the label hardly ever changes in rows that are sorted by it.

    Where the label belongs to a `group` of rows, such as a user's, each group counts once. Any column that describes
    the user would otherwise seem to give it away.
    """
    continuous = label.is_floating_point()

    def steps(ordered: NDArray[Any]) -> NDArray[Any]:
        return np.square(np.diff(ordered)) if continuous else np.diff(ordered) != 0

    def labels(drawn: Ints) -> NDArray[Any]:
        return np.asarray(rankdata(label.numpy()[drawn])) if continuous else label.numpy()[drawn]

    drawn = np.random.default_rng(0).permutation(len(label))  # shuffled, so that ties lie in no order
    if group is not None:
        owner, values = group.numpy()[drawn], labels(drawn)
        order = np.argsort(owner, kind="stable")
        inside = steps(values[order])[np.diff(owner[order]) == 0]
        if len(inside) and inside.mean() <= LEFT_IN_GROUPS * steps(values).mean():
            drawn = drawn[np.sort(np.unique(owner, return_index=True)[1])]
    values = labels(drawn := drawn[:MOST_ROWS])
    if np.count_nonzero(np.diff(values)) < LEAST_CHANGES:
        return []
    most = steps(np.sort(values)).sum() + (LEFT_OF_RANKS if continuous else LEFT_OF_CLASSES) * steps(values).sum()
    return [name for name, cells in columns.items() if steps(values[np.lexsort(cells.numpy()[drawn].T)]).sum() <= most]
