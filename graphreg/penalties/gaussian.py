"""The squared MMD under a sum of Gaussian kernels, over pairs of rows or, for a single column, in linear time.

A Gaussian kernel is the integral of cos(ω(a - b)) over its spectrum. The midpoint rule turns that into a short sum, and
each cosine splits into cos ωa · cos ωb + sin ωa · sin ωb, so a group enters only through its sums of sines and cosines.

The rule errs in two ways. It drops the spectrum's tail, and it repeats the kernel with period 2π / step, so that two
far-apart rows could pass for neighbours. The last frequency is therefore set by the narrowest bandwidth, and the period
by the two rows that are farthest apart. Each kernel value is then within `TOLERANCE` of the true one for every pair of
rows, outliers included, before rounding.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from graphreg.penalties.gradients import wants_gradient, with_gradient
from graphreg.penalties.groups import Groups, PairWeights, WeightedPairs
from graphreg.penalties.tiles import HOST_TILE, tiled_pass
from graphreg.stats.strata import on_host

TOLERANCE = {torch.float32: 1e-7, torch.float64: 1e-14}
MOST_FREQUENCIES = 512
# Measured: a row costs about as much for one frequency as for this many partners in the exact pass.
PARTNERS_PER_FREQUENCY = 2
# The most phases held at once, on the host and on a device.
HOST_CHUNK = 2**19
DEVICE_CHUNK = 2**24
# Below these powers of two, a weighted kernel value could be denormal, and arithmetic on those is many times slower.
LEAST_EXPONENT = {torch.float32: -72.0, torch.float64: -865.0}


class Quadrature(NamedTuple):
    """Frequencies ω and masses m such that Σ m·cos(ω(a - b)) is the kernel."""

    frequencies: Tensor
    masses: Tensor

    @classmethod
    def of(cls, bandwidths: tuple[float, ...], step: float, count: int, like: Tensor) -> "Quadrature":
        """Lay the midpoint rule over the kernel's spectrum."""
        frequencies = torch.arange(0.5, count, dtype=like.dtype, device=like.device).mul_(step)
        squares, masses = frequencies.square(), torch.zeros_like(frequencies)
        for bandwidth in bandwidths:
            density = (squares * (bandwidth**2 / -2)).clamp_min_(-40).exp_()
            masses.add_(density, alpha=step * bandwidth * math.sqrt(2 / math.pi))
        return cls(frequencies, masses)


def quadrature(
    points: Tensor, groups: Groups, bandwidths: tuple[float, ...], spread: float | None
) -> Quadrature | None:
    """Return a rule that is accurate on these rows, or None where the exact pass is the better route."""
    rows, width = points.shape
    if width != 1:
        return None
    partners = float(rows)
    if on_host(points):
        low, high = points.aminmax()
        spread = float(high - low)
        # Small strata save the exact pass nothing below the size of a tile.
        partners = max(float(groups.stratum_size.square().sum()) / rows, min(rows, HOST_TILE))
    if spread is None or not math.isfinite(spread):
        return None
    # So many deviations out, a Gaussian is down to a quarter of the tolerance.
    reach = math.sqrt(2 * math.log(4 / TOLERANCE[points.dtype]))
    step = 2 * math.pi / (spread + reach * max(bandwidths))
    count = reach / min(bandwidths) / step
    if count > min(MOST_FREQUENCIES, partners / PARTNERS_PER_FREQUENCY):
        return None
    return Quadrature.of(bandwidths, step, math.ceil(count), points)


def fourier_pass(
    points: Tensor, pairs: PairWeights, rule: Quadrature, *, gradient: bool
) -> tuple[Tensor, Tensor | None]:
    """Return the weighted sum of the kernel over pairs of different rows, and its gradient."""
    groups, count = pairs.groups, len(rule.frequencies)
    length = (HOST_CHUNK if on_host(points) else DEVICE_CHUNK) // count
    chunks = list(zip((points - points.mean()).split(length), groups.of_row.split(length), strict=True))

    def waves(rows: Tensor) -> tuple[Tensor, Tensor]:
        phases = rows * rule.frequencies  # (rows, frequencies)
        return phases.cos(), phases.sin_()

    sums = points.new_zeros(len(groups.size), 2 * count)
    for rows, group in chunks:
        last = waves(rows)
        sums += torch.cat([points.new_zeros(len(sums), count).index_add_(0, group, wave) for wave in last], 1)
    # Each row's weighted sum of the kernel is the series with these coefficients, at that row.
    series = pairs.times(sums).mul_(rule.masses.repeat(2))
    value = (series * sums).sum() - rule.masses.sum() * (pairs.diagonal() @ groups.size)
    if not gradient:
        return value, None

    of_cosines, of_sines = series.chunk(2, 1)
    slopes = []
    for rows, group in chunks:
        cosines, sines = last if len(chunks) == 1 else waves(rows)
        cosines.mul_(of_sines.index_select(0, group)).addcmul_(sines, of_cosines.index_select(0, group), value=-1)
        slopes.append(cosines @ (2 * rule.frequencies))
    return value, torch.cat(slopes)[:, None]


def weighted_fourier_pass(points: Tensor, pairs: WeightedPairs, rule: Quadrature) -> tuple[Tensor, Tensor]:
    """Return the same two for rows that carry weights, a few frequencies at a time."""
    count = max((HOST_CHUNK if on_host(points) else DEVICE_CHUNK) // len(points), 1)
    centered, value, slopes = points - points.mean(), points.new_zeros(()), points.new_zeros(len(points))
    for frequencies, masses in zip(rule.frequencies.split(count), rule.masses.split(count), strict=True):
        phases = centered * frequencies  # (rows, frequencies)
        cosines, sines = phases.cos(), phases.sin_()
        of_cosines, of_sines = pairs.times(cosines), pairs.times(sines)
        value += (cosines * of_cosines + sines * of_sines).sum(0) @ masses
        slopes += (cosines * of_sines - sines * of_cosines) @ (2 * frequencies * masses)
    return value, slopes[:, None]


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
