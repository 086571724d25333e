"""Finding a feature that is the label under another name."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata
from torch import Tensor

from graphreg.data.encoding import Layout
from graphreg.data.tables.spelling import shown
from graphreg.stats import Rows

MOST_ROWS = 5_000  # enough for a class of one row in a hundred
LEAST_CHANGES = 20  # where chance would give fewer, an honest column may give none
LEFT = 0.02  # of what chance gives; about one row in a hundred may then disagree
LEFT_IN_GROUPS = 5 * LEFT  # a label that varies more within groups is beyond what a column of the group can tell


def label_copies(layout: Layout, rows: Rows, group: Tensor | None = None) -> Iterator[str]:
    """Warn of each number or category such that, in rows sorted by it, the label hardly ever changes.

    Where the label belongs to a `group` of rows, such as a user's, each group counts once. Any column that describes
    the user would otherwise seem to give it away.
    """
    continuous = layout.task.continuous

    def steps(ordered: np.ndarray) -> np.ndarray:
        return np.square(np.diff(ordered)) if continuous else np.diff(ordered) != 0

    def changes(ordered: np.ndarray) -> float:
        return float(steps(ordered).sum())

    def labels(drawn: np.ndarray) -> np.ndarray:
        return np.asarray(rankdata(rows.label.numpy()[drawn])) if continuous else rows.label.numpy()[drawn]

    drawn = np.random.default_rng(0).permutation(len(rows))  # shuffled, so that ties lie in no order
    if group is not None:
        owner, label = group.numpy()[drawn], labels(drawn)
        order = np.argsort(owner, kind="stable")
        inside = steps(label[order])[np.diff(owner[order]) == 0]
        if len(inside) and inside.mean() <= LEFT_IN_GROUPS * steps(label).mean():
            drawn = drawn[np.sort(np.unique(owner, return_index=True)[1])]
    drawn = drawn[:MOST_ROWS]
    label = labels(drawn)
    if np.count_nonzero(np.diff(label)) < LEAST_CHANGES:
        return
    most = changes(np.sort(label)) + LEFT * changes(label)
    for name, where in layout.encoding.slices.items():
        if (own := layout.encoding[name]).scale or (own.known and not own.identifies):
            cells = rows.inputs[:, where].numpy()[drawn]
            if changes(label[np.lexsort(cells.T)]) <= most:
                yield (
                    f"the column {shown(name)} alone all but gives the label away. If it is a copy of the label, or is "
                    "only known after the choice, leave it out of the graph: the figures here would not hold in use."
                )
