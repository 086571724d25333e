"""Dealing rows to the sides of a split, or to folds. No group of rows is ever parted."""

from collections.abc import Iterator

import torch
from torch import Tensor

from graphreg.stats.arrays import shuffled_rows
from graphreg.stats.strata import Codes

FOLDS = 5
#: The fold of the rows that are predicted from all the others, and never help to predict one.
HELD_OUT = FOLDS


def folds(groups: Codes, seed: int) -> Tensor:
    """Deal whole groups to `FOLDS` folds, and return each row's."""
    return (shuffled_rows(groups.bound, seed) % FOLDS).to(torch.int8)[groups.values]


def out_of_fold(fold: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the mask of each fold, with that of the rows that it may be predicted from, if there are any."""
    for own in (fold == at for at in fold.unique()):
        if (others := ~own & (fold != HELD_OUT)).any():
            yield own, others


def apart(
    training: Tensor, held_out: Tensor, group: Tensor | None, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Give each group that has rows on both sides to one of them, at random, and leave out its other rows."""
    if group is None:
        return training, held_out
    count = int(group.max()) + 1
    trains, judges = (torch.bincount(group[side], minlength=count) > 0 for side in (training, held_out))
    goes = judges & (~trains | (torch.rand(count, generator=generator) < 0.5))
    return training & ~goes[group], held_out & goes[group]


def whole_codes(codes: Tensor, aim: float, generator: torch.Generator, latest: float = 0.0) -> Tensor:
    """Mark whole codes, in a random order, while that brings their share of the rows nearer to `aim`.

    With a share for `latest`, the codes are taken from the last, and make at least that share.
    """
    shares = (torch.bincount(codes) / len(codes)).tolist()
    order = reversed(range(len(shares))) if latest else torch.randperm(len(shares), generator=generator).tolist()
    taken, total = [], 0.0
    for code in order:
        if total + shares[code] / 2 < aim or total < latest:
            taken.append(code)
            total += shares[code]
        elif latest:
            break
    return torch.isin(codes, torch.tensor(taken, dtype=torch.int64))


def stratified(kind: Tensor, group: Tensor | None, share: float, generator: torch.Generator) -> Tensor:
    """Mark a share of the groups, evenly from each kind, which is that of a group's first row; never a kind's first."""
    rows = torch.arange(len(kind))
    codes = Codes(rows, len(kind)) if group is None else Codes.of(group)
    kind = kind[rows.new_zeros(codes.bound).scatter_reduce_(0, codes.values, rows, "amin", include_self=False)]
    shuffled = torch.randperm(len(kind), generator=generator)
    order = shuffled[kind[shuffled].argsort(stable=True)]
    chosen = (torch.arange(len(kind) + 1, dtype=torch.float64) * share).floor().diff() > 0
    firsts = kind[order].diff(prepend=kind.new_full((1,), -1)) != 0
    if firsts.sum() <= len(kind) / 2:  # otherwise most kinds have one group, and sparing them would leave nothing
        chosen &= ~firsts
    held_out = torch.zeros_like(chosen).index_copy_(0, order, chosen)[codes.values]
    if group is None or codes.bound < 2 or share / 2 <= held_out.float().mean() <= 2 * share:
        return held_out
    # A few groups, or very unequal ones, must be counted by their rows.
    return whole_codes(codes.values, share, generator)
