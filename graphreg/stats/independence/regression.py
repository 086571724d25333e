"""Removing from features all that some given variables predict."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from graphreg.stats.arrays import Floats, Ints
from graphreg.stats.independence.variables import Levels, Variable, indicators, narrowed
from graphreg.stats.strata import exact_strata

MAX_LINEAR_TERMS = 512
#: What is left of a feature that the given all but determines is mostly the fit's own error, so it is not blown up.
LEAST_VARIANCE = 0.02


class Stratum(NamedTuple):
    """The terms of one stratum's fit."""

    rows: Ints
    linear: Floats  # orthonormal columns, centred
    basis: Floats  # those, and then the curved terms


class Fit(NamedTuple):
    """A regression made to suit some features: what it leaves, each row's weight, and how many terms it added.

    A feature's residual counts in full if it holds `least_variance` of it, or more.
    """

    residuals: Callable[[Floats], Floats]
    trust: Floats | float = 1.0
    added: int = 0
    least_variance: float = LEAST_VARIANCE


class Regression:
    """Least squares on the given variables: a fit of its own in each stratum of the discrete ones.

    Given discrete variables alone it is exact. The others enter through splines, products and random features,
    whose number grows with the root of the rows. There are no more than `most` strata.

    Attributes
    ----------
    freedom : ndarray
        One minus each row's leverage: the share of its noise that its residual keeps.
    strata : ndarray
        Each row's.
    terms : ndarray
        The given variables that the strata leave open.
    fits : list of Stratum
        Empty where there are no such terms.
    """

    def __init__(self, given: Variable, most: float = np.inf) -> None:
        rows, width = given.continuous.shape
        self.strata, rest = exact_strata(given.discrete, min(most, rows / (20 + 10 * width) if width else rows / 5))
        if rest and not width:
            self.strata, rest = exact_strata(given.discrete, min(most, rows / (20 + 10 * given.discrete.shape[1])))
        too_wide = width + given.discrete[:, rest].max(axis=0, initial=0).sum() > MAX_LINEAR_TERMS
        self.terms = np.hstack([given.continuous, indicators(given.discrete[:, [] if too_wide else rest])])
        self._levels, self._counts = Levels(self.strata), np.bincount(self.strata)
        self.fits: list[Stratum] = []
        self.freedom: Floats = 1 - 1 / self._counts[self.strata]
        if not given.lossless or too_wide:
            self.freedom[:] = 0
        elif self.terms.shape[1]:
            for members in np.split(np.argsort(self.strata, kind="stable"), np.cumsum(self._counts)[:-1]):
                linear = orthonormal(self.terms[members])
                basis = np.hstack([linear, orthonormal(_curved_terms(self.terms[members], width), linear)])
                self.fits.append(Stratum(members, linear, basis))
                self.freedom[members] -= (basis**2).sum(axis=1)

    def blurred(self, features: Floats, side: int) -> Floats:
        """Return the features of one side of a test as they are: this fit is taken at its word."""
        return features

    def suited(self, guide: Floats) -> Fit:
        """Return the fit for `guide`, and for features like it."""
        return Fit(partial(self.residuals, guide=guide))

    def residuals(self, features: Floats, *, guide: Floats | None = None) -> Floats:
        """Return what is left of `features`.

        The fit also bends along the linear predictions of `guide`, so that a curved function of a weighted sum,
        such as a logistic choice, is removed even where there are too many terms to model every curve.
        """
        left = self._levels.residuals(features)
        for fit in self.fits:
            part = left[fit.rows]
            part -= fit.basis @ (fit.basis.T @ part)
            if guide is not None and fit.linear.shape[1] > 1 and len(part) > 100 + 2 * fit.basis.shape[1]:
                directions = np.linalg.svd(fit.linear.T @ guide[fit.rows], full_matrices=False)[0][:, :3]
                knots = 4 if len(part) < 1000 else 10
                bends = orthonormal(_hinges(fit.linear @ directions, knots), fit.basis)
                part -= bends @ (bends.T @ part)
            left[fit.rows] = part
        return left

    @cached_property
    def weights(self) -> Floats:
        """Functions of the given variables, the constant among them, along which a dependence may change sign."""
        rows = len(self.strata)
        largest = np.argsort(-self._counts, kind="stable")[: min(64, rows // 40)]
        terms = np.clip(narrowed(self.terms, min(32, max(1, rows // 40))), -2, 2)
        varying = orthonormal(np.hstack([self.strata[:, None] == largest, terms]))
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


def orthonormal(terms: Floats, others: Floats | None = None) -> Floats:
    """Return an orthonormal basis for what `terms` add to the constant and to the orthonormal `others`."""
    terms = terms - terms.mean(axis=0)
    lengths = np.linalg.norm(terms, axis=0)
    terms = terms[:, lengths > 1e-9] / lengths[lengths > 1e-9]
    if others is not None:
        terms -= others @ (others.T @ terms)
    variances, directions = np.linalg.eigh(terms.T @ terms)
    kept = variances > 1e-8
    return terms @ (directions[:, kept] / np.sqrt(variances[kept]))
