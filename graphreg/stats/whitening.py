"""Making features uncorrelated."""

import torch
from torch import Tensor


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
