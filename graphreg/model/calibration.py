"""Putting a learner's outputs on the scale of the loss."""

from typing import Self

import torch
from torch import Tensor, nn

from graphreg.encoding import Rows, Task, average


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
        log_gain = torch.zeros((), requires_grad=True) if gain is None else gain.log()
        offset = torch.zeros(task.outputs, requires_grad=True)
        free = [part for part in (log_gain, offset) if part.requires_grad]
        optimizer = torch.optim.LBFGS(free, max_iter=50, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimizer.zero_grad()
            prior = 2 * (log_gain.square() + offset.square().sum()) / len(rows)
            value = average(task.losses(output * log_gain.exp() + offset, rows.label), rows.weight) + prior
            value.backward()
            return value

        optimizer.step(objective)
        calibration = cls(task.outputs)
        calibration.gain, calibration.offset = log_gain.detach().exp(), offset.detach()
        return calibration

    def forward(self, output: Tensor) -> Tensor:
        """Map (rows, outputs) to the same shape."""
        return output * self.gain + self.offset
