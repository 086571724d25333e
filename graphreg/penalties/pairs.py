"""The weight of each pair of rows in a sum of squared distances between groups and their rests.

With a kernel k, such a sum is Σ_ij A_ij k(x_i, x_j). Rows of different strata have no weight, and within a stratum

    A_ij = shared[g(i)] + shared[g(j)] + within[g(i)] · [g(i) = g(j)]

where g(i) is the group of row i. So the cost of a pair does not grow with the number of environments.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from graphreg.penalties.groups import Groups


@dataclass(frozen=True)
class PairWeights:
    """The matrix A, in two numbers a group.

    Attributes
    ----------
    unbiased : bool
        Whether the pairs of a row with itself are left out.
    """

    groups: Groups
    shared: Tensor
    within: Tensor
    unbiased: bool

    @classmethod
    def of(cls, groups: Groups, weight: Tensor, *, unbiased: bool = False, lost: int = 0) -> Self:
        """Weigh pairs so that they add up to Σ_g weight[g] · ‖mean in g − mean in its rest‖².

        A mean is a sum over ``rows - lost``. Groups too small to compare must have a weight of zero.
        """
        sizes = torch.stack([groups.size, groups.rest]).sub_(lost)
        counts = sizes.clamp_min(1)
        own, rest = weight / (counts * sizes.sub_(int(unbiased)).clamp_min_(1))
        across = weight / counts.prod(0)
        shared = (groups.pooled(rest) / 2).sub_(rest).sub_(across)
        return cls(groups, shared, (own + rest).add_(across, alpha=2), unbiased)

    def diagonal(self) -> Tensor:
        """Return A_ii for the rows of each group."""
        return self.within.add(self.shared, alpha=2)

    def times(self, sums: Tensor) -> Tensor:
        """Return Σ_j A_ij φ(x_j), j = i included, for the rows of each group, from each group's sum of φ."""
        shared, pooled = self.shared[:, None], self.groups.pooled
        return self.within[:, None] * sums + shared * pooled(sums) + pooled(shared * sums)
