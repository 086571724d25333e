"""The one way to cut rows into strata: sets of rows that are alike in what a constraint or a test is given."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

#: A number with no more values than this, such as a flag or a rating, is a category.
FEW_VALUES = 10


def on_host(tensor: Tensor) -> bool:
    """Tell whether Python can read the tensor's values without waiting for a device.

    Only then may a shape or a choice of algorithm depend on them.
    """
    return tensor.is_cpu


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """Move a tensor, without waiting where that is safe.

    Apple's MPS has no float64, and may read a temporary after it is freed (pytorch/pytorch#189690).
    """
    if device.type == "mps":
        return tensor.to(device, torch.float32 if tensor.dtype == torch.float64 else tensor.dtype)
    return tensor.to(device, non_blocking=on_host(tensor))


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

    @classmethod
    def single(cls, rows: int, device: torch.device | str = "cpu") -> Self:
        """Give every row the same code."""
        return cls(torch.zeros(rows, dtype=torch.int64, device=device), 1)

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
        """Move the codes to a device."""
        return Codes(sent(self.values, device), self.bound)


class Strata(NamedTuple):
    """Each row's stratum, and the places of the categories for which there was no room."""

    codes: Codes
    left_out: tuple[int, ...]


def is_continuous(column: Tensor, codes: Codes | None = None) -> Tensor:
    """Tell whether a column is a quantity: floats of many values, unless they are whole with 16 rows to a value."""
    if not column.is_floating_point() or not len(column):
        return column.new_zeros((), dtype=torch.bool)
    distinct = (codes or Codes.of(column)).values.max() + 1
    return (distinct > FEW_VALUES) & (column.frac().any() | (distinct > len(column) // 16))


def stratify(columns: Sequence[Tensor], within: Codes, most: float | None = None) -> Strata:
    """Refine the strata `within` by some columns: categories by their values, and quantities at their quantiles.

    With no limit every column counts, the quantities share about √rows / 2 strata, and nothing waits for a device.
    With one, the categories of fewest values come first, and the quantities share the room that they leave.

    >>> flag, amount = torch.arange(40) % 2, torch.arange(40.0) / 3
    >>> stratify([flag, amount], Codes.single(40), most=4).codes.values.bincount().tolist()
    [10, 10, 10, 10]
    """
    rows, codes = len(within.values), [Codes.of(column) for column in columns]
    # On a device it is not known here which floats are continuous, so each carries its own flag.
    flags = {at: is_continuous(column, codes[at]) for at, column in enumerate(columns) if column.is_floating_point()}
    quantities = {at: flag for at, flag in flags.items() if not on_host(flag) or flag}
    strata, left_out = within, []
    for at in sorted(set(range(len(columns))) - set(quantities), key=lambda at: (codes[at].bound, at)):
        crossed = strata.cross(codes[at])
        if most is None or (crossed := crossed.compact()).bound <= most:
            strata = crossed
        else:
            left_out.append(at)
    room = math.sqrt(rows) / 2 if most is None else min(math.sqrt(rows) / 2, most / strata.bound)
    if most is not None:  # each quantity is cut at least in two
        quantities = dict(list(quantities.items())[: int(math.log2(max(room, 1)))])
    if quantities:
        bins = room ** (1 / torch.stack(list(quantities.values())).sum().clamp_min(1))
        bins = (bins.round() if most is None else (bins + 1e-4).floor()).clamp_min(2).long()
        for at, continuous in quantities.items():
            ranks, bound = codes[at]
            ties = ranks.new_zeros(bound).index_add_(0, ranks, torch.ones_like(ranks))
            # Equal values go together, by the middle of their run, so a heap at zero gets a stratum of its own.
            quantile = (2 * ties.cumsum(0) - ties) * bins // (2 * rows)
            strata = strata.cross(Codes.of(torch.where(continuous, quantile[ranks], ranks)))
    return Strata(strata if most is None else strata.compact(), tuple(left_out))


def exact_strata(matrix: NDArray[np.number], most: float) -> tuple[NDArray[np.int64], list[int]]:
    """Cross the categories among an array's columns. Return each row's stratum, and the places of the other columns."""
    columns = torch.tensor(matrix).unbind(1)
    places = [at for at, column in enumerate(columns) if not is_continuous(column)]
    codes, left_out = stratify([columns[at] for at in places], Codes.single(len(matrix)), most)
    return codes.values.numpy(), sorted({*range(len(columns))} - {*places} | {places[at] for at in left_out})
