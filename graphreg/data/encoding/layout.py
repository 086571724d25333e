"""What a learner must know of its rows before it sees any."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from graphreg.data.encoding.features import FeatureEncoding
from graphreg.data.encoding.kinds.category import UNKNOWN
from graphreg.stats.task import Task


@dataclass(frozen=True)
class Layout:
    """The columns of the input matrix, which of them are under each constraint, and the task.

    Attributes
    ----------
    constrained : tuple of tuples of str
        The columns under each constraint. Those of two constraints are the same, or have none in common.
    joint : bool
        Whether the constraint holds for all inputs together, so that it can be asked of the output.
    """

    encoding: FeatureEncoding
    task: Task
    constrained: tuple[tuple[str, ...], ...] = ()
    joint: bool = True

    @property
    def blocks(self) -> tuple[tuple[str, ...], ...]:
        """The different sets of constrained columns. They follow the kept columns in the matrix, in this order."""
        return tuple(dict.fromkeys(self.constrained))

    @property
    def owners(self) -> list[int]:
        """Each constraint's index into `blocks`."""
        return list(map(self.blocks.index, self.constrained))

    @property
    def kept(self) -> tuple[str, ...]:
        """The columns that are under no constraint."""
        return self.encoding.columns[: len(self.encoding.columns) - sum(map(len, self.blocks))]

    def span(self, columns: Sequence[str]) -> slice:
        """Return where some neighbouring columns lie in the matrix."""
        return slice(self.encoding.slices[columns[0]].start, self.encoding.slices[columns[-1]].stop)

    def scaling(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return each input's center and scale. An array has one scale, so that a blank pixel stays quiet."""
        center, scale = inputs.mean(0), torch.ones(inputs.shape[1])
        for name, where in self.encoding.slices.items():
            if self.encoding[name].opaque:
                scale[where] = float((inputs[:, where] - center[where]).square().mean().sqrt()) or 1.0
        center[self.coded] = UNKNOWN
        return center, scale

    @property
    def coded(self) -> list[int]:
        """The places of the matrix that hold codes, and not numbers."""
        return self.encoding.indices(list(self.encoding.levels))

    @property
    def array_width(self) -> int:
        """How many places of the matrix belong to arrays."""
        return len(self.encoding.indices([name for name, each in self.encoding.items() if each.opaque]))

    def simple_columns(self, inputs: Tensor) -> dict[str, Tensor]:
        """Return the inputs of each column whose cells are single numbers or categories."""
        simple = (name for name, each in self.encoding.items() if each.scale or (each.known and not each.identifies))
        return {name: inputs[:, self.encoding.slices[name]] for name in simple}
