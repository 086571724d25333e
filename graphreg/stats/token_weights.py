"""The weights of words and tags: a ridge regression, and each row's score by the other folds."""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from graphreg.stats.arrays import Floats
from graphreg.stats.rows import Rows
from graphreg.stats.solvers import ridge_solution
from graphreg.stats.splits import out_of_fold
from graphreg.stats.task import Task
from graphreg.tuning import BAG_RIDGE, TELLING

PRIOR_ROWS = 2  # that say of each token that it tells nothing


def cross_fitted_tokens(tokens: sparse.csr_array, rows: Rows, fold: Tensor, task: Task) -> tuple[Floats, Tensor]:
    """Return the weights from all rows, of shape (tokens, outputs), and the scores of the folds, (rows, outputs)."""
    scores, sizes, biases = torch.zeros(len(rows), task.outputs), list[float](), list[Tensor]()
    use = np.sqrt(tokens.power(2).sum(0))[:, None]
    for own, teachers in out_of_fold(fold):
        weights, bias = _fitted(tokens[teachers.numpy()], rows.take(teachers), task)
        scores[own] = torch.from_numpy(tokens[own.numpy()] @ weights).float() + bias
        sizes.append(float(np.linalg.norm(use * weights)))
        biases.append(bias)
    # All rows give larger weights than a fold's. A learner has seen only those, so these are held to their size.
    weights = _fitted(tokens, rows, task)[0]
    share = min(1.0, float(np.mean(sizes or [0.0]) / np.linalg.norm(use * weights).clip(1e-12)))
    return weights * share, scores - sum(biases) / max(len(biases), 1)


def _fitted(tokens: sparse.csr_array, rows: Rows, task: Task) -> tuple[Floats, Tensor]:
    """A token that tells much by itself is held back less, as in Wang and Manning's *Baselines and Bigrams*."""
    usual = task.constant(rows.label, rows.weight) + (0 if rows.offset is None else rows.offset)
    errors = (task.indicators(rows.label) - task.expected(usual.expand(len(rows), -1))).numpy()
    holders, weight = abs(tokens.sign()).T, rows.weight.numpy() / float(rows.weight.mean())
    alone = holders @ (errors * weight[:, None]) / (holders @ weight + PRIOR_ROWS)[:, None]
    deviation = max(float(np.linalg.norm(errors)) / len(rows) ** 0.5, 1e-9)
    scale = 1 + TELLING * np.linalg.norm(alone, axis=1) / deviation
    scaled = (tokens * scale).tocsr()
    weights, bias = ridge_solution(scaled, rows, task, BAG_RIDGE * max(scaled.power(2).sum() / len(rows), 1e-6))
    return weights.T.numpy() * scale[:, None], bias
