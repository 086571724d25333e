"""Putting a learner's outputs on the scale of the loss."""

from typing import Self

import torch
from torch import Tensor, nn

from graphreg.data.encoding import Layout
from graphreg.stats import Rows, Task
from graphreg.stats.head import fit_head

PRIOR_ROWS = 4  # that hold the gain to 1


class Calibration(nn.Module):
    """One gain for all outputs, and an offset for each. It starts as the identity."""

    gain: Tensor
    offset: Tensor

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.register_buffer("gain", torch.ones(()))
        self.register_buffer("offset", torch.zeros(outputs))

    @classmethod
    def fit(cls, output: Tensor, rows: Rows, task: Task, gain: Tensor | None = None) -> Self:
        """Minimize the loss of `output` on `rows`; by the offset alone, if `gain` is given. Few rows change little."""
        output, start = output.double(), 1.0 if gain is None else float(gain)
        free = output[None][: int(gain is None)]
        target, ridge = task.indicators(rows.label), PRIOR_ROWS / len(rows)
        gains, _, offset = fit_head(task, start * output, free, output[:, :0], target, ridge, weight=rows.weight)
        calibration = cls(task.outputs)
        calibration.gain, calibration.offset = (start + gains.sum()).clamp_min(0).float(), offset.float()
        return calibration

    def forward(self, output: Tensor) -> Tensor:
        """Map (rows, outputs) to the same shape."""
        return output * self.gain + self.offset


class ColdStart(nn.Module):
    """Shrinks the output towards the base rate, by a share for each column in which a row's id is new.

    A learner knows its training users by their other traits too, and is far too sure of a stranger who shares those.
    """

    places: Tensor
    limits: Tensor
    shares: Tensor
    base: Tensor

    def __init__(self, ids: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("places", torch.zeros(ids, dtype=torch.int64))
        for name, size in (("limits", ids), ("shares", ids), ("base", outputs)):
            self.register_buffer(name, torch.zeros(size))

    @classmethod
    def fit(cls, output: Tensor, held_out: Rows, layout: Layout, read: Tensor, base: Tensor) -> Self | None:
        """Minimize the loss of `output` on held-out rows. Return None if no id is among the inputs that are `read`."""
        marks = [
            (layout.encoding.slices[name].start + mark[0], mark[1])
            for name, each in layout.encoding.items()
            if (mark := each.new_mark) and read[layout.encoding.slices[name].start]
        ]
        if not marks:
            return None
        module, task = cls(len(marks), layout.task.outputs), layout.task
        module.places, module.limits = (torch.tensor(each) for each in zip(*marks, strict=True))
        pulls = (module._new(held_out.inputs).T[:, :, None] * (base - output)).double()
        target, ridge, output = task.indicators(held_out.label), PRIOR_ROWS / len(held_out), output.double()
        shares = fit_head(task, output, pulls, output[:, :0], target, ridge, weight=held_out.weight)[0]
        module.shares, module.base = shares.clamp(0, 1).float(), base
        return module

    def forward(self, output: Tensor, inputs: Tensor) -> Tensor:
        """Map (rows, outputs) to the same shape."""
        share = (self._new(inputs) * self.shares).sum(1, keepdim=True).clamp_max(1)
        return output + share * (self.base - output)

    def _new(self, inputs: Tensor) -> Tensor:
        return (inputs.index_select(1, self.places) < self.limits).to(self.shares.dtype)
