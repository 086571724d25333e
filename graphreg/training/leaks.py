"""Finding a feature that is the label under another name."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from graphreg.encoding import Layout, Rows
from graphreg.tables.spelling import shown

MOST_ROWS = 5_000  # enough for a class of one row in a hundred
LEAST_CHANGES = 20  # where chance would give fewer, an honest column may give none
LEFT = 0.02  # of what chance gives; about one row in a hundred may then disagree


def label_copies(layout: Layout, rows: Rows) -> Iterator[str]:
    """Warn of each number or category such that, in rows sorted by it, the label hardly ever changes."""
    drawn = np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS]  # shuffled, so that ties lie in no order
    label, continuous = rows.label.numpy()[drawn], layout.task.continuous
    label = rankdata(label) if continuous else label

    def changes(ordered: np.ndarray) -> float:
        steps = np.diff(ordered)
        return float(np.square(steps).sum() if continuous else np.count_nonzero(steps))

    if np.count_nonzero(np.diff(label)) < LEAST_CHANGES:
        return
    most = changes(np.sort(label)) + LEFT * changes(label)
    for name, where in layout.encoding.slices.items():
        if layout.encoding.kinds[name] in ("number", "codes", "category"):
            cells = rows.inputs[:, where].numpy()[drawn]
            if changes(label[np.lexsort(cells.T)]) <= most:
                yield (
                    f"the column {shown(name)} alone all but gives the label away. If it is a copy of the label, or is "
                    "only known after the choice, leave it out of the graph: the figures here would not hold in use."
                )
