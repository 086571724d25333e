"""Removing from features all that some given variables predict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphreg.independence.variables import Floats, Ints, Variable, indicators, narrowed
from graphreg.strata import exact_strata

MAX_LINEAR_TERMS = 512


@dataclass(frozen=True, eq=False)
class _Stratum:
    rows: Ints
    linear: Floats  # orthonormal columns, centred
    basis: Floats  # those, and then the curved terms


class Regression:
    """Least squares on the given variables: a fit of its own in each stratum of the discrete ones.

    Given discrete variables alone it is exact. The others enter through splines, products and random features,
    whose number grows with the root of the rows.

    Attributes
    ----------
    freedom : ndarray
        One minus each row's leverage: the share of its noise that its residual keeps.
    """

    def __init__(self, given: Variable) -> None:
        rows, width = given.continuous.shape
        self._strata, rest = exact_strata(given.discrete, rows / (20 + 10 * width) if width else rows / 5)
        if rest and not width:
            self._strata, rest = exact_strata(given.discrete, rows / (20 + 10 * given.discrete.shape[1]))
        too_wide = width + given.discrete[:, rest].max(axis=0, initial=0).sum() > MAX_LINEAR_TERMS
        self._terms = np.hstack([given.continuous, indicators(given.discrete[:, [] if too_wide else rest])])
        self._counts = np.bincount(self._strata)
        self._order = np.argsort(self._strata, kind="stable")
        self._starts = np.cumsum(self._counts) - self._counts
        self._fits: list[_Stratum] = []
        self.freedom: Floats = 1 - 1 / self._counts[self._strata]
        if not given.lossless or too_wide:
            self.freedom[:] = 0
        elif self._terms.shape[1]:
            for members in np.split(self._order, self._starts[1:]):
                linear = _orthonormal(self._terms[members])
                basis = np.hstack([linear, _orthonormal(_curved_terms(self._terms[members], width), linear)])
                self._fits.append(_Stratum(members, linear, basis))
                self.freedom[members] -= (basis**2).sum(axis=1)

    def residuals(self, features: Floats, *, guide: Floats | None = None) -> Floats:
        """Return what is left of `features`.

        The fit also bends along the linear predictions of `guide`, so that a curved function of a weighted sum,
        such as a logistic choice, is removed even where there are too many terms to model every curve.
        """
        means = np.add.reduceat(features[self._order], self._starts, axis=0) / self._counts[:, None]
        left: Floats = features - means[self._strata]
        for fit in self._fits:
            part = left[fit.rows]
            part -= fit.basis @ (fit.basis.T @ part)
            if guide is not None and fit.linear.shape[1] > 1 and len(part) > 100 + 2 * fit.basis.shape[1]:
                directions = np.linalg.svd(fit.linear.T @ guide[fit.rows], full_matrices=False)[0][:, :3]
                knots = 4 if len(part) < 1000 else 10
                bends = _orthonormal(_hinges(fit.linear @ directions, knots), fit.basis)
                part -= bends @ (bends.T @ part)
            left[fit.rows] = part
        return left

    @cached_property
    def weights(self) -> Floats:
        """Functions of the given variables, the constant among them, along which a dependence may change sign."""
        rows = len(self._strata)
        largest = np.argsort(-self._counts, kind="stable")[: min(64, rows // 40)]
        terms = np.clip(narrowed(self._terms, min(32, max(1, rows // 40))), -2, 2)
        varying = _orthonormal(np.hstack([self._strata[:, None] == largest, terms]))
        return np.hstack([np.ones((rows, 1)), varying * np.sqrt(rows)])


def products(features: Floats, limit: int) -> Floats:
    """Multiply pairs of different columns: all of them, or a fixed random choice of `limit`."""
    first, second = np.triu_indices(features.shape[1], 1)
    chosen = np.random.default_rng(0).permutation(len(first))[: max(limit, 0)]
    return features[:, first[chosen]] * features[:, second[chosen]]


def _curved_terms(terms: Floats, continuous: int) -> Floats:
    """Expand terms, of which the first `continuous` are not indicators."""
    rows, width = terms.shape
    budget = int(min(rows / 6, 2.5 * np.sqrt(rows), 300))
    smooth = terms[:, :continuous]
    knots = min(20, budget // (max(continuous, 1) * (1 if width == 1 else 3)))
    parts = [_hinges(smooth, knots), smooth[:, : budget // 3] ** 2]
    parts.append(products(terms, budget - sum(part.shape[1] for part in parts)))
    spare = min(budget - sum(part.shape[1] for part in parts), 60 * width)
    if continuous and width > 1 and spare > 0:
        rng = np.random.default_rng(0)
        frequencies = rng.standard_normal((width, spare)) * rng.uniform(0.5, 2.5, spare) / np.sqrt(width)
        phases = (terms @ frequencies).astype(np.float32) + rng.standard_normal(spare, dtype=np.float32)
        parts += [np.cos(phases[:, ::2]), np.maximum(phases[:, 1::2], 0)]
    return np.hstack(parts)


def _hinges(values: Floats, knots: int) -> Floats:
    """Linear splines of each column. The knots crowd towards its ends, where a straight line errs the most."""
    levels = (1 - np.cos(np.pi * np.arange(1, knots + 1) / (knots + 1))) / 2
    if not values.shape[1] or not knots:
        return values[:, :0]
    return np.hstack([np.maximum(values - knot, 0) for knot in np.quantile(values, levels, axis=0)])


def _orthonormal(terms: Floats, others: Floats | None = None) -> Floats:
    """Return an orthonormal basis for what `terms` add to the constant and to the orthonormal `others`."""
    terms = terms - terms.mean(axis=0)
    lengths = np.linalg.norm(terms, axis=0)
    terms = terms[:, lengths > 1e-9] / lengths[lengths > 1e-9]
    if others is not None:
        terms -= others @ (others.T @ terms)
    variances, directions = np.linalg.eigh(terms.T @ terms)
    kept = variances > 1e-8
    return np.asarray(terms @ (directions[:, kept] / np.sqrt(variances[kept])))
