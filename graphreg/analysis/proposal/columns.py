"""A column as a fit encodes it, and what it alone predicts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.encoding.kinds.base import ColumnEncoding
from graphreg.data.tables import Table
from graphreg.stats import Floats
from graphreg.stats.cells import one_hot
from graphreg.stats.solvers import out_of_fold_ridge

_MOST_KNOTS = 24  # each hour of the day gets its own
_DECILES = np.linspace(0, 1, 11)
_PRIOR_ROWS = 10  # what is learned of a value is shrunk as if by this many rows that say nothing
_MOST_COMPONENTS = 256  # of an array; bounds the cost of a regression on it
_WILD = 3  # in deviations; one row beyond it must not speak for an environment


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
            plain, design = 1.0 * (values[:, 0] == 0), one_hot(values[:, 0])
        elif self.own.scale:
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
