"""Reading a column as a set of values: categories, classes and environments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreg.data.tables.column import EXACT_INTEGERS, Column
from graphreg.data.tables.numeric import GAP_MARKERS, NUMERIC_GAP_MARKERS
from graphreg.data.tables.spelling import NameIndex, fold, shown, tidy
from graphreg.data.tables.table import Table
from graphreg.errors import DataError

MAX_CATEGORIES = 10_000
TRUTH_WORDS = dict.fromkeys(("0", "no", "n", "false", "f"), False) | dict.fromkeys(("1", "yes", "y", "true", "t"), True)

WHOLE = re.compile(r"(-?[1-9][0-9]*|0)(?:\.0*)?")
NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]{0,15})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")
_FULL_STOP = re.compile(r"(?<=[^\W\d_]{2})\.$")
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.(\d*?)0*)?(Z|[+-]\d\d:?\d\d)?")


def canonical(text: str) -> str:
    """Give a number or a timestamp its one spelling, and leave other text, ids included, as it is.

    >>> [canonical(text) for text in ("2019.0", "0.50", "007", "2019-03-01 00:00:00.000", "NA")]
    ['2019', '0.5', '007', '2019-03-01', 'NA']
    """
    if whole := WHOLE.fullmatch(text):
        return whole[1]
    if NUMBER.fullmatch(text):
        number = float(text)
        return str(int(number)) if number.is_integer() and abs(number) < EXACT_INTEGERS else repr(number)
    if stamp := _TIMESTAMP.fullmatch(text):
        day, time, fraction, zone = stamp.groups("")
        time += (f".{fraction}" if fraction else "") + zone.replace(":", "").replace("Z", "+0000")
        return day if time == "00:00:00" else f"{day} {time}"
    return text


def value_key(text: str) -> str:
    """Reduce a cell to what decides whether two cells are one value."""
    return _FULL_STOP.sub("", fold(canonical(tidy(text))))


@dataclass(frozen=True, eq=False)
class Categories:
    """A column's distinct values in sorted order, and each row's index among them, -1 where its cell is missing."""

    codes: NDArray[np.int64]
    names: tuple[str, ...]

    def among(self, known: Sequence[str], *, missing: int = -1) -> NDArray[np.int64]:
        """Return each row's index in another list of values, -1 where it is not there.

        A value that is not there as it is spelled is matched by its meaning, if just one of the list has that.

        >>> Categories(np.arange(3), ("TRUE", "0", "maybe")).among(["no", "yes"]).tolist()
        [1, 0, -1]
        """
        found = list(map(NameIndex(known, value_key).find, self.names))
        if -1 in found:
            index = NameIndex(known, partial(loose_key, truths=are_truths(known)))
            found = [index.find(name) if at < 0 else at for at, name in zip(found, self.names, strict=True)]
        return np.array([*found, missing], dtype=np.int64)[self.codes]


def are_truths(values: Sequence[str]) -> bool:
    """Tell whether a column's values are yes and no. Beside M, an F is no truth value."""
    return len(values) <= 2 and all(value_key(text) in TRUTH_WORDS for text in values)


def loose_key(text: str, truths: bool = False) -> str:
    """Reduce a value to what any writer leaves: 02139 loses its zero, 1.5 is 1,5, and among `truths` yes is TRUE."""
    key = value_key(text)
    if truths and key in TRUTH_WORDS:
        return str(TRUTH_WORDS[key])
    if key.isdecimal():
        return key.lstrip("0") or "0"
    return canonical(key.replace(",", ".")) if re.fullmatch(r"-?[0-9]+,[0-9]{1,2}", key) else key


def distinct_cells(column: Column) -> tuple[NDArray[np.int64], pa.Array]:
    """Return each row's index among a column's distinct cells, and their exact text, empty for a missing one."""
    if not column.is_text:
        values, indices = np.unique(column.cells, return_inverse=True)
        return indices, Column(values).text().fill_null("")
    encoded = column.cells.fill_null("").dictionary_encode()
    return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary


def categories(table: Table, name: str, *, verbatim: bool = False, limit: int | None = MAX_CATEGORIES) -> Categories:
    """Read a column's values. Spellings of one value are merged under the commonest, unless they are `verbatim`."""
    column = table.scalars(name)
    indices, cells = distinct_cells(column)
    if limit is not None and len(cells) > limit:
        raise DataError(
            f"{table.name}: the column {shown(name)} has {len(cells):,} different values, and the limit is {limit:,}. "
            f"If it is an id, a time or free text, say so, as in --kind {shown(name + '=id')}. Otherwise group its "
            "values, or leave it out of the graph."
        )
    verbatim = verbatim or table.is_verbatim(name)
    spelled = [tidy(cell) for cell in cells.to_pylist()]
    if column.is_text and table.options.decimal == ",":
        spelled = [text.replace(",", ".") if NUMBER.fullmatch(text.replace(",", ".")) else text for text in spelled]
    gaps = {"", *map(value_key, table.options.missing)}
    counts = np.bincount(indices, minlength=len(spelled))
    named: list[str | None] = [None] * len(spelled)
    for index in sorted(range(len(spelled)), key=lambda index: (-counts[index], spelled[index])):
        text = spelled[index]
        if (key := value_key(text)) not in gaps:
            kept = _telling_part(text, key)
            tidied = text if kept == text else canonical(text)
            named[index] = text if verbatim else table.origin.spellings.setdefault((name, f"{key} {kept}"), tidied)
    names = sorted({text for text in named if text is not None}, key=_order)
    code_of: dict[str | None, int] = {text: code for code, text in enumerate(names)}
    return Categories(np.array([code_of.get(text, -1) for text in named], dtype=np.int64)[indices], tuple(names))


def _telling_part(text: str, key: str) -> str:
    """Return what tells a value from others of its key: a fraction's digits, as in 3.10, or a code's letter case.

    A word means the same in any case. A code has under three letters, or a capital after a small letter.
    """
    if NUMBER.fullmatch(text):
        return text if "." in key and "e" not in text.lower() else ""
    letters = "".join(filter(str.isalpha, text))
    coded = (len(letters) < 3 and key not in TRUTH_WORDS and canonical(text) == text) or re.search("[a-z][A-Z]", text)
    return letters if coded else ""


def complete_categories(table: Table, name: str, what: str, *, known: Sequence[str] = ()) -> Categories:
    """Read a column in which every row must have a value. `what` is its role; `known` values never mean missing."""
    found = categories(table, name, verbatim=bool(known))
    if (found.codes < 0).any():
        raise missing_error(table, name, int(found.codes.argmin()), what)
    if table.is_verbatim(name):
        return found
    keys = [fold(text) for text in found.names]
    others = [key for key in keys if key not in NUMERIC_GAP_MARKERS]
    numeric = others and all(key in TRUTH_WORDS or NUMBER.fullmatch(key) for key in others)
    markers = (*(NUMERIC_GAP_MARKERS if numeric else GAP_MARKERS), "inf", "-inf")
    allowed = set(map(fold, known))
    marked = np.array([key in markers and key not in allowed for key in keys], dtype=bool)[found.codes]
    if marked.any():
        row = int(marked.argmax())
        cell = found.names[found.codes[row]]
        raise DataError(
            f"{table.place(row)}: the {what} is {'infinite' if 'inf' in cell.lower() else 'missing'}: the "
            f"column {shown(name)} has {shown(cell)}. Fill it in or remove the row. If that is a value like any other, "
            f"pass --categorical {shown(name)}."
        )
    return found


def codes(table: Table, columns: Sequence[str], what: str) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Number the combinations of values that some columns take, as for an environment.

    Parameters
    ----------
    table : Table
    columns : sequence of str
    what : str
        The columns' role, for messages.

    Returns
    -------
    codes : ndarray of int64
        Each row's index into `names`.
    names : tuple of str
        The combinations in sorted order. Chunks of one source give one combination the same name.
    """
    return combined([complete_categories(table, name, what) for name in columns], len(table))


def combined(columns: Sequence[Categories], rows: int) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Number and name the combinations of some columns' values, in the order of the first column, then the second."""
    numbered = np.zeros(rows, dtype=np.int64)
    parts: list[tuple[str, ...]] = [()]
    for found in columns:
        width = len(found.names)
        present, numbered = np.unique(numbered * width + found.codes, return_inverse=True)
        parts = [(*parts[code // width], found.names[code % width]) for code in present]
    if len(columns) > 1:  # quoted, so that two combinations never share a name
        parts = [tuple(repr(text) if "," in text or "'" in text else text for text in part) for part in parts]
    return numbered, tuple(", ".join(part) for part in parts)


def missing_error(table: Table, name: str, row: int, what: str) -> DataError:
    """Describe a row that lacks its label or environment."""
    return DataError(
        f"{table.place(row)}: the {what} is missing: the column {shown(name)} has no value (it is empty or "
        "NaN). Fill it in or remove the row."
    )


def _order(text: str) -> tuple[bool, float, str]:
    return (False, float(text), text) if NUMBER.fullmatch(text) else (True, 0.0, text)
