"""Which rows have the same cell, or the same cells."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphreg.data.schema import names_ids
from graphreg.data.tables import Source, Table
from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.column import Column
from graphreg.data.tables.routing import group_codes
from graphreg.errors import DataError
from graphreg.stats import FEW_VALUES, Codes, Ints
from graphreg.stats.repeats import copies


def cell_codes(table: Table, name: str) -> Codes:
    """Number a column's different cells, as they are written."""
    column = table.column(name)
    codes = distinct_cells(column)[0] if column.is_text else pd.factorize(_hashed(column))[0]
    return Codes.of(torch.tensor(codes).long())


def table_copies(table: Table, schema: Mapping[str, str], label: Tensor | None = None) -> Codes:
    """Give one code to the rows that are copies in the columns of a schema."""
    cells = torch.stack([cell_codes(table, name).values.int() for name in schema], 1)
    return copies(cells, {at for at, kind in enumerate(schema.values()) if kind in ("category", "id", "tags")}, label)


def row_hashes(source: Source, columns: Sequence[str]) -> NDArray[np.uint64]:
    """Give equal rows one number, in a source of any size."""
    hashes = np.zeros(source.rows, dtype=np.uint64)
    for chunk in source.chunks(columns):
        for column in map(chunk.column, chunk.columns):
            hashes[chunk.positions] = pd.util.hash_array(hashes[chunk.positions]) ^ _hashed(column)
    return hashes


def logged_ids(source: Source, positions: Ints, without: Collection[str]) -> dict[str, Codes]:
    """Read the columns that are named as ids are, at some rows. They show what recurs, even if no graph names them."""
    table = source.take(positions, [name for name in source.columns if name not in without and names_ids(name)])
    found = {}
    for name in table.columns:
        with suppress(DataError):  # a column that nobody asked for is no reason to stop
            found[name] = Codes.of(torch.from_numpy(group_codes(table, name)))  # each blank stands alone
    return {name: codes for name, codes in found.items() if FEW_VALUES < codes.bound < len(table)}


def _hashed(column: Column) -> NDArray[np.uint64]:
    if column.is_text:
        rows, cells = distinct_cells(column)
        return pd.util.hash_array(cells.to_numpy(zero_copy_only=False), categorize=False)[rows]
    if not column.shape:
        return pd.util.hash_array(column.cells)
    cells = column.cells.reshape(len(column), -1)
    return pd.util.hash_array(np.einsum("ij,j->i", cells, np.random.default_rng(0).random(cells.shape[1])))
