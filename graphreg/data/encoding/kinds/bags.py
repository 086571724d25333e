"""What tags and text share: a cell is a bag of tokens, and each token has a weight that the label taught it."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphreg.data.encoding.kinds.base import ColumnEncoding, Matrix, unpacked
from graphreg.data.tables.table import Table

WATCHED = 32  # tokens: so few are common in even a small table


@dataclass(frozen=True)
class Bag(ColumnEncoding):
    """A score for each output, if it has `weights`, and then what needs no label.

    Attributes
    ----------
    weights : str
        A packed row for each token, or nothing.
    """

    refuses: ClassVar[bool] = False
    weights: str

    @property
    @abstractmethod
    def vocabulary(self) -> int:
        """How many tags or terms it knows. They are its first tokens, the commonest first."""

    @property
    def size(self) -> int:
        """How many tokens it has."""
        return self.vocabulary

    @property
    @abstractmethod
    def plain_width(self) -> int:
        """How many numbers `plain` gives."""

    @abstractmethod
    def tokens(self, table: Table, name: str) -> sparse.csr_array:
        """Return a matrix of shape (rows, size)."""

    @abstractmethod
    def blanks(self, table: Table, name: str) -> NDArray[np.bool_]:
        """Mark the rows whose cell is empty."""

    @abstractmethod
    def plain(self, tokens: sparse.csr_array) -> NDArray[np.floating]:
        """Return the numbers that need no label."""

    @property
    def wants_weights(self) -> bool:
        """Whether the tokens say more than `plain` keeps."""
        return self.size >= self.plain_width

    @property
    def taught(self) -> int:
        return int(self._weights.shape[1])

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.taught + self.plain_width,)

    def write(self, table: Table, name: str, out: Matrix) -> None:
        tokens = self.tokens(table, name)
        out[:, : self.taught], out[:, self.taught :] = tokens @ self._weights, self.plain(tokens)

    def watched(self, table: Table, name: str) -> NDArray[np.float64]:
        """Count the commonest tokens. The rare ones are known only because training held them, and then recur less."""
        common = self.tokens(table, name)[:, : min(WATCHED, self.vocabulary)]
        return np.where(self.blanks(table, name), np.nan, np.diff(common.indptr))

    @cached_property
    def _weights(self) -> Matrix:
        return unpacked(self.weights, self.size)


def commonest(tokens: NDArray[np.integer], most: int) -> NDArray[np.int64]:
    """Return the tokens that are in at least two cells, the commonest first."""
    counts = np.bincount(tokens)
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts > 1))]


def flags(rows: NDArray[np.integer], tokens: NDArray[np.integer], shape: tuple[int, int]) -> sparse.csr_array:
    """Return a matrix with a one for each pair of a row and a token. Negative tokens are unknown, and left out."""
    known = tokens >= 0
    matrix = sparse.csr_array((np.ones(known.sum(), dtype=np.float32), (rows[known], tokens[known])), shape=shape)
    matrix.data[:] = 1
    return matrix
