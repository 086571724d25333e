"""A regression that assumes no shape: each row is compared with its neighbours in the given variables.

Where two variables follow the given in a way that a smooth fit misses, such as a step, both keep its error, and so they
look dependent. But that error is a function of the given, which a row shares with its neighbours, and a dependence is
the row's own. Neighbours are the rows of one small cell, and those of one leaf of a tree that cuts wherever the
variable jumps. A cell or a leaf that a jump still runs through is noisier than the rest, and counts for less.
"""

from zlib import crc32

import numpy as np
import torch
from scipy.sparse import csr_array
from sklearn.tree import DecisionTreeRegressor

from graphreg.stats.arrays import Floats, Ints
from graphreg.stats.independence.regression import LEAST_VARIANCE, Fit, Regression, orthonormal
from graphreg.stats.independence.variables import Levels, Variable, crossed, narrowed
from graphreg.stats.strata import Codes, stratify

_CELL_ROWS = 12  # each cell costs the test a row, and the trees find the jumps that smaller cells would
_LEAF_ROWS = 4  # a smaller leaf would swallow the few events of a rare choice
_MOST_CELLS = 0.7  # for each row: more would leave too little to test
_UNSEEN_ERROR = 0.25  # about what is left of a jump across three columns, for each part that is removed
_BLUR = 4  # times the error that was seen, which is itself more than what is left
_FEW_AXES = 2  # on more, a dozen rows have no close pairs
# These only bound the work on large tables and wide blocks.
_MOST_LEAVES, _MOST_TARGETS, _MOST_AXES = 128, 6, 16
_REACH = 11  # partners on each side of a row, which is all of a usual cell
_RIDGE = 0.01  # pairs that are all equally far apart give no line, and are then averaged


class NeighbourRegression:
    """A smooth regression's terms, with a level of its own for each cell and each leaf.

    Parameters
    ----------
    smooth : Regression
    given : Variable
        What `smooth` was built on.
    within : ndarray of int, optional
        Groups of rows. Each gets its own levels too.
    slopes : bool
        Whether each also gets its own slopes, if there is room.

    Attributes
    ----------
    freedom, weights : ndarray
        As for `Regression`.
    cells : Levels
        What is fitted to each cell, and to each group, alone.
    exact : bool
        Whether the rows of a cell have the very same given values, so that the fit cannot err.
    groups : int
        How many there are in `within`, or 0.
    own_freedom : float
        The sum of `freedom`, were there no terms that tie different groups together.
    unseen_error : float
        How much of the smooth fit's error may be left, for each part that was removed. On a line, neighbours are so
        close that none is.
    """

    def __init__(self, smooth: Regression, given: Variable, within: Ints | None = None, slopes: bool = True) -> None:
        rows, width = smooth.terms.shape
        self._smooth, self.weights = smooth, smooth.weights
        self.groups = 0 if within is None else int(within.max()) + 1
        blocks = smooth.strata if within is None else crossed(smooth.strata, within)
        # Where the given values repeat, as the codes of classes do, neighbours are rows with the very same ones.
        columns = [Codes.of(torch.tensor(column)).values for column in (*given.discrete.T, *given.continuous.T)]
        start = Codes.of(torch.tensor(blocks))
        same, unmatched = stratify(columns, start, _MOST_CELLS * rows)
        self.exact = not width or not unmatched
        self._on_a_line = width == 1 and within is None
        self.unseen_error = 0.0 if self.exact or self._on_a_line else _UNSEEN_ERROR
        cells = same.values.numpy() if width else blocks
        if not self.exact:
            cells = stratify(columns, start, rows / _CELL_ROWS)[0].values.numpy()
            cells = _halved(cells, smooth.terms, _CELL_ROWS)
        self.cells, self._bases = Levels(cells), []
        if not self.exact:
            if within is not None and slopes and cells.max() + 1 + start.bound * width <= _MOST_CELLS * rows:
                self.cells = Levels(cells, smooth.terms, blocks)
            padded = np.zeros((rows, max(fit.basis.shape[1] for fit in smooth.fits)))
            for fit in smooth.fits:
                padded[fit.rows, : fit.basis.shape[1]] = fit.basis
            padded = self.cells.residuals(padded)
            self._bases = [(fit.rows, _basis(padded[fit.rows])) for fit in smooth.fits]
        self.freedom = self.cells.freedom.copy()
        for members, basis in self._bases:
            self.freedom[members] -= (basis**2).sum(axis=1)
        self.own_freedom = rows if within is None else self.cells.freedom.sum()

    def blurred(self, features: Floats, side: int) -> Floats:
        """Drown in fresh noise what is too fine to fit. Of an exact function, nothing is left but the fit's error."""
        if self.exact:
            return features
        rows, width = self._smooth.terms.shape
        share = np.clip(10 * width / rows, LEAST_VARIANCE, 0.25)  # with fewer rows to a column, the fit errs more
        variance = share * np.mean((features - self._line(features)) ** 2, axis=0)
        if self._on_a_line:  # here the error shows, as what neighbours explain and the smooth fit does not
            smooth = np.sum(self._smooth.residuals(features) ** 2, axis=0) / self._smooth.freedom.sum()
            close = np.sum(self._apart(features) ** 2, axis=0) / self.freedom.sum()
            variance = np.clip(_BLUR * (smooth - close), 0, variance)
        noise = np.random.default_rng([crc32(features.tobytes()), side]).standard_normal(features.shape)
        return features + noise * np.sqrt(variance + 1e-12)

    def suited(self, guide: Floats) -> Fit:
        """Return the fit for `guide`, and for features like it."""
        if self.exact or not guide.shape[1]:
            return Fit(self._apart)
        fitted = guide - self._smooth.residuals(guide, guide=guide)
        directions = np.linalg.eigh(fitted.T @ fitted)[1][:, ::-1][:, :_MOST_TARGETS]
        targets, fitted = guide @ directions, fitted @ directions
        trees = self._trees(targets, fitted)
        cuts = _basis(self._apart(np.hstack([fitted, *(np.eye(leaves.max() + 1)[leaves] for leaves in trees)])))

        def unweighted(features: Floats) -> Floats:
            left = self._apart(features)
            return left - cuts @ (cuts.T @ left)

        squares = unweighted(guide)
        squares = np.c_[(squares @ directions) ** 2, (squares**2).sum(axis=1)]
        trust = np.max([_noisier(squares, sets) for sets in (*trees, self.cells.codes)], axis=0)[:, None] ** -2.0

        def weighted(features: Floats) -> Floats:
            """A few steps of EM towards weighted least squares, so that a doubted row does not bend the others' fit."""
            left = first = unweighted(features)
            for _ in range(3):
                doubted = (1 - trust) * left
                left = first + doubted - unweighted(doubted)
            return left

        # On a line the blur covers the fit's error, so the floor need only cover rounding.
        return Fit(weighted, trust, cuts.shape[1], LEAST_VARIANCE / 4 if self._on_a_line else LEAST_VARIANCE)

    def places(self, features: Floats) -> Floats:
        """Return each row's place in the given, on so few axes that rows can be close: those that move `features`."""
        if self._smooth.terms.shape[1] <= _FEW_AXES:
            return self._smooth.terms
        features = narrowed(features / (features.std(axis=0) + 1e-12), _MOST_AXES)
        fitted = Levels(self._smooth.strata).residuals(self._line(features))
        return fitted @ np.linalg.eigh(fitted.T @ fitted)[1][:, ::-1][:, :_FEW_AXES]

    def _trees(self, targets: Floats, fitted: Floats) -> list[Ints]:
        """Return each row's leaf in a tree that cuts along the given, and in one that may follow the smooth fit."""
        (rows, width), smooth, line = targets.shape, self._smooth, self._line(targets)
        # Noise that sits in a few rows, as that of a rare choice does, is measured there.
        squares = self._apart(targets) ** 2 / self.freedom.mean() + 1e-9
        noise = np.maximum(squares.mean(axis=0), np.mean(squares**2, axis=0) / squares.mean(axis=0) / 3)
        # About what the best cut gains from noise alone: the largest of `rows` chi-squares.
        chance = width + np.sqrt(width * np.log(rows)) + np.log(rows)
        places = [np.c_[smooth.terms, smooth.strata]]
        if smooth.terms.shape[1] > 1:
            places.append(np.c_[fitted[:, :3], line[:, :3], smooth.strata, smooth.terms[:, : _MOST_AXES // 2]])
        trees = []
        for place in places:
            tree = DecisionTreeRegressor(
                min_samples_leaf=_LEAF_ROWS,
                max_leaf_nodes=int(np.clip(rows / _LEAF_ROWS / 2, 2, _MOST_LEAVES)),
                max_features=min(place.shape[1], _MOST_AXES),
                ccp_alpha=chance / width / rows,
                random_state=0,
            )
            trees.append(crossed(tree.fit(place, (targets - line) / np.sqrt(noise)).apply(place)))
        return trees

    def _line(self, features: Floats) -> Floats:
        """Return the linear fit in each stratum."""
        line = np.empty_like(features)
        for fit in self._smooth.fits:
            line[fit.rows] = features[fit.rows].mean(axis=0) + fit.linear @ (fit.linear.T @ features[fit.rows])
        return line

    def _apart(self, features: Floats) -> Floats:
        """Return what the cells and the smooth terms leave."""
        left = self.cells.residuals(features)
        for members, basis in self._bases:
            left[members] -= basis @ (basis.T @ left[members])
        return left


def close_contrasts(features: Floats, cells: Ints, places: Floats) -> Floats:
    """Return each row's differences from the others of its cell, summed with weights that aim at a distance of zero.

    Behind a bounded link, such as a rating or a click, a habit bends a user's whole curve, and it bends both sides
    alike. A level and a slope leave that bend in the residuals, and the user has too few rows for more. But take the
    differences between two of those rows. What the error adds to their product vanishes as the rows come close in the
    given, and what a dependence adds stays. Geostatistics calls what is left at a distance of zero the nugget.

    The result's product with another side's residuals is a sum over pairs of rows. It keeps the size that noise gives
    the plain product, and loses what grows with the squared distance between the rows' `places`.

    >>> z = np.random.default_rng(0).normal(size=(1000, 1))
    >>> bool(abs(np.mean(z * close_contrasts(z, np.arange(1000) // 5, z))) < 0.01)
    True
    """
    rows, sizes, order = len(cells), np.bincount(cells), np.lexsort([places[:, 0], cells])
    pairs = np.hstack([(order[:-step], order[step:]) for step in range(1, _REACH + 1)])
    first, second = pairs[:, cells[pairs[0]] == cells[pairs[1]]]
    squares = np.sum((places[first] - places[second]) ** 2, axis=1)
    weights = _intercept_weights(squares, 1 / np.minimum(sizes[cells[first]], 2 * _REACH))
    weights *= (rows - len(sizes)) / (2 * weights.sum())
    ties = csr_array((np.r_[weights, weights], (np.r_[first, second], np.r_[second, first])), shape=(rows, rows))
    return ties.sum(axis=1)[:, None] * features - ties @ features


def _intercept_weights(squares: Floats, shares: Floats) -> Floats:
    """Weigh pairs as the intercept of a line in their squared distance does, which is fitted to the closer half."""
    squares = squares / (np.median(squares) + 1e-9)
    near = shares * np.exp(-squares)
    mean, square = (np.average(squares**power, weights=near) for power in (1, 2))
    return near * (1 - squares * mean / ((1 + _RIDGE) * square + 1e-12))


def _basis(columns: Floats) -> Floats:
    """Span the columns of which more is left than rounding error."""
    return orthonormal(columns[:, np.linalg.norm(columns, axis=0) > 1e-5])


def _halved(cells: Ints, places: Floats, most: float) -> Ints:
    """Cut each cell at its mean, across its widest direction, until none has more than `most` rows that differ."""
    while True:
        parts = Levels(cells)
        offsets = parts.residuals(places)
        widest = parts.means(offsets**2).argmax(axis=1)
        above = (offsets[np.arange(len(cells)), widest[cells]] > 1e-9) & (np.bincount(cells)[cells] > most)
        if not above.any():
            return cells
        cells = crossed(cells, above)


def _noisier(squares: Floats, sets: Ints) -> Floats:
    """Return by what factor each row's set is noisier than the table, beyond chance, and at least 1."""
    factor = (Levels(sets).means(squares) / (squares.mean(axis=0) + 1e-12)).max(axis=1)
    return np.maximum(factor / (1 + 2 / np.sqrt(np.bincount(sets))), 1)[sets]
