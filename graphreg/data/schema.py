"""The kind of each column. Every command that reads features asks here."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from graphreg.data.encoding.kinds.tags import separator_of, split_cells
from graphreg.data.tables import Table, numbers
from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.column import Column, as_arrays
from graphreg.data.tables.durations import DAY
from graphreg.data.tables.numeric import holds_numbers
from graphreg.data.tables.times import (
    DATE_FORMATS,
    DIGITS,
    HOURS,
    SERIAL,
    UNIX,
    TimeFormat,
    holds_durations,
    likely_format,
    time_form,
)

_THINGS = (
    "user|item|customer|client|member|visitor|shopper|respondent|reviewer|author|artist|seller|merchant|product|movie|"
    "film|book|song|track|video|article|listing|sku|asin|isbn|account|cookie|advertiser|publisher"
)
_COUNTED_THINGS = "session|ad|campaign|device|shop|store|brand|game|app|post|order|stock"  # alone, these may be amounts
_ID_NAME = re.compile(
    rf"(.* )?(id|uid|uuid|guid|hash|hashed)|id .*|({_THINGS}) ?(id|idx|key|no|number|code)?|"
    rf"({_COUNTED_THINGS}) ?(id|key|code)|user ?name"
)
_TIME_NAME = re.compile(r"\b(ts|dt|at|day|hour|when|epoch|unix|created|updated)\b|time|date")
_DAY_NAME = re.compile(r"(?<!per )\b(date|day)\b")
_LEAST_MOMENT = 1e7  # a date has eight digits or more
_LOG_SPAN = 10 * 365 * DAY  # an amount that is as large as a Unix time has a wider range than this
_HASH = 2**40  # no count, or amount in cents, is as large
_AMOUNT = r"^\W?[\d.]+(,\d+|(,\d\d)*(,\d{3})+(\.\d+)?)?\W?$"  # as in 12,5 or 1,250
_PLAIN_NUMBER = r"^(-?\d+(\.\d+)?(e[-+]?\d+)?)?$"
_FEW_VALUES = 50  # of an id, a duration or a text: with no more, each can have an input of its own
_MANY_VALUES = 1_000  # with more, most values of a category have too few rows for that
_FEW_ROWS = 20  # to a phrase: with fewer, its words say more of it than its own rows do
_TEXT_WORDS, _TAG_WORDS = 2.5, 3  # the least in a text, and the most in a tag, on average
_UNSPACED_SIGNS = 8  # a cell of so many signs of a script without spaces is a phrase, and not a name
_DENSE = 0.97  # of the numbers up to the largest: a quantity has gaps in its tail, and a numbering has none
_SURE = 8  # standard errors, for taking numbers for ids by their labels alone


def infer_schema(table: Table, columns: Iterable[str], label: NDArray[Any] | None = None) -> dict[str, str]:
    """Give each column its kind: "number", "category", "id", "time", "tags", "text" or "array".

    A declared kind stands. `label` has a number for each row, and lets ids be known that have no telling name.
    """
    return {name: _kind_of(table, name, label) for name in columns}


def names_ids(name: str) -> bool:
    """Tell whether a column's name is one that ids go by.

    >>> [names_ids(name) for name in ("movieId", "user", "paid", "item1")]
    [True, True, False, False]
    """
    return bool(_ID_NAME.fullmatch(_words(name)))


def _kind_of(table: Table, name: str, label: NDArray[Any] | None) -> str:
    """The first rule that applies decides."""
    declared, column = table.kind(name), table.column(name)
    if declared in (None, "number", "category", "id") and as_arrays(column).shape:
        return "array"
    if declared:
        return declared
    if column.listed and not _holds_fractions(column):  # lists of fractions are a broken array
        return "tags"
    written = column.is_text and not column.categorical and not column.listed
    if written and not pc.all(pc.match_substring_regex(column.cells.unique(), _PLAIN_NUMBER)).as_py():
        if holds_durations(table, name) or likely_format(table, name) in DATE_FORMATS:
            return "time"
        if _holds_tags(table, name):
            return "tags"
        if _holds_phrases(table, name):
            return "text"
    if names_ids(name) and (count := len(distinct_cells(column)[1])) > 2 and not _holds_fractions(column):
        return "id" if count > _FEW_VALUES else "category"
    if not holds_numbers(table, name):
        many = min(_MANY_VALUES, max(_FEW_VALUES, len(table) / 2))
        return "id" if len(distinct_cells(column)[1]) > many else "category"
    values = numbers(table, name)
    if (values > _LEAST_MOMENT).any() and _holds_moments(table, name, named=bool(_TIME_NAME.search(_words(name)))):
        return "time"
    if _DAY_NAME.search(_words(name)) and np.isfinite(values).any() and time_form(table, name) == SERIAL:
        return "time"
    if np.nan_to_num(values % 1).any():
        return "number"
    return "id" if _holds_hashes(values) or (label is not None and _neighbours_differ(values, label)) else "number"


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+", name)).lower()


def _holds_fractions(column: Column) -> bool:
    return bool(pc.match_substring_regex(column.text(), r"(^|\x1f)-?\d+\.\d*[1-9]\d*(\x1f|$)").true_count)


def _holds_tags(table: Table, name: str) -> bool:
    """Tags are short, and recur in other company."""
    separator = separator_of(table, name)
    amounts = pc.match_substring_regex(table.column(name).cells.unique(), _AMOUNT)
    if separator not in "|;," or (separator == "," and pc.all(amounts).as_py()):
        return False
    cells = split_cells(table, name, separator)[1]
    tags = [tag for cell in cells for tag in cell]
    if sum(len(cell) > 1 for cell in cells) < max(2, len(cells) / 10):
        return False
    recur = len(set(tags)) < len(tags) * (0.4 if separator == "," else 0.8)  # a comma is also in names and answers
    return recur and bool(np.mean([len(tag.split()) for tag in tags]) <= _TAG_WORDS)


def _holds_phrases(table: Table, name: str) -> bool:
    """Phrases have a few words each, and are too rare to be categories."""
    rows, cells = distinct_cells(table.column(name))
    if len(cells) <= _FEW_VALUES or (len(cells) <= _MANY_VALUES and np.median(np.bincount(rows)) >= _FEW_ROWS):
        return False
    words, signs = (
        pc.mean(pc.count_substring_regex(cells, each)).as_py()
        for each in (r"\S+", r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
    )
    return bool(words >= _TEXT_WORDS or signs >= _UNSPACED_SIGNS)


def _holds_moments(table: Table, name: str, named: bool) -> bool:
    """Numbers that read as times are such if their name says so, or if they are whole, many, and span a few years."""
    form = time_form(table, name)
    if form not in (UNIX, DIGITS, HOURS) or named:
        return form in (UNIX, DIGITS, HOURS)
    moments = np.unique(TimeFormat(form).seconds(table, name))
    whole = not np.nan_to_num(numbers(table, name) % 1).any()
    return whole and len(moments) > _FEW_VALUES and bool(np.ptp(np.nanquantile(moments, [0.01, 0.99])) < _LOG_SPAN)


def _holds_hashes(values: np.ndarray) -> bool:
    """Tell whether whole numbers are huge, and spread evenly, as no amounts are."""
    distinct = np.unique(np.abs(values[~np.isnan(values)]))
    if len(distinct) <= _FEW_VALUES:
        return False
    return bool(np.quantile(distinct, 0.1) > max(_HASH, distinct[-1] / 50))


def _neighbours_differ(values: np.ndarray, label: np.ndarray) -> bool:
    """Tell whether whole numbers count things off: each goes with the label, and says nothing of the next one."""
    present, surprises = ~np.isnan(values), label - label.mean()
    distinct, codes, sizes = np.unique(values[present], return_inverse=True, return_counts=True)
    if len(distinct) <= 2 * _FEW_VALUES or distinct[0] not in (0, 1):
        return False
    if len(distinct) < _DENSE * distinct[-1] or np.median(sizes) < 3 or not surprises.std():
        return False
    scores = np.bincount(codes, surprises[present]) / np.sqrt(sizes) / surprises.std()
    excess = np.mean(scores**2) - 1
    return bool(excess > _SURE * np.sqrt(2 / len(scores)) and np.mean(scores[1:] * scores[:-1]) < excess / 5)
