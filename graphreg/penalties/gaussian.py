"""The squared MMD under a sum of Gaussian kernels, by the cheaper of two routes."""

import torch
from torch import Tensor

from graphreg.penalties.fourier import fourier_pass, quadrature
from graphreg.penalties.gradients import wants_gradient, with_gradient
from graphreg.penalties.pairs import PairWeights
from graphreg.penalties.tiles import tiled_pass


def gaussian_mmd(
    features: Tensor, pairs: PairWeights, bandwidths: tuple[float, ...], *, spread: float | None = None
) -> Tensor:
    """Return Σ_ij A_ij Σ_σ exp(-‖x_i - x_j‖² / 2σ²).

    `spread` is a bound on the distance between two rows, if one is known without reading them.
    """
    points, wanted = features.detach(), wants_gradient(features)
    rule = quadrature(points, pairs.groups, bandwidths, spread)
    if rule is None:
        value, gradient = exact_pass(points, pairs, bandwidths, gradient=wanted)
    else:
        value, gradient = fourier_pass(points, pairs, rule, gradient=wanted)
    if not pairs.unbiased:
        # A sum of squares, which rounding alone can take below zero.
        value = value.add(pairs.diagonal() @ pairs.groups.size, alpha=len(bandwidths)).clamp_min_(0)
    return with_gradient(features, value, gradient)


def exact_pass(
    points: Tensor, pairs: PairWeights, bandwidths: tuple[float, ...], *, gradient: bool
) -> tuple[Tensor, Tensor | None]:
    """Return the sum over pairs of different rows, and its gradient, by visiting every pair."""
    # Centering keeps ‖a‖² + ‖b‖² - 2a·b from cancelling.
    points = points - points.mean(0)
    half = points.square().sum(1, keepdim=True) / -2
    one = torch.ones_like(half)

    def kernel(exponent: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        value, slopes = exponent.new_zeros(()), torch.zeros_like(exponent)
        for bandwidth in bandwidths:
            term = (exponent / bandwidth**2).clamp_(-50, 0).exp_().mul_(weights)
            value += term.sum()
            slopes.add_(term, alpha=bandwidth**-2)
        return value, slopes

    left, right = torch.cat([points, half, one], 1), torch.cat([points, one, half], 1)
    value, pull = tiled_pass(left, right, pairs, kernel, gradient=gradient)
    return value, None if pull is None else 2 * (pull[:, :-2] - points * pull[:, -2:-1])
