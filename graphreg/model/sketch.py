"""Measuring how far a column's distribution has moved, in a way that needs no training row.

A *sketch* turns each cell into a few features, such that the absolute changes in their means add up to the distance
between two distributions: for a number the earth mover's distance in deviations, and for a category twice the share of
rows that changed their value. Means mix as rows do, so a new base rate is a new mixture of each class's means.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from graphreg.model.removed_features import FARTHEST
from graphreg.stats import Floats
from graphreg.stats.independence.variables import ranks

QUANTILES, CUTS = 101, slice(10, -1, 10)  # every percentile is kept, and the deciles cut a number into features
COMMON_VALUES = 24  # of a category, that get a feature each
LEAST_DIFFERENT = 20  # cells that must differ from the median to show a scale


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
    def of(cls, values: Floats, category: bool) -> Self:
        """Fit a sketch to a column's `watched` numbers."""
        present = values[values >= 0] if category else values[~np.isnan(values)]
        if category:
            places, counts = np.unique(present, return_counts=True)
            return cls(places[np.argsort(-counts, kind="stable")[:COMMON_VALUES]].tolist(), None)
        points = np.quantile(present if len(present) else [0.0], np.linspace(0, 1, QUANTILES), method="nearest")
        tamed = present.clip(points[1], points[-2]) if points[1] < points[-2] else present
        unit = float(np.abs(tamed).max(initial=0)) or 1.0  # so that squares neither overflow nor vanish
        deviation = float((tamed / unit).std() * unit if len(tamed) else 0) or 1.0
        # A percentile is some row's own number, so it is rounded, to between a tenth and a hundredth of a deviation.
        digits = 1 - math.floor(math.log10(deviation))
        return cls([round(point, digits) for point in points.tolist()], deviation)

    @property
    def median(self) -> float:
        return self.points[len(self.points) // 2]

    def is_outside(self, values: Floats) -> NDArray[np.bool_]:
        """Mark the numbers that lie beyond training's range by more than its rounding."""
        margin = (self.deviation or 0) / 20
        return (values < self.points[0] - margin) | (values > self.points[-1] + margin)

    def __call__(self, values: Floats) -> Floats:
        """Return the features, of shape (rows, features). The last stands for a blank."""
        blank = np.isnan(values)
        if self.deviation is None:
            common = values[:, None] == np.array(self.points)
            return np.column_stack([common, ~(common.any(1) | blank), blank]).astype(np.float64)
        with np.errstate(over="ignore"):
            scores = (np.where(blank, 0, values - self.median) / self.deviation).clip(-FARTHEST, FARTHEST)
        edges = np.r_[-np.inf, (np.unique(self.points[CUTS]) - self.median) / self.deviation, np.inf]
        return np.column_stack([scores[:, None].clip(edges[:-1], edges[1:]), 2.0 * blank])


def chance(deviations: Floats, rows: float) -> float:
    """Return the distance that so many rows rarely exceed by chance, given their features' deviations."""
    # The mean of a sum of absolute normal errors, and four times the most that its deviation can be.
    return float((0.8 * deviations.sum() + 2.4 * max(1.0, deviations.max())) / np.sqrt(rows))


def scale(values: Floats) -> float | None:
    """Return the typical distance from the median, among the cells that differ from it; None if too few do."""
    present = values[~np.isnan(values)]
    apart = np.abs(present - np.quantile(present, 0.5, method="lower")) if len(present) else present
    return float(f"{np.median(apart[apart > 0]):.3g}") if np.count_nonzero(apart) >= LEAST_DIFFERENT else None


def correlations(columns: Sequence[Floats]) -> Floats:
    """Return the rank correlations of some numbers. A blank has the middle rank."""
    scores = np.zeros((len(columns), len(columns[0])))
    for own, values in zip(scores, columns, strict=True):
        own[~np.isnan(values)] = ranks(values[~np.isnan(values)]) - 0.5
    scores /= np.linalg.norm(scores, axis=1, keepdims=True).clip(1e-9)
    return np.where(np.eye(len(scores)), 1, scores @ scores.T)


def best_mixture(by_label: Sequence[Floats], means: Sequence[Floats]) -> Floats:
    """Return the shares of the label's values that best explain some columns' means.

    Each of `by_label` has the shape (label's values, features). The columns' distances are summed, not their squares,
    so that one column that has moved is outvoted by the others.
    """
    known, seen = np.concatenate(by_label, 1).T, np.concatenate(means)
    owner, weight = np.repeat(np.arange(len(means)), list(map(len, means))), np.ones(len(seen))
    for _ in range(8):
        heavy = 100 * weight.max()  # holds the shares' sum at 1
        design = np.r_[known * weight[:, None], np.full((1, known.shape[1]), heavy)]
        shares = nnls(design, np.r_[seen * weight, heavy])[0]
        shares /= shares.sum()
        weight = (np.bincount(owner, np.abs(known @ shares - seen)) + 0.02)[owner] ** -0.5
    return shares
