"""The torch model of one partition."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from graphreg.errors import GraphregError
from graphreg.training.settings import EncoderFactory

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Architecture:
    """All that is needed to rebuild a network around its weights.

    Attributes
    ----------
    kind : {"linear", "mlp", "encoder"}
    kept, blocks : tuple of str, and a tuple of them
        The columns of the input matrix, in its order.
    joint : bool
        One encoder reads everything. Otherwise each block has its own, and a head joins them with the kept columns.
    outputs : int
        1 for two classes or a number.
    directions : int
        How many directions the projection removes.
    """

    kind: str
    kept: tuple[str, ...]
    blocks: tuple[tuple[str, ...], ...]
    joint: bool
    outputs: int
    hidden: tuple[int, ...]
    directions: int = 0


class Network(nn.Module):
    """Removes what shifts, encodes each block, and returns calibrated logits or a standardized number."""

    center: Tensor
    mask: Tensor
    reads: Tensor
    writes: Tensor
    scale: Tensor
    gain: Tensor
    offset: Tensor

    def __init__(self, architecture: Architecture, shapes: Shapes, factory: EncoderFactory | None) -> None:
        super().__init__()
        self.architecture = architecture
        kind, outputs = architecture.kind, architecture.outputs
        width = _width(shapes)
        for name, value in {
            "center": torch.zeros(width),
            "scale": torch.ones(width),
            "mask": torch.ones(width),
            "reads": torch.zeros(width, architecture.directions),
            "writes": torch.zeros(architecture.directions, width),
            "gain": torch.ones(()),
            "offset": torch.zeros(outputs),
        }.items():
            self.register_buffer(name, value)

        groups = [tuple(shapes)] if architecture.joint else [architecture.kept, *architecture.blocks]
        parts = [{column: shapes[column] for column in group} for group in groups]
        self.widths = list(map(_width, parts))
        code = outputs if architecture.joint or kind == "linear" else max(2, outputs)
        hidden = architecture.hidden if kind == "mlp" else ()
        self.encoders, self.codes = nn.ModuleList(), nn.ModuleList()
        joined = 0
        for at, part in enumerate(parts):
            whole = at == 0 and not architecture.joint  # kept columns reach the head without a bottleneck
            if kind == "encoder" and part:
                assert factory is not None
                own = _UserEncoder(factory, part)
                encoder, size = own, own.width
            else:
                encoder, size = _layers(_width(part), () if whole else hidden)  # type: ignore[assignment]
            self.encoders.append(encoder)
            self.codes.append(nn.Identity() if whole else nn.Linear(size, code))
            joined += size if whole else code
        self.head: nn.Module = nn.Identity()
        if not architecture.joint:
            layers, size = _layers(joined, () if kind == "linear" else architecture.hidden[-1:])
            self.head = nn.Sequential(layers, nn.Linear(size, outputs))

    def prepare(self, inputs: Tensor) -> Tensor:
        """Scale the inputs and take out what shifts. Nothing here is learned, so training does it once."""
        scaled = (inputs - self.center) / self.scale
        cleaned = scaled * self.mask - scaled @ self.reads @ self.writes
        if self.architecture.kind != "encoder":
            return cleaned
        # A user's encoder gets arrays in their own units, and exactly as they came if nothing is removed.
        return inputs + (cleaned - scaled) * self.scale

    def parts(self, prepared: Tensor) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        """Return the raw output, and for each constraint its encoder's last hidden layer and its output."""
        hidden = [encoder(part) for encoder, part in zip(self.encoders, prepared.split(self.widths, 1), strict=True)]
        codes = [code(part) for code, part in zip(self.codes, hidden, strict=True)]
        first = 0 if self.architecture.joint else 1
        representations = codes if self.architecture.kind == "linear" else hidden
        return self.head(torch.cat(codes, 1)), representations[first:], codes[first:]

    def set_linear(self, weights: Tensor, bias: Tensor) -> None:
        """Make a linear network compute ``prepared @ weights + bias``. Each block's code is its term in that sum."""
        layers = [module for module in self.modules() if isinstance(module, nn.Linear)]
        pieces = list(weights.T.split(self.widths, 1))
        if not self.architecture.joint:
            kept, *pieces = pieces
            pieces.append(torch.cat([kept, *[torch.eye(len(bias))] * len(pieces)], 1))
        for layer, piece in zip(layers, pieces, strict=True):
            layer.weight.copy_(piece)
            layer.bias.copy_(bias * (layer is layers[-1]))

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, width) to (rows, outputs)."""
        return self.parts(self.prepare(inputs))[0] * self.gain + self.offset


def _width(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes.values()))


def _layers(width: int, hidden: Sequence[int]) -> tuple[nn.Module, int]:
    sizes = [width, *hidden]
    return nn.Sequential(*(layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.ReLU()))), sizes[-1]


class _UserEncoder(nn.Module):
    """Hands a user's module its columns: as a dict of tensors or, if it takes no dict, as one tensor."""

    def __init__(self, factory: EncoderFactory, shapes: Shapes) -> None:
        super().__init__()
        self.shapes, self.by_name = shapes, True
        self.module = factory(dict(shapes))
        if not isinstance(self.module, nn.Module):
            raise GraphregError(f"encoder returned {type(self.module).__name__}. It must return a torch.nn.Module.")
        try:
            self.width = self._probe()
        except (TypeError, AttributeError, KeyError, RuntimeError) as named_error:
            self.by_name = False
            try:
                self.width = self._probe()
            except (TypeError, AttributeError, IndexError, RuntimeError) as error:
                raise GraphregError(
                    f"the encoder's module cannot read a batch of the columns {shapes}. Given a dict of tensors it "
                    f"raised {named_error!r}, and given one tensor {error!r}. It must return one tensor."
                ) from error

    def _probe(self) -> int:
        self.module.eval()
        with torch.no_grad():
            return int(self(torch.zeros(2, _width(self.shapes))).shape[1])

    def forward(self, matrix: Tensor) -> Tensor:
        pieces = matrix.split([math.prod(shape) for shape in self.shapes.values()], 1)
        named = {
            name: piece.unflatten(1, shape) for (name, shape), piece in zip(self.shapes.items(), pieces, strict=True)
        }
        batch: Mapping[str, Tensor] | Tensor = named
        if not self.by_name:
            batch = next(iter(named.values())) if len(named) == 1 else matrix
        encoded: Tensor = self.module(batch)
        return encoded.flatten(1) if encoded.ndim > 1 else encoded[:, None]
