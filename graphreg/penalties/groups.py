"""The rows of a batch, grouped by stratum and environment, and the weight of each row and pair of rows.

With a kernel k, such a sum is Σ_ij A_ij k(x_i, x_j). Rows of different strata have no weight, and within a stratum

    A_ij = shared[g(i)] + shared[g(j)] + within[g(i)] · [g(i) = g(j)]

where g(i) is the group of row i. So the cost of a pair does not grow with the number of environments.

The squared distance between a group and its rest is the mean of  k(a, a') + k(b, b') - k(a, b') - k(a', b)  over two
different rows a, a' of the group and two b, b' of its rest. Here each such quadruple counts by the product of its four
weights. Taking the three terms' weighted means one by one would not do: where the weights go with the features, that
reads high or low by about 1 / rows even when the constraint holds.

As a sum over pairs of different rows of one stratum, Σ A_ij k(x_i, x_j), this has

    A_ij = within[i] · w[j]    in one group,        A_ij = left[i] · right[j]    across two,

where `left` and `right` hold four numbers a row. So the cost of a pair does not grow with the number of groups.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from graphreg.stats.strata import Codes

# A sum of pairs is a difference of two squares. Within this many roundings of zero, it says nothing.
ROUNDINGS = 100


@dataclass(frozen=True)
class Groups:
    """A group is the rows of one environment within one stratum. Its rest is the other rows of that stratum.

    Groups are numbered stratum by stratum, and may be empty.

    Attributes
    ----------
    of_row, stratum_of_row : Tensor
        Each row's group and stratum, (rows,).
    stratum : Tensor
        Each group's stratum, (groups,).
    size, rest : Tensor
        The rows in each group and in its rest, as floats, (groups,).
    stratum_size : Tensor
        The rows in each stratum, as floats, (strata,).
    """

    of_row: Tensor
    stratum_of_row: Tensor
    stratum: Tensor
    size: Tensor
    rest: Tensor
    stratum_size: Tensor

    @classmethod
    def of(cls, environment: Codes, strata: Codes | None, like: Tensor) -> Self:
        """Group rows, with the sizes in the dtype and on the device of `like`."""
        if strata is None:
            strata = Codes(torch.zeros_like(environment.values), 1)
        if strata.values.device != environment.values.device:
            environment, strata = environment.to(like.device), strata.to(like.device)
        group, strata = strata.cross(environment).to(like.device), strata.to(like.device)
        stratum = group.values.new_zeros(group.bound).scatter_(0, group.values, strata.values)
        size = like.new_zeros(group.bound).index_add_(0, group.values, like.new_ones(len(group.values)))
        stratum_size = like.new_zeros(strata.bound).index_add_(0, stratum, size)
        return cls(
            group.values, strata.values, stratum, size, stratum_size.index_select(0, stratum) - size, stratum_size
        )

    def comparable(self, least: int) -> Tensor:
        """Mark the groups that have `least` rows, and as many in their rest."""
        return torch.minimum(self.size, self.rest) >= least

    def sums(self, values: Tensor) -> Tensor:
        """Add up rows by group: (rows, ...) to (groups, ...)."""
        return values.new_zeros(len(self.size), *values.shape[1:]).index_add_(0, self.of_row, values)

    def pooled(self, values: Tensor) -> Tensor:
        """Give each group the total of its stratum: (groups, ...) to (groups, ...)."""
        totals = values.new_zeros(len(self.stratum_size), *values.shape[1:]).index_add_(0, self.stratum, values)
        return totals.index_select(0, self.stratum)

    def centered(self, features: Tensor) -> Tensor:
        """Subtract from each row the mean of its stratum."""
        means = self.pooled(self.sums(features)) / (self.size + self.rest).clamp_min(1)[:, None]
        return features - means.index_select(0, self.of_row)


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


def by_weight(groups: Groups, row_weight: Tensor) -> Groups:
    """Return the groups with their weights in place of their numbers of rows."""
    size = groups.sums(row_weight)
    return replace(groups, size=size, rest=groups.pooled(size) - size)


def comparable(groups: Groups, row_weight: Tensor) -> Tensor:
    """Mark the groups that have two rows of some weight, and as many in their rest."""
    weighed, squares = by_weight(groups, row_weight), by_weight(groups, row_weight.square())
    total = weighed.size + weighed.rest
    rounding = ROUNDINGS * torch.finfo(row_weight.dtype).eps
    own = weighed.size.square() - squares.size > rounding * weighed.size.square()
    rest = weighed.rest.square() - squares.rest > rounding * (total * weighed.rest + squares.size + squares.rest)
    return own & rest


@dataclass(frozen=True)
class WeightedPairs:
    """The matrix A, in ten numbers a row."""

    groups: Groups
    row_weight: Tensor
    within: Tensor
    left: Tensor
    right: Tensor

    @classmethod
    def of(cls, groups: Groups, weight: Tensor, row_weight: Tensor) -> Self:
        """Weigh pairs so that they add up to Σ_g weight[g] · d²(g, its rest). Only comparable groups may have one."""
        square = row_weight.square()
        sums, squares = by_weight(groups, row_weight), by_weight(groups, square)
        own_pairs = torch.where(weight > 0, sums.size.square() - squares.size, 1)
        rest = weight / torch.where(weight > 0, sums.rest.square() - squares.rest, 1)
        rests = groups.pooled(rest)
        of_group = torch.stack([weight / own_pairs + rests - rest, rests / 2 - rest, rest / own_pairs])
        within, shared, across = of_group.index_select(1, groups.of_row)
        across = across * row_weight * (sums.size[groups.of_row] - row_weight)
        shared = shared * row_weight - across * sums.rest[groups.of_row]
        left = torch.stack([shared, row_weight, across, square], 1)
        right = torch.stack([row_weight, shared, square, across], 1)
        return cls(groups, row_weight, within * row_weight, left, right)

    def times(self, values: Tensor) -> Tensor:
        """Return Σ_j A_ij · values[j] over j ≠ i, for (rows, columns) values."""
        groups, weighed = self.groups, self.row_weight[:, None] * values
        total = self.within[:, None] * (groups.sums(weighed).index_select(0, groups.of_row) - weighed)
        for left, right in zip(self.left.T, self.right.T, strict=True):
            sums = groups.sums(right[:, None] * values)
            total = total.addcmul(left[:, None], (groups.pooled(sums) - sums).index_select(0, groups.of_row))
        return total
