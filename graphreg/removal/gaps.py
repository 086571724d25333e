"""How far each environment lies from the others: the one measure of a shift's size."""

import torch
from scipy.special import chdtri
from torch import Tensor

from graphreg.encoding import Cells, Layout, Rows
from graphreg.strata import FEW_VALUES, Codes

LEVEL = 0.01  # how often chance alone may pass for a shift
COMMON_LEVELS = 30  # of a category, that are compared one by one


def design_effect(residuals: Tensor, cells: Cells, group: Tensor | None) -> float:
    """Return how many times noisier a cell's mean is than if the rows of a group were independent."""
    if group is None:
        return 1.0
    cluster = Codes.of(group).cross(Codes.of(cells.code))
    sums = residuals.new_zeros(cluster.bound, residuals.shape[1]).index_add_(0, cluster.values, residuals)
    return max(1.0, float(sums.square().sum() / residuals.square().sum().clamp_min(1e-12)))


def gaps(residuals: Tensor, cells: Cells, group: Tensor | None = None) -> Tensor:
    """Return each cell's mean less that of the rest of its stratum, of shape (environments, strata, width).

    `residuals` come from `Cells.residuals`. The gaps are all zero unless together they exceed chance, and are then
    shrunk by their noise, so that a small environment cannot pass for a large shift.
    """
    width, shape = residuals.shape[1], (cells.strata, cells.environments)
    size = torch.bincount(cells.code, minlength=shape[0] * shape[1]).view(shape).double()
    sums = residuals.new_zeros(size.numel(), width).index_add_(0, cells.code, residuals).view(*shape, width)
    stratum_size = size.sum(1, keepdim=True).clamp_min(1)
    precision = size * (1 - size / stratum_size)  # of a gap, in units of the stratum's variance
    variance = residuals.new_zeros(cells.strata, width).index_add_(0, cells.stratum, residuals.square()) / stratum_size
    varies = variance > 1e-12
    freedom = int((((size > 0).sum(1, keepdim=True) - 1).clamp_min(0) * varies).sum())
    if not freedom:
        return sums.transpose(0, 1) * 0
    inflation = design_effect(residuals, cells, group)
    between = (sums.square() / size.clamp_min(1)[..., None]).sum(1)
    excess = float((between / variance)[varies].sum()) - inflation * chdtri(freedom, LEVEL)
    prior = max(0.0, excess) / float(((precision.square() / size.clamp_min(1)).sum(1, keepdim=True) * varies).sum())
    return (sums * (prior / (prior * precision + inflation))[..., None]).transpose(0, 1)


def column_shift(layout: Layout, rows: Rows, column: str, cells: Cells, group: Tensor | None = None) -> float:
    """Return how far one column lies from the other environments in the farthest one, in its own deviations.

    A category is measured by its values' shares, and a number by its mean, its spread and its missing cells.
    """
    values = rows.inputs[:, layout.encoding.slices[column]]
    if column in layout.encoding.levels:
        views = _category_views(values[:, 0].long(), layout, rows)
    elif layout.encoding.kinds[column] == "number" and len(values[:5_000, 0].unique()) > FEW_VALUES:
        views = [*values.split(1, 1), cells.residuals(values[:, :1]).abs()]
    else:
        views = [values] if layout.encoding.kinds[column] == "category" else list(values.split(1, 1))
    share = torch.bincount(cells.stratum, minlength=cells.strata) / len(values)
    sizes = [0.0]
    for view in map(cells.residuals, views):
        standard = gaps(view, cells, group) / view.square().mean(0).sqrt().clamp_min(1e-9)
        sizes.append(float((standard.square().sum(2) @ share.double()).max().sqrt()))
    return max(sizes)


def _category_views(codes: Tensor, layout: Layout, rows: Rows) -> list[Tensor]:
    """Flag the common values. If there are more, also give each row what its value's other rows say of the label."""
    levels = int(codes.max()) + 1
    views = [(codes[:, None] == torch.arange(min(levels, COMMON_LEVELS)))]
    if levels > COMMON_LEVELS:
        label = layout.task.indicators(rows.label)
        label -= label.mean(0)
        totals = label.new_zeros(levels, label.shape[1]).index_add_(0, codes, label)
        said = (totals[codes] - label) / (torch.bincount(codes)[codes, None] + 4)
        views.append(said)
    return views
