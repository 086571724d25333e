"""The distance between environments within strata, on a scale that a network cannot dodge by shrinking."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from graphreg.errors import ObjectiveError, did_you_mean
from graphreg.penalties.gaussian import gaussian_mmd
from graphreg.penalties.groups import Groups, PairWeights, WeightedPairs, by_weight, comparable
from graphreg.penalties.inputs import full_precision
from graphreg.penalties.moments import covariance_distance, moment_distance, weighted_moment_distance

DISTANCES = ("mmd", "coral")
# In units of √width, which is how the distance between two standardized rows grows.
BANDWIDTHS = (0.5, 1.0, 2.0)
# Keeps a constant column, such as a dead unit, at zero.
LEAST_VARIANCE = 1e-16


@dataclass(frozen=True)
class Measure:
    """A distance with its options, as `InvariancePenalty` documents them."""

    distance: str
    bandwidths: tuple[float, ...] | None = None
    standardize: bool = True
    plain: bool = False

    def __post_init__(self) -> None:
        if self.distance not in DISTANCES:
            hint = did_you_mean(str(self.distance), DISTANCES)
            raise ObjectiveError(f'distance must be "mmd" or "coral", not {self.distance!r}.{hint}')
        if self.distance == "coral" and self.bandwidths is not None:
            raise ObjectiveError('CORAL has no kernel, so it takes no bandwidths. Leave them out, or use "mmd".')

    def compared(self, groups: Groups, row_weight: Tensor | None) -> Tensor:
        """Mark the groups that have the rows to be compared."""
        if row_weight is not None:
            if self.plain:
                raise ObjectiveError("The paper's penalty gives rows no weights. Leave out weight, or plain=True.")
            return comparable(groups, row_weight)
        return groups.comparable(1 if self.plain and self.distance == "mmd" else 2)

    def __call__(self, features: Tensor, groups: Groups, row_weight: Tensor | None) -> Tensor:
        rows, width = features.shape
        with full_precision(features):
            if self.standardize:
                features = _standardized(features, row_weight)
            weight = self.compared(groups, row_weight).to(features.dtype)
            if not self.plain:
                weight = _averaging(groups if row_weight is None else by_weight(groups, row_weight), weight)
            if self.distance == "coral":
                if self.plain:
                    return covariance_distance(features, groups, weight)
                if row_weight is not None:
                    return weighted_moment_distance(features, WeightedPairs.of(groups, weight, row_weight))
                return moment_distance(features, PairWeights.of(groups, weight, unbiased=True))
            if self.plain:
                bandwidths = self.bandwidths or (1.0,)
            else:
                bandwidths = self.bandwidths or tuple(unit * math.sqrt(width) for unit in BANDWIDTHS)
                weight = weight / len(bandwidths)
            if row_weight is not None:
                return gaussian_mmd(features, WeightedPairs.of(groups, weight, row_weight), bandwidths)
            # The squares of a standardized column add up to `rows`, which bounds the gap between any two of its values.
            spread = math.sqrt(2 * rows * width) if self.standardize else None
            pairs = PairWeights.of(groups, weight, unbiased=not self.plain)
            return gaussian_mmd(features, pairs, bandwidths, spread=spread)


def _standardized(features: Tensor, row_weight: Tensor | None) -> Tensor:
    def mean(values: Tensor) -> Tensor:
        return values.mean(0) if row_weight is None else row_weight @ values / len(values)

    # Subtracting a row first makes a constant column exactly zero, where its mean alone would leave rounding.
    shifted = features - features[0].detach()
    centered = shifted - mean(shifted)
    return centered * (mean(centered.square()) + LEAST_VARIANCE).rsqrt()


def _averaging(groups: Groups, compared: Tensor) -> Tensor:
    """Weigh each group's distance to its rest so that the sum is the mean distance between two environments.

    With shares p of a stratum,  Σ_kl p_k p_l d²(k, l) = 2 Σ_k p_k (1 - p_k)² d²(k, rest).
    """
    tiny = torch.finfo(compared.dtype).tiny
    others = groups.rest / (groups.size + groups.rest).clamp_min(tiny)
    evidence = compared * groups.size * others
    return 2 * others * evidence / evidence.sum().clamp_min(tiny)
