"""Assembles the global batch on every rank of a process group.

A penalty is not a mean over rows, so the mean of the ranks' own penalties is a different, larger number. Every rank
computes the penalty of the whole batch instead, and differentiates it by the rows that it owns.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from graphreg.penalties.gradients import first_order
from graphreg.penalties.inputs import Block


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
