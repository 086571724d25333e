"""The squared MMD under a sum of Gaussian kernels, by the cheaper of two routes."""

import math

import torch
from torch import Tensor

from graphreg.penalties.fourier import fourier_pass, quadrature, weighted_fourier_pass
from graphreg.penalties.gradients import wants_gradient, with_gradient
from graphreg.penalties.pairs import PairWeights
from graphreg.penalties.tiles import tiled_pass
from graphreg.penalties.weighted import WeightedPairs

# Below these powers of two, a weighted kernel value could be denormal, and arithmetic on those is many times slower.
LEAST_EXPONENT = {torch.float32: -72.0, torch.float64: -865.0}


def gaussian_mmd(
    features: Tensor, pairs: PairWeights | WeightedPairs, bandwidths: tuple[float, ...], *, spread: float | None = None
) -> Tensor:
    """Return Σ_ij A_ij Σ_σ exp(-‖x_i - x_j‖² / 2σ²).

    `spread` is a bound on the distance between two rows, if one is known without reading them.
    """
    points, wanted = features.detach(), wants_gradient(features)
    rule = quadrature(points, pairs.groups, bandwidths, spread)
    if rule is None:
        value, gradient = exact_pass(points, pairs, bandwidths, gradient=wanted)
    elif isinstance(pairs, WeightedPairs):
        value, gradient = weighted_fourier_pass(points, pairs, rule)
    else:
        value, gradient = fourier_pass(points, pairs, rule, gradient=wanted)
    if isinstance(pairs, PairWeights) and not pairs.unbiased:
        # A sum of squares, which rounding alone can take below zero.
        value = value.add(pairs.diagonal() @ pairs.groups.size, alpha=len(bandwidths)).clamp_min_(0)
    return with_gradient(features, value, gradient)


def exact_pass(
    points: Tensor, pairs: PairWeights | WeightedPairs, bandwidths: tuple[float, ...], *, gradient: bool
) -> tuple[Tensor, Tensor | None]:
    """Return the sum over pairs of different rows, and its gradient, by visiting every pair."""
    widest, *others = sorted(bandwidths, reverse=True)
    least = LEAST_EXPONENT[points.dtype]

    def kernel(exponents: Tensor, weights: Tensor, *spare: Tensor) -> tuple[Tensor | None, Tensor]:
        if not others:
            return None, exponents.clamp_(least, 0).exp2_().mul_(weights)
        term, slopes = spare
        value = torch.clamp(exponents, least, 0, out=slopes).exp2_().mul_(weights).sum()
        for bandwidth in others:
            ratio = (widest / bandwidth) ** 2
            value += torch.mul(exponents, ratio, out=term).clamp_(least, 0).exp2_().mul_(weights).sum()
            slopes.add_(term, alpha=ratio)
        return value, slopes

    # Powers of two are the cheaper exponential, and exp(-d² / 2σ²) is 2^(-d² / 2σ² ln 2).
    narrowed, spares = widest * math.sqrt(math.log(2)), 2 if others else 0
    return tiled_pass(points, pairs, kernel, bandwidth=narrowed, gradient=gradient, slope=math.log(2), spares=spares)
