"""A column as a fit encodes it: what it alone predicts, and why it may be no feature at all."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.encoding.kinds.base import ColumnEncoding
from graphreg.data.encoding.kinds.ids import read_ids
from graphreg.data.tables import Source, Table
from graphreg.stats import Floats
from graphreg.stats.cells import centered
from graphreg.stats.solvers import out_of_fold_means, out_of_fold_ridge
from graphreg.training.dataset import Dataset

_MOST_KNOTS = 24  # each hour of the day gets its own
_DECILES = np.linspace(0, 1, 11)
_PRIOR_ROWS = 10  # what is learned of a value is shrunk as if by this many rows that say nothing
_MOST_COMPONENTS = 256  # of an array; bounds the cost of a regression on it
_WILD = 3  # in deviations; one row beyond it must not speak for an environment
_FEW_ROWS = 30  # in fewer, any column may look like an id or a copy
_NEARLY_ALL = 0.95
_SURE_REPEATS = 10  # where chance would repeat a value this often, to have no repeat is no chance
_COUNTED_ROWS = 1_000_000  # in so many, the ids of even a large log recur


@dataclass(frozen=True, eq=False)
class Reading:
    """One column's kind and encoding, and its rows' inputs. An id is coded as a category."""

    kind: str
    encoding: FeatureEncoding
    inputs: Tensor

    @classmethod
    def of(cls, table: Table, name: str, kind: str) -> Self:
        """Read a column, and raise the `DataError` that a fit would."""
        encoding = FeatureEncoding.fit(table, {name: kind}, coded=True)
        return cls(kind, encoding, torch.from_numpy(encoding.transform(table)))

    @property
    def own(self) -> ColumnEncoding:
        return self.encoding[self.encoding.columns[0]]

    def scores(self, targets: Floats, fold: Tensor) -> Floats:
        """Return a plain number for each row, and then out-of-fold predictions of targets of shape (rows, count).

        The first is the number itself, the flag of the commonest category, or the first principal component.
        """
        values = self.inputs.double().numpy()
        if self.own.levels:
            codes = values[:, 0].astype(np.int64)
            return np.c_[codes == 0, out_of_fold_means(codes, targets, fold, _PRIOR_ROWS)]
        if self.own.scale:
            plain, design = values[:, 0].clip(-_WILD, _WILD), np.c_[_splines(values[:, 0]), values[:, 1:]]
        else:
            count = min(_MOST_COMPONENTS, values.shape[1], max(1, len(values) // _PRIOR_ROWS))
            left, sizes, _ = randomized_svd(values - values.mean(0), count, n_iter=1, random_state=0)
            design = left * sizes / ((left * sizes).std() or 1)
            plain = design[:, 0]
        return np.c_[plain, out_of_fold_ridge(design, targets, fold, _PRIOR_ROWS)]


def _splines(values: Floats) -> Floats:
    """Share each row between the two nearest knots."""
    if len(knots := np.unique(values)) > _MOST_KNOTS:
        knots = np.unique(np.quantile(values, _DECILES, method="nearest"))
    return (1 - np.abs(np.interp(values, knots, np.arange(len(knots)))[:, None] - np.arange(len(knots)))).clip(0)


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
