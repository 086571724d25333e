"""One global batch, assembled on every rank of a process group, and where its rows stand in a constraint.

A penalty is not a mean over rows, so the mean of the ranks' own penalties is a different, larger number. Every rank
computes the penalty of the whole batch instead, and differentiates it by the rows that it owns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from graphreg.penalties.gradients import first_order
from graphreg.penalties.groups import Groups
from graphreg.penalties.inputs import Block
from graphreg.penalties.measure import Measure
from graphreg.stats.strata import Codes


def shard_sizes(rows: Tensor, group: "dist.ProcessGroup") -> list[int]:
    """Return the number of rows on each rank."""
    sizes = torch.zeros(group.size(), dtype=torch.int64, device=rows.device)
    sizes[group.rank()] = len(rows)
    dist.all_reduce(sizes, group=group)
    return sizes.tolist()


def gather_rows(rows: Tensor, sizes: Sequence[int], group: "dist.ProcessGroup") -> Tensor:
    """Join the ranks' rows in rank order, such that gradients are right once they are averaged over the ranks."""
    return _Gather.apply(rows, sizes, group)  # type: ignore[no-untyped-call]


def gather_blocks(blocks: Sequence[Block], group: "dist.ProcessGroup") -> tuple[list[Block], list[int]]:
    """Join the ranks' environments and strata, and return each rank's number of rows as well.

    They travel as values, since a code would mean another value on a rank that lacks one.
    """
    shards: list[Any] = [None] * group.size()
    dist.all_gather_object(shards, [block.cpu() if isinstance(block, Tensor) else block for block in blocks], group)
    sizes = [len(shard[0]) for shard in shards]
    # An empty list has neither the type nor the width of the others.
    filled = [shard for shard in shards if len(shard[0])] or shards[:1]
    joined: list[Block] = [
        torch.cat(parts) if all(isinstance(part, Tensor) for part in parts) else np.concatenate(parts)
        for parts in zip(*filled, strict=True)
    ]
    return joined, sizes


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, sizes: Sequence[int], group: "dist.ProcessGroup") -> Tensor:
        ctx.save_for_backward(rows)
        ctx.start, ctx.ranks = sum(sizes[: group.rank()]), len(sizes)
        padded = rows.new_zeros(max(*sizes, 1), *rows.shape[1:])
        padded[: len(rows)] = rows
        shards = [torch.empty_like(padded) for _ in sizes]
        dist.all_gather(shards, padded, group=group)
        return torch.cat([shard[:size] for shard, size in zip(shards, sizes, strict=True)])

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        (rows,) = ctx.saved_tensors
        # A second derivative would lack the terms between this rank's rows and the others'.
        return first_order(rows, upstream.narrow(0, ctx.start, len(rows)) * ctx.ranks), None, None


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
