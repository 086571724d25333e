"""A test of conditional independence for blocks of numbers and categories.

If a and b are independent given z, then any f(a, z) and g(b, z) are uncorrelated once z's part is removed from each,
and they stay so under any weight w(z). The test takes many such f, g and w, and asks whether the sum of the squared
correlations exceeds its sampling noise. It looks in up to four ways: with plain or with curved f and g, which see
a change of spread, and without or with weights, which see a dependence whose sign changes with z.

The root of that sum, less its noise, is the effect size. It is Cohen's w for two categorical variables, and the
size of the partial correlation for two jointly normal ones.

Removing z's part is the weak point, since an error that both sides share passes for dependence. So a finding can be
made to hold a second time, among neighbours in z, where the shape of the links does not matter. Each user may
have links of their own, so there the neighbours are rows of one user.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphreg.stats.arrays import Floats, Ints
from graphreg.stats.independence.neighbours import NeighbourRegression, close_contrasts
from graphreg.stats.independence.regression import Regression, products
from graphreg.stats.independence.significance import correlate, correlate_groups
from graphreg.stats.independence.variables import Levels, Variable, crossed, narrowed, ranks

MIN_ROWS = 20
#: Effects below this are trifles, however certain they are.
MIN_EFFECT = 0.05
#: Each group is one draw, and fewer draws give no small p-value.
FEW_GROUPS = 20
_LEAST_WITHIN = 0.1  # of the variance, and of the rows: with less inside the users, little could be seen there


@dataclass(frozen=True)
class Dependence:
    """The outcome of one test.

    Attributes
    ----------
    p_value : float
    effect : float
    rows : int
        Those used: a row in which a given cell is missing is left out. So is a user's only row, in a test
        within users.
    curved, varying : bool
        Whether the dependence showed best beyond the means, and whether it did so changing with the given variables.
    within : int
        How many users' rows were compared among themselves. It is 0 for a test across users, in which a habit passes
        for dependence, and without any users.
    """

    p_value: float
    effect: float
    rows: int
    curved: bool = False
    varying: bool = False
    within: int = 0


class _Residuals(NamedTuple):
    plain: Floats
    curved: Floats | None
    added: int


class ConditionalTest:
    """Tests that share their given variables, and so their regression.

    Parameters
    ----------
    given : Variable
    groups : ndarray of int, optional
        Each row's user, where only users are independent draws. If both sides vary within users, the user is given
        too, so that a habit is no dependence. Only the users who have several rows then count.

    Examples
    --------
    >>> from graphreg.data.tables import as_table
    >>> from graphreg.data.variables import read_variable
    >>> e = np.arange(2000) % 2
    >>> table = as_table({"e": e, "x": np.random.default_rng(0).normal(scale=1 + 2 * e)})
    >>> e, x = read_variable(table, ["e"]), read_variable(table, ["x"])
    >>> found = ConditionalTest(Variable.join([], 2000)).run(x, e)
    >>> found.p_value < 1e-9, found.curved
    (True, True)
    """

    def __init__(self, given: Variable, groups: Ints | None = None) -> None:
        self._all, self._rows = (given, groups), np.flatnonzero(given.complete)
        self._given, self._groups, self._smooth = given.take(self._rows), None, None
        self._last: dict[object, tuple[Variable, _Residuals]] = {}
        self._close: dict[tuple[bool, bool], NeighbourRegression] = {}
        if len(self._rows) >= MIN_ROWS:
            self._groups = None if groups is None else crossed(groups[self._rows])
            self._smooth = Regression(self._given)

    def run(self, a: Variable, b: Variable, *, min_effect: float = MIN_EFFECT) -> Dependence | None:
        """Test a against b. Return None if too few rows, or no variation, are left once the given is fixed."""
        if self._smooth is None or not _has_room(self._smooth.freedom):
            return None
        if inner := self._within(a, b):
            return _told(inner._looks(a, b, inner._neighbours(within=True)), min_effect)
        if regression := self._across():
            return _told(self._looks(a, b, regression), min_effect)
        test, rows = self._one_row_each()
        return test.run(a.take(rows), b.take(rows), min_effect=min_effect)

    def confirm(self, a: Variable, b: Variable, found: Dependence) -> Dependence | None:
        """Look among neighbours for what `run` found, and only in the way that it showed there."""
        if inner := self._within(a, b):
            # A slope through a user's few rows would spread its error over the close pairs too.
            close = inner._neighbours(within=True, slopes=False)
            return found if close.exact else inner._again(a, b, close, found)
        regression = self._across()
        if regression is None:
            test, rows = self._one_row_each()
            return test.confirm(a.take(rows), b.take(rows), found)
        if not isinstance(regression, Regression) or not regression.fits:  # without terms, the fit is exact
            return found
        return self._again(a, b, self._neighbours(within=False), found)

    def _again(self, a: Variable, b: Variable, close: NeighbourRegression, found: Dependence) -> Dependence | None:
        """Take the second look. The more of a finding it shows to be error, the more error it will have missed."""
        for look in self._looks(a, b, close, like=found):
            unseen = close.unseen_error * max(found.effect - look.effect, 0)
            return replace(look, effect=max(look.effect - unseen, 0))
        return None

    @cached_property
    def _repeating(self) -> "ConditionalTest | None":
        """The test on the users who have several rows, if those leave enough to compare."""
        assert self._groups is not None
        (given, groups), sizes = self._all, np.bincount(self._groups)
        test = self
        if sizes.min() == 1:
            repeats = np.zeros_like(given.complete)
            repeats[self._rows] = sizes[self._groups] > 1
            test = ConditionalTest(replace(given, complete=repeats), groups)
        if test._smooth is None:
            return None
        freedom = test._neighbours(within=True).freedom
        speak_for_all = np.sum(sizes > 1) >= FEW_GROUPS or freedom.sum() >= _LEAST_WITHIN * len(self._rows)
        return test if speak_for_all and _has_room(freedom, _LEAST_WITHIN) else None

    def _within(self, a: Variable, b: Variable) -> "ConditionalTest | None":
        """Return the test that compares each user's rows among themselves, if both sides vary there."""
        if self._groups is None:
            return None
        users = Levels(self._groups)
        shares = [users.share_within(side.take(self._rows).columns) for side in (a, b)]
        return self._repeating if all(len(share) and share.mean() > _LEAST_WITHIN for share in shares) else None

    def _across(self) -> Regression | NeighbourRegression | None:
        """Return the fit for a test across users. None means: on one row of each."""
        if self._groups is None:
            return self._smooth
        # A fit to what describes the user would take each user for many draws.
        users = Levels(self._groups)
        personal = users.share_within(self._given.columns) < 0.5
        if not personal[: self._given.continuous.shape[1]].any() and personal.sum() <= (users.codes.max() + 1) / 10:
            return self._neighbours(within=False)
        return None

    def _one_row_each(self) -> tuple["ConditionalTest", Ints]:
        assert self._groups is not None
        order = np.random.default_rng(0).permutation(len(self._rows))
        drawn = order[np.unique(self._groups[order], return_index=True)[1]]
        return ConditionalTest(self._given.take(drawn)), self._rows[drawn]

    def _neighbours(self, *, within: bool, slopes: bool = True) -> NeighbourRegression:
        assert self._smooth is not None
        if (within, slopes) not in self._close:
            users, smooth = self._groups if within else None, self._smooth
            if users is not None:  # each stratum of each user should have a few rows
                smooth = Regression(self._given, most=len(self._rows) / (users.max() + 1) / 3)
            self._close[within, slopes] = NeighbourRegression(smooth, self._given, users, slopes)
        return self._close[within, slopes]

    def _looks(
        self, a: Variable, b: Variable, regression: Regression | NeighbourRegression, like: Dependence | None = None
    ) -> list[Dependence]:
        """Look in every way, or in the one that comes closest to `like`: within users, then, at close pairs of rows."""
        if regression.freedom.sum() < MIN_ROWS - 1:
            return []
        if regression not in self._last or self._last[regression][0] is not a:
            self._last[regression] = a, _residuals(a.take(self._rows), regression, side=0)
        left, right = self._last[regression][1], _residuals(b.take(self._rows), regression, side=1)
        if not left.plain.shape[1] or not right.plain.shape[1]:
            return []
        views = {False: (left.plain, right.plain)}
        if left.curved is not None or right.curved is not None:
            first, second = (side.plain if side.curved is None else side.curved for side in (left, right))
            views[True] = first, second

        freedom = regression.freedom * max(0.5, 1 - min(left.added, right.added) / regression.freedom.sum())

        rows, users = len(self._rows), 0 if isinstance(regression, Regression) else regression.groups

        def measured(first: Floats, second: Floats, weights: Floats) -> tuple[float, float]:
            if self._groups is None or isinstance(regression, Regression):
                return correlate(first, second, weights, freedom)
            if like and users:
                places = regression.places(Variable.join([a, b], len(a.complete)).take(self._rows).columns)
                second = close_contrasts(second, regression.cells.codes, places)
            return correlate_groups(first, second, weights, self._groups, freedom.sum() / regression.own_freedom)

        ways = [(curved, width) for width in dict.fromkeys((1, regression.weights.shape[1])) for curved in views]
        if like:
            ways = [(like.curved and True in views, regression.weights.shape[1] if like.varying else 1)]
        return [
            Dependence(*measured(*views[curved], regression.weights[:, :width]), rows, curved, width > 1, users)
            for curved, width in ways
        ]


def _told(looks: list[Dependence], min_effect: float) -> Dependence | None:
    """Of several findings beyond doubt the simplest is told, unless it misses much of the effect."""
    if not looks:
        return None
    least = min(look.p_value for look in looks)
    clear = [look for look in looks if look.p_value <= max(least, 1e-12)]
    largest = max(look.effect for look in clear)
    told = next(look for look in clear if look.effect >= max(0.8 * largest, min(largest, min_effect)))
    return replace(told, p_value=min(1.0, told.p_value * len(looks)))


def _has_room(freedom: Floats, share: float = 0.3) -> bool:
    return bool(freedom.sum() >= max(MIN_ROWS - 1, share * len(freedom)))


def _residuals(variable: Variable, regression: Regression | NeighbourRegression, side: int) -> _Residuals:
    room = int(min(400, max(2, regression.freedom.sum() / 5)))
    plain = regression.blurred(variable.columns, side)
    guide = _whitened(narrowed(plain - plain.mean(axis=0), room))
    fit = regression.suited(guide)
    left = _whitened(fit.residuals(guide) * fit.trust, fit.least_variance)
    continuous = variable.continuous.shape[1]
    if not left.shape[1] or (not continuous and variable.discrete.shape[1] == 1):
        return _Residuals(left, None, fit.added)
    # Curves of the residuals, not of the values: under additive noise these do not depend on the given at all.
    # A value that many rows share, such as zero, has a residual that is a sharp function of the given, so it stays.
    values = variable.continuous[:, :64]
    tied = [np.unique(column, return_counts=True)[1].max() > max(4, 0.05 * len(column)) for column in values.T]
    own = np.where(tied, values, fit.residuals(plain[:, : values.shape[1]]))
    degree = 6 if continuous == 1 else 3 if continuous <= 4 else 2
    waves = [np.cos(np.pi * np.outer(ranks(column.round(9)), np.arange(1, degree + 1))) for column in own.T]
    curves = np.hstack([np.clip(left[:, :64], -3, 3), *waves, products(np.clip(left, -2, 2), 48)])
    curves = _whitened(narrowed(curves - curves.mean(axis=0), room), 0.05 if continuous else 1e-6)
    bent = regression.suited(np.hstack([guide, curves]))
    return _Residuals(left, _whitened(bent.residuals(curves) * np.minimum(fit.trust, bent.trust), 0.1), bent.added)


def _whitened(centred: Floats, floor: float = 1e-6) -> Floats:
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    kept = variances > 1e-9
    scaling = directions[:, kept] / np.sqrt(np.maximum(variances[kept], floor))
    # Turned back to the columns' own axes, so that their products are those which the columns' own curves lack.
    return centred @ (scaling @ directions.T if kept.all() else scaling)
