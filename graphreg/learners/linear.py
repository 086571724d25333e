"""A ridge-penalized linear model."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from graphreg.encoding import Layout, Rows
from graphreg.encoding.task import clearly_below
from graphreg.learners.learner import Job
from graphreg.learners.neural.descent import Parts
from graphreg.learners.neural.stepped import SteppedLearner
from graphreg.learners.solvers import ridge_solution
from graphreg.settings import EncoderFactory

RIDGES = (1.0, 30.0, 1_000.0)  # the first is scikit-learn's default
FIRST_LENGTH = 0.5  # of the weights: short enough for a few dozen steps to turn them


class Linear(SteppedLearner):
    """Solved to its optimum, unless a penalty or a number of epochs asks for gradient steps."""

    kind = "linear"
    rate = 0.02
    ridge: float | None = None

    def __init__(self, layout: Layout, encoder: EncoderFactory | None = None, **sizes: Any) -> None:
        super().__init__(layout)
        self.layer = nn.Linear(layout.encoding.width, layout.task.outputs)

    @classmethod
    def untrained(cls, layout: Layout, rows: Rows, job: Job) -> Self:
        """Under the standardized penalty, which holds a code to its first sign, start towards the plain solution."""
        learner = super().untrained(layout, rows, job)
        if job.schedule and not job.settings.plain_penalty:
            weights = job.workers.agree(lambda: cls._solved(layout, rows, RIDGES[-1], job).layer.weight.data)
            learner.layer.weight.data = weights * FIRST_LENGTH / weights.norm().clamp_min(1e-12)
        return learner

    @classmethod
    def fit(cls, layout: Layout, training: Rows, held_out: Rows, job: Job) -> Self:
        if job.schedule or job.settings.epochs:
            return super().fit(layout, training, held_out, job)

        @torch.no_grad()
        def best_ridge() -> Any:
            best, least = None, None
            for ridge in RIDGES:
                learner = cls._solved(layout, training, ridge, job)
                losses = layout.task.losses(learner(held_out.inputs), held_out.label)
                if least is not None and not clearly_below(losses, least, held_out.weight, 1.0):
                    break
                best, least = learner, losses
            assert best is not None
            return best

        return job.workers.agree(best_ridge)

    def refit(self, rows: Rows, job: Job) -> Self | None:
        ridge = self.ridge
        return None if ridge is None else job.workers.agree(lambda: self._solved(self.layout, rows, ridge, job))

    @classmethod
    def _solved(cls, layout: Layout, rows: Rows, ridge: float, job: Job) -> Self:
        learner = super().untrained(layout, rows, job).eval()
        solution = ridge_solution(learner.standardized(rows.inputs), rows.label, rows.weight, layout.task, ridge)
        learner.layer.load_state_dict(dict(zip(("weight", "bias"), solution, strict=True)))
        learner.ridge = ridge
        return learner

    @property
    def bias(self) -> Tensor:
        return self.layer.bias

    def parts(self, inputs: Tensor) -> Parts:
        scaled = self.standardized(inputs)
        codes = [output := self.layer(scaled)]
        if not self.layout.joint:  # each block's code is its term in the sum
            codes = [
                scaled[:, span] @ self.layer.weight[:, span].T for span in map(self.layout.span, self.layout.blocks)
            ]
        return Parts(output, codes, codes)
