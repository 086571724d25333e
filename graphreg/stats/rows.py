"""A partition's rows as tensors."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphreg.stats.cells import Cells
from graphreg.stats.strata import sent
from graphreg.stats.task import Task


@dataclass(frozen=True)
class Rows:
    """Encoded rows.

    Attributes
    ----------
    inputs : Tensor of float32, shape (rows, width)
    label : Tensor of shape (rows,)
        Class codes, or standardized numbers.
    weight : Tensor of shape (rows,)
    environment : Tensor of int64, shape (rows,)
    cells : tuple of Cells
        One for each constraint.
    nodes : tuple of Tensor
        Where the label drifts, the rows' codes in each environment node. The main one comes first.
    logged, offset : Tensor of shape (rows,) and (rows, outputs), optional
        Where mechanisms are cut, the weight before that, and what the nuisances add to the output.
    """

    inputs: Tensor
    label: Tensor
    weight: Tensor
    environment: Tensor
    cells: tuple[Cells, ...] = ()
    nodes: tuple[Tensor, ...] = ()
    logged: Tensor | None = None
    offset: Tensor | None = None

    def __len__(self) -> int:
        return len(self.label)

    def take(self, rows: Tensor) -> "Rows":
        """Return some of the rows."""
        rows = rows.nonzero()[:, 0] if rows.dtype == torch.bool else rows  # a mask would be searched for each tensor
        return self.with_tensors([tensor.index_select(0, rows) for tensor in self.tensors()])

    def losses(self, output: Tensor, task: Task) -> Tensor:
        """Return each row's loss, with its offset if it has one."""
        return task.losses(output if self.offset is None else output + self.offset, self.label)

    def tensors(self) -> list[Tensor]:
        """Return every tensor, in the order that `with_tensors` takes them."""
        per_cells = [tensor for cells in self.cells for tensor in cells.tensors()]
        optional = [tensor for tensor in (self.logged, self.offset) if tensor is not None]
        return [self.inputs, self.label, self.weight, self.environment, *per_cells, *optional, *self.nodes]

    def with_tensors(self, tensors: list[Tensor]) -> "Rows":
        """Return rows of the same layout that hold other tensors."""
        inputs, label, weight, environment, *rest = tensors
        cells = tuple(cells.with_tensors([rest.pop(0) for _ in cells.tensors()]) for cells in self.cells)
        logged, offset = (None if tensor is None else rest.pop(0) for tensor in (self.logged, self.offset))
        return Rows(inputs, label, weight, environment, cells, tuple(rest), logged, offset)

    def to(self, device: torch.device) -> "Rows":
        """Return the rows on a device."""
        return self.with_tensors([sent(tensor, device) for tensor in self.tensors()])
