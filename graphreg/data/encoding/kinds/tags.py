"""Tags: several values in one cell, as in ``Action|Comedy`` or a list."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import ClassVar

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from graphreg.data.encoding.kinds.bags import Bag, commonest, flags
from graphreg.data.encoding.kinds.base import Constant
from graphreg.data.tables.categories import distinct_cells, value_key
from graphreg.data.tables.column import LIST_MARK, as_lists
from graphreg.data.tables.table import Table

SEPARATORS = ("|", ";", ",", "/", " ")  # the earlier ones are less likely to be part of a tag
LEAST_SHARE = 0.02  # of the different cells, that must hold a separator for it to go before a later one
MOST_TAGS, MOST_FLAGS = 50_000, 32  # these bound the model's size, and the matrix's width
_ANY_SIGN = re.compile("[|;,]")
_QUOTED = re.compile(r"""(?<=[\[{,\s])(?:'[^']*'|"[^"]*")(?=[\]},\s])""")
_NUMBERS = re.compile(r"\[[\d\s.-]*\]")


@dataclass(frozen=True)
class Tags(Bag):
    """A flag for each of the commonest tags, and the number of known ones. Their order in a cell does not matter."""

    kind: ClassVar[str] = "tags"
    watched_as: ClassVar[str] = "the number of common tags"
    separator: str
    values: tuple[str, ...]

    @property
    def vocabulary(self) -> int:
        return len(self.values)

    @property
    def plain_width(self) -> int:
        return min(self.size, MOST_FLAGS) + 1

    def tokens(self, table: Table, name: str) -> sparse.csr_array:
        rows, cells = split_cells(table, name, self.separator)
        found = [[at for tag in cell for at in self._places(tag)] for cell in cells]
        owners = np.repeat(np.arange(len(cells)), list(map(len, found)))
        return flags(owners, np.fromiter(chain(*found), np.int64), (len(cells), self.size))[rows]

    def blanks(self, table: Table, name: str) -> NDArray[np.bool_]:
        rows, cells = split_cells(table, name, self.separator)
        return np.array([not cell for cell in cells], dtype=bool)[rows]

    def plain(self, tokens: sparse.csr_array) -> NDArray[np.floating]:
        return np.column_stack([tokens[:, :MOST_FLAGS].toarray(), np.log1p(np.diff(tokens.indptr))])

    def names(self) -> list[str]:
        return [*self.values[:MOST_FLAGS], "count"]

    def describe(self) -> str:
        return f"tags of {self.size:,}"

    def _places(self, tag: str) -> list[int]:
        """A new tag whose parts are all known is several, parted by another sign than in training."""
        if tag in self._index:
            return [self._index[tag]]
        parts = [self._index.get(value_key(part), -1) for part in _ANY_SIGN.split(tag)]
        return [] if -1 in parts else parts

    @cached_property
    def _index(self) -> dict[str, int]:
        return {tag: at for at, tag in enumerate(self.values)}


def fit_tags(table: Table, name: str) -> Tags | Constant:
    """Learn a column's separator and its tags."""
    separator = separator_of(table, name)
    rows, cells = split_cells(table, name, separator)
    values, found = np.unique(np.array([tag for row in rows for tag in cells[row]], dtype=object), return_inverse=True)
    known = values[commonest(found, MOST_TAGS)]
    return Tags("", separator, tuple(known)) if len(known) else Constant()


def separator_of(table: Table, name: str) -> str:
    """Return the sign that parts a column's tags. Lists need none, and get the first."""
    cells = distinct_cells(column := as_lists(table.column(name)))[1]
    if column.listed or pc.all(pc.match_substring_regex(cells, r"^([\[{].*)?$")).as_py():
        return SEPARATORS[0]
    shares = (pc.match_substring(cells, sign).true_count / len(cells) for sign in SEPARATORS)
    return next((sign for sign, share in zip(SEPARATORS, shares, strict=True) if share >= LEAST_SHARE), SEPARATORS[0])


def split_cells(table: Table, name: str, separator: str) -> tuple[NDArray[np.int64], list[list[str]]]:
    """Return each row's index among a column's different cells, and the tags of those."""
    column = as_lists(table.column(name))
    rows, cells = distinct_cells(column)
    if column.listed:
        parts = [cell.split(LIST_MARK) for cell in cells.to_pylist()]
    else:
        parts = [_split(cell.strip(), separator) for cell in cells.to_pylist()]
    keys = {tag: value_key(tag.strip(" '\"[]{}")) for tag in {tag for cell in parts for tag in cell}}
    gaps = {"", *map(value_key, table.options.missing)}
    return rows, [list({keys[tag] for tag in cell} - gaps) for cell in parts]


def _split(cell: str, separator: str) -> list[str]:
    """A list that was written to a CSV has brackets and maybe quotes, and commas unless NumPy printed it."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return cell.split(separator)
    if quoted := _QUOTED.findall(cell):
        return quoted
    return cell.split() if _NUMBERS.fullmatch(cell) else cell.split(",")
