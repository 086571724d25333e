"""A learner that gradient steps can train, with or without the penalty, and its embeddings of categories."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from graphreg.data.encoding import FeatureEncoding, Layout
from graphreg.model.learners.learner import Job, Learner, Stream
from graphreg.model.learners.neural.descent import Descent, Differentiable
from graphreg.settings import EncoderFactory
from graphreg.stats import Rows
from graphreg.torch_state import one_thread

BATCH = 1_024  # rows that are predicted at a time
SMALL_LAYER = 64 * 256  # weights: a network with no larger layer trains on one thread


class Embeddings(nn.Module):
    """One table for all the coded ones among some columns. An unknown code gets zeros.

    With no such column it holds no tensor, so a model of numbers alone saves nothing for it.
    """

    places: Tensor
    starts: Tensor

    def __init__(self, encoding: FeatureEncoding, columns: Sequence[str], size: int, spread: float = 0.0) -> None:
        super().__init__()
        self.columns, self.size = [name for name in columns if name in encoding.levels], size
        *starts, rows = accumulate((encoding.levels[name] for name in self.columns), initial=1)
        self.register_buffer(
            "places", torch.tensor(encoding.indices(self.columns), dtype=torch.int64), persistent=False
        )
        self.register_buffer("starts", torch.tensor(starts, dtype=torch.int64), persistent=False)
        self.table = nn.Embedding(rows, size, padding_idx=0) if self.columns else None
        if self.table is not None:
            self.table.weight.data *= spread

    def rows(self, inputs: Tensor) -> Tensor:
        """Return each code's row in the table, of shape (rows, coded columns). Row 0 is for unknown codes."""
        codes = inputs[:, self.places].long()
        return torch.where(codes < 0, 0, codes + self.starts)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map the whole input matrix to (rows, coded columns, size)."""
        return inputs.new_zeros(inputs.shape[0], 0, self.size) if self.table is None else self.table(self.rows(inputs))


class SteppedLearner(Learner, Differentiable):
    """Centers and scales its inputs. A subclass gives `parts`, and `bias`, the last one that is added."""

    center: Tensor
    scale: Tensor
    numeric: Tensor
    decay: ClassVar[float] = 0.0

    def __init__(self, layout: Layout, encoder: EncoderFactory | None = None, **sizes: Any) -> None:
        super().__init__(layout, encoder, **sizes)
        self.register_buffer("center", torch.zeros(layout.encoding.width))
        self.register_buffer("scale", torch.ones(layout.encoding.width))
        self.register_buffer("numeric", torch.ones(layout.encoding.width), persistent=False)
        self.numeric[layout.coded] = 0

    @classmethod
    def untrained(cls, layout: Layout, rows: Rows, job: Job) -> Self:
        """Start at the base rate. Every candidate starts from the same seed."""
        job.workers.seed(job.settings.seed)
        learner = cls(layout, job.settings.encoder, hidden=list(map(int, job.settings.hidden)))
        learner.center, learner.scale = layout.scaling(rows.inputs)
        learner.bias.data.copy_(layout.task.constant(rows.label, rows.weight))
        return learner

    @classmethod
    def fit(cls, layout: Layout, training: Rows, held_out: Rows, job: Job) -> Self:
        return job.workers.together(cls._descended, layout, training, held_out, job)

    def resume(self, stream: Stream, job: Job) -> Self:
        return job.workers.together(self._resumed, self.layout, self.sizes, self.state_dict(), stream, job)

    @classmethod
    def _descended(cls, layout: Layout, training: Rows, held_out: Rows, job: Job) -> Self:
        learner = cls.untrained(layout, training, job)
        learner.calibrated = False
        with one_thread(learner._is_small(job)):
            Descent(learner, job).fit(training, held_out)
        return learner

    @classmethod
    def _resumed(cls, layout: Layout, sizes: dict[str, Any], state: dict[str, Any], stream: Stream, job: Job) -> Self:
        job.workers.seed(job.settings.seed)
        learner = cls(layout, job.settings.encoder, **sizes)  # a user's module need not pickle, so each rank builds it
        learner.load_state_dict(state)
        learner.calibrated = False
        with one_thread(learner._is_small(job)):
            Descent(learner, job).resume(stream)
        return learner

    def _is_small(self, job: Job) -> bool:
        layers = (each for each in self.modules() if isinstance(each, nn.Linear))
        return not job.settings.encoder and all(layer.weight.numel() <= SMALL_LAYER for layer in layers)

    def standardized(self, inputs: Tensor) -> Tensor:
        """Center and scale the numbers. Codes become zeros, since they are read by embeddings."""
        return (inputs - self.center) * (self.numeric / self.scale)

    def forward(self, inputs: Tensor) -> Tensor:
        """Predict in batches, which bounds the memory of a wide network."""
        if torch.compiler.is_exporting() or len(inputs) <= BATCH:
            return self.parts(inputs.to(self.center.dtype)).output
        return torch.cat([self(batch) for batch in inputs.split(BATCH)])
