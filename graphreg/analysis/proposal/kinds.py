"""Recognizing the columns that are more than numbers or categories."""

import re
from contextlib import suppress

import numpy as np
import pyarrow.compute as pc

from graphreg.analysis.proposal.sample import Sample
from graphreg.data.encoding.kinds.tags import separator_of, split_cells
from graphreg.data.tables import Table, numbers
from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.column import Column
from graphreg.data.tables.numeric import holds_numbers
from graphreg.data.tables.times import (
    CLOCK,
    DAY,
    DAY_FIRST,
    DIGITS,
    DURATION,
    HOURS,
    MONTH_FIRST,
    UNIX,
    YEAR_FIRST,
    likely_format,
    seconds,
    time_format,
)
from graphreg.errors import DataError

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
_LEAST_MOMENT = 1e7  # a date has eight digits or more
_LOG_SPAN = 10 * 365 * DAY  # an amount that is as large as a Unix time has a wider range than this
_HASH = 2**40  # no count, or amount in cents, is as large
_AMOUNT = r"^\W?[\d.]+(,\d+|(,\d\d)*(,\d{3})+(\.\d+)?)?\W?$"  # as in 12,5 or 1,250
_FEW_VALUES = 50  # of an id, a duration or a text: with no more, each can have an input of its own
_MANY_VALUES = 1_000  # with more, most values of a category have too few rows for that
_FEW_ROWS = 20  # to a phrase: with fewer, its words say more of it than its own rows do
_TEXT_WORDS, _TAG_WORDS = 2.5, 3  # the least in a text, and the most in a tag, on average
_UNSPACED_SIGNS = 8  # a cell of so many signs of a script without spaces is a phrase, and not a name
_DENSE = 0.97  # of the numbers up to the largest: a quantity has gaps in its tail, and a numbering has none
_SURE = 8  # standard errors, for taking numbers for ids by their labels alone


def recognized(sample: Sample, name: str) -> str | None:
    """Return a column's kind, or None where a fit reads it well by itself."""
    table, column = sample.table, sample.table.column(name)
    words = " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)).lower()
    if column.shape:
        return None
    if column.listed:  # lists of fractions are a broken array
        return None if _holds_fractions(column) else "tags"
    count = len(sizes := np.bincount(distinct_cells(column)[0]))
    if column.is_text and (form := likely_format(table, name)):
        if form in (CLOCK, DURATION):
            return "time" if count > _FEW_VALUES else None
        return "time" if form == YEAR_FIRST else _dates(table, name)
    if column.is_text and _holds_tags(table, name):
        return "tags"
    rare = count > _MANY_VALUES or (count > _FEW_VALUES and np.median(sizes) < _FEW_ROWS)
    if column.is_text and rare and _holds_phrases(table, name):
        return "text"
    if _ID_NAME.fullmatch(words) and count > 2 and not _holds_fractions(column):
        return "id" if count > _FEW_VALUES else "category"
    if not holds_numbers(table, name):
        return "id" if count > _MANY_VALUES else None
    values = numbers(table, name)
    if (values > _LEAST_MOMENT).any() and _holds_moments(table, name, named=bool(_TIME_NAME.search(words))):
        return "time"
    return "id" if _holds_hashes(values) or _neighbours_differ(values, sample.surprises[:, 0]) else None


def _dates(table: Table, name: str) -> str:
    """Write down the order of day and month, since a part of the rows may leave it open."""
    with suppress(DataError):  # reading the column then asks for it
        if (form := time_format(table, name)) in (DAY_FIRST, MONTH_FIRST):
            return "time:" + form.replace(" ", "-")
    return "time"


def _holds_fractions(column: Column) -> bool:
    return bool(pc.match_substring_regex(column.text(), r"(^|\x1f)-?\d+\.\d*[1-9]\d*(\x1f|$)").true_count)


def _holds_tags(table: Table, name: str) -> bool:
    """Tags are short, and recur in other company."""
    separator = separator_of(table, name)
    amounts = pc.match_substring_regex(table.column(name).cells, _AMOUNT)
    if separator not in "|;," or (separator == "," and pc.all(amounts).as_py()):
        return False
    cells = split_cells(table, name, separator)[1]
    tags = [tag for cell in cells for tag in cell]
    if sum(len(cell) > 1 for cell in cells) < max(2, len(cells) / 10):
        return False
    recur = len(set(tags)) < len(tags) * (0.4 if separator == "," else 0.8)  # a comma is also in names and answers
    return recur and bool(np.mean([len(tag.split()) for tag in tags]) <= _TAG_WORDS)


def _holds_phrases(table: Table, name: str) -> bool:
    cells = distinct_cells(table.column(name))[1]
    words, signs = (
        pc.mean(pc.count_substring_regex(cells, each)).as_py()
        for each in (r"\S+", r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
    )
    return bool(words >= _TEXT_WORDS or signs >= _UNSPACED_SIGNS)


def _holds_moments(table: Table, name: str, named: bool) -> bool:
    """Numbers that can be read as times are such if their name says so, or if they are many and span a few years."""
    form = time_format(table, name)
    if form not in (UNIX, DIGITS, HOURS) or named:
        return form in (UNIX, DIGITS, HOURS)
    moments = np.unique(seconds(table, name, form))
    return len(moments) > _FEW_VALUES and bool(np.ptp(np.nanquantile(moments, [0.01, 0.99])) < _LOG_SPAN)


def _holds_hashes(values: np.ndarray) -> bool:
    """Tell whether whole numbers are huge, and spread evenly, as no amounts are."""
    distinct = np.unique(np.abs(values[~np.isnan(values)]))
    if len(distinct) <= _FEW_VALUES or (distinct % 1).any():
        return False
    return bool(np.quantile(distinct, 0.1) > max(_HASH, distinct[-1] / 50))


def _neighbours_differ(values: np.ndarray, surprises: np.ndarray) -> bool:
    """Tell whether whole numbers count things off: each goes with the label, and says nothing of the next one."""
    present = ~np.isnan(values)
    distinct, codes, sizes = np.unique(values[present], return_inverse=True, return_counts=True)
    if len(distinct) <= 2 * _FEW_VALUES or (distinct % 1).any() or distinct[0] not in (0, 1):
        return False
    if len(distinct) < _DENSE * distinct[-1] or np.median(sizes) < 3 or not surprises.std():
        return False
    scores = np.bincount(codes, surprises[present]) / np.sqrt(sizes) / surprises.std()
    excess = np.mean(scores**2) - 1
    return bool(excess > _SURE * np.sqrt(2 / len(scores)) and np.mean(scores[1:] * scores[:-1]) < excess / 5)
