"""A whole model as one torch module, from raw columns to predictions, with no branch that depends on the data."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from graphreg.data.encoding.kinds.base import Scale
from graphreg.model.adaptation_state import AdaptedPredictor
from graphreg.model.learners import Trees
from graphreg.model.learners.forest import Forest
from graphreg.model.predictor import Predictor
from graphreg.model.removal import Removal
from graphreg.model.serving.signature import NEW, Signature


class ExportedTrees(nn.Module):
    """Computes what a `Trees` does, in torch alone, around a module that stands in for its forest."""

    places: Tensor
    flags: Tensor
    slots: Tensor
    matrix: Tensor
    bias: Tensor

    def __init__(self, trees: Trees, forest: nn.Module) -> None:
        super().__init__()
        self.forest = forest
        for name in ("places", "flags", "matrix"):
            self.register_buffer(name, getattr(trees, name))
        self.register_buffer("slots", trees.slots.roll(1, 1).T.double())  # the unknown code, -1, comes first
        self.register_buffer("bias", trees.bias + trees.forest.baseline @ trees.matrix)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, width) to (rows, outputs)."""
        values = inputs.index_select(1, self.places).float().double()
        if categories := self.slots.shape[1]:
            values = torch.cat([self.slots.gather(0, values[:, :categories].long() + 1), values[:, categories:]], 1)
        missing = (self.flags >= 0) & (inputs.index_select(1, self.flags.clamp_min(0)) > 0.5)
        return self.forest(torch.where(missing, torch.nan, values)) @ self.matrix + self.bias


class TorchForest(nn.Module):
    """Computes what a `Forest` does, less its baseline."""

    edges: Tensor
    alive: Tensor
    leaves: Tensor

    def __init__(self, forest: Forest) -> None:
        super().__init__()
        places, edges, starts, alive, leaves = forest.tables
        self.outputs = len(forest.baseline)
        self.read = list(zip(places.tolist(), starts.tolist(), map(len, edges), strict=True))
        # Each input's edges stand beside its bins, and so have a gap for the bin of NaN.
        self.register_buffer("edges", torch.from_numpy(np.array([edge for own in edges for edge in (*own, np.inf)])))
        self.register_buffer("alive", torch.from_numpy(alive.astype(np.int32)))
        self.register_buffer("leaves", torch.from_numpy(leaves))

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, inputs), with NaN for a missing cell, to (rows, outputs)."""
        bits = self.alive.new_full((inputs.shape[0], len(self.leaves)), -1)
        for place, start, count in self.read:
            column = inputs[:, place].clone()
            bins = torch.where(column.isnan(), count, torch.bucketize(column, self.edges[start : start + count]))
            bits = bits & self.alive.index_select(0, start + bins)
        leaf = (bits & -bits).float().log2().round().long()
        return self.leaves.T.gather(0, leaf).unflatten(1, (-1, self.outputs)).sum(1)


class ServedModel(nn.Module):
    """Every partition's predictor runs on every row, and each row keeps the output of its own."""

    units: Tensor
    homes: Tensor
    order: Tensor

    def __init__(self, signature: Signature, forest: Callable[[Forest], nn.Module] = TorchForest) -> None:
        super().__init__()
        model, classes = signature.model, signature.model.label.classes
        self.router = next((each.name for each in signature.inputs if each.routes), None)
        self.first, self.task = signature.inputs[0].name, model.label.task
        # Constants are buffers, since ONNX may round a Python number to float32.
        self.register_buffer("units", torch.tensor([model.center, model.scale], dtype=torch.float64))
        self.encoders = nn.ModuleList(_Encoder(signature, at) for at in range(len(model.serving)))
        self.predictors = nn.ModuleList(_fixed(each, forest) for each in model.serving)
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


def _fixed(predictor: Predictor | AdaptedPredictor, forest: Callable[[Forest], nn.Module]) -> nn.Module:
    """Copy a predictor, with the parts that look at their data replaced."""
    trees = (each for each in predictor.modules() if isinstance(each, Trees))
    replaced: dict[int, Any] = {id(each): ExportedTrees(each, forest(each.forest)) for each in trees}
    replaced |= {id(each): _FixedRemoval(each) for each in predictor.modules() if isinstance(each, Removal)}
    return deepcopy(predictor, replaced)
