"""A table of counts: one row for each cell and label, with how often it occurred as its weight.

Such rows are no independent draws. Hold out the row of a cell's clicks, and what is left says that the cell had none,
so all that is learned out of fold would run against the label. The counts are turned back into rows instead.
"""

from bisect import bisect
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import ArrayLike

from graphreg.data.identity import row_hashes
from graphreg.data.tables import as_table, open_source
from graphreg.settings import Settings
from graphreg.stats import Codes
from graphreg.stats.arrays import Floats, Ints
from graphreg.stats.repeats import joined
from graphreg.training.dataset import Dataset
from graphreg.tuning import standard_errors

MOST_ROWS = 500_000  # beyond so many, a row of the largest counts stands for several
MOST_STEPS = 100  # between the two nearest counts of a table whose weights were rescaled


def uncounted(dataset: Dataset, sample_weight: ArrayLike, settings: Settings) -> Dataset:
    """Return the rows that a table of counts stands for, and any other table as it is.

    Where the weights are shares of unknown counts, each cell's rows stay together instead.
    """
    weight = np.broadcast_to(np.asarray(sample_weight, dtype=np.float64), dataset.source.rows)
    used = weight > 0
    if np.ptp(weight[used]) == 0 or not _labels_repel((cell := _cells(dataset))[used], dataset.values[used]):
        return dataset
    if (counts := _as_counts(weight)) is None:
        cells = Codes.of(torch.from_numpy(cell))
        group = cells if dataset.group is None else joined(cells, Codes.of(dataset.group))
        note = (
            "the weights share each cell out among its labels, and are no counts, so a cell's rows were held out "
            "together. An id that is in one cell alone can only be learned from the counts themselves."
        )
        return replace(dataset, group=group.values, notes=(note, *dataset.notes))
    most = bisect(range(1, MOST_ROWS), MOST_ROWS, key=lambda most: counts.clip(max=most).sum())
    times = counts.clip(max=max(most, min(counts.max(), MOST_STEPS))).astype(np.int64)
    table, each = as_table(dataset.source).take(np.repeat(np.arange(len(times)), times)), counts / times.clip(1)
    rows = Dataset.read(dataset.graphs, open_source(table), dataset.routing, settings, np.repeat(each, times))
    note = f"the weights of the {len(weight):,} rows were taken for counts, and the rows repeated."
    # A row that stands for many must weigh as much against the priors as they would.
    return replace(rows, weight=rows.weight * float(counts.sum() / times.sum()), notes=(note, *rows.notes))


def _cells(dataset: Dataset) -> Ints:
    """Give one code to the rows that are alike in all that the graphs name, but for the label."""
    labels = {column for member in dataset.members.values() for column in member.binding[member.objective.label]}
    columns = {column for member in dataset.members.values() for own in member.binding.values() for column in own}
    return np.unique(row_hashes(dataset.source, sorted(columns - labels)), return_inverse=True)[1]


def _labels_repel(cell: Ints, values: ArrayLike) -> bool:
    """Tell whether the rows of a cell agree in their label less often than any two rows do."""
    label = np.unique(values, return_inverse=True)[1]
    labels = int(label.max()) + 1
    sizes = [np.unique(codes, return_counts=True)[1] for codes in (cell, cell * labels + label, label)]
    pairs, agreeing, alike = (float(each @ (each - 1)) for each in sizes)
    chance = alike / max(1, len(label) * (len(label) - 1))
    # A few cells are too few for a test, but show it by having each label just once.
    complete = alike > 0 and not agreeing and len(label) == len(sizes[0]) * labels
    return complete or agreeing < pairs * chance - standard_errors() * np.sqrt(2 * pairs * chance * (1 - chance))


def _as_counts(weight: Floats) -> Floats | None:
    """Return the whole numbers that some weights are, or else are in proportion to; None if there are none."""
    step = np.diff(values := np.unique(np.append(weight, 0))).min()
    for unit in (1, *step / np.arange(1, MOST_STEPS + 1)):
        counts = values / unit
        if np.allclose(counts, counts.round(), rtol=0, atol=1e-3) and counts[1] > 0.5 and counts[-1] < 1e12:
            return (weight / unit).round()
    return None
