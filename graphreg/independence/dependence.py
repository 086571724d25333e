"""A test of conditional independence for blocks of numbers and categories.

If a and b are independent given z, then any f(a, z) and g(b, z) are uncorrelated once z's part is removed from each,
and they stay so under any weight w(z). The test takes many such f, g and w, and asks whether the sum of the squared
correlations exceeds its sampling noise. It looks in up to four ways: with plain or with curved f and g, which see
a change of spread, and without or with weights, which see a dependence whose sign changes with z.

The root of that sum, less its noise, is the effect size. It is Cohen's w for two categorical variables, and the
size of the partial correlation for two jointly normal ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from graphreg.independence.regression import Regression, products
from graphreg.independence.variables import Floats, Variable, indicators, narrowed, ranks

MIN_ROWS = 20
#: Effects below this are trifles, however certain they are.
MIN_EFFECT = 0.05

# What is left of a feature that z all but determines is mostly the regression's own error, so it is not blown up.
_LEAST_VARIANCE = 0.02
_EXACT_WIDTH = 128


@dataclass(frozen=True)
class Dependence:
    """The outcome of one test.

    Attributes
    ----------
    p_value : float
    effect : float
    rows : int
        Those used: a row in which a given cell is missing is left out.
    curved, varying : bool
        Whether the dependence showed best beyond the means, and whether it did so changing with the given variables.
    """

    p_value: float
    effect: float
    rows: int
    curved: bool = False
    varying: bool = False


@dataclass(frozen=True, eq=False)
class _Residuals:
    plain: Floats
    curved: Floats | None


class ConditionalTest:
    """Tests that share their given variables, and so their regression.

    Examples
    --------
    >>> from graphreg.tables import as_table
    >>> from graphreg.independence import read_variable
    >>> e = np.arange(2000) % 2
    >>> table = as_table({"e": e, "x": np.random.default_rng(0).normal(scale=1 + 2 * e)})
    >>> e, x = read_variable(table, ["e"]), read_variable(table, ["x"])
    >>> found = ConditionalTest(Variable.join([], 2000)).run(x, e)
    >>> found.p_value < 1e-9, found.curved
    (True, True)
    """

    def __init__(self, given: Variable) -> None:
        self._rows = np.flatnonzero(given.complete)
        self._regression = Regression(given.take(self._rows)) if len(self._rows) >= MIN_ROWS else None
        self._last: tuple[Variable, _Residuals] | None = None

    def run(self, a: Variable, b: Variable, *, min_effect: float = MIN_EFFECT) -> Dependence | None:
        """Test a against b. Return None if too few rows, or no variation, are left once the given is fixed."""
        regression = self._regression
        if regression is None or regression.freedom.sum() < max(MIN_ROWS - 1, 0.3 * len(self._rows)):
            return None
        if self._last is None or self._last[0] is not a:
            self._last = a, _residuals(a.take(self._rows), regression)
        left, right = self._last[1], _residuals(b.take(self._rows), regression)
        if not left.plain.shape[1] or not right.plain.shape[1]:
            return None
        views = {False: (left.plain, right.plain)}
        if left.curved is not None or right.curved is not None:
            first, second = (side.plain if side.curved is None else side.curved for side in (left, right))
            views[True] = first, second
        widths = dict.fromkeys((1, regression.weights.shape[1]))
        looks = [
            (*_correlate(*sides, regression.weights[:, :width], regression.freedom), curved, width > 1)
            for width in widths
            for curved, sides in views.items()
        ]
        # Of several findings beyond doubt the simplest is told, unless it misses much of the effect.
        least = min(p_value for p_value, *_ in looks)
        clear = [look for look in looks if look[0] <= max(least, 1e-12)]
        largest = max(effect for _, effect, *_ in clear)
        enough = max(0.8 * largest, min(largest, min_effect))
        p_value, effect, curved, varying = next(look for look in clear if look[1] >= enough)
        return Dependence(min(1.0, p_value * len(looks)), effect, len(self._rows), curved, varying)


def _residuals(variable: Variable, regression: Regression) -> _Residuals:
    room = int(min(400, max(2, regression.freedom.sum() / 5)))
    plain = np.hstack([variable.continuous, indicators(variable.discrete)])
    guide = _whitened(narrowed(plain - plain.mean(axis=0), room))
    left = _whitened(regression.residuals(guide, guide=guide), _LEAST_VARIANCE)
    continuous = variable.continuous.shape[1]
    if not left.shape[1] or (not continuous and variable.discrete.shape[1] == 1):
        return _Residuals(left, None)
    # Curves of the residuals, not of the values: under additive noise these do not depend on the given at all.
    # A value that many rows share, such as zero, has a residual that is a sharp function of the given, so it stays.
    values = variable.continuous[:, :64]
    tied = [np.unique(column, return_counts=True)[1].max() > max(4, 0.05 * len(column)) for column in values.T]
    own = np.where(tied, values, regression.residuals(values, guide=guide))
    degree = 6 if continuous == 1 else 3 if continuous <= 4 else 2
    waves = [np.cos(np.pi * np.outer(ranks(column.round(9)), np.arange(1, degree + 1))) for column in own.T]
    curves = np.hstack([np.clip(left[:, :64], -3, 3), *waves, products(np.clip(left, -2, 2), 48)])
    curves = _whitened(narrowed(curves - curves.mean(axis=0), room), 0.05 if continuous else 1e-6)
    return _Residuals(left, _whitened(regression.residuals(curves, guide=np.hstack([guide, curves])), 0.1))


def _whitened(centred: Floats, floor: float = 1e-6) -> Floats:
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = variances > 1e-9
    scaling = directions[:, kept] / np.sqrt(np.maximum(variances[kept], floor))
    # Turned back to the columns' own axes, so that their products are those which the columns' own curves lack.
    return np.asarray(centred @ (scaling @ directions.T if kept.all() else scaling))


def _correlate(a: Floats, b: Floats, weights: Floats, freedom: Floats) -> tuple[float, float]:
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


def _noise(a: Floats, b: Floats, c: Floats, own: Floats) -> tuple[float, float]:
    """Return the variance of the sum over pairs of rows, and the degrees of a chi-square that is as skewed."""
    rows, width = len(a), a.shape[1] * b.shape[1] * c.shape[1]
    if width <= _EXACT_WIDTH:
        each = (a[:, :, None, None] * b[:, None, :, None] * c[:, None, None, :]).reshape(rows, width)
        spectrum = np.linalg.eigvalsh(each.T @ each)
        square, cube = float(np.sum(spectrum**2)), float(np.sum(spectrum**3))
        return 2 * (square - float(np.sum(own**2))), square**3 / max(cube**2, 1e-300)
    chosen = np.random.default_rng(0).permutation(rows)[:1500]
    gram = np.ones((len(chosen), len(chosen)), dtype=np.float32)
    for factor in (a, b, c):
        some = factor[chosen].astype(np.float32)
        gram *= some @ some.T
    np.fill_diagonal(gram, 0)
    square, corner = float(np.mean(gram**2)), gram[:600, :600]
    cube = float(np.sum((corner @ corner) * corner)) / len(corner) ** 3
    return 2 * square * rows**2, min(square**3 / max(cube**2, 1e-300), width)


def _tail(excess: float, variance: float, degrees: float) -> float:
    """The chance of so large an excess over the mean, for a chi-square rescaled to the given variance."""
    if variance <= 0:
        return 1.0
    degrees = max(degrees, 1.0)
    return float(gammaincc(degrees / 2, max(degrees + excess * np.sqrt(2 * degrees / variance), 0.0) / 2))
