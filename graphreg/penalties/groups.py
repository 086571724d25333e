"""The rows of a batch, grouped by stratum and environment."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from graphreg.stats.strata import Codes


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
