"""Reading the environments, and putting them in time order."""

import calendar
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from graphreg.data.tables.categories import (
    MAX_CATEGORIES,
    NUMBER,
    Categories,
    canonical,
    codes,
    combined,
    complete_categories,
    distinct_cells,
    value_key,
)
from graphreg.data.tables.numeric import holds_numbers, numbers
from graphreg.data.tables.spelling import NameIndex, fold, listed, shown
from graphreg.data.tables.table import Table
from graphreg.data.tables.times import instants
from graphreg.errors import DataError

_YEARS = range(1800, 2200)  # any other four digits are more likely an id
_UNIX_TIMES = [(3e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # 1979 to 2096, in seconds to nanoseconds
_THIN, _THIN_IDS, _FEW_VALUES = 100, 16, 10  # rows to a value, below which neighbours are pooled; but never ten values
_ROWS_PER_RANGE, _LEAST_RANGES, _MOST_RANGES = 250, 4, 32  # enough to follow a few seasons
_MONTHS = {
    name[:length].lower(): month for month, name in enumerate(calendar.month_name) if name for length in (3, 4, None)
}


def environment_codes(
    table: Table, columns: Sequence[str], ordered: bool
) -> tuple[NDArray[np.int64], tuple[str, ...], bool]:
    """Number the environments as `codes` does, and say whether they are ordered. If so, the numbers follow time.

    They are ordered if that is declared, or if their one column holds dates. Of several columns the first counts most.
    An order that the values leave open is an error. A time or a number that has few rows to each value is cut into
    ranges of about equal rows.

    >>> from graphreg.data.tables import as_table
    >>> environment_codes(as_table({"e": ["Q1 2020", "Q4 2019", "Q1 2020"]}), ["e"], True)
    (array([1, 0, 1]), ('Q4 2019', 'Q1 2020'), True)
    """
    if len(columns) == 1 and (found := _ranges(table, columns[0], ordered)):
        return found
    if not ordered:
        numbered, names = codes(table, columns, "environment")
        if len(columns) != 1 or table.is_verbatim(columns[0]) or instants(table, columns[0], names) is None:
            return numbered, names, False
    return *combined([_in_time_order(table, name, len(columns) == 1) for name in columns], len(table)), True


def _ranges(table: Table, name: str, ordered: bool) -> tuple[NDArray[np.int64], tuple[str, ...], bool] | None:
    """Cut a quantity at its quantiles. Return None for a column that is none, or whose values have rows enough."""
    rows, cells = distinct_cells(table.scalars(name))
    if table.is_verbatim(name) or len(cells) <= min(_MOST_RANGES, max(_FEW_VALUES, len(table) / _THIN_IDS)):
        return None
    spelled, timed = [cell.strip() for cell in cells.to_pylist()], ordered
    if holds_numbers(table, name):
        values = np.empty(len(cells))
        values[rows] = numbers(table, name)
        timed |= any(((values > low) & (values < high)).all() for low, high in _UNIX_TIMES)
    elif (moments := instants(table, name, spelled)) is not None:
        values, timed = moments, True
    else:
        return None
    # Whole numbers with no order may be the ids of small environments, whose neighbours have nothing in common.
    thin = _THIN if timed or (values % 1).any() else _THIN_IDS
    if not np.isfinite(values).all() or (len(table) >= thin * len(cells) and len(cells) <= MAX_CATEGORIES):
        return None
    distinct, first, value = np.unique(values, return_index=True, return_inverse=True)
    sizes, count = np.bincount(value[rows]), min(_MOST_RANGES, max(_LEAST_RANGES, len(table) // _ROWS_PER_RANGE))
    _, starts, code = np.unique((sizes.cumsum() - sizes) * count // len(table), return_index=True, return_inverse=True)
    ends = [*(starts[1:] - 1), len(distinct) - 1]
    names = (dict.fromkeys(canonical(spelled[first[at]]) for at in pair) for pair in zip(starts, ends, strict=True))
    return code[value[rows]], tuple(map(" to ".join, names)), timed


def _in_time_order(table: Table, name: str, alone: bool) -> Categories:
    found, levels = complete_categories(table, name, "environment"), table.column(name).levels
    order: Sequence[int] | NDArray[np.int64] | None
    if table.detail(name) == "row-order":
        order = np.unique(found.codes, return_index=True)[1].argsort()
    elif levels:
        order = np.argsort(list(map(NameIndex(levels, value_key).find, found.names)))
    elif _are_numbers(found.names, table.column(name).is_text):
        order = range(len(found.names))  # numbers are read in order
    elif (moments := instants(table, name, found.names)) is not None:
        order = moments.argsort()
    elif (order := _by_fields(found.names, alone)) is None:
        raise DataError(
            f"{table.name}: the values of {shown(name)} leave their order in time open: {listed(found.names)}. Write "
            f"them as numbers, or as dates such as 2019-03-31. Or if they first appear in their order, pass --kind "
            f"{shown(name + '=time:row-order')}."
        )
    return Categories(np.argsort(order)[found.codes], tuple(found.names[at] for at in order))


def _are_numbers(names: Sequence[str], written: bool) -> bool:
    """Tell numbers from releases, which `written` text may hold: as a release, 1.11 comes after 1.9."""
    widths = {len(name.partition(".")[2]) for name in names} - {0}
    return all(map(NUMBER.fullmatch, names)) and not (written and len(widths) > 1)


def _by_fields(names: Sequence[str], alone: bool) -> list[int] | None:
    """Order values of one pattern, such as ``Q1 2020``, by their year, their month and then their other numbers.

    Return None where another order is as likely. A column that is not `alone` may have its year in another.
    """
    rows = [re.findall(r"[0-9]+|[^\W0-9_]+", fold(name)) for name in names]
    if len(set(map(len, rows))) > 1:
        return None
    years, months, others = [], [], []
    for field in zip(*rows, strict=True):
        if all(word.isdecimal() and int(word) in _YEARS for word in field):
            years.append(list(map(int, field)))
        elif all(word in _MONTHS for word in field):
            months.append([_MONTHS[word] for word in field])
        elif len(set(field)) > 1:
            if not all(map(str.isdecimal, field)):
                return None
            others.append(list(map(int, field)))
    keys = list(zip(*years, *months, *others, names, strict=True))
    # Which of two numbers counts more is plain only after a year: "Q1 20" and "Jan 20" may mean either.
    sure = len(others if years else months + others) <= 1 or (bool(years) and rows[0][0] == str(years[0][0]))
    sure &= len({key[:-1] for key in keys}) == len(keys)
    if months and not years and alone:  # they must not be one run over New Year
        sure &= not {1, 12} <= set(months[0]) or np.count_nonzero(np.diff(np.unique(months[0])) > 1) != 1
    if all(map(NUMBER.fullmatch, names)) and not any(canonical(name) != name for name in names):
        sure &= keys == sorted(keys)  # without the zero of a 3.10, these may as well be numbers
    return sorted(range(len(names)), key=keys.__getitem__) if sure else None
