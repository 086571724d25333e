"""A ridge-penalized linear model."""

from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from graphreg.data.encoding import Layout
from graphreg.model.learners.learner import Job, crossed_additive
from graphreg.model.learners.neural.descent import Parts
from graphreg.model.learners.neural.stepped import Embeddings, SteppedLearner
from graphreg.settings import EncoderFactory
from graphreg.stats import Rows
from graphreg.stats.solvers import ridge_solution
from graphreg.stats.task import clearly_below
from graphreg.tuning import RIDGES

FIRST_LENGTH = 0.5  # of the weights: short enough for a few dozen steps to turn them


class Linear(SteppedLearner):
    """Solved to its optimum, unless a penalty or a number of epochs asks for gradient steps."""

    kind, follows_drift = "linear", True
    rate = 0.02
    ridge: float | None = None

    def __init__(self, layout: Layout, encoder: EncoderFactory | None = None, **sizes: Any) -> None:
        super().__init__(layout)
        self.layer = nn.Linear(layout.encoding.width, layout.task.outputs)
        self.effects = Embeddings(layout.encoding, layout.encoding.columns, layout.task.outputs)

    @classmethod
    def untrained(cls, layout: Layout, rows: Rows, job: Job) -> Self:
        """Under the standardized penalty, which holds a code to its first sign, start towards the plain solution."""
        learner = super().untrained(layout, rows, job)
        if job.schedule and not job.settings.plain_penalty:
            weights = cls._solved(layout, rows, RIDGES[-1], job).layer.weight.data
            learner.layer.weight.data = weights * FIRST_LENGTH / weights.norm().clamp_min(1e-12)
        return learner

    @classmethod
    def fit(cls, layout: Layout, training: Rows, held_out: Rows, job: Job) -> Self:
        if job.schedule or job.settings.epochs:
            return super().fit(layout, training, held_out, job)
        best, least = None, None
        for ridge in RIDGES:
            learner = cls._solved(layout, training, ridge, job)
            losses = held_out.losses(torch.no_grad()(learner)(held_out.inputs), layout.task)
            if least is not None and not clearly_below(losses, least, held_out.weight, 1.0):
                break
            best, least = learner, losses
        assert best is not None
        return best

    def refit(self, rows: Rows, job: Job) -> Self | None:
        ridge = self.ridge
        return None if ridge is None else self._solved(self.layout, rows, ridge, job)

    @classmethod
    def _solved(cls, layout: Layout, rows: Rows, ridge: float, job: Job) -> Self:
        learner = super().untrained(layout, rows, job).eval()
        design, table = learner.standardized(rows.inputs).numpy(), learner.effects.table
        if table is not None:
            used = learner.effects.rows(rows.inputs).numpy()
            starts = np.arange(0, used.size + 1, used.shape[1], dtype=np.int32)
            flags = (used > 0).ravel().astype(np.float32), used.ravel().astype(np.int32), starts
            design = sparse.hstack([sparse.csr_array(design), sparse.csr_array(flags, (len(rows), len(table.weight)))])
        weights, learner.layer.bias.data = ridge_solution(design, rows, layout.task, ridge)
        learner.layer.weight.data = weights[:, : layout.encoding.width].contiguous()
        if table is not None:
            table.weight.data = weights[:, layout.encoding.width :].T.contiguous()
        learner.ridge = ridge
        return learner

    @property
    def bias(self) -> Tensor:
        return self.layer.bias

    def parts(self, inputs: Tensor) -> Parts:
        scaled, effects = self.standardized(inputs), self.effects(inputs)
        output = self.layer(scaled) + effects.sum(1)
        codes = [output] if self.layout.joint else [self._term(block, scaled, effects) for block in self.layout.blocks]
        return Parts(output, codes, codes)

    def pairs(self, left: Tensor, right: Tensor, theirs: Tensor) -> Tensor:
        return crossed_additive(self, left, right, theirs)

    def _term(self, block: tuple[str, ...], scaled: Tensor, effects: Tensor) -> Tensor:
        """Return a block's term in the sum."""
        span, coded = self.layout.span(block), [at for at, name in enumerate(self.effects.columns) if name in block]
        return scaled[:, span] @ self.layer.weight[:, span].T + effects[:, coded].sum(1)
