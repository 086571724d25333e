"""Calling scikit-learn's solvers, and reading their results in the shapes that torch modules hold."""

import warnings
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from torch import Tensor

from graphreg.stats.rows import Rows
from graphreg.stats.task import Task

UNSEEN_LOGIT = -12.0  # of a class that has no training row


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

    Returns the weights, of shape (outputs, width), and the bias.
    """
    if rows.label.min() == rows.label.max():
        return torch.zeros(task.outputs, design.shape[1]), task.constant(rows.label, rows.weight)
    solver = Ridge(ridge) if task.continuous else LogisticRegression(C=1 / ridge, max_iter=300)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solver.fit(design, rows.label.numpy(), sample_weight=rows.weight.numpy())
    matrix, bias = output_map(rows, task)
    weights, intercept = np.atleast_2d(solver.coef_), np.atleast_1d(solver.intercept_)
    return matrix.T @ torch.tensor(weights).float(), torch.tensor(intercept).float() @ matrix + bias
