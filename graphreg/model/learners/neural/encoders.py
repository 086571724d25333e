"""A network whose towers are the user's own modules."""

import math
from collections.abc import Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from graphreg.errors import GraphregError
from graphreg.model.learners.neural.networks import Network, Shapes, width_of
from graphreg.settings import EncoderFactory

HIDDEN_IDS = 0.05  # of the ids in each training step pass for new, so that the code of a new one is learned too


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
