"""The removals that are worth trying, from the shifts in each block."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from graphreg.encoding import Cells, Layout, Rows
from graphreg.removal.gaps import column_shift
from graphreg.removal.removal import Removal, Removed
from graphreg.removal.shifts import MAX_WIDTH, BlockMap, find_shifts

# Sizes of a shift once it is multiplied by the reach, in deviations. Above the first it outweighs any signal, and
# below the second it is harmless. What lies between is both kept and removed, and selection weighs the two.
HARMFUL, HARMLESS = 1.2, 0.25


@dataclass(frozen=True)
class Shifts:
    """What shifts in the blocks of some rows.

    Attributes
    ----------
    group : Tensor of shape (rows,), optional
        Rows with the same code are not independent.
    spare_tokens : bool
        Leave arrays of whole numbers alone: a user's encoder may read them as ids.
    """

    layout: Layout
    rows: Rows
    group: Tensor | None = None
    seed: int = 0
    spare_tokens: bool = False
    _found: dict[float, list[tuple[list[int], tuple[BlockMap, BlockMap]]]] = field(default_factory=dict)

    def removals(self, reach: float) -> list[Removal]:
        """List the different ways to withstand `reach` times the shifts. The last drops every block."""
        found: dict[tuple[Removed, ...], Removal] = {}
        for least in dict.fromkeys([HARMFUL / reach, HARMLESS / reach]):
            for removal in (*self._projections(least), self.dropping(least)):
                found.setdefault(removal.removed, removal)
        whole = self.dropping(-math.inf, arrays=True)
        return [removal for removed, removal in (found | {whole.removed: whole}).items() if any(removed)]

    def projection(self, reach: float) -> Removal:
        """Return the removal of every column and mean whose shift is not harmless."""
        return self._projections(HARMLESS / (reach or 1))[0]

    def lone_columns(self, reach: float) -> list[list[str]]:
        """List, for each block, the columns that carry a shift by themselves, with the largest shift first."""
        removed = self.projection(reach).removed
        return [sorted(each.columns, key=lambda name: -self.sizes.get(name, 0)) for each in removed]

    def aligned(self, reach: float) -> tuple[Tensor, Tensor] | None:
        """Return the inputs with their shifting directions undone, and those with the believed shifts put back.

        Return None where no direction shifts.
        """
        moved = [(places, moves) for places, (means, _) in self._maps(HARMLESS / reach) for moves in means.moves]
        if not moved:
            return None
        (_, scale), undone, likely = self._scaling, self.rows.inputs.clone(), torch.zeros_like(self.rows.inputs)
        for places, moves in moved:
            undone[:, places] -= moves.amounts.float() @ (moves.directions.float() * scale[places])
            likely[:, places] += moves.likely_amounts.float() @ (moves.likely_directions.float() * scale[places])
        return undone, undone + likely

    @cached_property
    def sizes(self) -> dict[str, float]:
        """How far each column that is not an array shifts, taken alone."""
        return {
            name: max(column_shift(self.layout, self.rows, name, cells, self.group) for cells in constraints)
            for block, constraints in zip(self.layout.blocks, self._constraints, strict=True)
            for name in block
            if self.layout.encoding.kinds[name] != "array"
        }

    def dropping(self, least: float, arrays: bool = False) -> Removal:
        """Drop each column that shifts by over `least` deviations. Trees prefer that to a mixture of columns."""
        blocks = self.layout.blocks
        dropped = [[name for name in block if self.sizes.get(name, 0 if arrays else least) > least] for block in blocks]
        return self._removal(dropped, [([], BlockMap.nothing(0))] * len(blocks))

    def _projections(self, least: float) -> list[Removal]:
        """Drop the columns that carry a shift alone, and project out shifting means; then shifting spreads as well."""
        levels, maps = self.layout.encoding.levels, self._maps(least)
        dropped = [
            [name for name in block if name in levels and self.sizes[name] > least] for block in self.layout.blocks
        ]
        return [self._removal(dropped, [(places, depths[at]) for places, depths in maps]) for at in range(2)]

    def _maps(self, least: float) -> list[tuple[list[int], tuple[BlockMap, BlockMap]]]:
        """Return the places of each block's numbers, with the maps that `find_shifts` gives for them."""
        layout, rows, (center, scale) = self.layout, self.rows, self._scaling
        if least not in self._found:
            self._found[least] = []
            for block, cells in zip(layout.blocks, self._constraints, strict=True):
                numbers = layout.encoding.select(self._searchable(block))
                places = layout.encoding.indices(numbers.columns)
                values = (rows.inputs[:, places] - center[places]) / scale[places]
                maps = find_shifts(values, rows.label, layout.task, cells, numbers.slices, least, self.group, self.seed)
                self._found[least].append((places, maps))
        return self._found[least]

    @property
    def _constraints(self) -> list[list[Cells]]:
        """The cells of each block's constraints."""
        pairs = list(zip(self.layout.owners, self.rows.cells, strict=True))
        return [[cells for owner, cells in pairs if owner == at] for at in range(len(self.layout.blocks))]

    @cached_property
    def _scaling(self) -> tuple[Tensor, Tensor]:
        return self.layout.scaling(self.rows.inputs)

    def _removal(self, dropped: list[list[str]], maps: Sequence[tuple[list[int], BlockMap]]) -> Removal:
        """Join each block's dropped columns and its map of scaled numbers into one removal, in the inputs' units."""
        center, scale = self._scaling
        removal = Removal(len(center))
        removal.center = center.clone()
        for block, names, (places, part) in zip(self.layout.blocks, dropped, maps, strict=True):
            columns = tuple(name for name in block if name in {*names, *part.removed.columns})
            reads, writes = torch.zeros(2, len(center), len(part.writes))
            reads[places], writes[places] = part.reads.float(), part.writes.T.float()
            removal.mask[self.layout.encoding.indices(columns)] = False
            removal.reads = torch.cat([removal.reads, reads / scale[:, None]], 1) * removal.mask[:, None]
            removal.writes = torch.cat([removal.writes, writes.T * scale]) * removal.mask
            removal.removed += (replace(part.removed, columns=columns),)
        return removal

    def _searchable(self, block: Sequence[str]) -> list[str]:
        """List the columns of numbers, less the widest, until the rows suffice for the rest."""
        encoding, room, chosen = self.layout.encoding, min(MAX_WIDTH, len(self.rows) // 2), set()
        for name in sorted(
            set(block) - set(encoding.levels), key=lambda name: (math.prod(encoding.shapes[name]), name)
        ):
            room -= math.prod(encoding.shapes[name])
            spared = self.spare_tokens and encoding.kinds[name] == "array"
            if room >= 0 and not (spared and not self.rows.inputs[:, encoding.slices[name]].frac().any()):
                chosen.add(name)
        return [name for name in block if name in chosen]
