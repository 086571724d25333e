"""Reading the environments, and putting them in time order."""

import calendar
import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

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
from graphreg.data.tables.spelling import NameIndex, fold, listed, natural_order, shown
from graphreg.data.tables.table import Table
from graphreg.errors import warn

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
    Where the order is a guess, a warning gives it. A time or a number that has few rows to each value is cut into
    ranges of about equal rows.

    >>> from graphreg.data.tables import as_table
    >>> environment_codes(as_table({"e": ["Q1 2020", "Q4 2019", "Q1 2020"]}), ["e"], True)
    (array([1, 0, 1]), ('Q4 2019', 'Q1 2020'), True)
    """
    if len(columns) == 1 and (found := _ranges(table, columns[0], ordered)):
        return found
    if not ordered:
        numbered, names = codes(table, columns, "environment")
        if len(columns) != 1 or table.is_verbatim(columns[0]) or not _date_readings(names):
            return numbered, names, False
    return *combined([_in_time_order(table, name) for name in columns], len(table)), True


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
    elif readings := _date_readings(spelled):
        values, timed = readings[0].asi8, True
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


def _in_time_order(table: Table, name: str) -> Categories:
    found = complete_categories(table, name, "environment")
    order, sure = _time_order(found.names, table.column(name).levels)
    names = tuple(found.names[at] for at in order)
    if not sure:
        warn(
            "order-guessed",
            f"{table.name}: the values of {shown(name)} leave their order in time open, so it was taken to be "
            f"{listed(names)}. If that is wrong, write them as numbers, or as dates such as 2019-03-31.",
            stacklevel=2,
        )
    return Categories(np.argsort(order)[found.codes], names)


def _time_order(names: Sequence[str], levels: Sequence[str]) -> tuple[list[int], bool]:
    """Return the places of a column's values from the earliest on, and whether no other order is likely."""
    if levels:
        return np.argsort(list(map(NameIndex(levels, value_key).find, names))).tolist(), True
    if all(map(NUMBER.fullmatch, names)):
        return list(range(len(names))), True  # numbers are read in order
    if orders := [moments.argsort().tolist() for moments in _date_readings(names)]:
        return orders[0], orders[0] == orders[-1]
    return _by_fields(names) or (sorted(range(len(names)), key=lambda at: natural_order(names[at])), False)


def _date_readings(names: Sequence[str]) -> list[pd.DatetimeIndex]:
    """Return each way of reading all values as dates: the year first, or else the month first, and the day first."""
    if not names or any(NUMBER.fullmatch(name) or name.isalpha() for name in names):  # pandas reads 2019, and "now"
        return []
    with warnings.catch_warnings(action="ignore"):  # pandas remarks on a date that has only the other reading
        guesses = [guess_datetime_format(names[0], dayfirst=first) or "" for first in (False, True)]
    formats = ["ISO8601", *(guess for guess in guesses if guess.find("%Y") > 0)]
    readings = (pd.to_datetime(list(names), format=each, errors="coerce", utc=True) for each in formats)
    return [moments for moments in readings if moments.year.isin(_YEARS).all()]


def _by_fields(names: Sequence[str]) -> tuple[list[int], bool] | None:
    """Order values of one pattern, such as ``Q1 2020``, by their year, their month and then their other numbers."""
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
    return sorted(range(len(names)), key=keys.__getitem__), sure and len({key[:-1] for key in keys}) == len(keys)
