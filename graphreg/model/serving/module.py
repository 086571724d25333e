"""A whole model as one torch module, from raw columns to predictions, with no branch that depends on the data."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from graphreg.data.encoding.kinds.base import Scale
from graphreg.model.adaptation_state import AdaptedPredictor
from graphreg.model.learners import Trees
from graphreg.model.predictor import Predictor
from graphreg.model.removal import Removal
from graphreg.model.serving.signature import NEW, Signature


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


class ServedModel(nn.Module):
    """Every partition's predictor runs on every row, and each row keeps the output of its own."""

    units: Tensor
    homes: Tensor
    order: Tensor

    def __init__(self, signature: Signature) -> None:
        super().__init__()
        model, classes = signature.model, signature.model.label.classes
        self.router = next((each.name for each in signature.inputs if each.routes), None)
        self.first, self.task = signature.inputs[0].name, model.label.task
        # Constants are buffers, since ONNX may round a Python number to float32.
        self.register_buffer("units", torch.tensor([model.center, model.scale], dtype=torch.float64))
        self.encoders = nn.ModuleList(_Encoder(signature, at) for at in range(len(model.serving)))
        self.predictors = nn.ModuleList(map(_fixed, model.serving))
        self.register_buffer("homes", torch.tensor(signature.homes).roll(1) if self.router else None)
        self.register_buffer("order", None if classes is None else torch.tensor(np.argsort(classes)))
        self.requires_grad_(False).eval()

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """Map a tensor for each input, by its name, to (rows, classes) probabilities, or to (rows,) numbers."""
        rows = inputs[self.first].shape[0]
        if self.router is None:
            output = self.predictors[0](self.encoders[0](inputs, rows)).double()
        else:
            home = self.homes.index_select(0, inputs[self.router] + 1)[:, None]
            output = torch.full((rows, self.task.outputs), torch.nan, dtype=torch.float64, device=home.device)
            for at, (encoder, predictor) in enumerate(zip(self.encoders, self.predictors, strict=True)):
                # Another partition's row may hold codes that are out of this one's range.
                own = torch.where(home == at, encoder(inputs, rows), 0.0)
                output = torch.where(home == at, predictor(own).double(), output)
        if self.task.continuous:
            return self.units[0] + self.units[1] * output[:, 0]
        return self.task.probabilities(output).index_select(1, self.order)


class _Encoder(nn.Module):
    """Makes one predictor's input matrix. What it does not read is zeros."""

    markers: Tensor
    scales: Tensor
    order: Tensor

    def __init__(self, signature: Signature, at: int) -> None:
        super().__init__()
        encoding, options = signature.model.serving[at].encoding, signature.options
        first = {each.column: each for each in reversed(signature.inputs)}  # a later one only routes
        own = [each for each in first.values() if at in signature.readers(each.column)]
        numbers = [each for each in own if each.form == "number"]
        self.numbers = [each.name for each in numbers]
        self.register_buffer("markers", torch.tensor(encoding.markers(options)))
        self.register_buffer(
            "scales", torch.tensor([encoding[each.column].scale for each in numbers], dtype=torch.float64)
        )
        # The parts stand side by side: a zero, the numbers, their flags, and the other columns.
        order, start = torch.zeros(encoding.width, dtype=torch.int64), 1 + 2 * len(numbers)
        for index, each in enumerate(numbers):
            order[encoding.slices[each.column]] = 1 + index + len(numbers) * torch.arange(*encoding.shapes[each.column])
        self.others: list[tuple[str, int]] = []
        self.tables = nn.ModuleList()
        for each in (each for each in own if each.form != "number"):
            width = len(places := encoding.indices([each.column]))
            order[places], start = start + torch.arange(width), start + width
            self.others.append((each.name, width))
            self.tables.append(
                _Lookup(torch.from_numpy(encoding.transform_cells(each.column, [NEW, *each.values], options)))
                if each.values
                else nn.Flatten()
            )
        self.register_buffer("order", order)

    def forward(self, inputs: Mapping[str, Tensor], rows: int) -> Tensor:
        parts = [torch.zeros(rows, 1, device=self.order.device)]
        if self.numbers:
            values = torch.stack([inputs[name].double() for name in self.numbers], 1)
            missing = values.isnan()
            for at in range(len(self.markers)):
                missing = missing | (values == self.markers[at])
            parts += [torch.where(missing, 0.0, Scale(*self.scales.unbind(1))(values)).float(), missing.float()]
        for (name, width), table in zip(self.others, self.tables, strict=True):
            parts.append(table(inputs[name])[:, :width].float())
        return torch.cat(parts, 1).index_select(1, self.order).double()


class _Lookup(nn.Module):
    """Gives each code its row of a table, whose first row is for -1."""

    table: Tensor

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.register_buffer("table", table)

    def forward(self, codes: Tensor) -> Tensor:
        return self.table.index_select(0, codes + 1)


class _FixedRemoval(Removal):
    """Knows whether it drops anything, without a look at its tensors."""

    drops = False

    def __init__(self, removal: Removal) -> None:
        super().__init__(len(removal.mask), len(removal.writes))
        self.double().load_state_dict(removal.state_dict())
        self.drops = removal.drops


def _fixed(predictor: Predictor | AdaptedPredictor) -> nn.Module:
    """Copy a predictor, with the parts that look at their data replaced."""
    replaced: dict[int, Any] = {id(each): WalkedTrees(each) for each in predictor.modules() if isinstance(each, Trees)}
    replaced |= {id(each): _FixedRemoval(each) for each in predictor.modules() if isinstance(each, Removal)}
    return deepcopy(predictor, replaced)
