"""The label-conditional penalty as DoWhy and geomloss compute it, in each of the ways that they can be called.

Rows are sorted into groups before the clock starts, a favor that graphreg does not get.
"""

from collections.abc import Callable
from itertools import combinations

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

Penalty = Callable[[Tensor], Tensor]
Distance = Callable[[Tensor, Tensor], Tensor]


def dowhy(environment: Tensor, label: Tensor, bandwidth: float | None) -> dict[str, Penalty]:
    """DoWhy's Gaussian MMD, or with no bandwidth its CORAL, without the slow grouping of its ``conditional_reg``."""
    from dowhy.causal_prediction.algorithms.regularization import Regularizer

    kernel, gamma = (None, None) if bandwidth is None else ("gaussian", 0.5 / bandwidth**2)
    return _loops(Regularizer(False, "mmd", kernel, gamma).mmd, environment, label)


def geomloss(environment: Tensor, label: Tensor, bandwidth: float) -> dict[str, Penalty]:
    """geomloss's Gaussian MMD, one call for each comparison."""
    return _loops(_samples_loss(bandwidth), environment, label)


def geomloss_batched(environment: Tensor, label: Tensor, bandwidth: float) -> dict[str, Penalty]:
    """geomloss's Gaussian MMD in a single call, on all pairs of groups padded with rows of no weight."""
    strata = _rows(environment, label)
    pairs = [pair for groups in strata for pair in combinations(groups, 2)]
    loss = _samples_loss(bandwidth)
    sides = [
        (pad_sequence([torch.full((len(rows),), 1 / len(rows)) for rows in side], True), pad_sequence(list(side), True))
        for side in zip(*pairs, strict=True)
    ]

    def penalty(features: Tensor) -> Tensor:
        arguments = []
        for weights, rows in sides:
            arguments += [weights, features.index_select(0, rows.flatten()).unflatten(0, rows.shape)]
        return loss(*arguments).sum()

    return {"pairs": penalty}


def _samples_loss(bandwidth: float) -> Callable[..., Tensor]:
    from geomloss import SamplesLoss

    loss: Callable[..., Tensor] = SamplesLoss("gaussian", blur=bandwidth, backend="tensorized")
    return loss


def _rows(environment: Tensor, label: Tensor) -> list[list[Tensor]]:
    """List the rows of each environment, for each label."""
    return [
        [((label == value) & (environment == name)).nonzero()[:, 0] for name in environment.unique()]
        for value in label.unique()
    ]


def _loops(distance: Distance, environment: Tensor, label: Tensor) -> dict[str, Penalty]:
    """Compare every two environments, as the peers' own code does, or each with the rest, as the paper does."""
    strata = _rows(environment, label)
    order = torch.cat([rows for groups in strata for rows in groups])
    sizes, count = [len(rows) for groups in strata for rows in groups], len(strata[0])

    def split(features: Tensor) -> list[tuple[Tensor, ...]]:
        blocks = features.index_select(0, order).split(sizes)
        return [blocks[at : at + count] for at in range(0, len(blocks), count)]

    def pairs(features: Tensor) -> Tensor:
        return torch.stack([distance(a, b) for blocks in split(features) for a, b in combinations(blocks, 2)]).sum()

    def rests(features: Tensor) -> Tensor:
        sides = [(blocks[k], blocks[:k] + blocks[k + 1 :]) for blocks in split(features) for k in range(count)]
        return torch.stack([distance(own, torch.cat(rest)) for own, rest in sides]).sum()

    return {"pairs": pairs, "rests": rests}
