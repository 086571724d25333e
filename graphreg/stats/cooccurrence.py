"""Placing ids by the company that they keep: users who meet the same items lie close together, and so do the items."""

import numpy as np
import torch
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from graphreg.stats.arrays import shuffled_rows

MOST_AXES = 6  # each is saved for every id
PRIOR_ROWS = 5  # are added to each id's count, so that two rare ids that met once do not make an axis


def cooccurrence_embedding(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Return the places of two columns' ids, each of shape (ids, axes). No label is read.

    It is a correspondence analysis of how often they meet. Only axes stronger than any of shuffled rows are kept.
    """
    shuffled = second[shuffled_rows(len(second))]
    chance = _axes(first, shuffled, 1)[1].max(initial=0)
    left, strengths, right = _axes(first, second, MOST_AXES)
    real = strengths > chance
    return torch.tensor(left[:, real]).float(), torch.tensor(right[:, real]).float()


def _axes(first: Tensor, second: Tensor, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, columns = first.numpy(), second.numpy()
    left_scale, right_scale = (np.sqrt(np.bincount(codes) + PRIOR_ROWS, dtype=np.float32) for codes in (rows, columns))
    meetings = sparse.csr_array((1 / (left_scale[rows] * right_scale[columns]), (rows, columns)))
    left, strengths, right = randomized_svd(
        meetings, count + 1, n_oversamples=MOST_AXES * 2 - count, n_iter=6, random_state=0
    )
    # The first axis only says how common an id is.
    return left[:, 1:] / left_scale[:, None], strengths[1:], right[1:].T / right_scale[:, None]
