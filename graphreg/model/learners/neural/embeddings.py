"""Learned vectors for the codes of categories."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from graphreg.data.encoding import FeatureEncoding


class Embeddings(nn.Module):
    """One table for all the coded ones among some columns. An unknown code gets zeros.

    With no such column it holds no tensor, so a model of numbers alone saves nothing for it.
    """

    places: Tensor
    starts: Tensor

    def __init__(self, encoding: FeatureEncoding, columns: Sequence[str], size: int, spread: float = 0.0) -> None:
        super().__init__()
        self.columns, self.size = [name for name in columns if name in encoding.levels], size
        *starts, rows = accumulate((encoding.levels[name] for name in self.columns), initial=1)
        self.register_buffer(
            "places", torch.tensor(encoding.indices(self.columns), dtype=torch.int64), persistent=False
        )
        self.register_buffer("starts", torch.tensor(starts, dtype=torch.int64), persistent=False)
        self.table = nn.Embedding(rows, size, padding_idx=0) if self.columns else None
        if self.table is not None:
            self.table.weight.data *= spread

    def rows(self, inputs: Tensor) -> Tensor:
        """Return each code's row in the table, of shape (rows, coded columns). Row 0 is for unknown codes."""
        codes = inputs[:, self.places].long()
        return torch.where(codes < 0, 0, codes + self.starts)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map the whole input matrix to (rows, coded columns, size)."""
        return inputs.new_zeros(inputs.shape[0], 0, self.size) if self.table is None else self.table(self.rows(inputs))
