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

PAIR_CELLS = 1 << 20  # of the input matrix that are held at a time: 8 MB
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


def crossed(model: Callable[[Tensor], Tensor], left: Tensor, right: Tensor, theirs: Tensor) -> Tensor:
    """Return a model's output for every pair of rows, in the shape (left rows, right rows, outputs).

    A pair has the right row's inputs where `theirs` is true, and the left row's elsewhere. What a side holds in the
    other's places must be the same in all its rows.
    """
    pairs = torch.arange(len(left) * len(right)).split(max(1, PAIR_CELLS // max(len(theirs), 32)))
    outputs = [model(torch.where(theirs, right[each % len(right)], left[each // len(right)])) for each in pairs]
    return torch.cat(outputs).unflatten(0, (len(left), -1))


def crossed_additive(model: Callable[[Tensor], Tensor], left: Tensor, right: Tensor, theirs: Tensor) -> Tensor:
    """Do as `crossed`, for a model that is a sum of one term for each input."""
    return model(left)[:, None] + model(right) - model(torch.where(theirs, left[:1], right[:1]))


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

    def pairs(self, left: Tensor, right: Tensor, theirs: Tensor) -> Tensor:
        """Do as `crossed`, by a shorter way if there is one."""
        return crossed(self, left, right, theirs)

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

    def pairs(self, left: Tensor, right: Tensor, theirs: Tensor) -> Tensor:
        return self.output.expand(len(left), len(right), -1)

    def forward(self, inputs: Tensor) -> Tensor:
        """Give every row the same output."""
        return self.output.expand(inputs.shape[0], -1)
