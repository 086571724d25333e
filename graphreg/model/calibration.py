"""Putting a learner's outputs on the scale of the loss."""

from typing import Self

import torch
from torch import Tensor, nn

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
