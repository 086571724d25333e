"""The base rate, which every other learner has to beat."""

from typing import Any, Self

import torch
from torch import Tensor

from graphreg.data.encoding import Layout
from graphreg.model.learners.learner import Job, Learner
from graphreg.settings import EncoderFactory
from graphreg.stats import Rows


class Constant(Learner):
    """Reads nothing."""

    kind = "constant"
    output: Tensor

    def __init__(self, layout: Layout, encoder: EncoderFactory | None = None, **sizes: Any) -> None:
        super().__init__(layout)
        self.register_buffer("output", torch.zeros(layout.task.outputs))

    @classmethod
    def fit(cls, layout: Layout, training: Rows, held_out: Rows, job: Job) -> Self:
        return cls(layout).refit(training, job)

    def refit(self, rows: Rows, job: Job) -> Self:
        learner = type(self)(self.layout)
        learner.output = self.layout.task.constant(rows.label, rows.weight)
        return learner

    def forward(self, inputs: Tensor) -> Tensor:
        """Give every row the same output."""
        return self.output.expand(inputs.shape[0], -1)
