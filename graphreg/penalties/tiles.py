"""A weighted sum of a kernel over pairs of rows, with its gradient, in one pass and O(rows) memory.

The pass visits the upper triangle of the kernel matrix in tiles that fit the cache. Each tile is used at once, for the
value and for the gradient of both its rows and its columns, and then overwritten.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import torch
from torch import Tensor

from graphreg.penalties.groups import on_host
from graphreg.penalties.pairs import PairWeights

HOST_TILE = 256
DEVICE_TILE = 4096
# With so many groups or fewer, a tile's weights are copied from a table of (groups, rows).
MOST_TABULATED = 128

# From a tile of inner products s, its weights A and two spare tiles, to Σ A·f(s) and the tile A·f'(s).
# It may overwrite all four.
Kernel = Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def tiled_pass(
    left: Tensor, right: Tensor, pairs: PairWeights, kernel: Kernel, *, gradient: bool
) -> tuple[Tensor, Tensor | None]:
    """Return Σ_ij A_ij f(left_i · right_j) over pairs of different rows, where the product is symmetric in i and j.

    With `gradient`, also return each row's pull, Σ_j A_ij f'(left_i · right_j) right_j. Rows are given and returned in
    the order of ``pairs.groups.order``.
    """
    lengths, tiles = _layout(pairs.groups.stratum_size, left.shape[0])
    weigh = _weights(pairs, lengths)
    # Matrix products are fastest with the long side last, so rights and pulls are (width, rows).
    lefts, rights = left.split_with_sizes(lengths), right.T.split_with_sizes(lengths, 1)
    pulls = [left.new_zeros(left.shape[1], length) for length in lengths]
    area = max(lengths) ** 2
    memory, value = left.new_empty(4 * area), left.new_zeros(())
    for i, j in tiles:
        products, weights, *spare = memory.as_strided((4, lengths[i], lengths[j]), (area, lengths[j], 1)).unbind()
        weigh(i, j, weights, products)
        if i == j:
            weights.fill_diagonal_(0)
        part, slopes = kernel(torch.mm(lefts[i], rights[j], out=products), weights, *spare)
        value.add_(part, alpha=1 if i == j else 2)
        if gradient:
            pulls[j].addmm_(rights[i], slopes)
            if i != j:
                pulls[i].addmm_(rights[j], slopes.T)
    return value, torch.cat([pull.T for pull in pulls]) if gradient else None


def _layout(stratum_size: Tensor, rows: int) -> tuple[list[int], Iterator[tuple[int, int]]]:
    """Cut the sorted rows into runs. Return their lengths, and the pairs of runs that can share a stratum."""
    spans, side = [rows], DEVICE_TILE
    if on_host(stratum_size):
        spans, side = [], HOST_TILE
        for size in filter(None, map(int, stratum_size.tolist())):
            # Small strata share a tile, or the calls would cost more than the arithmetic.
            spans.append(size + spans.pop() if spans and spans[-1] + size <= side else size)
    lengths: list[int] = []
    runs = []
    for span in spans:
        # Runs are about even, and all but the last are whole vectors of 16 floats, which makes products a fifth faster.
        count = max(round(span / side), 1)
        cuts = [*(16 * round(index * span / count / 16) for index in range(count)), span]
        runs.append(range(len(lengths), len(lengths) + count))
        lengths += [stop - start for start, stop in pairwise(cuts)]
    return lengths, ((i, j) for span in runs for i in span for j in range(i, span.stop))


def _weights(pairs: PairWeights, lengths: list[int]) -> Callable[[int, int, Tensor, Tensor], object]:
    """Return a function that writes the weights between two runs into a tile, and may overwrite a spare one."""
    groups = pairs.groups
    group, count = groups.of_row.index_select(0, groups.order), groups.size.shape[0]
    if count <= MOST_TABULATED:
        table = (pairs.shared[:, None] + pairs.shared).mul_(groups.stratum[:, None] == groups.stratum)
        table.diagonal().add_(pairs.within)
        codes, columns = group.split_with_sizes(lengths), table.index_select(1, group).split_with_sizes(lengths, 1)
        return lambda i, j, tile, spare: torch.index_select(columns[j], 0, codes[i], out=tile)

    # Codes are compared as floats, since that gives a mask that can be multiplied without a conversion.
    facts = torch.stack([pairs.shared, pairs.within, torch.arange(count, device=group.device), groups.stratum])
    shared, within, codes, strata = (fact.split_with_sizes(lengths) for fact in facts.index_select(1, group))

    def weigh(i: int, j: int, tile: Tensor, spare: Tensor) -> None:
        torch.add(shared[i][:, None], shared[j], out=tile)
        tile.addcmul_(torch.eq(codes[i][:, None], codes[j], out=spare), within[j])
        tile.mul_(torch.eq(strata[i][:, None], strata[j], out=spare))

    return weigh
