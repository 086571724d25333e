"""Step 6, find shifts: which columns and directions of each constrained block the environment moves."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from graphreg.data.encoding import Layout
from graphreg.model.removal import Removal
from graphreg.settings import Settings
from graphreg.stats import FEW_VALUES, Cells, Rows
from graphreg.stats.gaps import gaps
from graphreg.training.directions import MAX_WIDTH, BlockMap, Moves, find_directions
from graphreg.tuning import HARMFUL, HARMLESS

COMMON_LEVELS = 30  # of a category, that are compared one by one


@dataclass(frozen=True)
class Shifts:
    """What shifts in the blocks of some rows.

    Attributes
    ----------
    sizes : mapping
        How far each column that is not an array shifts, taken alone, in its own deviations.
    projections : mapping
        For the least size that is harmful, and then the least that is not harmless: the removal of shifting columns
        and means, and that removal with shifting spreads as well.
    aligned : (Tensor, Tensor) or None
        Where directions shift, the inputs with those shifts undone, and then with the believed shifts put back.
    """

    sizes: Mapping[str, float] = field(default_factory=dict)
    projections: Mapping[float, tuple[Removal, Removal]] = field(default_factory=dict)
    aligned: tuple[Tensor, Tensor] | None = None

    @property
    def strictest(self) -> Removal:
        """The removal of every column and mean whose shift is not harmless."""
        return self.projections[min(self.projections)][0]


def find_shifts(layout: Layout, rows: Rows, group: Tensor | None, settings: Settings, required: bool = True) -> Shifts:
    """Measure each block against its constraints. Rows with the same `group` are not independent.

    Unless they are `required`, only a harmful shift is looked for.
    """
    if not layout.blocks:
        return Shifts()
    constraints = [
        [cells for owner, cells in zip(layout.owners, rows.cells, strict=True) if owner == at]
        for at in range(len(layout.blocks))
    ]
    sizes = {
        name: max(column_shift(layout, rows, name, cells, group) for cells in own)
        for block, own in zip(layout.blocks, constraints, strict=True)
        for name in block
        if not layout.encoding[name].opaque
    }
    (center, scale), reach, projections = layout.scaling(rows.inputs), settings.reach or 1, {}
    numbers = [layout.encoding.select(_searchable(block, layout, rows, settings)) for block in layout.blocks]
    places = [layout.encoding.indices(each.columns) for each in numbers]
    for least in dict.fromkeys([HARMFUL / reach, (HARMLESS if required else HARMFUL) / reach]):
        maps = []
        for columns, at, cells in zip(numbers, places, constraints, strict=True):
            values = (rows.inputs[:, at] - center[at]) / scale[at]
            maps.append(
                find_directions(values, rows.label, layout.task, cells, columns.slices, least, group, settings.seed)
            )
        categories = [name for name in layout.encoding.levels if sizes.get(name, 0) > least]
        means, spreads = (_removal(layout, center, scale, categories, places, each) for each in zip(*maps, strict=True))
        projections[least] = means, spreads
    moves = [(at, each) for at, (found, _) in zip(places, maps, strict=True) for each in found.moves]
    return Shifts(sizes, projections, _aligned(rows.inputs, scale, moves) if moves else None)


def column_shift(layout: Layout, rows: Rows, column: str, cells: Cells, group: Tensor | None = None) -> float:
    """Return how far one column lies from the other environments in the farthest one, in its own deviations.

    A category is measured by its values' shares, and a number by its mean, its spread and its missing cells.
    """
    own, values = layout.encoding[column], rows.inputs[:, layout.encoding.slices[column]]
    if column in layout.encoding.levels:
        views = _category_views(values[:, 0].long(), layout, rows)
    elif own.scale and len(values[:5_000, 0].unique()) > FEW_VALUES:
        views = [*values.split(1, 1), cells.residuals(values[:, :1]).abs()]
    else:
        views = [values] if own.known and not own.identifies else list(values.split(1, 1))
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


def _searchable(block: Sequence[str], layout: Layout, rows: Rows, settings: Settings) -> list[str]:
    """List the columns of numbers, less the widest, until the rows suffice for the rest.

    A user's encoder may read an array of whole numbers as tokens, so that is left alone.
    """
    encoding, room, chosen = layout.encoding, min(MAX_WIDTH, len(rows) // 2), set()
    for name in sorted(set(block) - set(encoding.levels), key=lambda name: (math.prod(encoding.shapes[name]), name)):
        room -= math.prod(encoding.shapes[name])
        spared = settings.encoder and encoding[name].opaque
        if room >= 0 and not (spared and not rows.inputs[:, encoding.slices[name]].frac().any()):
            chosen.add(name)
    return [name for name in block if name in chosen]


def _removal(
    layout: Layout, center: Tensor, scale: Tensor, dropped: list[str], places: list[list[int]], maps: Sequence[BlockMap]
) -> Removal:
    """Join some dropped columns and each block's map of scaled numbers into one removal, in the inputs' units."""
    removal = Removal.of_columns(layout, center, {*dropped, *(name for each in maps for name in each.removed.columns)})
    for at, part in zip(places, maps, strict=True):
        reads, writes = torch.zeros(2, len(center), len(part.writes))
        reads[at], writes[at] = part.reads.float(), part.writes.T.float()
        removal.reads = torch.cat([removal.reads, reads / scale[:, None]], 1) * removal.mask[:, None]
        removal.writes = torch.cat([removal.writes, writes.T * scale]) * removal.mask
    pairs = zip(maps, removal.removed, strict=True)
    removal.removed = tuple(replace(part.removed, columns=removed.columns) for part, removed in pairs)
    return removal


def _aligned(inputs: Tensor, scale: Tensor, moves: Sequence[tuple[list[int], Moves]]) -> tuple[Tensor, Tensor]:
    undone, likely = inputs.clone(), torch.zeros_like(inputs)
    for places, each in moves:
        undone[:, places] -= each.amounts.float() @ (each.directions.float() * scale[places])
        likely[:, places] += each.likely_amounts.float() @ (each.likely_directions.float() * scale[places])
    return undone, undone + likely
