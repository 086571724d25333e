"""A table's column in the forms that a proposal needs."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.utils.extmath import randomized_svd

from graphreg.analysis.proposal.groups import Codes, indicators
from graphreg.data.encoding import FeatureEncoding
from graphreg.data.encoding.kinds.ids import read_ids
from graphreg.data.schema import infer_schema
from graphreg.data.tables import Table, numbers
from graphreg.data.tables.categories import categories
from graphreg.stats import Floats

_MOST_KNOTS = 24  # each hour of the day gets its own
_DECILES = np.linspace(0, 1, 11)
_PRIOR_ROWS = 10  # what is learned of a value is shrunk as if by this many rows that say nothing
_LEVEL_ROWS = 100  # with fewer, the noise in an id's fitted effect passes for a move of it
_MOST_COMPONENTS = 256  # of an array; bounds the cost of a regression on it
_WILD = 3  # in deviations; one row beyond it must not speak for an environment


@dataclass(frozen=True, eq=False)
class Reading:
    """One column.

    Attributes
    ----------
    codes : ndarray of shape (rows,)
        One for each distinct cell, with 0 for a missing one.
    values : ndarray of shape (rows,)
        The number, or NaN. For a category, whether it is the commonest one; for an array, its first component.
    components : ndarray of shape (rows, count), or None
        An array's leading principal components.
    levels : ndarray of shape (rows,), or None
        A category's codes, for comparing its values one by one. Rare ids share a code.
    """

    kind: Literal["number", "category", "array"]
    codes: Codes
    values: Floats
    components: Floats | None = None
    levels: Codes | None = None

    @classmethod
    def of(cls, table: Table, name: str) -> "Reading":
        """Read a column as a fit would, and raise the `DataError` that it would."""
        if (kind := infer_schema(table, [name])[name]) == "id":
            ids, codes = read_ids(table, name)
            common = np.where(np.bincount(codes)[codes] < _LEVEL_ROWS, 0, codes + 1)
            filled = np.where(codes == (*ids, "").index(""), 0, codes + 1)
            return cls("category", filled, 1.0 * (codes == 0), levels=common)
        if kind not in ("number", "category"):
            cells = FeatureEncoding.fit(table, {name: kind}).transform(table)
            codes = np.unique(cells @ np.random.default_rng(0).random(cells.shape[1]), return_inverse=True)[1]
            components = _components(cells.astype(np.float64))
            return cls("array", codes + 1, components[:, 0], components)
        if kind == "number":
            values = numbers(table, name)
            codes = np.where(np.isnan(values), 0, np.unique(values, return_inverse=True)[1] + 1)
            return cls("number", codes, values)
        codes = categories(table, name).codes + 1
        return cls("category", codes, 1.0 * (codes == np.bincount(codes).argmax()), levels=codes)

    @property
    def standardized(self) -> Floats:
        """The values in deviations from their mean, with 0 for a missing one."""
        scaled = self.values / (np.nanmax(np.abs(self.values)) or 1)
        return np.nan_to_num((scaled - np.nanmean(scaled)) / (np.nanstd(scaled) or 1))

    @property
    def plain(self) -> Floats:
        """The standardized values, without wild ones."""
        return self.standardized.clip(-_WILD, _WILD)

    def predictions(self, targets: Floats, fold: Codes) -> Floats:
        """Predict targets of shape (rows, count) from this column alone, each fold from the rows of the others."""
        predicted = np.zeros(targets.shape)
        if self.kind == "category":
            basis = indicators(self.codes)
        else:
            basis = _ramps(self.values) if self.components is None else self.components
        for held in (fold == at for at in np.unique(fold)):
            moments = basis.T @ (targets * ~held[:, None])
            if self.kind == "category":
                weights = moments / (basis.T @ ~held + _PRIOR_ROWS)[:, None]
            else:
                known = basis[~held]
                weights = np.linalg.solve(known.T @ known + _PRIOR_ROWS * np.eye(len(moments)), moments)
            fitted = basis @ weights
            predicted[held] = fitted[held] - fitted.mean(0)
        return predicted


def _ramps(values: Floats) -> Floats:
    """Share each row between the two nearest knots, with a term of its own for a missing number."""
    missing = np.isnan(values)
    knots = np.unique(values[~missing])
    if len(knots) > _MOST_KNOTS:
        knots = np.unique(np.quantile(values[~missing], _DECILES, method="nearest"))
    place = np.where(missing, len(knots), np.interp(values, knots, np.arange(len(knots))))
    return (1 - np.abs(place[:, None] - np.arange(len(knots) + 1))).clip(0)


def _components(cells: Floats) -> Floats:
    """Return an array's leading principal components, of unit variance on average."""
    count = min(_MOST_COMPONENTS, cells.shape[1], max(1, len(cells) // _PRIOR_ROWS))
    left, sizes, _ = randomized_svd(cells - cells.mean(0), count, n_iter=1, random_state=0)
    return left * sizes / ((left * sizes).std() or 1)
