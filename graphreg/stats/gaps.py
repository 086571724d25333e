"""How far each environment lies from the others: the one measure of a shift's size."""

from typing import NamedTuple

import torch
from scipy.special import chdtrc, chdtri
from torch import Tensor

from graphreg.stats.cells import Cells
from graphreg.stats.strata import Codes
from graphreg.tuning import LEVEL


class Estimate(NamedTuple):
    """Some effects, shrunk by their noise, and the chance of such evidence if they were all 0."""

    value: Tensor
    p_value: float


def design_effect(residuals: Tensor, cells: Cells, group: Tensor | None) -> float:
    """Return how many times noisier a cell's mean is than if rows were independent, and their weights said nothing."""
    if group is None and cells.weight is None:
        return 1.0
    rows, mass = torch.arange(len(residuals)), cells.mass
    cluster = Codes(rows, len(rows)) if group is None else Codes.of(group).cross(Codes.of(cells.code))
    expected = (mass * residuals.square()).sum() / mass.sum() * mass.square().sum()
    return max(1.0, float(cells.totals(residuals, *cluster).square().sum() / expected.clamp_min(1e-12)))


def cell_shifts(residuals: Tensor, cells: Cells, group: Tensor | None = None) -> tuple[Estimate, Estimate]:
    """Return how far each cell lies from its stratum's mean, in two parts of shape (strata, environments, width).

    The first part is the *offset*, which an environment has in all strata alike. The rest differs between strata:
    where those are classes, it is a move of the tie to the label. Each part is zero unless it exceeds chance, and is
    then shrunk by its noise. So a small environment cannot pass for a large shift, and a real offset does not carry
    the noise of the other part in with it. `residuals` come from `Cells.residuals`.
    """
    shape, mass = (cells.strata, cells.environments), cells.mass[:, 0]
    size, squares = (
        torch.bincount(cells.code, each, shape[0] * shape[1]).view(*shape, 1) for each in (mass, mass.square())
    )
    means = cells.totals(residuals, cells.code, size.numel()).view(*shape, -1) / size.clamp_min(1e-300)
    variance = cells.stratum_means(residuals.square())[:, None]
    worth = size.square() / squares.clamp_min(1e-300) / design_effect(residuals, cells, group)  # in independent rows
    precision = worth * (variance > 1e-12) / variance.clamp_min(1e-12)
    precision *= (precision > 0).sum(1, keepdim=True) > 1  # a stratum of one environment compares nothing
    offset = (precision * means).sum(0, keepdim=True) / precision.sum(0, keepdim=True).clamp_min(1e-300)
    compared = precision > 0
    freedom, offsets = (int((each.sum(1) - 1).clamp_min(0).sum()) for each in (compared, compared.any(0, keepdim=True)))
    unit = variance.mean(0, keepdim=True)  # so that inputs of any scale can share a prior
    common = _shrunk(offset, precision.sum(0, keepdim=True), unit, offsets)
    return Estimate(common.value * compared, common.p_value), _shrunk(
        means - offset, precision, unit, freedom - offsets
    )


def gaps(residuals: Tensor, cells: Cells, group: Tensor | None = None) -> Tensor:
    """Return the shifts that training showed, of shape (environments, strata, width).

    An offset counts from the mean of all environments, since that is where a model's intercept sits. A move of the tie
    counts from the other environments: it is what a model that was trained on those would have met.
    """
    (offset, _), (rest, _) = cell_shifts(residuals, cells, group)
    size = torch.bincount(cells.code, cells.mass[:, 0], offset.shape[:2].numel()).view(*offset.shape[:2], 1)
    others = 1 - size / size.sum(1, keepdim=True).clamp_min(1e-300)
    return (offset + rest / others.clamp_min(1e-12)).transpose(0, 1)


def _shrunk(values: Tensor, precision: Tensor, unit: Tensor, freedom: int) -> Estimate:
    """Return posterior means, under a prior whose variance is what `values` show beyond chance.

    A stratum that shows more by itself has its own, or the common class would shrink away a move of the rare one.
    """
    squares, scales = (each.sum((1, 2), keepdim=True) for each in (precision * values.square(), precision * unit))
    p_value = float(chdtrc(freedom, float(squares.sum()))) if freedom > 0 else 1.0
    if p_value >= LEVEL:
        return Estimate(torch.zeros_like(values), p_value)
    own_freedom = ((precision > 0).sum(1) - 1).clamp_min(0).sum(1).clamp_min(1)  # environments less one, by column
    by_chance = torch.from_numpy(chdtri(own_freedom.numpy(), LEVEL / len(values))).view(-1, 1, 1)
    common = (squares.sum() - chdtri(freedom, LEVEL)) / scales.sum()
    prior = ((squares - by_chance) / scales.clamp_min(1e-300)).clamp_min(common)
    signal = prior * precision * unit  # over each value's noise
    return Estimate(values * signal / (signal + 1), p_value)
