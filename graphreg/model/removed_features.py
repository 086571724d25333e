"""The parts of the inputs that a fit set aside, as a few numbers each."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

import torch
from torch import Tensor, nn

from graphreg.data.encoding import Layout
from graphreg.model.removal import Removal
from graphreg.stats import Rows

COMMON_VALUES = 12  # of a category, that get a flag each
FARTHEST = 8.0  # deviations: a wild cell must not get a wild prediction
PRIOR_ROWS = 10  # at the base rate, that are added to each value of a wide category


@dataclass(frozen=True)
class Piece:
    """A column that was dropped, or a direction that was projected out.

    Attributes
    ----------
    columns : tuple of str
        Those that it is computed from.
    numbers : int
        How many weighted sums of the inputs it has. Each gives two features: itself, and its size.
    flags : int
        For a category, how many features its table gives.
    """

    name: str
    columns: tuple[str, ...]
    numbers: int = 0
    flags: int = 0


class RemovedFeatures(nn.Module):
    """Maps encoded rows to the features of each piece, side by side."""

    center: Tensor
    reads: Tensor
    table: Tensor

    def __init__(self, layout: Layout, pieces: Sequence[Piece]) -> None:
        super().__init__()
        self.layout, self.encoding, self.pieces = layout, layout.encoding, tuple(pieces)
        levels = sum(self.encoding.levels[piece.name] + 1 for piece in pieces if piece.flags)
        shapes = {
            "center": (self.encoding.width,),
            "reads": (self.encoding.width, sum(piece.numbers for piece in pieces)),
            "table": (levels, COMMON_VALUES + layout.task.outputs),
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    @classmethod
    def of(cls, layout: Layout, columns: Sequence[str], removal: Removal, source: Layout, rows: Rows | None) -> Self:
        """Take some columns, and the directions of a removal whose inputs are laid out as `source`.

        Without rows to learn from, a wide category has only its flags, and an array is left out.
        """
        encoding, unit = layout.encoding, torch.eye(1, dtype=torch.float64)
        pieces, reads, tables = [], [torch.zeros(encoding.width, 0, dtype=torch.float64)], []

        def add(name: str, owners: Sequence[str], places: list[int], weights: Tensor) -> None:
            pieces.append(Piece(name, tuple(owners), numbers=weights.shape[1]))
            reads.append(
                unit.new_zeros(encoding.width, weights.shape[1]).index_copy_(0, torch.tensor(places), weights.double())
            )

        for name in columns:
            places = encoding.indices([name])
            if name in encoding.levels:
                tables.append(_table(layout, name, rows))
                pieces.append(Piece(name, (name,), flags=int(tables[-1].any(0).nonzero().max()) + 1))
            elif not encoding[name].opaque:
                add(name, [name], places, torch.eye(len(places))[:, :COMMON_VALUES])
            elif rows is not None:  # of an array, the directions in which the label's mean moves
                label = layout.task.indicators(rows.label)
                values = rows.inputs[:, places].double()
                weights = values.T @ (label - label.mean(0))
                add(name, [name], places, weights / (values @ weights).std(0).clamp_min(1e-12))
        for at, weights in enumerate(removal.reads.T):
            owners = [name for name, where in source.encoding.slices.items() if weights[where].any()]
            name = f"direction {at + 1} of {owners[0]}" + (f" to {owners[-1]}" if len(owners) > 1 else "")
            add(name, owners, encoding.indices(owners), weights[source.encoding.indices(owners), None])
        module = cls(layout, pieces)
        module.reads, module.table = torch.cat(reads, 1), torch.cat([module.table[:0], *tables])
        module.center = (removal.center if rows is None else rows.inputs.mean(0)).double()
        return module

    @cached_property
    def spans(self) -> list[slice]:
        """Where each piece lies among the features."""
        ends = accumulate((2 * piece.numbers + piece.flags for piece in self.pieces), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def width(self) -> int:
        return self.spans[-1].stop if self.spans else 0

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, width) to (rows, features)."""
        sums = ((inputs - self.center) @ self.reads).clamp(-FARTHEST, FARTHEST)
        features, start = [sums[:, :0]], 1
        for piece, own in zip(self.pieces, sums.split([piece.numbers for piece in self.pieces], 1), strict=False):
            features += [own, own.abs()]
            if piece.flags:
                features.append(
                    self.table[start + inputs[:, self.encoding.slices[piece.name].start].long(), : piece.flags]
                )
                start += self.encoding.levels[piece.name] + 1
        return torch.cat(features, 1)

    def to_list(self) -> list[dict[str, Any]]:
        """Describe the pieces in plain JSON."""
        return list(map(asdict, self.pieces))

    @classmethod
    def from_list(cls, layout: Layout, saved: Sequence[Mapping[str, Any]]) -> Self:
        """Undo `to_list`. The tensors are then to be loaded."""
        return cls(
            layout, [Piece(each["name"], tuple(each["columns"]), each["numbers"], each["flags"]) for each in saved]
        )


def _table(layout: Layout, name: str, rows: Rows | None) -> Tensor:
    """Give each code, after the unknown one, its flag if it is common; and if many are not, its label's mean."""
    levels = layout.encoding.levels[name]
    table = torch.zeros(levels + 1, COMMON_VALUES + layout.task.outputs, dtype=torch.float64)
    table[1:, :COMMON_VALUES] = torch.eye(levels, COMMON_VALUES)
    if levels > COMMON_VALUES and rows is not None:
        label, codes = layout.task.indicators(rows.label), rows.inputs[:, layout.encoding.slices[name].start].long() + 1
        totals = label.new_zeros(levels + 1, label.shape[1]).index_add_(0, codes, label - label.mean(0))
        table[:, COMMON_VALUES:] = totals / (torch.bincount(codes, minlength=levels + 1)[:, None] + PRIOR_ROWS)
    return table
