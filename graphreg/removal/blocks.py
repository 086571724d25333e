"""From the shifts in each block to one removal for the whole input matrix."""

import math
from collections.abc import Sequence

import torch

from graphreg.encoding import Layout, Rows
from graphreg.removal.removal import Removal, Removed
from graphreg.removal.shifts import MAX_WIDTH, find_shifts


def find_removals(layout: Layout, rows: Rows, seed: int, spare_tokens: bool = False) -> tuple[Removal, Removal]:
    """Return the removal of shifting columns and means, and that removal with shifting spreads added.

    With `spare_tokens`, arrays of whole numbers are left alone: a user's encoder may read them as ids.
    """
    center, scale = layout.scaling(rows.inputs)
    removals = Removal(len(center)), Removal(len(center))
    for block, cells in zip(layout.blocks, rows.cells, strict=True):
        columns = _searchable(layout, block, rows, spare_tokens)
        if not columns:
            for removal in removals:
                removal.removed += (Removed(),)
            continue
        places = torch.tensor(layout.encoding.indices(columns))
        values = (rows.inputs[:, places] - center[places]) / scale[places]
        found = find_shifts(values, rows.label, layout.task, cells, layout.encoding.select(columns).slices, seed)
        for removal, part in zip(removals, found, strict=True):
            reads, writes = torch.zeros(2, len(center), len(part.writes))
            reads[places], writes[places] = part.reads.float(), part.writes.T.float()
            removal.center, removal.mask[places] = center.clone(), part.mask.bool()
            removal.reads = torch.cat([removal.reads, reads / scale[:, None]], 1)
            removal.writes = torch.cat([removal.writes, writes.T * scale])
            removal.removed += (part.removed,)
    return removals


def _searchable(layout: Layout, block: Sequence[str], rows: Rows, spare_tokens: bool) -> list[str]:
    """Leave out the widest columns, until the rows suffice for the rest."""
    encoding, room, chosen = layout.encoding, min(MAX_WIDTH, len(rows) // 2), set()
    for name in sorted(block, key=lambda name: math.prod(encoding.shapes[name])):
        room -= math.prod(encoding.shapes[name])
        spared = spare_tokens and encoding.kinds[name] == "array"
        if room >= 0 and not (spared and not rows.inputs[:, encoding.slices[name]].frac().any()):
            chosen.add(name)
    return [name for name in block if name in chosen]
