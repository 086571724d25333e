"""Where the rows of one global batch stand in a constraint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.distributed as dist
from torch import Tensor

from graphreg.penalties.distributed import gather_rows, shard_sizes
from graphreg.penalties.groups import Groups
from graphreg.penalties.measure import Measure
from graphreg.stats.strata import Codes


@dataclass(frozen=True)
class Batch:
    """The rows of all ranks.

    Attributes
    ----------
    groups : Groups or None
        None if there is no row.
    row_weight : Tensor of shape (rows,), or None
        With a mean of 1.
    sizes : sequence of int
        Each rank's number of rows.
    """

    groups: Groups | None
    row_weight: Tensor | None
    sizes: Sequence[int]
    process_group: "dist.ProcessGroup | None"

    @classmethod
    def coded(
        cls,
        features: Tensor,
        environment: Codes,
        strata: Codes,
        weight: Tensor | None,
        process_group: "dist.ProcessGroup | None",
    ) -> Self:
        """Place rows whose codes and weights mean the same on every rank."""
        sizes = [len(features)]
        if process_group is not None:
            sizes = shard_sizes(features, process_group)
            codes = torch.stack([environment.values, strata.values], 1).to(features.device)
            first, second = gather_rows(codes, sizes, process_group).unbind(1)
            environment, strata = Codes(first, environment.bound), Codes(second, strata.bound)
            weight = None if weight is None else gather_rows(weight.detach().to(features), sizes, process_group)
        groups = Groups.of(environment, strata, features) if sum(sizes) else None
        return cls(groups, None if weight is None else relative(weight, features), sizes, process_group)

    def gathered(self, rows: Tensor) -> Tensor:
        """Join this rank's rows with the others'."""
        return rows if self.process_group is None else gather_rows(rows, self.sizes, self.process_group)

    def shared(self, own: set[Any]) -> set[Any]:
        """Return what all ranks have. A network's branches may depend on its rows."""
        sets = [own] * len(self.sizes)
        if self.process_group is not None:
            dist.all_gather_object(sets, own, self.process_group)
        return set.intersection(*sets)

    def measured(self, measure: Measure, features: Tensor) -> Tensor:
        """Return the distance on all rows, given this rank's features."""
        features = self.gathered(features)
        return features.sum() if self.groups is None else measure(features, self.groups, self.row_weight)


def relative(weight: Tensor, features: Tensor) -> Tensor:
    """Scale weights to a mean of 1, unless all are 0."""
    weight = weight.detach().to(features)
    return weight / weight.mean().clamp_min(torch.finfo(weight.dtype).tiny)
