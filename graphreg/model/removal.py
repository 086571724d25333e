"""The map that takes the shifting part out of the inputs."""

from collections.abc import Collection
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from graphreg.data.encoding import Layout
from graphreg.errors import counted


@dataclass(frozen=True)
class Removed:
    """What is taken out of one block: some columns, and some directions that shift in their mean or their spread."""

    columns: tuple[str, ...] = ()
    means: int = 0
    spreads: int = 0
    balanced: bool = False

    def __bool__(self) -> bool:
        return bool(self.columns or self.means or self.spreads)

    def __str__(self) -> str:
        parts = [f"dropped {', '.join(self.columns)}"] if self.columns else []
        for count, moment in ((self.means, "mean"), (self.spreads, "spread")):
            if count:
                parts.append(f"projected out {counted(count, 'direction')} of shifting {moment}")
        if self.balanced:
            parts.append("weighed the rows to cancel what traces were left")
        return ", and ".join(parts) or "nothing removed"


class Removal(nn.Module):
    """Sets dropped inputs to their center, and subtracts ``(inputs - center) @ reads @ writes``.

    `mask` is true for the inputs that are kept. They keep their units, and come out exactly as they went in where
    nothing is removed.
    """

    center: Tensor
    mask: Tensor
    reads: Tensor
    writes: Tensor

    def __init__(self, width: int, directions: int = 0, removed: tuple[Removed, ...] = ()) -> None:
        super().__init__()
        self.removed = removed
        self.register_buffer("center", torch.zeros(width))
        self.register_buffer("mask", torch.ones(width, dtype=torch.bool))
        self.register_buffer("reads", torch.zeros(width, directions))
        self.register_buffer("writes", torch.zeros(directions, width))

    @classmethod
    def of_columns(cls, layout: Layout, center: Tensor, dropped: Collection[str]) -> "Removal":
        """Return the removal that drops some columns."""
        removed = tuple(Removed(tuple(name for name in block if name in dropped)) for block in layout.blocks)
        removal = cls(len(center), removed=removed)
        removal.center = center.clone()
        removal.mask[layout.encoding.indices(list(dropped))] = False
        return removal

    @property
    def drops(self) -> bool:
        """Whether any input is dropped."""
        return not self.mask.all()

    def scores(self, inputs: Tensor) -> Tensor:
        """Return where rows lie along the directions, of shape (rows, directions)."""
        return (inputs - self.center) @ self.reads

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, width) to (rows, width)."""
        kept = torch.where(self.mask, inputs, self.center) if self.drops else inputs
        return kept - self.scores(inputs) @ self.writes if len(self.writes) else kept
