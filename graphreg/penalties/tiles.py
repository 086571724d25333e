"""A weighted sum of a kernel over pairs of rows, with its gradient, in one pass and O(rows) memory.

The pass visits the upper triangle of the kernel matrix in tiles that fit the cache. Each tile is used at once, for the
value and for the gradient of both its rows and its columns, and then overwritten.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from graphreg.penalties.groups import on_host
from graphreg.penalties.pairs import PairWeights

HOST_TILE = 256
DEVICE_TILE = 4096

# From a tile of inner products s and its weights A, to Σ A·f(s) and the tile A·f'(s). It may overwrite s.
Kernel = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def tiled_pass(
    left: Tensor, right: Tensor, pairs: PairWeights, kernel: Kernel, *, gradient: bool
) -> tuple[Tensor, Tensor | None]:
    groups = pairs.groups
    group, order = groups.of_row.sort()
    left, right = left[order], right[order]
    stratum, shared, within = groups.stratum[group], pairs.shared[group], pairs.within[group]
    value, pull = left.new_zeros(()), torch.zeros_like(right)
    for rows, columns in _tiles(groups.stratum_size, len(group)):
        weights = (group[rows, None] == group[columns]) * within[columns] + shared[rows, None] + shared[columns]
        weights *= stratum[rows, None] == stratum[columns]
        if rows == columns:
            weights.diagonal().zero_()
        part, slopes = kernel(left[rows] @ right[columns].T, weights)
        value.add_(part, alpha=1 if rows == columns else 2)
        if gradient:
            pull[rows].addmm_(slopes, right[columns])
            if rows != columns:
                pull[columns].addmm_(slopes.T, right[rows])
    return value, torch.empty_like(pull).index_copy_(0, order, pull) if gradient else None


def _tiles(sizes: Tensor, count: int) -> Iterator[tuple[slice, slice]]:
    spans, side = (sizes.long().tolist(), HOST_TILE) if on_host(sizes) else ([count], DEVICE_TILE)
    start = 0
    for span in spans:
        cuts = [slice(at, min(at + side, start + span)) for at in range(start, start + span, side)]
        for index, rows in enumerate(cuts):
            for columns in cuts[index:]:
                yield rows, columns
        start += span
