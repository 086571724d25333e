"""Reading a column as numbers, and deciding whether it is one of numbers at all."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreg.errors import DataError
from graphreg.tables.options import ReadOptions
from graphreg.tables.spelling import shown
from graphreg.tables.table import Table

#: These mean "missing" in a column of numbers, and are refused as a label or an environment.
GAP_MARKERS = ("?", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
#: These mean "missing" only among numbers: NA is also a region, and None an answer.
NUMERIC_GAP_MARKERS = (*GAP_MARKERS, "", "na", "n.a.", "none", "-", "--", "–", "—", ".")

_POINT = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)"
_GROUPED = {
    ".": r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?",
    ",": r"[+-]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?",
}
_COMMA = _POINT.replace(r"\.", ",")
_DRESSED = r"[(+-]?[$€£¥₹]?\s?[+-]?[0-9][0-9.,'’\s\x{a0}\x{202f}]*(?:e[+-]?[0-9]+)?[%$€£¥₹)]?"
_WITH_UNIT = r"[+-]?[0-9][0-9.,]*\s?[\pL°/]{1,5}"
_IDENTIFIER = r"0[0-9]+|[0-9]{17,}"
_FEW_CODES = 20


def parse(text: pa.Array, options: ReadOptions) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Read text as numbers. Return them, NaN where a cell has none, and a mask of the cells that are stray text."""
    if options.decimal != "," and not options.missing:
        with suppress(pa.ArrowInvalid):
            text[:64].cast(pa.float64())  # a cast that fails is slow, so fail on a few cells
            return text.cast(pa.float64()).to_numpy(zero_copy_only=False), np.zeros(len(text), dtype=bool)
    text = _bare(text)
    gap = _mask(pc.is_in(text, pa.array([*NUMERIC_GAP_MARKERS, *(m.strip().lower() for m in options.missing)])))
    truth = _mask(pc.is_in(text, pa.array(["true", "false"])))
    if (gap | truth).all():
        return np.where(gap, np.nan, _mask(pc.equal(text, "true"))), np.zeros(len(text), dtype=bool)
    readable = _fits(text, _COMMA if options.decimal == "," else _POINT)
    if options.decimal:
        readable |= _fits(text, _GROUPED[options.decimal])
        text = pc.replace_substring(text, "." if options.decimal == "," else ",", "")
        text = pc.replace_substring(text, ",", ".")
    values = pc.if_else(readable & ~gap, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values, ~readable & ~gap


def decimal_marks(text: pa.Array) -> set[str]:
    """Return the decimal marks that a column of numbers proves: ``12,5`` proves one, and ``1,234`` none."""
    text = _bare(text)
    point, comma = _fits(text, f"{_POINT}|{_GROUPED['.']}"), _fits(text, f"{_COMMA}|{_GROUPED[',']}")
    gap = _mask(pc.is_in(text, pa.array(NUMERIC_GAP_MARKERS)))
    if 2 * (point | comma).sum() <= (~gap).sum():
        return set()
    return {mark for mark, own, other in ((".", point, comma), (",", comma, point)) if (own & ~other).any()}


def numbers(table: Table, name: str) -> NDArray[np.float64]:
    """Return a column's numbers, with NaN for missing cells. Stray text and infinite values are errors."""
    column = table.scalars(name)
    if column.is_text:
        values, stray = parse(column.cells, table.options)
        if stray.any():
            raise _stray_error(table, name, int(stray.argmax()), "")
    else:
        values = column.cells.astype(np.float64, copy=False)
    if table.options.missing:
        markers, _ = parse(pa.array(table.options.missing), ReadOptions(decimal=table.options.decimal))
        values = np.where(np.isin(values, markers), np.nan, values)
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise DataError(
            f"{table.place(row)}: the column {shown(name)} holds an infinite value. "
            f"Correct it, or count it as missing with --missing={values[row]}."
        )
    return values


def holds_numbers(table: Table, name: str) -> bool:
    """Decide between numbers and categories, and refuse a column that looks like numbers with flaws in it.

    A few codes mixed with words that are common, such as ages of 21, 26 and ``50plus``, are categories.
    """
    column = table.scalars(name)
    if (kind := table.kind(name)) in ("number", "category", "id"):
        return kind == "number"
    if column.categorical:
        return False
    if not column.is_text:
        return True
    values, stray = parse(column.cells, table.options)
    present = values[~np.isnan(values)]
    if not stray.any():
        whole = bool((present == np.trunc(present)).all())
        return not whole or (len(present) > 0 and not _fits(_bare(column.cells), _IDENTIFIER).any())
    text = _bare(column.cells)
    strays = text.filter(stray)
    dressed = int(_fits(strays, _DRESSED).sum())
    with_unit = strays.filter(_fits(strays, _WITH_UNIT))
    if len(with_unit.unique()) > _FEW_CODES and pc.match_substring_regex(with_unit, r"[0-9][.,][0-9]").true_count:
        dressed += len(with_unit)
    numeric, words = len(present) + dressed, len(strays) - dressed
    if numeric <= words or (not dressed and _fits(text, _IDENTIFIER).any()):
        return False
    measured = len(np.unique(present)) > _FEW_CODES or (present != np.trunc(present)).any()
    if dressed or measured or words <= max(2, 0.05 * numeric):
        mend = f" If the column holds categories, pass --categorical {shown(name)}."
        raise _stray_error(table, name, int(stray.argmax()), mend)
    return False


def _stray_error(table: Table, name: str, row: int, further: str) -> DataError:
    cell = table.scalars(name).cells[row].as_py().strip()
    if table.options.decimal is None and re.fullmatch(f"{_COMMA}|{_GROUPED['.']}|{_GROUPED[',']}", cell.lower()):
        mend = 'Pass --decimal "," if commas are decimal marks, or --decimal "." if they group thousands.'
    elif table.options.decimal == "," and re.fullmatch(_POINT, cell.lower()):
        mend = "The table's decimal mark is the comma: write it so here too."
    else:
        mend = f"Write it as a plain number, or count it as missing with --missing {shown(cell)}."
    return DataError(
        f"{table.place(row)}: the column {shown(name)} holds numbers, but {shown(cell)} cannot be read as one. "
        f"{mend}{further}"
    )


def _bare(text: pa.Array) -> pa.Array:
    return pc.replace_substring(pc.ascii_lower(pc.utf8_trim_whitespace(text.fill_null(""))), "−", "-")


def _fits(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return _mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def _mask(flags: pa.Array) -> NDArray[np.bool_]:
    return np.array(flags.to_numpy(zero_copy_only=False), dtype=bool)
