"""The penalty as a network trains on it: on every layer, and with a bound on how hard it pulls.

A standardized penalty has a huge gradient while the output is still small, and a noisy one once the constraint holds.
At a large weight either drowns the gradient of the loss, so the network stays on whatever invariant function it met
first. So the weight is lowered, step by step, to what keeps the penalty's gradient within a bound.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from graphreg.penalties.batch import Batch
from graphreg.penalties.gradients import with_gradient
from graphreg.penalties.inputs import full_precision
from graphreg.penalties.layers import Layers, layer_gaps
from graphreg.penalties.measure import Measure

# The root mean square of a row's gradient, where the log-loss has at most 1. From 3 to 10 networks came out alike.
FORCE = 5.0
# The standardized penalty ignores scale, so it walls off the way through zero: an output that starts with the wrong
# sign would stay at chance. A few free steps set the sign; fifteen already entrench the spurious signal.
FREE_STEPS = 3


class Restraint(NamedTuple):
    """One batch's penalty. `term` is `weight` times `value`, and alone carries the gradient."""

    term: Tensor
    value: Tensor
    weight: Tensor


def restraint(
    measure: Measure, batch: Batch, features: Tensor, layers: Layers, most: float, force: float | Tensor = FORCE
) -> Restraint:
    """Weigh the penalty by `most`, or by less if its gradient would then exceed `force`.

    `layers` holds the outputs of the layers that led to this rank's `features`. Those of other lengths are left out.
    """
    whole = {(key, layer.shape[1]) for key, layer in layers.items() if len(layer) == len(features)}
    live = [batch.gathered(each) for each in (features, *(layers[key] for key, _ in sorted(batch.shared(whole))))]
    if batch.groups is None:
        return Restraint(nothing := live[0].sum(), nothing.detach(), nothing.detach())
    with torch.inference_mode(False), torch.enable_grad(), full_precision(features):
        # Cut from the network, so that the gradient is the penalty's own and has passed through no layer.
        cut = live[0].detach().to(features.dtype, copy=live[0].is_inference()).requires_grad_()
        value = measure(cut, batch.groups, batch.row_weight)
        if live[1:]:
            # A network can drive an unbiased estimate below zero, with a few wild rows, and must gain nothing by it.
            value = value.clamp_min(0)
        gradients, value = torch.autograd.grad(value, cut), value.detach()
        if live[1:]:
            gaps, of_layers = layer_gaps(live[1:], batch.groups, batch.row_weight)
            gradients, value = (*gradients, *of_layers), value + gaps
    pull = torch.stack([gradient.norm() for gradient in gradients]).norm() * len(cut) ** 0.5
    weight = (force / pull).clamp_max(most)
    parts = [with_gradient(each, value / len(live), gradient) for each, gradient in zip(live, gradients, strict=True)]
    return Restraint(weight * torch.stack(parts).sum(), value, weight)
