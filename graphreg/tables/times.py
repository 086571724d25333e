"""Reading a column of dates, timestamps or durations as seconds."""

import re
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from graphreg.errors import DataError
from graphreg.tables.categories import distinct_cells
from graphreg.tables.numeric import NUMERIC_GAP_MARKERS, numbers, parse
from graphreg.tables.spelling import shown
from graphreg.tables.table import Table

Seconds = NDArray[np.float64]
DAY = 86_400
#: The ways in which a column may be written. Dates have the year first, the month before the day, or the day before
#: the month; a date that names its month or starts with its year is read alike in all three.
YEAR_FIRST, MONTH_FIRST, DAY_FIRST, CLOCK, DURATION = "year first", "month first", "day first", "clock", "duration"
#: And as numbers: 20240331, a year, a spreadsheet's count of days, or so many to a second since 1970.
DIGITS, YEARS, SERIAL, UNIX = "digits", "years", "serial", {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}

DATE_FORMATS = YEAR_FIRST, MONTH_FIRST, DAY_FIRST
_WRITTEN = *DATE_FORMATS, CLOCK, DURATION
_TRIED_ROWS = 500  # enough to tell times from other text
_SERIAL_DAYS = 25_569, 73_051  # a spreadsheet's numbers for 1970 and 2100
_LATEST = 1e10  # seconds, in the year 2286: a larger number is in a finer unit
_ZONE = re.compile(r"(:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$", re.IGNORECASE)
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_BARE_DATE = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4}|\d\d)\b(.*)")
_SHORT_YEAR = re.compile(r"^(\d\d?[ -][A-Za-z]{3,9}[ -])(\d\d)(?= |$)")
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)
_PART = re.compile(r"(\d{1,12}(?:\.\d+)?) ?([a-z]+)(?:,? and |, | )?")
_DURATION = re.compile(
    rf"(?P<sign>-)?(?=\d)(?P<parts>(?:{_PART.pattern})*)\+?(?P<clock>\d{{1,9}}(?::[0-5]\d){{1,2}}(?:\.\d+)?)?"
)
_UNITS = {
    name: size
    for names, size in {
        "ms": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3_600,
        "d day days": DAY,
        "w wk wks week weeks": 7 * DAY,
    }.items()
    for name in names.split()
}
_MOST_PATTERNS = 12  # in one column; each costs a pass over the cells that are left


def time_format(table: Table, name: str) -> str:
    """Find how a column is written. An order of day and month that no cell settles is an error."""
    column = table.scalars(name)
    if not column.is_text or not parse(column.cells, table.options)[1].any():
        return _number_format(numbers(table, name))
    texts = _texts(table, name)[1]
    filled, readings = np.array(list(map(bool, texts))), {}
    for form in _WRITTEN:
        readings[form] = _read(texts, form)
        if form != MONTH_FIRST and (
            whole := [key for key, read in readings.items() if (~np.isnan(read) == filled).all()]
        ):
            break
    if whole == [MONTH_FIRST, DAY_FIRST] and (differ := filled & (readings[MONTH_FIRST] != readings[DAY_FIRST])).any():
        return _settled(table, name, texts[int(differ.argmax())], readings, filled)
    # With no reading of every cell, the best one goes on to name the first cell that it cannot read.
    return whole[0] if whole else min(readings, key=lambda form: np.isnan(readings[form]).sum())


def likely_format(table: Table, name: str) -> str | None:
    """Return a format that reads nearly all of some of a text column's cells, if any does."""
    rows = np.arange(0, len(table), 1 + len(table) // _TRIED_ROWS)
    texts = list(filter(None, _texts(table.select([name]).take(rows), name)[1]))
    return next((form for form in _WRITTEN if np.isnan(_read(texts, form)).sum() < len(texts) / 10), None)


def seconds(table: Table, name: str, form: str) -> Seconds:
    """Return the seconds since 1970 on the clock as it is written, or a duration's; NaN for a blank."""
    column = table.scalars(name)
    if form in (SERIAL, *UNIX) and (not column.is_text or not parse(column.cells, table.options)[1].any()):
        counts = numbers(table, name)
        return np.round((counts - _SERIAL_DAYS[0]) * DAY) if form == SERIAL else counts / UNIX[form]
    rows, texts = _texts(table, name)
    values = _read(texts, form)
    if (stray := (np.isnan(values) & np.array(list(map(bool, texts)), dtype=bool))[rows]).any():
        cell = shown(texts[rows[row := int(stray.argmax())]])
        like = {CLOCK: "14:30", DURATION: "1:30:00 or 90 min"}.get(form, "2024-03-31 or 2024-03-31 14:30")
        raise DataError(
            f"{table.place(row)}: the column {shown(name)} holds times, but {cell} cannot be read as one like the "
            f"others. Write it as {like}, or count it as missing with --missing {cell}."
        )
    return values[rows]


def _settled(table: Table, name: str, cell: str, readings: dict[str, Seconds], filled: NDArray[np.bool_]) -> str:
    """Monthly rows are all on the first of a month, and not on twelve days of January. Otherwise ask."""
    for form in (MONTH_FIRST, DAY_FIRST):
        moments = pd.to_datetime(readings[form][filled], unit="s")
        if (moments.day == 1).all() and moments.year.nunique() > 1:
            return form
    raise DataError(
        f"{table.name}: in the column {shown(name)}, is the day or the month first in {shown(cell)}? No cell settles "
        "it. Write the dates with the year first, as in 2024-03-31."
    )


def _number_format(values: Seconds) -> str:
    present = np.unique(values[~np.isnan(values)])
    for form in (YEARS, DIGITS):
        if not (present % 1).any() and not np.isnan(_read([f"{value:.0f}" for value in present[:10_000]], form)).any():
            return form
    if _SERIAL_DAYS[0] < present[0] and present[-1] < _SERIAL_DAYS[1]:
        return SERIAL
    return next((unit for unit, size in UNIX.items() if np.abs(np.median(present)) < _LATEST * size), "ns")


def _texts(table: Table, name: str) -> tuple[NDArray[np.int64], list[str]]:
    """Return each row's index among the different cells, and their text, which is empty for a blank."""
    rows, cells = distinct_cells(table.scalars(name))
    gaps = {*NUMERIC_GAP_MARKERS, "nat", *(marker.strip().lower() for marker in table.options.missing)}
    texts = (" ".join(cell.split()) for cell in cells.to_pylist())
    return rows, ["" if text.lower() in gaps else text for text in texts]


def _read(texts: Sequence[str], form: str) -> Seconds:
    if form in (CLOCK, DURATION):
        return np.array(list(map(_clock if form == CLOCK else _duration, texts)), dtype=np.float64)
    cells = np.array([_dated(text, form) for text in texts], dtype=object)
    values = np.full(len(cells), np.nan)
    left = np.array([at for at, cell in enumerate(cells) if cell], dtype=np.int64)
    for pattern in _patterns(cells, values):
        moments = pd.to_datetime(cells[left], format=pattern, errors="coerce", utc=True)
        values[left] = np.where(moments.isna(), np.nan, moments.as_unit("us").asi8 / 1e6)
        left = left[np.isnan(values[left])]
    return values


def _patterns(cells: NDArray[np.object_], values: Seconds) -> Iterator[str]:
    """Yield the standard pattern, and then that of the first cell that `values` still lacks."""
    yield "ISO8601"
    at = -1
    for _ in range(_MOST_PATTERNS):
        if not len(later := np.flatnonzero(np.isnan(values[at + 1 :]) & cells[at + 1 :].astype(bool))):
            return
        at += 1 + int(later[0])
        with warnings.catch_warnings(action="ignore"):  # pandas remarks on a day that comes first
            pattern = guess_datetime_format(cells[at]) or ""
        # Where the month is a number it must follow the year: `_dated` has put it there.
        if "%Y" in pattern and ("%m" not in pattern or re.match(r"%Y\W?%m", pattern)):
            yield pattern


def _dated(text: str, form: str) -> str:
    """Rewrite a date with its year first and without its zone, or return nothing for what can be no date."""
    if text.isdigit():
        return text if len(text) == {YEARS: 4, DIGITS: 8}.get(form) else ""
    text = _ZONE.sub(r"\1", _ORDINAL.sub("", text))
    text = _SHORT_YEAR.sub(lambda found: found[1] + _full_year(found[2]), text)
    if bare := _BARE_DATE.fullmatch(text):
        first, second, year, time = bare.groups()
        if form not in (MONTH_FIRST, DAY_FIRST) or (time and np.isnan(_clock(time.strip(" ,T")))):
            return ""
        month, day = (first, second) if form == MONTH_FIRST else (second, first)
        minutes, rest = divmod(_clock(time.strip(" ,T")) if time else 0, 60)
        return f"{_full_year(year)}-{month:0>2}-{day:0>2} {minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:09.6f}"
    return text if re.search(r"\d{4}", text) else ""


def _full_year(year: str) -> str:
    return year if len(year) == 4 else ("19" if int(year) > 68 else "20") + year  # as POSIX has it


def _clock(text: str) -> float:
    if not (found := _CLOCK.fullmatch(text)):
        return np.nan
    hour, minute, second, half = found.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    return hours * 3600 + int(minute) * 60 + float(second or 0)


def _duration(text: str) -> float:
    """A bare number has no unit, and months and years have no fixed length, so neither is read."""
    text = text.lower()
    if re.fullmatch(r"p([\d.]+[wd])*(t([\d.]+[hms])+)?", text):  # ISO 8601
        text = text[1:].replace("t", "")
    if not text or not (found := _DURATION.fullmatch(text)):
        return np.nan
    parts = [float(count) * _UNITS.get(unit, np.nan) for count, unit in _PART.findall(found["parts"])]
    clock = sum(float(field) * 60**at for at, field in enumerate(reversed((found["clock"] or "0").split(":"))))
    if found["sign"] and parts:  # as in "-1 days +23:00:00", which is an hour back
        return float(clock - sum(parts))
    return float(sum(parts) + clock) * (-1 if found["sign"] else 1)
