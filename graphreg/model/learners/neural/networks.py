"""A network of ReLU layers, with a tower for each block where the constraints are several."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from graphreg.data.encoding import Layout
from graphreg.model.learners.neural.descent import Parts
from graphreg.model.learners.neural.embeddings import Embeddings
from graphreg.model.learners.neural.stepped import SteppedLearner
from graphreg.settings import EncoderFactory

Shapes = dict[str, tuple[int, ...]]
EMBEDDING = 8  # numbers for each category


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
