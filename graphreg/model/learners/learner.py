"""What every learner can do, and the base rate, which every other one has to beat."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from graphreg.data.encoding import Layout
from graphreg.model.learners.workers import Workers
from graphreg.settings import EncoderFactory, Schedule, Settings
from graphreg.stats import Rows

#: Called on each rank, it yields that rank's share of each batch, with the share of the training that is done.
Stream = Callable[[], Iterable[tuple[Rows, float]]]
#: Called with a task's name, the steps that are done, and their total.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Job:
    """How to train: the options, the ranks, the penalty's weights if there is one, and whom to tell the progress."""

    settings: Settings
    workers: Workers
    schedule: Schedule | None = None
    progress: Progress | None = None
    task: str = ""

    def report(self, done: int = 0, total: int = 1) -> None:
        """Tell how far the task has come."""
        if self.progress:
            self.progress(self.task, done, total)


class Learner(nn.Module, ABC):
    """Maps inputs of shape (rows, width), less what was removed, to outputs of shape (rows, outputs).

    Parameters
    ----------
    layout : Layout
    encoder : callable, optional
        The user's own, for a learner that is built on one.
    **sizes
        Plain JSON values. With the layout, they rebuild the module around its saved tensors.

    Attributes
    ----------
    prior : float
        Its weight in a blend, against the others', before held-out rows are asked.
    follows_drift : bool
        Whether later environments weigh more in its training, where they are ordered.
    smooth : bool
        Whether a small change of the inputs makes only a small one of the output.
    takes_offset : bool
        Whether it can add the rows' offset to its output in training. If not, it gets weights to the same effect.
    calibrated : bool
        Whether training left its outputs on the right scale. If not, held-out rows set that.
    """

    kind: ClassVar[str]
    prior: ClassVar[float] = 1.0
    follows_drift: ClassVar[bool] = False
    smooth: ClassVar[bool] = True
    takes_offset: ClassVar[bool] = True
    calibrated = True

    def __init__(self, layout: Layout, encoder: EncoderFactory | None = None, **sizes: Any) -> None:
        super().__init__()
        self.layout, self.sizes = layout, sizes

    @classmethod
    @abstractmethod
    def fit(cls, layout: Layout, training: Rows, held_out: Rows, job: Job) -> Self:
        """Train on `training`. The held-out rows say only when to stop, or how strongly to regularize."""

    def refit(self, rows: Rows, job: Job) -> Self | None:
        """Train again on `rows`, which include the held-out ones; None where a rerun could turn out differently."""
        return None

    def resume(self, stream: Stream, job: Job) -> Self | None:
        """Return a copy that went on training over more rows than fit in memory; None if it cannot."""
        return None

    def frozen(self) -> Self:
        """Get ready to predict. In float64, a row's prediction does not depend on the rows that it is batched with."""
        return self.to("cpu", torch.float64).eval()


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
