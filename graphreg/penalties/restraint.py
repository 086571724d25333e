"""The penalty as a network trains on it: on every layer, and with a bound on how hard it pulls.

A few environments ask little of an output. A network can lean on a shifting signal and still meet them, by saturating,
or by erring on purpose where the signal is strongest. But it must first read that signal, and a unit that does has a
mean that moves with the environment.

A standardized penalty has a huge gradient while the output is still small, and a noisy one once the constraint holds.
At a large weight either drowns the gradient of the loss, so the network stays on whatever invariant function it met
first. So the weight is lowered, step by step, to what keeps the penalty's gradient within a bound.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor, nn

from graphreg.penalties.batch import Batch
from graphreg.penalties.gradients import with_gradient, with_late_gradient
from graphreg.penalties.groups import Groups
from graphreg.penalties.inputs import full_precision
from graphreg.penalties.measure import Measure

#: Outputs of shape (rows, units), by the layer's place in the network and the number of its call.
Layers = dict[tuple[int, int], Tensor]

# The layers together count this many times as much as the output's distance, however many they are.
LAYERS_WEIGHT = 3.0
# Of a unit's variance. It keeps rounding from passing for a shift in a unit that the strata decide alone.
ROUNDING = 1e-4
# The root mean square of a row's gradient, where the log-loss has at most 1. From 3 to 10 networks came out alike.
FORCE = 5.0
# The standardized penalty ignores scale, so it walls off the way through zero: an output that starts with the wrong
# sign would stay at chance. A few free steps set the sign; fifteen already entrench the spurious signal.
FREE_STEPS = 3


@contextmanager
def recording(*modules: nn.Module) -> Iterator[Layers]:
    """Collect the outputs of the linear and embedding layers that run, and are being trained.

    A layer that shares its weights among positions, such as a convolution, cannot ignore one of them, and is left out.
    """
    outputs: Layers = {}

    def record(place: int, layer: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.requires_grad and output.ndim == 2:
            call = next(call for call in count() if (place, call) not in outputs)
            outputs[place, call] = output.clone()  # an activation may overwrite it

    with ExitStack() as hooks:
        for place, layer in enumerate(filter(_mixes, nn.ModuleList(modules).modules())):
            hooks.enter_context(layer.register_forward_hook(partial(record, place)))
        yield outputs


def _mixes(layer: nn.Module) -> bool:
    weight = getattr(layer, "weight", None)
    return isinstance(weight, Tensor) and weight.ndim > 1 and not isinstance(layer, torch.jit.ScriptModule)


@dataclass(frozen=True)
class Slopes:
    """The gradient of a layer's gap. A row's is linear in its value, and autograd would take a dozen passes to it."""

    of_row: Tensor
    row_weight: Tensor | None
    of_group: Tensor  # (groups, units)
    of_value: Tensor  # (units,)

    def __call__(self, layer: Tensor, factor: Tensor | float = 1.0) -> Tensor:
        gradient = (factor * self.of_group).index_select(0, self.of_row).addcmul_(layer, factor * self.of_value)
        return gradient if self.row_weight is None else gradient.mul_(self.row_weight[:, None])


def layer_gaps(layers: Sequence[Tensor], groups: Groups, row_weight: Tensor | None) -> tuple[Tensor, list[Slopes]]:
    """Return the share of a unit's variance within strata that the environment explains beyond chance.

    It is a mean over each layer's units, and then over the layers, each of shape (rows, units). No scale changes it.
    Its gradient by each layer comes with it.
    """
    weight = torch.ones_like(groups.of_row, dtype=groups.size.dtype) if row_weight is None else row_weight
    tiny = torch.finfo(weight.dtype).eps
    size, squares = groups.sums(weight), groups.sums(weight.square())
    inverse, pooled = 1 / size.clamp_min(tiny), groups.pooled(size).clamp_min(tiny)
    of_strata = (size / pooled.square()) @ groups.pooled(squares)
    chance = (inverse @ squares - of_strata) / (size.sum() - of_strata).clamp_min(tiny)

    def gap(layer: Tensor) -> tuple[Tensor, Slopes]:
        centered = layer - (mean := layer.mean(0))
        sums = groups.sums(centered if row_weight is None else centered * row_weight[:, None])
        total, part = weight @ centered.square_(), LAYERS_WEIGHT / len(layers) / layer.shape[1]
        stratum_mean = groups.pooled(sums) / pooled[:, None]  # (groups, units)
        gaps = sums * inverse[:, None] - stratum_mean
        within = total - size @ stratum_mean.square()
        scale = 1 / (within + ROUNDING * total + tiny)
        share = (size @ gaps.square() - chance * within) * scale
        own, of_gaps = 2 * part * (share + chance) * scale, 2 * part * scale
        return part * share.sum(), Slopes(groups.of_row, row_weight, of_gaps * gaps + own * (stratum_mean + mean), -own)

    values, gradients = zip(*(gap(layer.detach().to(weight.dtype)) for layer in layers), strict=True)
    return torch.stack(values).sum(), list(gradients)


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
        (gradient,), value = torch.autograd.grad(value, cut), value.detach()
        gaps, slopes = layer_gaps(live[1:], batch.groups, batch.row_weight) if live[1:] else (0, [])
    of_layers, value = list(zip(live[1:], slopes, strict=True)), value + gaps
    sizes = [gradient.norm(), *(each(layer.detach()).norm() for layer, each in of_layers)]
    weight = (force / (torch.stack(sizes).norm() * len(cut) ** 0.5)).clamp_max(most)
    parts = [with_gradient(live[0], value / len(live), gradient)]
    parts += [with_late_gradient(layer, value / len(live), each) for layer, each in of_layers]
    return Restraint(weight * torch.stack(parts).sum(), value, weight)
