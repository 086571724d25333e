"""Boosted trees in operations that any runtime has: all rows walk down all trees, one level at a time."""

import numpy as np
import torch
from torch import Tensor, nn

from graphreg.model.learners import Trees


class WalkedTrees(nn.Module):
    """Computes what a `Trees` does.

    Every split is made one kind of question: is this entry of the row at most this threshold? NaN is not, so it goes
    right. The row holds each input twice, the second time with NaN made lowest, and then the answer of each split on
    a category. A leaf is its own child.
    """

    places: Tensor
    flags: Tensor
    slots: Tensor
    slot_starts: Tensor
    owners: Tensor
    answers: Tensor
    answer_starts: Tensor
    roots: Tensor
    entry: Tensor
    threshold: Tensor
    left: Tensor
    right: Tensor
    value: Tensor
    matrix: Tensor
    bias: Tensor

    def __init__(self, trees: Trees) -> None:
        super().__init__()
        forest, inputs = trees.forest, len(trees.places)
        nodes, leaf, on_set = torch.arange(len(forest.tree)), forest.feature < 0, forest.category_set >= 0
        on_set &= ~leaf
        sets = np.unpackbits(forest.sets[forest.category_set[on_set].long()].numpy(), axis=1, bitorder="little")
        goes_left = torch.cat([torch.from_numpy(sets) > 0, forest.missing_left[on_set, None]], 1)  # missing comes last
        entry = forest.feature.long().clamp_min(0) + inputs * forest.missing_left
        entry[on_set] = 2 * inputs + torch.arange(len(sets))
        slots = trees.slots.roll(1, 1).nan_to_num(goes_left.shape[1] - 1).long()  # the unknown code, -1, comes first
        buffers = {
            "places": trees.places,
            "flags": trees.flags,
            "slots": slots.flatten(),
            "slot_starts": torch.arange(len(slots)) * slots.shape[1] + 1,
            "owners": forest.feature[on_set].long(),
            "answers": (~goes_left).flatten().to(torch.uint8),
            "answer_starts": torch.arange(len(sets)) * goes_left.shape[1],
            "roots": torch.searchsorted(forest.tree, forest.tree.unique()),
            "entry": entry,
            "threshold": torch.where(on_set, 0.5, forest.value),
            "left": nodes + ~leaf,
            "right": nodes + forest.right,
            "value": forest.value,
            "matrix": trees.matrix.repeat((int(forest.tree[-1]) + 1) // len(forest.baseline), 1),
            "bias": trees.bias + forest.baseline @ trees.matrix,
        }
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)
        self.depth, level = 0, self.roots
        while len(level := level[~leaf[level]]):
            self.depth, level = self.depth + 1, torch.cat([self.left[level], self.right[level]])

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, width) to (rows, outputs)."""
        values = inputs.index_select(1, self.places).float().double()
        missing = (self.flags >= 0) & (inputs.index_select(1, self.flags.clamp_min(0)) > 0.5)
        parts = [torch.where(missing, torch.nan, values), torch.where(missing, -torch.inf, values)]
        if len(self.owners):
            slots = _take(self.slots, values[:, : len(self.slot_starts)].long() + self.slot_starts)
            parts.append(_take(self.answers, slots.index_select(1, self.owners) + self.answer_starts).double())
        row, node = torch.cat(parts, 1), self.roots.expand(inputs.shape[0], -1)
        for _ in range(self.depth):
            goes_left = row.gather(1, _take(self.entry, node)) <= _take(self.threshold, node)
            node = torch.where(goes_left, _take(self.left, node), _take(self.right, node))
        return _take(self.value, node) @ self.matrix + self.bias


def _take(table: Tensor, indices: Tensor) -> Tensor:
    """Return ``table[indices]``, by the operation that becomes ONNX's plain Gather."""
    return nn.functional.embedding(indices, table[:, None]).squeeze(-1)
