"""A predictor with its constants multiplied out. For a few rows, calls cost more than the work in them."""

import numpy as np
import torch
from torch import Tensor

from graphreg.model.predictor import Predictor


class Folded:
    """Computes what a `Predictor` does. It skips removals of nothing, and joins the calibrations and the shares."""

    def __init__(self, predictor: Predictor) -> None:
        self._steps = [
            (term.removal.forward if term.removal.drops or len(term.removal.writes) else None, term.learner.forward)
            for _, term in predictor
        ]
        self._gains = [share * float(term.calibration.gain) for share, term in predictor]
        self._offset = np.sum([share * term.calibration.offset.numpy() for share, term in predictor], axis=0)

    def __call__(self, inputs: Tensor) -> Tensor:
        """Map encoded rows, (rows, width) in float64, to (rows, outputs)."""
        output = self._offset
        for gain, (removal, learner) in zip(self._gains, self._steps, strict=True):
            output = output + gain * learner(removal(inputs) if removal else inputs).numpy().astype(np.float64)
        return torch.from_numpy(output)
