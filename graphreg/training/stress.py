"""How a model's output moves from one environment to another, through the columns that the graph distrusts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from graphreg.encoding import Cells, FeatureEncoding
from graphreg.removal.gaps import gaps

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


def measure_shift(part: Tensor, response: Tensor, cells: Cells, group: Tensor | None) -> Shift:
    """Compare the environments in some columns' part of the output.

    A gap in the output alone must stand out from the rows' noise, and a model can keep much of a shifting signal under
    that bar. So `response`, the share of `part` that the inputs' known shifts account for, is measured by itself: it
    has next to no noise.
    """
    left, response = cells.residuals(part), cells.residuals(response)
    means = gaps(response, cells, group) + gaps(left - response, cells, group)
    distance = (left - cells.means(left)).abs()
    spreads = gaps(cells.residuals(distance), cells, group) / cells.stratum_means(distance).clamp_min(1e-9)
    return Shift(left.float(), means.float(), spreads.float())


def part_of(model: Callable[[Tensor], Tensor], inputs: Tensor, encoding: FeatureEncoding, columns: list[str]) -> Tensor:
    """Return the part of a model's output that is owed to some columns, for each row.

    It is the mean output of a few fixed rows once they are given that row's values in those columns. So it depends on
    nothing else, and the shifts of other columns, which the graph may allow, do not show in it.
    """
    places = encoding.indices(columns)
    values, row = inputs[:, places], torch.arange(len(inputs))
    if len(columns) == 1 and encoding.kinds[columns[0]] != "array":  # one column has few values, once it is rounded
        key = (values * STEPS_PER_DEVIATION).round().double() @ torch.rand(len(places), generator=_fixed()).double()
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
