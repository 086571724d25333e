"""Distances between the first two moments of groups: the paper's CORAL, and the form that is safe to train with.

Both are sums over pairs of (z_i · z_j)², for rows z centered in their stratum. On the host that comes from one
width × width matrix a group. Where those would be too large, or the groups' sizes cannot be read, the tiled pass
does it.
"""

import torch
from torch import Tensor

from graphreg.penalties.gradients import wants_gradient, with_gradient
from graphreg.penalties.groups import Groups, PairWeights, WeightedPairs
from graphreg.penalties.tiles import tiled_pass
from graphreg.stats.strata import on_host

# Up to this width, every row's own outer product is cheaper than a matrix product for each group.
NARROW = 8
# Measured, in multiplications of a matrix product: an entry of a group's matrix, and the calls that make the matrix.
ENTRY_COST = 600
CALL_COST = 1_000_000


def covariance_distance(features: Tensor, groups: Groups, weight: Tensor) -> Tensor:
    """Return Σ_g weight[g] · ‖covariance in g − covariance in its rest‖² / width²."""
    points, width = groups.centered(features), features.shape[1]
    sums = groups.sums(points)
    # With M for Σ zzᵀ and s for Σ z, a group's gap is  own · M_group − rest · M_rest + shift · ssᵀ.
    own, rest = 1 / (groups.size - 1).clamp_min(1), 1 / (groups.rest - 1).clamp_min(1)
    shift = rest / groups.rest.clamp_min(1) - own / groups.size.clamp_min(1)
    if _matrices_are_cheaper(points, groups):
        moments = _second_moments(points, groups)
        gaps = (own + rest)[:, None, None] * moments - rest[:, None, None] * groups.pooled(moments)
        gaps = torch.baddbmm(gaps, (shift[:, None] * sums)[:, :, None], sums[:, None, :])
        return weight @ gaps.square().sum((1, 2)) / width**2
    members = torch.arange(len(sums), device=sums.device)[:, None] == groups.of_row  # (groups, rows)
    contrasts = torch.where(members, own[:, None], -rest[:, None] * (groups.stratum[:, None] == groups.stratum_of_row))
    along_sums = ((sums @ points.T).square() * contrasts).sum(1)
    of_shift = weight @ (shift * (2 * along_sums + shift * sums.square().sum(1).square()))
    pairs = PairWeights.of(groups, weight, lost=1)
    itself = pairs.diagonal() @ groups.sums(points.square().sum(1).square())
    return (_squared_products(points, pairs) + itself + of_shift).clamp_min(0) / width**2


def moment_distance(features: Tensor, pairs: PairWeights) -> Tensor:
    """Return the unbiased squared MMD under the kernel a·b / width + (a·b / width)².

    Its expectation is zero just when the groups of a stratum agree in both mean and covariance.
    """
    groups = pairs.groups
    points = groups.centered(features) / features.shape[1] ** 0.5
    norms, sums, itself = points.square().sum(1), groups.sums(points), pairs.diagonal()
    of_means = (pairs.times(sums) * sums).sum() - itself @ groups.sums(norms)
    if not _matrices_are_cheaper(points, groups):
        return of_means + _squared_products(points, pairs)
    moments = _second_moments(points, groups).flatten(1)
    return of_means + (pairs.times(moments) * moments).sum() - itself @ groups.sums(norms.square())


def weighted_moment_distance(features: Tensor, pairs: WeightedPairs) -> Tensor:
    """Return `moment_distance` for rows that carry weights."""
    groups, weight = pairs.groups, pairs.row_weight[:, None]
    totals = groups.pooled(groups.sums(weight))
    means = groups.pooled(groups.sums(weight * features)) / torch.where(totals > 0, totals, 1)
    points = (features - means.index_select(0, groups.of_row)) / features.shape[1] ** 0.5
    of_means = (pairs.times(points) * points).sum()
    if points.shape[1] > NARROW:
        return of_means + _squared_products(points, pairs)
    products = (points[:, :, None] * points[:, None, :]).flatten(1)
    return of_means + (pairs.times(products) * products).sum()


def _matrices_are_cheaper(points: Tensor, groups: Groups) -> bool:
    rows, width = points.shape
    if width <= NARROW or not on_host(points):
        return width <= NARROW
    by_matrices = 3 * rows * width**2 + len(groups.size) * (CALL_COST + ENTRY_COST * width**2)
    return by_matrices < float(groups.stratum_size.square().sum()) * (1.5 * width + 32)


def _second_moments(points: Tensor, groups: Groups) -> Tensor:
    """Return Σ zzᵀ for each group, (groups, width, width)."""
    if points.shape[1] <= NARROW:
        return groups.sums(points[:, :, None] * points[:, None, :])
    blocks = points.index_select(0, groups.of_row.argsort()).split(groups.size.long().tolist())
    return torch.stack([block.T @ block for block in blocks])


def _squared_products(points: Tensor, pairs: PairWeights | WeightedPairs) -> Tensor:
    """Return Σ A_ij (z_i · z_j)² over pairs of different rows."""

    def kernel(products: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        slopes = weights.mul_(products)
        return products.mul_(slopes).sum(), slopes

    wanted = wants_gradient(points)
    value, gradient = tiled_pass(points.detach(), pairs, kernel, bandwidth=None, gradient=wanted, slope=2)
    return with_gradient(points, value, gradient)
