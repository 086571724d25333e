"""The penalty of rows that carry weights, such as their inverse chances of being logged.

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

from graphreg.penalties.groups import Groups

# A sum of pairs is a difference of two squares. Within this many roundings of zero, it says nothing.
ROUNDINGS = 100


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
