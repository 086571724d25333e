"""Why a column should be no feature at all."""

import numpy as np

from graphreg.analysis.proposal.columns import Reading
from graphreg.data.encoding.kinds.ids import read_ids
from graphreg.data.tables import Source, Table
from graphreg.stats import Floats
from graphreg.stats.cells import centered
from graphreg.training.dataset import Dataset

_FEW_ROWS = 30  # in fewer, any column may look like an id or a copy
_NEARLY_ALL = 0.95
_SURE_REPEATS = 10  # where chance would repeat a value this often, to have no repeat is no chance
_COUNTED_ROWS = 1_000_000  # in so many, the ids of even a large log recur


def flaw(column: Reading, table: Table, dataset: Dataset, source: Source) -> str | None:
    """Say why a column can tell nothing of new rows, if it cannot. `table` is the dataset's, drawn from `source`."""
    name, own = column.encoding.columns[0], column.own
    if not own.varies:
        return "it has one value"
    if not (own.scale or own.known):
        return None
    present = ~np.isnan(values := column.encoding.watched(table, name))
    if present.sum() < _FEW_ROWS:
        return None
    values, environment = values[present], dataset.environment.numpy()[present]
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if own.scale:
        if sizes.max() == 1 and not (values % 1).any() and _counts_rows(values):
            return "it numbers the rows, like an id or a time"
        return "it is a copy of the environment" if present.all() and np.array_equal(codes, environment) else None
    # A small sample of a large log has each user once, and the users of the latest period come back in the next.
    whole = read_ids(source.sample(_COUNTED_ROWS, 0, [name]), name)[1] if column.kind == "id" else codes
    if (np.bincount(whole)[whole] == 1).mean() > _NEARLY_ALL:
        return (
            "it looks like an id that is new in every row"
            if column.kind == "id"
            else "it looks like an id or free text"
        )
    if column.kind == "id" and (dataset.ordered or len(whole) > len(table)):
        return None
    if len(dataset.environments) > 1 and (centered(environment, codes) == 0).mean() > _NEARLY_ALL:
        return "each of its values belongs to one environment, so none would recur in a new one"
    return None


def _counts_rows(values: Floats) -> bool:
    """Tell whether distinct whole numbers are in order, or too closely packed to be distinct by chance."""
    steps = np.sign(np.diff(values))
    return bool(steps.min() == steps.max() or len(values) ** 2 / 2 > _SURE_REPEATS * np.ptp(values))
