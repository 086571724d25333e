"""Fitting a few coefficients on top of a model's outputs."""

from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from graphreg.stats.task import Task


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
        loss = (_log_partition(task, output) - (target * output).sum(1)) @ share[:, 0] - (pull * weights).sum()
        prior = ridge * (gains.square().sum() + weights.square().sum() + offset.square().sum() / 100) / 2
        slopes = (outputs * error).sum((1, 2)) + ridge * gains, features.T @ error - pull + ridge * weights
        gradient = torch.cat([slopes[0], slopes[1].flatten(), error.sum(0) + ridge * offset / 100])
        return float(loss + prior), gradient.numpy()

    return parts(minimize(objective, np.zeros(sum(sizes)), jac=True, method="L-BFGS-B", options={"maxiter": 200}).x)


def _log_partition(task: Task, output: Tensor) -> Tensor:
    if task.continuous:
        return output[:, 0].square() / 2
    return torch.nn.functional.softplus(output[:, 0]) if task.outputs == 1 else output.logsumexp(1)
