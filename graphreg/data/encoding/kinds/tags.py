"""Tags: several values in one cell, as in ``Action|Comedy`` or a list."""

import ast
import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import ClassVar, Self

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from graphreg.data.encoding.kinds.bags import Bag, commonest, flags
from graphreg.data.encoding.kinds.base import Constant
from graphreg.data.tables.categories import distinct_cells, value_key
from graphreg.data.tables.column import LIST_MARK, as_lists
from graphreg.data.tables.spelling import SealedIndex, seal
from graphreg.data.tables.table import Table

SEPARATORS = ("|", ";", ",", "/", " ")  # the earlier ones are less likely to be part of a tag
LEAST_SHARE = 0.02  # of the different cells, that must hold a separator for it to go before a later one
MOST_TAGS, MOST_FLAGS = 50_000, 32  # these bound the model's size, and the matrix's width
_ANY_SIGN = re.compile('[|;,/(){}"]')
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
#: One entry of a printed list: quoted, maybe inside NumPy's ``np.str_()``, or else all up to the next comma.
_ENTRY = re.compile(rf"\s*(?:(?:np\.\w+\()?({_QUOTED})\)?(?=[,\s]|$)|np\.\w+\(([^)]*)\)|([^,]+))")
_BRACKETED = r"""(?s)\[.*\]|\{.*\}|\(\)|\((?:['"\d]|np\.).*,.*\)"""  # "(no genres listed)" is one tag
_NULLS = ("NULL", "null", "None", "nan")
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

    def sealed(self) -> Self:
        return replace(self, values=tuple(map(seal, self.values)))

    def _places(self, tag: str) -> list[int]:
        """A new tag may be several, parted by another sign than in training: by a space only if all are known."""
        if (place := self._index.find(tag)) >= 0:
            return [place]
        if len(parts := _ANY_SIGN.split(tag)) > 1:
            return [place for part in parts for place in self._places(value_key(part))]
        words = list(map(self._index.find, tag.split()))
        return [place for place in words if place >= 0] if self.separator == " " or -1 not in words else []

    @cached_property
    def _index(self) -> SealedIndex:
        return SealedIndex(self.values)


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
    if column.listed or pc.all(pc.match_substring_regex(cells, f"^(?:{_BRACKETED})?$")).as_py():
        return SEPARATORS[0]
    shares = (pc.match_substring(cells, sign).true_count / len(cells) for sign in SEPARATORS)
    return next((sign for sign, share in zip(SEPARATORS, shares, strict=True) if share >= LEAST_SHARE), SEPARATORS[0])


def split_cells(table: Table, name: str, separator: str) -> tuple[NDArray[np.int64], NDArray[np.object_]]:
    """Return each row's index among a column's different cells, and a tuple of tags for each of those."""
    column = as_lists(table.column(name))
    rows, cells = distinct_cells(column)
    return rows, column.read_once(_tags, cells.to_pylist(), None if column.listed else separator, table.options.missing)


def _tags(cells: list[str], separator: str | None, missing: tuple[str, ...]) -> NDArray[np.object_]:
    """Split cells, which are lists if there is no `separator`, and give each tag its one spelling."""
    parts = [_split(cell.strip(), separator) if separator else cell.split(LIST_MARK) for cell in cells]
    keys = {tag: value_key(tag.strip(" '\"[]{}")) for tag in {tag for cell in parts for tag in cell}}
    gaps = {"", *map(value_key, missing)}
    return np.fromiter((tuple({keys[tag] for tag in cell} - gaps) for cell in parts), dtype=object)


def _split(cell: str, separator: str) -> list[str]:
    """Read a list as JSON, Python, NumPy or PostgreSQL prints it, or else split at the separator.

    >>> _split('{vegan,"low salt",NULL}', "|"), _split("('jazz',)", "|"), _split('["Com\\u00e9die"]', "|")
    (['vegan', 'low salt'], ['jazz'], ['Comédie'])
    """
    if not re.fullmatch(_BRACKETED, cell):
        return cell.replace("\n", separator).split(separator)
    if _NUMBERS.fullmatch(cell):
        return cell[1:-1].split()
    entries = _ENTRY.findall(cell[1:-1])
    return [_unquoted(quoted) if quoted else typed or bare for quoted, typed, bare in entries if bare not in _NULLS]


def _unquoted(entry: str) -> str:
    with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):  # of escapes that Python lacks
        return str(json.loads(entry) if entry[0] == '"' else ast.literal_eval(entry))
    return entry[1:-1]
