"""Stratified batches."""

from collections.abc import Iterator

import torch
from torch import Tensor

from graphreg.stats import Rows, Task


def stratified_batches(
    rows: Rows, task: Task, size: int, generator: torch.Generator, even: bool
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield row indices without end, each batch with the weights that keep its risk unbiased.

    Every batch holds each class of each environment in proportion. With `even`, small environments and strata get
    more than their share, since a penalty is only as sharp as its smallest group. Classes within a cell keep their
    proportions even then: changing those would change what a marginal constraint asks.
    """
    count = len(rows)
    while size >= count:
        yield torch.arange(count), torch.ones(count)
    cell = rows.cells[0].code if len(rows.cells) == 1 else rows.environment
    kind = task.kinds_of_row(rows.label, rows.environment)
    _, group, sizes = (cell * (int(kind.max()) + 1) + kind).unique(return_inverse=True, return_counts=True)
    rate = torch.full((len(sizes),), size / count, dtype=torch.float64)
    if even:
        rate.index_copy_(0, group, torch.bincount(cell)[cell].double().rsqrt())
        rate = (rate * size / (rate * sizes).sum()).clamp_max(1)
    bounds, starts = (rate * sizes).cumsum(0), sizes.cumsum(0) - sizes
    importance = (size / count / rate).float()
    while True:
        shuffled = torch.randperm(count, generator=generator)
        order = shuffled[group[shuffled].argsort(stable=True)]
        used = torch.zeros_like(sizes)
        for _ in range(count // size):
            ends = (bounds + torch.rand((), generator=generator, dtype=torch.float64)).floor().long()
            quota = ends.diff(prepend=ends.new_zeros(1))
            drawn = torch.repeat_interleave(quota)
            place = used[drawn] + torch.arange(len(drawn)) - (ends - quota)[drawn]
            yield order[starts[drawn] + place % sizes[drawn]], importance[drawn]
            used += quota
