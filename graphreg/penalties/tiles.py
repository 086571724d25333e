"""A weighted sum of a kernel over pairs of rows, with its gradient, in one pass and O(rows) memory.

The pass visits the upper triangle of the kernel matrix in tiles that fit the cache. Each tile is used at once, for the
value and for the gradient of both its rows and its columns, and then overwritten.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import torch
from torch import Tensor

from graphreg.penalties.groups import PairWeights, WeightedPairs
from graphreg.stats.strata import on_host

HOST_TILE = 256
DEVICE_TILE = 4096
# With so many groups or fewer, a tile's weights are copied from a table of (groups, rows).
MOST_TABULATED = 128

# From a tile of similarities s, its weights A and any spare tiles, to Σ A·f(s) and the tile A·f'(s) / slope.
# It may overwrite them all. A function of distance gives None for the sum where that tile adds up to it.
Kernel = Callable[..., tuple[Tensor | None, Tensor]]


def tiled_pass(
    points: Tensor,
    pairs: PairWeights | WeightedPairs,
    kernel: Kernel,
    *,
    bandwidth: float | None,
    gradient: bool,
    slope: float = 1.0,
    spares: int = 0,
) -> tuple[Tensor, Tensor | None]:
    """Return Σ_ij A_ij f(s_ij) over pairs of different rows and, if asked, its gradient by `points`.

    The similarity s of two rows is -‖a - b‖² / 2σ² for a `bandwidth` σ, and a·b without one. The `kernel` is
    handed so many `spares`, and leaves the factor `slope` out of its derivative.
    """
    group, order = pairs.groups.of_row.sort()
    points = points.index_select(0, order)
    lengths, tiles = _layout(pairs.groups.stratum_size, len(points))
    weigh = _weights(pairs, group, lengths) if isinstance(pairs, PairWeights) else _by_rows(pairs, order, lengths)
    if bandwidth is not None:
        # Centering keeps a·b - ‖a‖²/2 - ‖b‖²/2 from cancelling.
        torch.add(points.mean(0).div_(-bandwidth), points, alpha=1 / bandwidth, out=points)
        half = torch.linalg.vector_norm(points, dim=1).square_().mul_(-0.5)
        down, across = half[:, None].split_with_sizes(lengths), half.split_with_sizes(lengths)
        mass = torch.zeros_like(half)  # Σ_j A_ij f'(s_ij)
        masses, ones = mass.split_with_sizes(lengths), torch.ones_like(half).split_with_sizes(lengths)
    pull, value = torch.zeros_like(points), points.new_zeros(())  # Σ_j A_ij f'(s_ij) · x_j
    runs, pulls = points.split_with_sizes(lengths), pull.split_with_sizes(lengths)
    columns = points.T.split_with_sizes(lengths, 1)
    memory = [points.new_empty(max(lengths) ** 2) for _ in range(2 + spares)]
    for i, j in tiles:
        similarities, weights, *spare = [tile.as_strided((lengths[i], lengths[j]), (lengths[j], 1)) for tile in memory]
        weigh(i, j, weights, similarities)
        if i == j:
            weights.fill_diagonal_(0)
        if bandwidth is None:
            torch.mm(runs[i], columns[j], out=similarities)
        else:
            torch.add(down[i], across[j], out=similarities).addmm_(runs[i], columns[j])
        part, slopes = kernel(similarities, weights, *spare)
        if part is not None:
            value.add_(part, alpha=1 if i == j else 2)
        for own, other, tile in ((i, j, slopes),) if i == j else ((i, j, slopes), (j, i, slopes.T)):
            if bandwidth is not None:
                masses[own].addmv_(tile, ones[other])
            if gradient:
                pulls[own].addmm_(tile, runs[other])
    if part is None:
        value = mass.sum()
    if not gradient:
        return value, None

    if bandwidth is not None:
        pull.addcmul_(points, mass[:, None], value=-1)
    places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=order.device))
    return value, torch.index_select(pull, 0, places, out=points).mul_(2 * slope / (bandwidth or 1))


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


def _weights(pairs: PairWeights, group: Tensor, lengths: list[int]) -> Callable[[int, int, Tensor, Tensor], object]:
    """Return a function that writes the weights between two runs into a tile, and may overwrite a spare one."""
    groups, count = pairs.groups, len(pairs.shared)
    if count <= MOST_TABULATED:
        table = (pairs.shared[:, None] + pairs.shared).mul_(groups.stratum[:, None] == groups.stratum)
        table.diagonal().add_(pairs.within)
        codes = group.split_with_sizes(lengths)
        columns = [table.index_select(1, run) for run in codes]
        return lambda i, j, tile, spare: torch.index_select(columns[j], 0, codes[i], out=tile)

    # Codes are compared as floats, since that gives a mask that can be multiplied without a conversion.
    facts = torch.stack([pairs.shared, pairs.within, torch.arange(count, device=group.device), groups.stratum])
    shared, within, codes, strata = (fact.split_with_sizes(lengths) for fact in facts.index_select(1, group))

    def weigh(i: int, j: int, tile: Tensor, spare: Tensor) -> None:
        torch.add(shared[i][:, None], shared[j], out=tile)
        tile.addcmul_(torch.eq(codes[i][:, None], codes[j], out=spare), within[j])
        tile.mul_(torch.eq(strata[i][:, None], strata[j], out=spare))

    return weigh


def _by_rows(pairs: WeightedPairs, order: Tensor, lengths: list[int]) -> Callable[[int, int, Tensor, Tensor], object]:
    """Return the same function for rows that carry weights."""
    facts = (pairs.groups.of_row, pairs.groups.stratum_of_row, pairs.row_weight, pairs.within, pairs.left, pairs.right)
    codes, strata, weight, within, left, right = (fact[order].split_with_sizes(lengths) for fact in facts)

    def weigh(i: int, j: int, tile: Tensor, spare: Tensor) -> None:
        torch.mm(left[i], right[j].T, out=tile).mul_(strata[i][:, None] == strata[j])
        torch.where(codes[i][:, None] == codes[j], torch.outer(within[i], weight[j], out=spare), tile, out=tile)

    return weigh
