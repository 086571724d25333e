"""The loss of each kind of label, and calibration."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.nn import functional


def row_losses(output: Tensor, label: Tensor) -> Tensor:
    """Return each row's log-loss, or half its squared error. `output` has shape (rows, outputs)."""
    if label.is_floating_point():
        return (output[:, 0] - label).square() / 2
    if output.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(output[:, 0], label.to(output.dtype), reduction="none")
    return functional.cross_entropy(output, label, reduction="none")


def average(values: Tensor, weight: Tensor) -> Tensor:
    """Return the weighted mean."""
    return (values * weight).sum() / weight.sum()


def probabilities(output: Tensor) -> Tensor:
    """Turn logits into a column for each class, in float64."""
    logits = output.double()
    return (torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits).softmax(1)


def score(output: Tensor, label: Tensor, weight: Tensor) -> float:
    """Return the accuracy or, for a continuous label, R²."""
    if not label.is_floating_point():
        return float(average(probabilities(output).argmax(1) == label, weight))
    spread = float(average((label - average(label, weight)).square(), weight))
    return 1 - float(average((output[:, 0] - label).square(), weight)) / spread if spread else 0.0


def constant_output(label: Tensor, weight: Tensor, outputs: int) -> Tensor:
    """Return the best output, of shape (outputs,), for a model that reads nothing."""
    if label.is_floating_point():
        return average(label, weight)[None]
    logits = (torch.bincount(label, weight, minlength=max(2, outputs)) + 0.5).log().float()
    return logits.diff() if outputs == 1 else logits - logits.mean()


def minimize(objective: Callable[[], Tensor], parameters: Iterable[Tensor], iterations: int = 200) -> None:
    """Minimize a smooth function of a few tensors by L-BFGS."""
    optimizer = torch.optim.LBFGS(
        parameters, max_iter=iterations, history_size=20, tolerance_change=1e-8, line_search_fn="strong_wolfe"
    )

    def closure() -> Tensor:
        optimizer.zero_grad()
        value = objective()
        value.backward()
        return value

    optimizer.step(closure)


def calibration(output: Tensor, label: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return the gain and offset that minimize the loss of `output`. Few rows leave them near 1 and 0."""
    log_gain, offset = torch.zeros((), requires_grad=True), torch.zeros(output.shape[1], requires_grad=True)

    def objective() -> Tensor:
        prior = 2 * (log_gain.square() + offset.square().sum()) / len(label)
        return average(row_losses(output * log_gain.exp() + offset, label), weight) + prior

    minimize(objective, [log_gain, offset], 50)
    return log_gain.detach().exp(), offset.detach()
