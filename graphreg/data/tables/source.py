"""Rows that are visited in chunks, whether or not they fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from graphreg.data.tables.table import Table

CHUNK_ROWS = 65_536
CHUNK_CELLS = 1 << 22


class Source(ABC):
    """A table of any size. Make one with `open_source`.

    Attributes
    ----------
    name : str
    columns : tuple of str
    rows : int
    skipped : tuple of int
        The lines of a file that were passed over as empty.
    last_line : int
        That of its last row.
    """

    name: str
    columns: tuple[str, ...]
    rows: int
    skipped: tuple[int, ...] = ()
    last_line: int = 0

    @abstractmethod
    def chunks(self, columns: Sequence[str] | None = None, *, shard: tuple[int, int] = (0, 1)) -> Iterator[Table]:
        """Yield the rows in tables of bounded size, each with its `positions` in the whole.

        Parameters
        ----------
        columns : sequence of str, optional
            The only columns to read.
        shard : (int, int)
            A rank and the number of ranks. The ranks' parts are disjoint, and make up the whole. They may differ
            in their number of chunks.
        """

    @abstractmethod
    def take(self, positions: NDArray[np.int64], columns: Sequence[str] | None = None) -> Table:
        """Read the rows at some ascending positions."""

    def sample(self, limit: int, seed: int, columns: Sequence[str] | None = None) -> Table:
        """Draw at most `limit` rows, uniformly, and return them in their order."""
        if self.rows <= limit:
            return self.take(np.arange(self.rows), columns)
        return self.take(np.sort(np.random.default_rng(seed).choice(self.rows, limit, replace=False)), columns)


def chunk_rows(cells_per_row: int) -> int:
    """Return how many rows of a given width make a chunk."""
    return min(CHUNK_ROWS, max(256, CHUNK_CELLS // max(cells_per_row, 1)))


class MemorySource(Source):
    """A table that is already in memory."""

    def __init__(self, table: Table) -> None:
        self._table = table.renumbered()
        self.name, self.columns, self.rows = table.name, table.columns, len(table)
        self.skipped = table.origin.skipped
        self.last_line = int(table.origin.lines[-1]) if table.origin.lines is not None else 0

    def chunks(self, columns: Sequence[str] | None = None, *, shard: tuple[int, int] = (0, 1)) -> Iterator[Table]:
        table = self._table.select(columns)
        rows = np.arange(shard[0], self.rows, shard[1])
        size = chunk_rows(table.cells_per_row)
        for start in range(0, len(rows), size):
            yield table.take(rows[start : start + size])

    def take(self, positions: NDArray[np.int64], columns: Sequence[str] | None = None) -> Table:
        table = self._table.select(columns)
        return table if len(positions) == self.rows else table.take(positions)
