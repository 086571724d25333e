"""Types of array, and the few operations on rows that every statistic needs."""

from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def seeded(seed: int = 0) -> torch.Generator:
    """Return a generator of its own, so that torch's global one is left alone."""
    return torch.Generator().manual_seed(seed)


def shuffled_rows(rows: int, seed: int = 0) -> Tensor:
    """Return the indices of some rows in a random order. The first few are a sample of them."""
    return torch.randperm(rows, generator=seeded(seed))


def weighted_sum(terms: Iterable[tuple[float, Tensor]]) -> Tensor:
    """Add up tensors of one shape, each times its share."""
    return torch.stack([share * tensor for share, tensor in terms]).sum(0)


def whitening(centered: Tensor) -> Tensor:
    """Return the matrix that makes some centered features uncorrelated, of unit variance, and free of copies."""
    scale = centered.square().mean(0).sqrt()
    scale = torch.where(scale > 1e-9, scale, torch.inf)
    variances, axes = torch.linalg.eigh((centered / scale).T @ (centered / scale) / len(centered))
    return (axes / variances.sqrt())[:, variances > 1e-3] / scale[:, None]


def whitened(features: Tensor) -> Tensor:
    """Center some features, and apply their whitening."""
    centered = features - features.mean(0)
    return centered @ whitening(centered)
