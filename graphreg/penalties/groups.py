"""The rows of a batch, grouped by stratum and environment."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor


def on_host(tensor: Tensor) -> bool:
    """Tell whether Python can read the tensor's values without waiting for a device.

    Only then may a shape or a choice of algorithm depend on them.
    """
    return tensor.is_cpu


class Codes(NamedTuple):
    """A category for each row, as an int64 in ``range(bound)``. Some codes may be unused."""

    values: Tensor
    bound: int

    @classmethod
    def of(cls, column: Tensor) -> Self:
        """Number the distinct values of a column, in their order."""
        if on_host(column):
            if len(column):
                low, high = (end.item() for end in column.aminmax())
                # Whole numbers in a short range, as most labels and environments are, need no sort.
                if high - low < len(column) and not (column.is_floating_point() and column.frac().any()):
                    return cls((column - low if low else column).long(), int(high - low) + 1).compact()
            distinct, codes = column.unique(return_inverse=True)
            return cls(codes, max(len(distinct), 1))
        ordered, order = column.sort()
        rises = torch.cat([order.new_zeros(min(len(order), 1)), ordered[1:] != ordered[:-1]])
        return cls(torch.empty_like(order).scatter_(0, order, rises.cumsum(0)), max(len(column), 1))

    def compact(self) -> Self:
        """Renumber, on the host, so that every code is used."""
        sizes = self.values.bincount(minlength=self.bound)
        count = int(sizes.count_nonzero())
        return self if count == self.bound else type(self)((sizes.sign().cumsum(0) - 1)[self.values], count)

    def cross(self, other: "Codes") -> "Codes":
        """Number the combinations of two categories, ordered by this one first."""
        joint = Codes(other.values.add(self.values, alpha=other.bound), self.bound * other.bound)
        return joint if joint.bound <= len(joint.values) else Codes.of(joint.values)

    def to(self, device: torch.device) -> "Codes":
        """Move the codes, without waiting when they leave the host."""
        return Codes(self.values.to(device, non_blocking=on_host(self.values)), self.bound)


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
