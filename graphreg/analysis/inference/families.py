"""The distribution of one node given others, fitted to weighted rows."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import log_softmax

from graphreg.stats import Floats, Ints
from graphreg.stats.independence import Variable
from graphreg.stats.independence.regression import products
from graphreg.stats.independence.variables import Levels, crossed, indicators
from graphreg.stats.strata import Codes, exact_strata, stratify

_MAX_TERMS = 200
_LEAST_VARIANCE = 1e-3
_LEAST_SHARE = 0.01  # of a value that a user never has: its logarithm must be finite
_ROWS_PER_HABIT = 4  # with fewer, the habits would use up most of a user's rows


def own_levels(users: Ints, causes: Variable) -> Levels:
    """Give each user a level of their own, and as far as their rows allow, their own response to some causes."""
    users, most = crossed(users), len(users) / _ROWS_PER_HABIT
    cells = stratify(torch.tensor(causes.discrete).unbind(1), Codes.of(torch.tensor(users)), most).codes
    room = cells.bound + (users.max() + 1) * causes.continuous.shape[1] <= 2 * most
    return Levels(cells.values.numpy(), causes.continuous if room else None, users)


def conditionals(node: Variable, given: Variable, habits: Levels | None = None) -> list["Conditional"]:
    """Factor a block: its discrete columns one after another, and then its continuous ones together.

    With `habits`, each row is modelled by how it departs from the rows of its own user.
    """
    factors: list[Conditional] = []
    for index, column in enumerate(node.discrete.T):
        discrete = np.hstack([given.discrete, node.discrete[:, :index]])
        strata, rest = exact_strata(discrete, max(16, len(column) / (20 * (column.max() + 1))))
        if not (habits or rest or given.continuous.shape[1]):
            factors.append(_Counts(column, strata))
            continue
        design = _design(given.continuous, discrete)[0]
        if habits:
            chosen = np.eye(column.max() + 1)[column]
            usual = np.log(np.clip(chosen - habits.residuals(chosen), _LEAST_SHARE, 1))
            design = np.c_[np.ones(len(column)), usual[:, 1:] - usual[:, :1], habits.residuals(design)]
        factors.append(_Logistic(column, design))
    if node.continuous.shape[1]:
        values, freedom = node.continuous, np.ones(len(node.continuous))
        design, strata = _design(given.continuous, np.hstack([given.discrete, node.discrete]))
        if habits:
            values, design, freedom = habits.residuals(values), habits.residuals(design), habits.freedom
        factors.append(_Gaussian(values, design, strata, freedom))
    return factors


@dataclass(frozen=True, eq=False)
class _Counts:
    """A probability table."""

    values: Ints
    strata: Ints

    @property
    def parameters(self) -> int:
        return int((self.strata.max() + 1) * self.values.max())

    def log_likelihood(self, weights: Floats) -> Floats:
        levels = self.values.max() + 1
        cells = self.strata * levels + self.values
        counts = np.bincount(cells, weights, (self.strata.max() + 1) * levels).reshape(-1, levels) + 1 / levels
        return np.log(counts / counts.sum(axis=1, keepdims=True)).ravel()[cells]


@dataclass(frozen=True, eq=False)
class _Logistic:
    """A multinomial logistic regression."""

    values: Ints
    design: Floats

    @property
    def parameters(self) -> int:
        return int(self.design.shape[1] * self.values.max())

    def log_likelihood(self, weights: Floats) -> Floats:
        used = np.flatnonzero(weights > 1e-4)
        design, share, values = self.design[used], weights[used], self.values[used]
        targets = values[:, None] == np.arange(self.values.max() + 1)
        # Böhning's bound on the curvature serves every step, so one inverse does; momentum makes up for its slack.
        step = np.linalg.inv(0.5 * design.T @ (design * share[:, None]) + np.eye(design.shape[1]))
        fitted = ahead = np.zeros((design.shape[1], targets.shape[1]))
        for turn in range(40):
            errors = (targets - np.exp(log_softmax(design @ ahead, axis=1))) * share[:, None]
            gradient = design.T @ errors - 0.1 * ahead
            move = step @ gradient
            fitted, previous = ahead + move, fitted
            ahead = fitted + turn / (turn + 3) * (fitted - previous)
            if np.sum(move * gradient) < 0.02:
                break
        return log_softmax(self.design @ fitted, axis=1)[np.arange(len(self.values)), self.values]


@dataclass(frozen=True, eq=False)
class _Gaussian:
    """A normal distribution around a regression, with a covariance for each stratum."""

    values: Floats
    design: Floats
    strata: Ints
    freedom: Floats  # the share of its noise that each row has kept

    @property
    def parameters(self) -> int:
        width = self.values.shape[1]
        return int(width * self.design.shape[1] + (self.strata.max() + 1) * width * (width + 1) // 2)

    def log_likelihood(self, weights: Floats) -> Floats:
        weighted, width = self.design * weights[:, None], self.values.shape[1]
        gram = weighted.T @ self.design + 0.1 * np.eye(self.design.shape[1])
        errors = self.values - self.design @ np.linalg.solve(gram, weighted.T @ self.values)
        pooled = (errors.T @ (errors * weights[:, None]) + np.eye(width)) / (weights @ self.freedom + 1)
        scores = np.empty(len(errors))
        for stratum in range(self.strata.max() + 1):
            rows = np.flatnonzero(self.strata == stratum)
            own, share, borrowed = errors[rows], weights[rows], width + 2
            covariance = (own.T @ (own * share[:, None]) + borrowed * pooled) / (share @ self.freedom[rows] + borrowed)
            variances, directions = np.linalg.eigh(covariance)
            variances = np.maximum(variances, _LEAST_VARIANCE)
            distances = ((own @ directions) ** 2) @ (1 / variances)
            scores[rows] = -0.5 * (distances + self.freedom[rows] * np.log(variances).sum())
        return scores


#: One factor of a likelihood, with the data of all rows. `parameters` counts its free ones. `log_likelihood` fits them
#: to the rows under some weights, and scores every row, those of weight 0 too.
Conditional = _Counts | _Logistic | _Gaussian


def _design(continuous: Floats, discrete: Ints) -> tuple[Floats, Ints]:
    """Return terms for a regression, and strata of the discrete columns.

    Each stratum gets a curved surface of its own if there is room. Otherwise the curves are shared before the slopes
    are, since a slope that changes with the environment is often just what sets two graphs apart.
    """
    rows, width = continuous.shape
    linear = np.hstack([np.ones((rows, 1)), continuous])
    curved = continuous[:, :0]
    if width <= 4 and rows >= 500:
        knots = (-1.0, 0.0, 1.0) if width <= 2 else (0.0,)
        curved = np.hstack([*(np.maximum(continuous - knot, 0) for knot in knots), products(continuous, 6)])
    room = min(_MAX_TERMS, max(rows / 8, 16))
    strata, rest = exact_strata(discrete, max(room / linear.shape[1], min(6, rows / (10 * linear.shape[1]))))
    count = strata.max() + 1
    if count * (linear.shape[1] + curved.shape[1]) <= min(_MAX_TERMS / 2, rows / 50):
        linear, curved = np.hstack([linear, curved]), curved[:, :0]
    surfaces = [linear * (strata == stratum)[:, None] for stratum in range(count)]
    levels = indicators(discrete[:, rest])
    slopes = [levels * column[:, None] for column in continuous.T] if levels.shape[1] * width <= room else []
    return np.hstack([*surfaces, curved, levels, *slopes]), strata
