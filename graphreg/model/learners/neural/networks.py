"""Networks with a tower for each block: of ReLU layers, or of the user's own modules."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn

from graphreg.data.encoding import Layout
from graphreg.errors import GraphregError
from graphreg.model.learners.neural.descent import Parts
from graphreg.model.learners.neural.stepped import Embeddings, SteppedLearner
from graphreg.settings import EncoderFactory

Shapes = dict[str, tuple[int, ...]]
EMBEDDING = 8  # numbers for each category
HIDDEN_IDS = 0.05  # of the ids in each training step pass for new, so that the code of a new one is learned too


class Network(SteppedLearner):
    """Under a joint constraint, one tower reads everything.

    Otherwise each block has its own, which ends in a narrow code, and a head joins the codes with the kept columns.
    """

    kind = "mlp"
    rate, decay = 0.005, 0.1

    def __init__(self, layout: Layout, encoder: EncoderFactory | None = None, *, hidden: Sequence[int]) -> None:
        super().__init__(layout, encoder, hidden=hidden)
        outputs, joint = layout.task.outputs, layout.joint
        groups = [layout.encoding.columns] if joint else [layout.kept, *layout.blocks]
        parts = [{column: layout.encoding.shapes[column] for column in group} for group in groups]
        self.widths, code, joined = list(map(width_of, parts)), outputs if joint else max(2, outputs), 0
        self.embeddings = nn.ModuleList(
            Embeddings(layout.encoding, self.embedded(group), EMBEDDING, 0.1) for group in groups
        )
        self.towers, self.bottlenecks = nn.ModuleList(), nn.ModuleList()
        for at, part in enumerate(parts):
            whole = at == 0 and not joint  # kept columns reach the head without a bottleneck
            embedded = dict.fromkeys(self.embedded(list(part)), (1 + EMBEDDING,))
            tower, size = self.tower(part | embedded, () if whole else hidden, encoder)
            self.towers.append(tower)
            self.bottlenecks.append(nn.Identity() if whole else nn.Linear(size, code))
            joined += size if whole else code
        self.head: nn.Module = nn.Identity()
        if not joint:
            layers, size = _layers(joined, hidden[-1:])
            self.head = nn.Sequential(layers, nn.Linear(size, outputs))

    def embedded(self, columns: Sequence[str]) -> list[str]:
        """List those of some columns whose codes get vectors before they reach a tower."""
        return [name for name in columns if name in self.layout.encoding.levels]

    def tower(self, shapes: Shapes, hidden: Sequence[int], encoder: EncoderFactory | None) -> tuple[nn.Module, int]:
        """Build the module that reads some columns, and return it with the width of its output."""
        return _layers(width_of(shapes), hidden)

    def encoders(self) -> list[list[nn.Module]]:
        return [list(pair) for pair in zip(self.towers, self.bottlenecks, strict=True)][0 if self.layout.joint else 1 :]

    @property
    def bias(self) -> Tensor:
        return [layer for layer in (*self.bottlenecks, *self.head.modules()) if isinstance(layer, nn.Linear)][-1].bias

    def parts(self, inputs: Tensor) -> Parts:
        pieces = [
            torch.cat([numbers, embed(inputs).flatten(1)], 1) if embed.columns else numbers
            for numbers, embed in zip(self.standardized(inputs).split(self.widths, 1), self.embeddings, strict=True)
        ]
        hidden = [tower(piece) for tower, piece in zip(self.towers, pieces, strict=True)]
        codes = [bottleneck(piece) for bottleneck, piece in zip(self.bottlenecks, hidden, strict=True)]
        first = 0 if self.layout.joint else 1
        return Parts(self.head(torch.cat(codes, 1)), hidden[first:], codes[first:])


def width_of(shapes: Shapes) -> int:
    """Count the inputs of some columns."""
    return sum(map(math.prod, shapes.values()))


def _layers(width: int, hidden: Sequence[int]) -> tuple[nn.Module, int]:
    sizes = [width, *hidden]
    return nn.Sequential(*(layer for a, b in pairwise(sizes) for layer in (nn.Linear(a, b), nn.ReLU()))), sizes[-1]


class EncoderNetwork(Network):
    """Calls the user's `encoder` once for each tower."""

    kind = "encoder"
    rate, decay = 0.002, 0.0

    def embedded(self, columns: Sequence[str]) -> list[str]:
        """Leave the codes of ids to the user's module."""
        return []

    def tower(self, shapes: Shapes, hidden: Sequence[int], encoder: EncoderFactory | None) -> tuple[nn.Module, int]:
        if encoder is None:
            raise GraphregError("it was fitted with your own encoder, and a model folder holds no code")
        own = _UserTower(encoder, shapes, self.layout.encoding.levels) if shapes else None
        return (own, own.width) if own else super().tower(shapes, (), None)

    def standardized(self, inputs: Tensor) -> Tensor:
        """Leave arrays in their own units, as the user's module expects them."""
        return inputs

    def frozen(self) -> Self:
        """Stay in float32, since the user's module may hold constants of that type."""
        return self.cpu().eval()


class _UserTower(nn.Module):
    """Hands a user's module its columns: as a dict of tensors or, if it takes no dict, as one tensor.

    An id comes as integers of shape (rows,), with 0 for a new one. The shape that the factory is told is their count.
    """

    def __init__(self, factory: EncoderFactory, shapes: Shapes, levels: Mapping[str, int]) -> None:
        super().__init__()
        self.shapes, self.by_name = shapes, True
        self.ids = [name for name in shapes if name in levels]
        self.module = factory(shapes | {name: (levels[name] + 1,) for name in self.ids})
        if not isinstance(self.module, nn.Module):
            raise GraphregError(f"encoder returned {type(self.module).__name__}. It must return a torch.nn.Module.")
        self.module.cpu()  # where every learner starts, and predicts
        try:
            self.width = self._probe()
        except (TypeError, AttributeError, KeyError, RuntimeError) as named_error:
            if self.ids and len(shapes) > 1:  # one tensor cannot hold both integers and numbers
                raise GraphregError(
                    f"the encoder's module cannot read the columns {list(shapes)}: {named_error!r}. It gets a dict of "
                    f"tensors, in which {self.ids[0]} holds integers of shape (rows,), as nn.Embedding takes them."
                ) from named_error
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
            return int(self(torch.zeros(2, width_of(self.shapes))).shape[1])

    def forward(self, matrix: Tensor) -> Tensor:
        pieces = matrix.split([math.prod(shape) for shape in self.shapes.values()], 1)
        named = {
            name: piece.unflatten(1, shape) for (name, shape), piece in zip(self.shapes.items(), pieces, strict=True)
        }
        for name in self.ids:
            codes = named[name][:, 0].long() + 1
            named[name] = (
                codes * (torch.rand(len(codes), device=codes.device) >= HIDDEN_IDS) if self.training else codes
            )
        batch: Mapping[str, Tensor] | Tensor = named
        if not self.by_name:
            batch = next(iter(named.values())) if len(named) == 1 else matrix
        encoded: Tensor = self.module(batch)
        return encoded.flatten(1) if encoded.ndim > 1 else encoded[:, None]
