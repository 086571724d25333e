"""Reading a column of ids, and finding them among known ones. Models, users tables and logs of what was seen share it.

Ids are compared exactly, but for padding and a whole number's ``.0``. One that a spreadsheet or a float has damaged
would pass for a stranger's, so it is refused.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreg.data.tables.categories import WHOLE, distinct_cells
from graphreg.data.tables.spelling import SealedIndex, shown, tidy, unguard
from graphreg.data.tables.table import Table
from graphreg.errors import DataError

_ROUNDED = r"^-?[1-9]\.[0-9]+[eE]\+(1[1-9]|[2-9][0-9])$"  # spreadsheets write twelve digits or more like this
_LONG, _SEVERAL = 8, 3  # signs, and ids: fewer may differ in their letter case alone by chance
_KEPT_DIGITS = 15  # a spreadsheet turns the later ones to zeros


def exact_ids(table: Table, name: str) -> tuple[NDArray[np.int64], list[str]]:
    """Return each row's index among the distinct ids of a column, and those ids exactly as they are written."""
    column = table.scalars(name)
    rows, cells = distinct_cells(column)
    rounded = pc.match_substring_regex(cells, _ROUNDED).to_numpy(zero_copy_only=False)[rows]
    if not column.is_text and column.cells.dtype.kind == "f":
        rounded |= np.spacing(np.abs(column.cells)) > 1
    if rounded.any():
        row = int(rounded.argmax())
        raise DataError(
            f"{table.place(row)}: the id {shown(cells[rows[row]].as_py())} in the column {shown(name)} has been "
            "rounded, as pandas does to long numbers in a column with gaps, and a spreadsheet always. Keep the ids as "
            "text, from their source on."
        )
    return rows, cells.to_pylist()


def id_key(cell: str, missing: Sequence[str] = ()) -> str:
    """Give an id its one spelling, which is empty for a blank.

    >>> [id_key(cell) for cell in ("7.0", " Ana", "007")]
    ['7', 'Ana', '007']
    """
    if cell.isalnum() and cell.isascii() and not missing:  # as most are, in a column of up to millions
        return cell
    text = unguard(tidy(cell))
    text = whole[1] if (whole := WHOLE.fullmatch(text)) else text
    return "" if text in missing else text


class IdIndex:
    """Finds ids among known ones. `owner` says whose those are, as in "the model"."""

    def __init__(self, ids: Sequence[str], owner: str) -> None:
        self._ids, self._owner, self.places = ids, owner, SealedIndex(ids)

    def find(self, table: Table, name: str) -> NDArray[np.int64]:
        """Return each row's place among the known ids, or -1."""
        rows, cells = exact_ids(table, name)
        found = np.array([self.places.get(cell, -1) for cell in cells], dtype=np.int64)
        doubted: dict[int, str] = {}
        for at in np.flatnonzero(found < 0):
            found[at] = self.places.find(key := id_key(cells[at], table.options.missing))
            if found[at] < 0 and (known := self.respelled(key)) is not None:
                found[at] = self.places[known] if id_key(known) == key else -1
                doubted |= {int(at): known} if found[at] < 0 else {}
        sure = [
            at for at, known in doubted.items() if known.isdecimal() or len(known) >= _LONG or len(doubted) >= _SEVERAL
        ]
        if sure and table.detail(name) != "exact":
            raise DataError(
                f"{table.place(int((rows == sure[0]).argmax()))}: the column {shown(name)} has the id "
                f"{shown(cells[sure[0]])}, and {self._owner} has {shown(doubted[sure[0]])}. If they are one, read and "
                f"write the ids as text, in one letter case. If they are two, pass --kind {shown(name + '=id:exact')}."
            )
        return found[rows]

    def respelled(self, key: str) -> str | None:
        """Return the known id that a new one would be, but for leading zeros, letter case or lost digits, if any."""
        return self._loose.get(_loosely(key))

    @cached_property
    def _loose(self) -> dict[str, str]:
        """Empty if many known ids differ in just those ways, since their spelling then counts."""
        loose = {_loosely(id_key(known)): known for known in self._ids}
        if len(self.places) - len(loose) > max(1, len(loose) / 100):
            return {}
        long = (key for key in loose if len(key) > _KEPT_DIGITS and key.isdecimal())
        return {key[:_KEPT_DIGITS].ljust(len(key), "0"): loose[key] for key in long} | loose


def _loosely(key: str) -> str:
    return key.lstrip("0") or "0" if key.isdecimal() else key.casefold()
