"""Holding every layer of a network to a constraint, and not its output alone.

A few environments ask little of an output. A network can lean on a shifting signal and still meet them, by saturating,
or by erring on purpose where the signal is strongest. But it must first read that signal, and a unit that does has a
mean that moves with the environment.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count

import torch
from torch import Tensor, nn

from graphreg.penalties.groups import Groups

#: Outputs of shape (rows, units), by the layer's place in the network and the number of its call.
Layers = dict[tuple[int, int], Tensor]

# The layers together count this many times as much as the output's distance, however many they are.
LAYERS_WEIGHT = 3.0
# Of a unit's variance. It keeps rounding from passing for a shift in a unit that the strata decide alone.
ROUNDING = 1e-4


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


def layer_gaps(layers: Sequence[Tensor], groups: Groups, row_weight: Tensor | None) -> tuple[Tensor, list[Tensor]]:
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

    def gap(layer: Tensor) -> tuple[Tensor, Tensor]:
        centered = layer - layer.mean(0)
        weighted = centered if row_weight is None else centered * row_weight[:, None]
        sums, spare = groups.sums(weighted), weighted * centered
        total, part = spare.sum(0), LAYERS_WEIGHT / len(layers) / layer.shape[1]
        stratum_mean = groups.pooled(sums) / pooled[:, None]  # (groups, units)
        gaps = sums * inverse[:, None] - stratum_mean
        within = total - size @ stratum_mean.square()
        scale = 1 / (within + ROUNDING * total + tiny)
        share = (size @ gaps.square() - chance * within) * scale
        # By hand, since autograd would pass over the layer a dozen times: a row's gradient is linear in its value.
        own, of_gaps = 2 * part * (share + chance) * scale, 2 * part * scale
        gradient = torch.index_select(of_gaps * gaps + own * stratum_mean, 0, groups.of_row, out=spare)
        gradient.addcmul_(centered, -own)
        return part * share.sum(), gradient if row_weight is None else gradient.mul_(row_weight[:, None])

    values, gradients = zip(*(gap(layer.detach().to(weight.dtype)) for layer in layers), strict=True)
    return torch.stack(values).sum(), list(gradients)
