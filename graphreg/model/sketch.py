"""Measuring how far a column's distribution has moved, in a way that needs no training row.

A *sketch* turns each cell into a few features, such that the absolute changes in their means add up to the distance
between two distributions: for a number the earth mover's distance in deviations, and for a category twice the share of
rows that changed their value. Means mix as rows do, so a new base rate is a new mixture of each class's means.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.stats import rankdata

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.tables import Table
from graphreg.data.tables.categories import categories

Values = NDArray[np.float64]
QUANTILES, CUTS = 101, slice(10, -1, 10)  # every percentile is kept, and the deciles cut a number into features
COMMON_VALUES = 24  # of a category, that get a feature each
FARTHEST = 1e6  # deviations, so that squares stay finite
LEAST_DIFFERENT = 20  # cells that must differ from the median to show a scale


class ColumnReader:
    """Reads each column of an encoding as one number a row, with NaN for a blank.

    A category gives its place among training's values, or -1 if it is new. An array gives the size of its cells.
    """

    def __init__(self, encoding: FeatureEncoding) -> None:
        saved = encoding.to_dict()
        self.encoding = encoding
        self.entries: dict[str, Mapping[str, Any]] = {entry["name"]: entry for entry in saved["columns"]}

    def kind(self, name: str) -> str:
        """Return the column's kind. Ids and codes count as a "category", and sentences as "text"."""
        kind = self.encoding.kinds[name]
        return "category" if kind in ("codes", "id", "id codes") else "text" if kind == "sentences" else kind

    def __call__(self, table: Table, name: str, column: str | None = None) -> Values:
        """Read a table's `column` as the model reads `name`. What the model would refuse raises `DataError`."""
        table, column, kind = table.following(self.encoding.conventions), column or name, self.kind(name)
        if (values := self.encoding[name].watched(table, column)) is not None:
            return values
        if kind == "category":
            found = categories(table, column, verbatim=True, limit=None)
            return np.where(found.codes < 0, np.nan, found.among(self.entries[name]["values"]))
        cells = self.encoding.select([name]).transform(table.select([column]).with_column(name, table.column(column)))
        return np.asarray(np.sqrt(np.square(cells, dtype=np.float64).mean(1)))


@dataclass(frozen=True)
class DistributionSketch:
    """A column's distribution in training.

    Attributes
    ----------
    points : sequence of float
        A number's percentiles, or the places of a category's commonest values.
    deviation : float or None
        None for a category.
    """

    points: Sequence[float]
    deviation: float | None

    @classmethod
    def of(cls, values: Values, category: bool) -> Self:
        """Fit a sketch to what a `ColumnReader` gave."""
        present = values[values >= 0] if category else values[~np.isnan(values)]
        if category:
            places, counts = np.unique(present, return_counts=True)
            return cls(places[np.argsort(-counts, kind="stable")[:COMMON_VALUES]].tolist(), None)
        points = np.quantile(present if len(present) else [0.0], np.linspace(0, 1, QUANTILES), method="nearest")
        tamed = present.clip(points[1], points[-2]) if points[1] < points[-2] else present
        unit = float(np.abs(tamed).max(initial=0)) or 1.0  # so that squares neither overflow nor vanish
        return cls(points.tolist(), float((tamed / unit).std() * unit if len(tamed) else 0) or 1.0)

    @property
    def median(self) -> float:
        return self.points[len(self.points) // 2]

    def __call__(self, values: Values) -> Values:
        """Return the features, of shape (rows, features). The last stands for a blank."""
        blank = np.isnan(values)
        if self.deviation is None:
            common = values[:, None] == np.array(self.points)
            return np.column_stack([common, ~(common.any(1) | blank), blank]).astype(np.float64)
        with np.errstate(over="ignore"):
            scores = (np.where(blank, 0, values - self.median) / self.deviation).clip(-FARTHEST, FARTHEST)
        edges = np.r_[-np.inf, (np.unique(self.points[CUTS]) - self.median) / self.deviation, np.inf]
        return np.column_stack([scores[:, None].clip(edges[:-1], edges[1:]), 2.0 * blank])


def chance(deviations: Values, rows: float) -> float:
    """Return the distance that so many rows rarely exceed by chance, given their features' deviations."""
    # The mean of a sum of absolute normal errors, and four times the most that its deviation can be.
    return float((0.8 * deviations.sum() + 2.4 * max(1.0, deviations.max())) / np.sqrt(rows))


def scale(values: Values) -> float | None:
    """Return the typical distance from the median, among the cells that differ from it; None if too few do."""
    present = values[~np.isnan(values)]
    apart = np.abs(present - np.quantile(present, 0.5, method="lower")) if len(present) else present
    return float(np.median(apart[apart > 0])) if np.count_nonzero(apart) >= LEAST_DIFFERENT else None


def correlations(columns: Sequence[Values]) -> Values:
    """Return the rank correlations of some numbers. A blank has the middle rank."""
    ranks = np.array([rankdata(values, nan_policy="omit") - ((~np.isnan(values)).sum() + 1) / 2 for values in columns])
    ranks = np.nan_to_num(ranks)
    ranks /= np.linalg.norm(ranks, axis=1, keepdims=True).clip(1e-9)
    return np.where(np.eye(len(ranks)), 1, ranks @ ranks.T)


def best_mixture(by_label: Sequence[Values], means: Sequence[Values]) -> Values:
    """Return the shares of the label's values that best explain some columns' means.

    Each of `by_label` has the shape (label's values, features). The columns' distances are summed, not their squares,
    so that one column that has moved is outvoted by the others.
    """
    known, seen = np.concatenate(by_label, 1).T, np.concatenate(means)
    owner, weight = np.repeat(np.arange(len(means)), list(map(len, means))), np.ones(len(seen))
    for _ in range(8):
        heavy = 100 * weight.max()  # holds the shares' sum at 1
        shares = nnls(np.r_[known * weight[:, None], np.full((1, known.shape[1]), heavy)], np.r_[seen * weight, heavy])[
            0
        ]
        shares /= shares.sum()
        weight = (np.bincount(owner, np.abs(known @ shares - seen)) + 0.02)[owner] ** -0.5
    return np.asarray(shares)
