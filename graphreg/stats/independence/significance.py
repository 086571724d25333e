"""Whether the products of two sets of residuals are further from 0 than their sampling noise allows."""

import numpy as np
from scipy.special import gammaincc

from graphreg.stats.arrays import Floats, Ints
from graphreg.stats.independence.variables import Levels

_EXACT_WIDTH, _DRAWN_ROWS = 128, 1_500
_SKETCH_WIDTH = 512  # so many random sums of the products give an effect within about a tenth


def correlate(a: Floats, b: Floats, weights: Floats, freedom: Floats) -> tuple[float, float]:
    """Return the p-value and the effect size for the mean of the rows' products a ⊗ b ⊗ weights."""
    rows = len(a)
    a, b, c = sorted((a, b, weights), key=lambda factor: -factor.shape[1])
    total = sum(float(np.sum((a.T @ (b * column[:, None])) ** 2)) for column in c.T)
    c = c / np.sqrt(np.maximum(freedom, 0.05))[:, None]
    own = (a**2).sum(axis=1) * (b**2).sum(axis=1) * (c**2).sum(axis=1)
    excess = total - float(own.sum())
    # The rows' own products give a noise level that holds under any heteroscedasticity, but it is too low where
    # rare values have not yet met. Pearson's pooled level has the opposite merits, so a finding must pass both.
    spectra = [np.linalg.eigvalsh(factor.T @ factor / rows) for factor in (a, b, c)]
    mean, square, cube = (float(np.prod([np.sum(one**power) for one in spectra])) for power in (1, 2, 3))
    p_value = _tail(total / rows - mean, 2 * square, square**3 / cube**2) if cube > 1e-100 else 1.0
    if p_value < 0.2:
        p_value = max(p_value, _tail(excess, *_noise(a, b, c, own)))
    return p_value, float(np.sqrt(max(excess, 0.0)) / rows)


def correlate_groups(a: Floats, b: Floats, weights: Floats, groups: Ints, kept: float) -> tuple[float, float]:
    """Do the same where only whole groups are independent draws: the noise is that of their sums.

    `kept` is the share of that noise which the residuals have kept.
    """
    if a.shape[1] * b.shape[1] * weights.shape[1] <= _SKETCH_WIDTH:
        each = _products(a, b, weights)
    else:
        rng, each = np.random.default_rng(0), np.full((len(a), _SKETCH_WIDTH), _SKETCH_WIDTH**-0.5)
        for factor in (a, b, weights):
            each *= factor @ rng.choice([-1.0, 1.0], (factor.shape[1], _SKETCH_WIDTH))
    sums = Levels(groups).means(each) * np.bincount(groups)[:, None]
    total, sums = np.sum(sums.sum(axis=0) ** 2), sums / np.sqrt(kept)
    own, ones = (sums**2).sum(axis=1), np.ones((len(sums), 1))
    excess = float(total - own.sum())
    return _tail(excess, *_noise(sums, ones, ones, own)), float(np.sqrt(max(excess, 0.0)) / len(a))


def _products(a: Floats, b: Floats, c: Floats) -> Floats:
    return np.asarray(a[:, :, None, None] * b[:, None, :, None] * c[:, None, None, :]).reshape(len(a), -1)


def _noise(a: Floats, b: Floats, c: Floats, own: Floats) -> tuple[float, float]:
    """Return the variance of the sum over pairs of rows, and the degrees of a chi-square that is as skewed."""
    rows, width = len(a), a.shape[1] * b.shape[1] * c.shape[1]
    if width <= _EXACT_WIDTH:
        each = _products(a, b, c)
        spectrum = np.linalg.eigvalsh(each.T @ each)
        square, cube = float(np.sum(spectrum**2)), float(np.sum(spectrum**3))
        return 2 * (square - float(np.sum(own**2))), square**3 / max(cube**2, 1e-300)
    if not (total := float(own.sum())):
        return 0.0, 1.0
    # Rows are drawn by their size: the few of a rare stratum may hold most of the noise.
    chosen = np.random.default_rng(0).choice(rows, _DRAWN_ROWS, p=own / total)
    cosines = (chosen[:, None] != chosen).astype(np.float32)
    for factor in (a, b, c):
        some = (factor[chosen] / np.linalg.norm(factor[chosen], axis=1, keepdims=True)).astype(np.float32)
        cosines *= some @ some.T
    square, corner = float(np.mean(cosines**2)), cosines[:600, :600]
    cube = float(np.sum((corner @ corner) * corner)) / len(corner) ** 3
    return 2 * square * total**2, min(square**3 / max(cube**2, 1e-300), width)


def _tail(excess: float, variance: float, degrees: float) -> float:
    """The chance of so large an excess over the mean, for a chi-square rescaled to the given variance."""
    if variance <= 0:
        return 1.0
    degrees = max(degrees, 1.0)
    return float(gammaincc(degrees / 2, max(degrees + excess * np.sqrt(2 * degrees / variance), 0.0) / 2))
