"""Ridge and logistic regression by scikit-learn, in the shapes that torch modules hold."""

import warnings
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from torch import Tensor

from graphreg.encoding import Task


def ridge_solution(design: Any, label: Tensor, weight: Tensor, task: Task, ridge: float) -> tuple[Tensor, Tensor]:
    """Minimize the summed loss plus `ridge` times half the squared weights.

    Returns the weights, of shape (outputs, width), and the bias. A class with no rows keeps its tiny base rate.
    """
    weights, bias = torch.zeros(task.outputs, design.shape[1]), task.constant(label, weight).clone()
    present = torch.zeros(1, dtype=torch.int64) if task.continuous else label.unique()
    if not task.continuous and len(present) < 2:
        return weights, bias
    solver = Ridge(ridge) if task.continuous else LogisticRegression(C=1 / ridge, max_iter=300)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solver.fit(design.numpy(), label.numpy(), sample_weight=weight.numpy())
    # With two classes, scikit-learn gives the second one's logit against the first.
    filled = slice(None) if task.outputs == 1 else present[-1:] if len(present) == 2 else present
    bias -= bias[present[0]].clone() if task.outputs > 1 and len(present) == 2 else 0
    weights[filled] = torch.from_numpy(np.atleast_2d(solver.coef_)).float()
    bias[filled] = torch.from_numpy(np.atleast_1d(solver.intercept_)).float()
    return weights, bias
