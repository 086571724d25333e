"""Reading a column as numbers, and deciding whether it is one of numbers at all."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreg.data.tables.options import ReadOptions
from graphreg.data.tables.spelling import shown
from graphreg.data.tables.table import Table
from graphreg.data.tables.units import split_units
from graphreg.errors import DataError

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
_SPACE = r"[ \x{a0}\x{202f}'’]"
_SPACED = rf"[^0-9.,]*[1-9][0-9]{{0,2}}(?:{_SPACE}[0-9]{{3}})+(?:[.,][0-9]*)?[^0-9]*"
_DRESSED = r"[(+-]?[$€£¥₹]?\s?[+-]?[0-9][0-9.,'’\s\x{a0}\x{202f}]*(?:e[+-]?[0-9]+)?[%$€£¥₹)]?"
_DOTTED_DATE = r"[0-9]{1,2}\.[0-9]{1,2}\.(?:[0-9]{2}){1,2}|[0-9]{4}\.[0-9]{1,2}\.[0-9]{1,2}"
_AMOUNT_IN_TEXT = r"^(?P<before>[^0-9]*)(?P<amount>[0-9](?:[0-9.,]*[0-9])?)(?P<after>.*)$"
_IDENTIFIER = r"0[0-9]+|[0-9]{17,}"
_ACCOUNTED_ZERO = r"^(\p{Sc})\s*-$|^-\s*(\p{Sc})$"  # as a spreadsheet's accounting format shows it
_FEW_CODES = 20
_FEW_UNITS = 5  # more different words after numbers are names, as in addresses


def parse(text: pa.Array, options: ReadOptions) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Read text as numbers. Return them, NaN where a cell has none, and a mask of the cells that are stray text."""
    if options.decimal != "," and not options.missing:
        with suppress(pa.ArrowInvalid):
            text[:64].cast(pa.float64())  # a cast that fails is slow, so fail on a few cells
            return text.cast(pa.float64()).to_numpy(zero_copy_only=False), np.zeros(len(text), dtype=bool)
    distinct = text.fill_null("").dictionary_encode()  # patterns are slow, so each different cell meets them once
    rows, text = distinct.indices.to_numpy(), _bare(distinct.dictionary)
    gap = _mask(pc.is_in(text, pa.array([*NUMERIC_GAP_MARKERS, *(m.strip().lower() for m in options.missing)])))
    truth = _mask(pc.is_in(text, pa.array(["true", "false"])))
    if (gap | truth).all():
        return np.where(gap, np.nan, _mask(pc.equal(text, "true")))[rows], np.zeros(len(rows), dtype=bool)
    readable = _fits(text, _COMMA if options.decimal == "," else _POINT)
    if options.decimal:
        readable |= _fits(text, _GROUPED[options.decimal])
        text = pc.replace_substring(text, "." if options.decimal == "," else ",", "")
        text = pc.replace_substring(text, ",", ".")
    values = pc.if_else(readable & ~gap, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values[rows], (~readable & ~gap)[rows]


def decimal_marks(text: pa.Array) -> set[str]:
    """Return the decimal marks that a column of numbers proves: ``12,5`` proves one, and ``1,234`` none."""
    text = split_units(_bare(text.unique()))[0]
    point, comma = _fits(text, f"{_POINT}|{_GROUPED['.']}"), _fits(text, f"{_COMMA}|{_GROUPED[',']}")
    gap = _mask(pc.is_in(text, pa.array(NUMERIC_GAP_MARKERS)))
    if 2 * (point | comma).sum() <= (~gap).sum():
        return set()
    return {mark for mark, own, other in ((".", point, comma), (",", comma, point)) if (own & ~other).any()}


def numbers(table: Table, name: str, unit: str | None = None) -> NDArray[np.float64]:
    """Return a column's numbers, with NaN for missing cells. Stray text and infinite values are errors.

    A cell may carry the `unit` that a model was fitted on. Where there is no model, all cells must share theirs.
    """
    column = table.scalars(name)
    if column.is_text:
        values = _from_text(table, name, unit)
    else:
        values = column.cells.astype(np.float64, copy=False)
        if column.untyped and table.origin.recalled and table.options.decimal == "," and "." in table.origin.proved:
            # The reader has turned this text into numbers, so any that may have been written as 3.900 is in doubt.
            _refuse_doubts(table, name, (np.abs(values) >= 1) & (np.abs(values) < 1000) & (values == values.round(3)))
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


def unit_of(table: Table, name: str) -> str:
    """Return the unit that most of a column's numbers carry, such as ``kg`` or ``$``; empty if they are bare."""
    column = table.scalars(name)
    if not column.is_text or not (parsed := parse(column.cells, table.options))[1].any():
        return ""
    units = split_units(_bare(column.cells))[1]
    counted = pc.value_counts(units.filter(_mask(pc.not_equal(units, "")) | ~np.isnan(parsed[0])))
    return counted[int(np.argmax(counted.field("counts")))]["values"].as_py() if len(counted) else ""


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
        return not whole or (len(present) > 0 and not _holds_identifiers(column.cells))
    counted = pc.value_counts(column.cells.filter(stray))
    strays, counts = _bare(counted.field("values")), counted.field("counts").to_numpy()
    styled = _fits(strays, _DRESSED) & ~_fits(strays, _DOTTED_DATE)
    dressed = int(counts[styled | _with_units(strays, alone=not present.any())].sum())
    numeric, words = len(present) + dressed, int(counts.sum()) - dressed
    if numeric <= words or (not dressed and _holds_identifiers(column.cells)):
        return False
    measured = len(np.unique(present)) > _FEW_CODES or (present != np.trunc(present)).any()
    if dressed or measured or words <= max(2, 0.05 * numeric):
        _from_text(table, name, None, f" If the column holds categories, pass --categorical {shown(name)}.")
        return True
    return False


def resembles_numbers(table: Table, name: str) -> bool:
    """Tell whether a text column has many values, and nearly all are amounts among the same few words or signs."""
    cells = _bare(table.scalars(name).cells.unique()).cast(pa.string())
    found = pc.extract_regex(cells, _AMOUNT_IN_TEXT).drop_null()
    if len(found) <= max(_FEW_CODES, 0.9 * len(cells)):
        return False
    before, amount, after = found.flatten()
    numbered = _fits(amount, "[0-9]+") & (_fits(after, "") | ~_fits(before, ""))  # as in "SKU 12"
    return not numbered.all() and len(pc.binary_join_element_wise(before, after, "0").unique()) <= _FEW_UNITS


def _holds_identifiers(text: pa.Array) -> bool:
    return bool(_fits(_bare(text.unique()), _IDENTIFIER).any())


def _with_units(strays: pa.Array, alone: bool) -> NDArray[np.bool_]:
    """Mark the cells that are amounts, unless they look like names. They are `alone` if no cell is a bare number."""
    amounts, units = split_units(strays)
    marked = _mask(pc.not_equal(units, ""))
    names, distinct = units.filter(marked).unique().to_pylist(), amounts.filter(marked).unique()
    many, fractions = len(distinct) > _FEW_CODES, pc.match_substring_regex(distinct, "[0-9][.,][0-9]").true_count > 0
    letters = all(len(name) == 1 and name.isalpha() for name in names)  # as in the network 4G, or the seat 12A
    if len(names) == 1:
        return marked & (many or bool(alone and marked.all() and (fractions or not letters)))
    return marked & (many and (fractions or (len(names) <= _FEW_UNITS and not letters)))


def _from_text(table: Table, name: str, unit: str | None, further: str = "") -> NDArray[np.float64]:
    column, fitted = table.scalars(name), unit is not None
    text, options = column.cells, table.options
    if column.pointed is not None and options.decimal == ",":
        text = pc.if_else(column.pointed, pc.replace_substring(text, ".", ","), text)
    _refuse_thousands(table, name, text, fitted)
    values, stray = parse(text, options)
    if stray.any() and (unit := unit if fitted else unit_of(table, name)):
        bare = np.nan_to_num(values) != 0  # zero is the same in any unit
        amounts, units = split_units(_bare(text))
        text = pc.if_else(pc.equal(units, unit), amounts, text)
        values, stray = parse(text, options)
        stray |= bare & (not fitted)
    if table.origin.recalled:
        # A cell that only the other mark reads is safe. One that the two read differently must not be guessed.
        others = set() if (options.decimal or ".") in table.origin.proved else set(table.origin.proved)
        own = decimal_marks(text) if stray.any() else set()
        for mark in (others | own) - {options.decimal}:
            theirs, unread = parse(text, replace(options, decimal=mark))
            _refuse_doubts(table, name, np.abs(values - theirs) > 0)
            if mark in own or mark != table.origin.separator:  # or what proved it may be another column's list
                values, stray = np.where(stray, theirs, values), stray & unread
    if stray.any():
        raise _stray_error(table, name, int(stray.argmax()), unit or "", fitted, further)
    return values


def refuse_fractions(table: Table, name: str, values: NDArray[np.float64], limit: float) -> None:
    """Refuse bare numbers, where training had percentages, if most are within the `limit` of their fractions."""
    column = table.scalars(name)
    bare = np.where(_fits(column.cells.fill_null(""), ".*%.*"), 0, values) if column.is_text else values
    if (small := (bare != 0) & (np.abs(bare) <= limit)).sum() > (np.abs(bare) > limit).sum():
        value = values[row := int(small.argmax())]
        raise DataError(
            f"{table.place(row)}: the model was fitted on percentages in the column {shown(name)}, so {value:g} may be "
            f"{value:g}% or {100 * value:g}%. Write the column with its % sign."
        )


def _refuse_thousands(table: Table, name: str, text: pa.Array, fitted: bool) -> None:
    """Refuse the likes of 1.200 where nothing proves a decimal point, and something speaks of thousands.

    That is a semicolon between the cells, or whole numbers beside many that have just three decimals. A model that
    was `fitted` on points doubts them only for both signs together.
    """
    origin = table.origin
    if table.options.decimal or "." in origin.proved or (fitted and origin.separator != ";"):
        return
    if not pc.match_substring_regex(text, r"[0-9]\.[0-9]{3}(?:[^0-9]|$)").true_count or decimal_marks(text):
        return
    amounts = split_units(_bare(text))[0]
    grouped = _fits(amounts, _GROUPED[","])
    whole, many = _fits(amounts, "[1-9][0-9]{1,2}").any(), len(amounts.filter(grouped).unique()) > _FEW_CODES
    if grouped.any() and (whole if fitted else origin.separator == ";" or (whole and many)):
        raise DataError(
            f"{table.place(row := int(grouped.argmax()))}: is {shown(text[row].as_py())} in the column {shown(name)} a "
            'fraction, or thousands? No cell settles it. Pass --decimal "." if it is a fraction, and else ",".'
        )


def _refuse_doubts(table: Table, name: str, doubtful: NDArray[np.bool_]) -> None:
    if doubtful.any():
        row, (own, other) = int(doubtful.argmax()), ",." if table.options.decimal == "," else ".,"
        raise DataError(
            f"{table.place(row)}: {shown(table.scalars(name).text()[row].as_py())} in the column {shown(name)} can be "
            f'read in two ways: the model was fitted with the decimal mark "{own}", and other cells here have '
            f'"{other}". Say which holds, as in --decimal "{other}".'
        )


def _stray_error(table: Table, name: str, row: int, unit: str, fitted: bool, further: str) -> DataError:
    cell = table.scalars(name).cells[row].as_py().strip()
    amount, own = (part[0].as_py() for part in split_units(_bare(pa.array([cell]))))
    written = own == unit and re.fullmatch(f"{_POINT}|{_COMMA}|{_GROUPED['.']}|{_GROUPED[',']}", amount)
    if written and table.options.decimal is None:
        mend = 'Pass --decimal "," if commas are decimal marks, or --decimal "." if they group thousands.'
    elif written:
        mend = f'The decimal mark is "{table.options.decimal}": write it so here too.'
    elif own != unit and (own or re.fullmatch(_POINT, amount)):
        others = "The model was fitted on numbers" if fitted else "The others are"
        mend = f"{others} {f'in {shown(unit)}' if unit else 'without a unit'}: write it so too."
    else:
        mend = f"Write it as a plain number, or count it as missing with --missing {shown(cell)}."
    return DataError(
        f"{table.place(row)}: the column {shown(name)} holds numbers, but {shown(cell)} cannot be read as one. "
        f"{mend}{further}"
    )


def _bare(text: pa.Array) -> pa.Array:
    """Drop what leaves no doubt about a number: padding, case, spaces between thousands, an accountant's brackets."""
    text = pc.replace_substring(pc.ascii_lower(pc.utf8_trim_whitespace(text.fill_null(""))), "−", "-")
    if not pc.match_substring_regex(text, rf"\(|[0-9]{_SPACE}[0-9]|{_ACCOUNTED_ZERO}").true_count:
        return text
    text = pc.replace_substring_regex(text, _ACCOUNTED_ZERO, r"\10\2")
    text = pc.replace_substring_regex(text, r"^(\p{Sc})\s*\(", r"(\1")
    text = pc.if_else(_fits(text, _SPACED), pc.replace_substring_regex(text, _SPACE, ""), text)
    return pc.replace_substring_regex(text, r"^\((\p{Sc}?[0-9][0-9.,]*%?)\)$", r"-\1")


def _fits(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return _mask(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def _mask(flags: pa.Array) -> NDArray[np.bool_]:
    return np.array(flags.to_numpy(zero_copy_only=False), dtype=bool)
