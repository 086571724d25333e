"""The torch module of one partition."""

from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn

from graphreg.encoding import FeatureEncoding, Layout, Task
from graphreg.learners import LEARNERS, Learner
from graphreg.model.calibration import Calibration
from graphreg.removal import Removal
from graphreg.settings import EncoderFactory
from graphreg.tables import Table


class Predictor(nn.Module):
    """A row is encoded, loses what shifts, goes through the learner, and is calibrated."""

    def __init__(self, removal: Removal, learner: Learner, calibration: Calibration) -> None:
        super().__init__()
        self.encoding = learner.layout.encoding
        self.removal, self.learner = deepcopy(removal).double(), deepcopy(learner).frozen()
        self.calibration = deepcopy(calibration).double()

    @cached_property
    def used(self) -> FeatureEncoding:
        """The encoding of the columns that the fit did not drop."""
        slices = self.encoding.slices
        return self.encoding.select([name for name, where in slices.items() if self.removal.mask[where].any()])

    def forward(self, inputs: Tensor) -> Tensor:
        """Map encoded rows, (rows, width) in float64, to (rows, outputs)."""
        return self.calibration(self.learner(self.removal(inputs)))

    @torch.no_grad()
    def predict(self, table: Table) -> Tensor:
        """Return the output for a table, which need not hold the dropped columns."""
        inputs = torch.zeros(len(table), self.encoding.width, dtype=torch.float64)
        inputs[:, self.encoding.indices(self.used.columns)] = torch.from_numpy(self.used.transform(table)).double()
        return self(inputs)

    def to_dict(self) -> dict[str, Any]:
        """Describe, in plain JSON, all but the tensors."""
        layout = self.learner.layout
        return {
            "encoding": self.encoding.to_dict(),
            "blocks": layout.blocks,
            "joint": layout.joint,
            "directions": len(self.removal.writes),
            "learner": self.learner.kind,
            "sizes": self.learner.sizes,
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], task: Task, encoder: EncoderFactory | None) -> Self:
        """Undo `to_dict`. The tensors are then to be loaded."""
        encoding = FeatureEncoding.from_dict(saved["encoding"])
        layout = Layout(encoding, task, tuple(map(tuple, saved["blocks"])), saved["joint"])
        learner = LEARNERS[saved["learner"]](layout, encoder, **saved["sizes"])
        return cls(Removal(encoding.width, saved["directions"]), learner, Calibration(task.outputs))
