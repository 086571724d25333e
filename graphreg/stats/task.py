"""What is predicted, and so which loss is minimized."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from graphreg.tuning import NEGLIGIBLE


def average(values: Tensor, weight: Tensor) -> Tensor:
    """Return the weighted mean."""
    return (values * weight).sum() / weight.sum()


def clearly_below(losses: Tensor, others: Tensor, weight: Tensor, errors: float = 2.0) -> bool:
    """Tell whether the losses of some rows are below others by some standard errors, and by more than a trifle."""
    gain = average(others - losses, weight)
    error = ((others - losses - gain) * weight).square().sum().sqrt() / weight.sum()
    return bool(gain > max(errors * error, NEGLIGIBLE * average(others, weight)))


@dataclass(frozen=True)
class Task:
    """A choice among `classes`, or a number where there are none.

    A label is a class's code or a standardized number. An output has the shape (rows, outputs), and holds logits or
    such a number.
    """

    classes: int

    @property
    def continuous(self) -> bool:
        return not self.classes

    @property
    def outputs(self) -> int:
        """How many numbers a model puts out."""
        return self.classes if self.classes > 2 else 1

    def losses(self, output: Tensor, label: Tensor) -> Tensor:
        """Return each row's log-loss, or half its squared error."""
        if self.continuous:
            return (output[:, 0] - label).square() / 2
        if self.classes == 2:
            return functional.binary_cross_entropy_with_logits(output[:, 0], label.to(output.dtype), reduction="none")
        return functional.cross_entropy(output, label, reduction="none")

    def expected_losses(self, output: Tensor, target: Tensor) -> Tensor:
        """Return each row's loss where only the mean of its `indicators` is known."""
        if self.continuous:
            return (output - target)[:, 0].square() / 2
        return (functional.softplus(output[:, 0]) if self.outputs == 1 else output.logsumexp(1)) - (
            target * output
        ).sum(1)

    def probabilities(self, output: Tensor) -> Tensor:
        """Turn logits into a column for each class, in float64."""
        logits = output.double()
        return (torch.cat([torch.zeros_like(logits), logits], 1) if self.classes == 2 else logits).softmax(1)

    def expected(self, output: Tensor) -> Tensor:
        """Return the mean that an output gives to `indicators`, in float64."""
        output = output.double()
        return output if self.continuous else output.sigmoid() if self.classes == 2 else output.softmax(1)

    def indicators(self, label: Tensor) -> Tensor:
        """Return the label as (rows, outputs), in float64: a number, a flag, or a flag for each class."""
        if self.continuous:
            return label[:, None].double()
        return functional.one_hot(label, self.classes)[:, -self.outputs :].double()

    def score(self, output: Tensor, label: Tensor, weight: Tensor) -> float:
        """Return the accuracy, or R²."""
        if not self.continuous:
            return float(average(self.probabilities(output).argmax(1) == label, weight))
        spread = float(average((label - average(label, weight)).square(), weight))
        return 1 - float(average((output[:, 0] - label).square(), weight)) / spread if spread else 0.0

    def constant(self, label: Tensor, weight: Tensor) -> Tensor:
        """Return the best output, of shape (outputs,), for a model that reads nothing."""
        if self.continuous:
            return average(label, weight)[None]
        logits = (torch.bincount(label, weight, minlength=self.classes) + 0.5).log().float()
        return logits.diff() if self.classes == 2 else logits - logits.mean()

    def kinds_of_row(self, label: Tensor, environment: Tensor) -> Tensor:
        """Number the combinations of class and environment, by which splits and batches are stratified."""
        return environment if self.continuous else label * (int(environment.max()) + 1) + environment
