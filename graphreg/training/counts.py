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
LEAST_COPIES = 20  # of a large count: the folds could not share fewer evenly
MOST_STEPS = 100  # between the two nearest counts of a table whose weights were rescaled


def uncounted(dataset: Dataset, sample_weight: ArrayLike, settings: Settings) -> Dataset:
    """Return the rows that a table of counts stands for, and any other table as it is.

    Where the counts cannot be told, or would make too many rows, each cell's rows stay together instead.
    """
    weight = np.broadcast_to(np.asarray(sample_weight, dtype=np.float64), dataset.source.rows)
    used = weight > 0
    if np.ptp(weight[used]) == 0 or not _labels_repel((cell := _cells(dataset))[used], dataset.values[used]):
        return dataset
    counts = _counts(weight, cell, np.zeros(len(cell)) if dataset.task.continuous else dataset.values)
    if counts is None or (times := _copies(counts)) is None:
        cells = Codes.of(torch.from_numpy(cell))
        group = cells if dataset.group is None else joined(cells, Codes.of(dataset.group))
        note = (
            "rows that differ only in their label were held out together, so an id that is in one such cell alone is "
            f"not learned. For that, give whole counts as the weights, in under {MOST_ROWS // LEAST_COPIES:,} rows."
        )
        return replace(dataset, group=group.values, notes=(note, *dataset.notes))
    table, each = as_table(dataset.source).take(np.repeat(np.arange(len(times)), times)), weight / times.clip(1)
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


def _counts(weight: Floats, cell: Ints, label: ArrayLike) -> Floats | None:
    """Return how many observations each row stands for, if the weights tell. Shares of a cell do not."""
    if np.array_equal(weight, weight.round()):
        return weight
    totals, counts = np.bincount(cell, weight), np.zeros(len(weight))
    if np.allclose(totals[totals > 0], 1, atol=0.02):
        return None
    for rows in (label == each for each in np.unique(label)):  # each class may have a weight of its own
        if (unit := _unit(weight[rows])) is None:
            return np.ceil(weight) if np.median(totals) >= LEAST_COPIES else None
        counts[rows] = (weight[rows] / unit).round()
    return counts


def _unit(weight: Floats) -> float | None:
    """Return the largest number of which all weights are multiples, up to rounding."""
    values = np.unique(np.append(weight, 0))
    steps = np.diff(values)
    if not len(steps := steps[steps > 1e-5 * values[1:]]):
        return 1.0
    for rough in steps.min() / np.arange(1, MOST_STEPS + 1):
        unit = values[-1] / (values[-1] / rough).round()
        if np.allclose(values / unit, (values / unit).round(), rtol=0, atol=0.01):
            return float(unit)
    return None


def _copies(counts: Floats) -> Ints | None:
    """Cap the counts so that they make `MOST_ROWS`. Return None if that leaves the large ones too few copies."""
    cap = bisect(range(1, MOST_ROWS), MOST_ROWS, key=lambda most: counts.clip(max=most).sum())
    return counts.clip(max=cap).astype(np.int64) if cap >= LEAST_COPIES else None
