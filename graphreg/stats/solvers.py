"""Ridge-penalized regressions: scikit-learn's in the shapes that torch modules hold, and three small ones."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy import special
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from torch import Tensor

from graphreg.stats.arrays import Floats, Ints
from graphreg.stats.cells import one_hot
from graphreg.stats.rows import Rows
from graphreg.stats.task import Task

UNSEEN_LOGIT = -12.0  # of a class that has no training row
NEWTON_STEPS, SETTLED = 15, 0.01
INTERCEPT_RIDGE = 0.4  # leaves an environment's intercept nearly free, and finite where it has one class


def output_map(rows: Rows, task: Task) -> tuple[Tensor, Tensor]:
    """Return the matrix and the bias that turn scikit-learn's outputs into ours.

    It knows only the classes that it saw, and of two it gives the second one's logit against the first.
    """
    if task.outputs == 1:
        return torch.ones(1, 1), torch.zeros(1)
    present = rows.label.unique()
    bias = torch.full((task.outputs,), UNSEEN_LOGIT).index_fill_(0, present, 0)
    return torch.eye(task.outputs)[present[1:] if len(present) == 2 else present], bias


def ridge_solution(design: Any, rows: Rows, task: Task, ridge: float) -> tuple[Tensor, Tensor]:
    """Minimize the summed loss plus `ridge` times half the squared weights. `design` is an array, or a sparse one.

    Returns the weights, of shape (outputs, width), and the bias. The rows' offset, if any, is added to the output.
    """
    if rows.offset is not None:
        return _beside_offset(design, rows, task, ridge, rows.offset)
    if rows.label.min() == rows.label.max():
        return torch.zeros(task.outputs, design.shape[1]), task.constant(rows.label, rows.weight)
    tolerance = 1e-4 * _rarity(task, task.indicators(rows.label), rows.weight)
    solver = Ridge(ridge) if task.continuous else LogisticRegression(C=1 / ridge, max_iter=300, tol=tolerance)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solver.fit(design, rows.label.numpy(), sample_weight=rows.weight.numpy())
    matrix, bias = output_map(rows, task)
    weights, intercept = np.atleast_2d(solver.coef_), np.atleast_1d(solver.intercept_)
    return matrix.T @ torch.tensor(weights).float(), torch.tensor(intercept).float() @ matrix + bias


def _rarity(task: Task, target: Tensor, weight: Tensor) -> float:
    """Return what multiplies a solver's tolerance. Where a label is rare, the mean loss has a small slope anywhere."""
    rates = weight.double() @ target.double() / weight.sum()
    return 1.0 if task.continuous else float((20 * rates @ (1 - rates)).clamp(1e-6, 1))


def _beside_offset(design: Any, rows: Rows, task: Task, ridge: float, offset: Tensor) -> tuple[Tensor, Tensor]:
    """scikit-learn's solvers take no offset."""
    target, weight = task.indicators(rows.label), rows.weight.double()

    def objective(flat: Floats) -> tuple[float, Floats]:
        weights, bias = np.vsplit(flat.reshape(-1, task.outputs), [-1])
        output = torch.from_numpy(design @ weights.astype(design.dtype) + bias) + offset
        errors = ((task.expected(output) - target) * weight[:, None]).numpy()
        loss = float(task.losses(output, rows.label) @ weight) + ridge * np.square(weights).sum() / 2
        return loss, np.vstack([design.T @ errors.astype(design.dtype) + ridge * weights, errors.sum(0)]).ravel()

    start = np.zeros((design.shape[1] + 1) * task.outputs)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 300, "ftol": 1e-6}).x
    solution = torch.from_numpy(found).float().view(-1, task.outputs)
    return solution[:-1].T, solution[-1]


def out_of_fold_ridge(design: Floats, targets: Floats, fold: Tensor, ridge: float) -> Floats:
    """Predict centered targets, of shape (rows, count), each fold from the others."""
    predicted, center = np.zeros(targets.shape), design.mean(0)
    gram, moment = design.T @ design + ridge * np.eye(len(center)), design.T @ targets
    for own in (np.flatnonzero(fold == at) for at in fold.unique()):
        part = design[own]
        predicted[own] = (part - center) @ np.linalg.solve(gram - part.T @ part, moment - part.T @ targets[own])
    return predicted


def out_of_fold_means(codes: Ints, targets: Floats, fold: Tensor, ridge: float) -> Floats:
    """Do as `out_of_fold_ridge` for a flag of each code, whose weight is its shrunk mean."""
    folds, levels = fold.long().numpy(), codes.max() + 1
    cells, shape = folds * levels + codes, (folds.max() + 1, levels)
    counts = np.bincount(cells, minlength=math.prod(shape)).reshape(*shape, 1)
    sums = np.stack([np.bincount(cells, target, counts.size).reshape(shape) for target in targets.T], 2)
    weights = (sums.sum(0) - sums) / (counts.sum(0) - counts + ridge)
    return np.asarray((weights - (counts.sum(0) * weights).sum(1, keepdims=True) / len(codes))[folds, codes])


@dataclass(frozen=True)
class GroupedRegression:
    """A linear or logistic regression with an intercept for each group.

    Attributes
    ----------
    covariance : ndarray of shape (terms, terms)
        That of the weights, for a noise of 1.
    expected : ndarray of shape (rows,)
        The label's mean in each row that it was fitted to.
    """

    weights: Floats
    intercepts: Floats
    covariance: Floats
    expected: Floats

    @classmethod
    def fit(cls, terms: Floats, label: Floats, group: Ints, continuous: bool, ridge: float) -> Self:
        """Take Newton's steps. The intercepts are solved apart, since there may be thousands."""
        usual = label.mean() if continuous else np.log((label.sum() + 0.5) / ((1 - label).sum() + 0.5))
        members, weights, own = one_hot(group).T, np.zeros(terms.shape[1]), np.zeros(group.max() + 1)
        size = np.inf
        for _ in range(NEWTON_STEPS):
            output = terms @ weights + usual + own[group]
            expected = output if continuous else special.expit(output)
            if size < SETTLED:
                break
            residual, curvature = label - expected, np.ones(len(group)) if continuous else expected * (1 - expected)
            weighted, total = terms * curvature[:, None], members @ curvature + INTERCEPT_RIDGE
            means, alone = members @ weighted / total[:, None], (members @ residual - INTERCEPT_RIDGE * own) / total
            covariance = np.linalg.inv(weighted.T @ terms - means.T * total @ means + ridge * np.eye(len(weights)))
            step = covariance @ (residual @ terms - ridge * weights - (alone * total) @ means)
            steps = alone - means @ step
            size = max(np.abs(step).max(), np.abs(steps).max())
            damping = 1 if continuous else max(size, 1)
            weights, own = weights + step / damping, own + steps / damping
        return cls(weights, usual + own, covariance, expected)


def fit_offset(task: Task, output: Tensor, target: Tensor, ridge: float) -> Tensor:
    """Return what to add to an output, so that it has the base rate of `target`."""
    return fit_head(task, output, output[None][:0], output[:, :0], target, ridge)[2]


def fit_head(
    task: Task,
    start: Tensor,
    outputs: Tensor,
    features: Tensor,
    target: Tensor,
    ridge: float,
    pull: Tensor | None = None,
    weight: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Fit ``start + gains · outputs + features @ weights + offset`` to `target`, and return those three coefficients.

    The loss depends on the labels only through their mean products with the outputs and the features. So they need
    not be known: `target` may be their expectation, with `pull` what their products with the features exceed its by.

    Parameters
    ----------
    start, target : Tensor of shape (rows, outputs)
    outputs : Tensor of shape (gains, rows, outputs)
    features : Tensor of shape (rows, features)
    ridge : float
        The weight of half the squared gains and weights, against the mean loss.
    pull : Tensor of shape (features, outputs), optional
    weight : Tensor of shape (rows,), optional
    """
    width = start.shape[1]
    sizes = len(outputs), features.shape[1] * width, width
    pull = features.new_zeros(features.shape[1], width) if pull is None else pull
    share = (start.new_ones(len(start)) if weight is None else weight.double()).unsqueeze(1)
    share = share / share.sum()

    def parts(flat: Any) -> tuple[Tensor, Tensor, Tensor]:
        gains, weights, offset = torch.from_numpy(flat).split(sizes)
        return gains, weights.view(-1, width), offset

    def objective(flat: Any) -> tuple[float, Any]:
        gains, weights, offset = parts(flat)
        output = start + torch.tensordot(gains, outputs, 1) + features @ weights + offset
        error = (task.expected(output) - target) * share
        loss = task.expected_losses(output, target) @ share[:, 0] - (pull * weights).sum()
        prior = ridge * (gains.square().sum() + weights.square().sum() + offset.square().sum() / 100) / 2
        slopes = (outputs * error).sum((1, 2)) + ridge * gains, features.T @ error - pull + ridge * weights
        gradient = torch.cat([slopes[0], slopes[1].flatten(), error.sum(0) + ridge * offset / 100])
        return float(loss + prior), gradient.numpy()

    rarity = _rarity(task, target, share[:, 0])
    options = {"maxiter": 200, "gtol": 1e-5 * rarity, "ftol": 2.2e-9 * rarity}
    return parts(minimize(objective, np.zeros(sum(sizes)), jac=True, method="L-BFGS-B", options=options).x)
