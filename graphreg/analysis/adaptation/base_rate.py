"""A new base rate, from unlabelled rows, where the anchor's distribution given the label carries over."""

from dataclasses import dataclass

import torch
from scipy.special import chdtri
from torch import Tensor

from graphreg.model.adaptation_state import AdaptationState
from graphreg.tuning import ALLOWED_MISFIT, LEVEL, USUAL_MOVE, WIDER, standard_errors

BINS = 10
LEAST_RATE, ROUNDS = 1e-3, 300


@dataclass(frozen=True)
class BaseRate:
    """What to add to an output, and whether the rows "moved" it, showed "no move", or did "not fit" any."""

    offset: Tensor
    status: str


def estimate_base_rate(state: AdaptationState, base: Tensor, anchor: Tensor, rows: float, drifts: bool) -> BaseRate:
    """Estimate it by maximum likelihood (Saerens et al., 2002), and shrink it by its noise.

    Parameters
    ----------
    base : Tensor of shape (outputs,)
        The base rate's output in training. It stands in for the state's sketch, where format 1 kept none.
    anchor : Tensor of shape (rows, outputs)
        The anchor's outputs on the new rows.
    rows : float
        How many independent rows those are worth.
    drifts : bool
        Whether the graph says that the label moves by an intercept.
    """
    task, noise = state.layout.task, float(state.noise)
    sketch, known_rows = (state.sketch, float(state.rows)) if state.rows else (base[None], torch.inf)
    unchanged, size = anchor.new_zeros(task.outputs), 1 / (1 / rows + 1 / known_rows)
    if task.continuous:
        # To tilt the label's distribution by exp(λ·y) moves the prediction's mean by λ times its variance.
        variance = max(float(anchor.var()), float(sketch.var(correction=0)), 1e-9)
        tilt = (anchor.mean(0) - sketch.mean(0)) / variance
        evidence, freedom = float(size * tilt**2 * variance), 1
        offset, weight = tilt * noise, (sketch[:, 0] * tilt).softmax(0)
    else:
        new, old = task.probabilities(anchor), task.probabilities(sketch)
        ratio = _likeliest_ratio(new, old.mean(0))
        evidence, freedom = 2 * size * float((new @ ratio).log().mean()), task.classes - 1
        offset, weight = ratio.log().diff() if task.classes == 2 else ratio.log(), old @ ratio / len(old)
    if not evidence > (bar := chdtri(freedom, LEVEL)):
        return BaseRate(unchanged, "no move")
    # A number's drift is no tilt, and outputs level off at their ends. There, only a wider spread is odd.
    plausible = drifts and task.continuous and anchor.std() <= WIDER * sketch.std(correction=0)
    if len(sketch) > BINS and not plausible and not _fits(anchor, sketch, weight, size):
        # With many rows any move is significant. One too small to matter must not stop all adapting.
        move = (anchor.mean(0) - sketch.mean(0)).abs() + (anchor.std(0) - sketch.std(0)).abs()
        slight = move < (USUAL_MOVE + standard_errors() / size**0.5) * sketch.std(0)
        return BaseRate(unchanged, "no move" if slight.all() else "not fit")
    return BaseRate(offset * (1 - bar / evidence), "moved")


def _likeliest_ratio(probabilities: Tensor, before: Tensor) -> Tensor:
    """Return each class's new rate over its old one, by expectation and maximization."""
    rate = before
    for _ in range(ROUNDS):
        ratio = rate / before
        rate, last = (ratio * (probabilities.T @ (probabilities @ ratio).reciprocal()) / len(probabilities)), rate
        if (rate - last).abs().max() < 1e-6:
            break
    rate = torch.maximum(rate, before.clamp_max(LEAST_RATE))
    return rate / rate.sum() / before


def _fits(anchor: Tensor, sketch: Tensor, weight: Tensor, size: float) -> bool:
    """Tell whether the new outputs are spread as the training ones are, once those are weighed to the new base rate."""
    misfit = explained = 0.0
    for new, old in zip(anchor.T.contiguous(), sketch.T.contiguous(), strict=True):
        pooled = torch.cat([old, new[: len(old)]])
        edges = pooled.quantile(torch.arange(1, BINS, dtype=old.dtype) / BINS).unique() + 1e-9
        seen, before, after = (
            torch.bincount(torch.bucketize(values, edges), mass, len(edges) + 1) / mass.sum()
            for values, mass in ((new, torch.ones_like(new)), (old, torch.ones_like(old)), (old, weight))
        )
        misfit += _distance(seen, after) / anchor.shape[1]
        explained += _distance(before, after) / anchor.shape[1]
    # A sketch is sorted by its first output, which spares that one the noise of so few rows.
    noise = 1 / size + (anchor.shape[1] > 1) / len(sketch)
    return misfit <= chdtri(BINS - 1, LEVEL) * noise + ALLOWED_MISFIT * explained


def _distance(first: Tensor, second: Tensor) -> float:
    return float((2 * (first - second).square() / (first + second).clamp_min(1e-12)).sum())
