"""How a model's output moves from one environment to another, through the columns that the graph distrusts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from scipy.special import chdtri
from torch import Tensor

from graphreg.encoding import Cells, FeatureEncoding
from graphreg.encoding.whitening import whitening
from graphreg.removal.gaps import LEVEL, design_effect, gaps

LEAST_ANCHORS, MOST_ANCHORS, ANCHORED_ROWS = 3, 32, 8_000
STEPS_PER_DEVIATION = 32


@dataclass(frozen=True, eq=False)
class Probe:
    """Some columns, or None for all of them, whose part in the output should be alike in the cells of a stratum."""

    columns: tuple[str, ...] | None
    cells: Cells


class Shift(NamedTuple):
    """What a probe found.

    Attributes
    ----------
    part : Tensor of shape (rows, outputs)
        The columns' part in the output, less its mean in the stratum.
    means, spreads : Tensor of shape (environments, strata, outputs)
        How far that part's mean lies from the other environments', and by what share its spread exceeds theirs.
    """

    part: Tensor
    means: Tensor
    spreads: Tensor


def measure_shift(part: Tensor, response: Tensor, carriers: Tensor, cells: Cells, group: Tensor | None) -> Shift:
    """Compare the environments in some columns' part of the output.

    A gap in the output alone must stand out from the rows' noise, and a model can keep much of a shifting signal under
    that bar. So what the inputs' known shifts account for is measured by itself, where it has next to no noise. That is
    `response`, for the shifting directions, and whatever of `part` stands in for `carriers`, the shifting columns.
    """
    left, response = cells.residuals(part), cells.residuals(response)
    known = response + _stand_in(left - response, cells.residuals(carriers), cells, group)
    means = gaps(known, cells, group) + gaps(left - known, cells, group)
    distance = (left - cells.means(left)).abs()
    spreads = gaps(cells.residuals(distance), cells, group) / cells.stratum_means(distance).clamp_min(1e-9)
    return Shift(left.float(), means.float(), spreads.float())


def _stand_in(part: Tensor, carriers: Tensor, cells: Cells, group: Tensor | None) -> Tensor:
    """Return what of `part` goes with the carriers within cells, if the environments move it along with them."""
    within, seen = carriers - cells.means(carriers), cells.means(part)
    white = whitening(within * cells.mass.sqrt())
    slopes = (within @ white * cells.mass).T @ part / len(part)
    noise = design_effect(part, cells, group) * float(cells.mass.square().mean() * part.square().mean()) / len(part)
    if not slopes.numel() or slopes.square().sum() <= noise * chdtri(slopes.numel(), LEVEL):
        return torch.zeros_like(part)
    implied = carriers @ white @ slopes
    # A column can also move by itself, and leave those that it goes with where they were.
    misses = ((cells.mass * (seen - guess).square()).sum() for guess in (cells.means(implied), 0))
    return implied * (next(misses) < next(misses))


def part_of(model: Callable[[Tensor], Tensor], inputs: Tensor, encoding: FeatureEncoding, columns: list[str]) -> Tensor:
    """Return the part of a model's output that is owed to some columns, for each row.

    It is the mean output of a few fixed rows once they are given that row's values in those columns. So it depends on
    nothing else, and the shifts of other columns, which the graph may allow, do not show in it.
    """
    places = encoding.indices(columns)
    values, row = inputs[:, places], torch.arange(len(inputs))
    if len(columns) == 1 and encoding.kinds[columns[0]] != "array":  # one column has few values, once it is rounded
        # Codes stay apart, and so does the little that a projection leaves: trees can read that too.
        key = (values * STEPS_PER_DEVIATION / values.std(0).clamp(1e-9, 1)).round().double() @ torch.rand(
            len(places), generator=_fixed()
        ).double()
        distinct, row = key.unique(return_inverse=True)
        values = values.new_zeros(len(distinct), len(places)).index_copy_(0, row, values)
    count = min(MOST_ANCHORS, max(LEAST_ANCHORS, ANCHORED_ROWS // len(values)))
    anchors = inputs[torch.randperm(len(inputs), generator=_fixed())[:count]]
    parts = []
    for some in values.split(ANCHORED_ROWS // count):
        mixed = anchors[:, None].repeat(1, len(some), 1)
        mixed[:, :, places] = some
        parts.append(model(mixed.flatten(0, 1)).unflatten(0, (len(anchors), -1)).mean(0))
    return torch.cat(parts)[row]


def _fixed() -> torch.Generator:
    return torch.Generator().manual_seed(0)
