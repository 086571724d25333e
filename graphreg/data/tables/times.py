"""Reading a column of dates, timestamps or durations as seconds."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.numeric import NUMERIC_GAP_MARKERS, numbers, parse
from graphreg.data.tables.spelling import shown
from graphreg.data.tables.table import Table
from graphreg.errors import DataError

Seconds = NDArray[np.float64]
DAY = 86_400
#: The ways in which a column may be written. Dates have the year first, the month before the day, or the day before
#: the month; a date that names its month or starts with its year is read alike in all three.
YEAR_FIRST, MONTH_FIRST, DAY_FIRST, CLOCK, DURATION = "year first", "month first", "day first", "clock", "duration"
#: And as numbers: 20240331 with any more digits for the clock, 24033114 for an hour, a year, or a spreadsheet's days.
DIGITS, HOURS, YEARS, SERIAL = "digits", "hours", "years", "serial"
#: A Unix time since 1979 shows its unit by its size, cell by cell. Any other count has one of the `UNITS` throughout.
UNIX, UNITS = "unix", {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}

DATE_FORMATS = YEAR_FIRST, MONTH_FIRST, DAY_FIRST
COUNTED = SERIAL, UNIX, *UNITS
_WRITTEN = *DATE_FORMATS, CLOCK, DURATION
_TRIED_ROWS = 500  # enough to tell times from other text
_FEW_DURATIONS = 50  # with no more, each can have an input of its own
_UNIX_SECONDS = 3e8, 4e9  # 1979 to 2096
_NEVER = 0, -1  # in place of a Unix time
_SERIAL_DAYS = 25_569, 73_051  # a spreadsheet's numbers for 1970 and 2100
_UNIT_LIMITS = np.array([1e10, 1e13, 1e16])  # the year 2286 in each unit: a larger number is in the next
_ZONE = re.compile(  # after the clock: an abbreviation, an offset or a place, and then the end or the year
    r"(\d:\d\d(?:\.\d+)?) ?(?:[Zz]|UTC|utc|gmt|[A-Z]{2,3}[TK])?(?:[+-]\d\d?(?::?\d\d)?)?"
    r"(?: UTC|[ \[]\w+/[\w/]+\]?| \([\w ]+\))?(?=$| \d{4}$)"
)
_ISO = re.compile(
    r"((?:19|20)\d\d-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,6})?|$))(?:Z|[+-]\d\d:\d\d)?", re.ASCII
)
_DIGITS = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(\d\d)?(\d\d)?(\d\d)?")
_WEB_LOG = re.compile(r"^\[?(\d\d?)/([A-Za-z]{3})/(\d{4}):(.*?)\]?$")
_COMMA_FRACTION = re.compile(r"(?<=:\d\d:\d\d),(?=\d)")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_MONTH_ALONE = re.compile(r"^([A-Za-z]{3,9})[ -](\d{4})$")
_SIGNED_DATE = re.compile(r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]")  # as in Chinese, Japanese and Korean
_BARE_DATE = re.compile(r"(\d\d?)[/. -] ?(\d\d?)(?:[/.-] ?|, )(\d{4}|\d\d)\b(.*)")
_SHORT_YEAR = re.compile(r"^(\d\d?[ -][A-Za-z]{3,9}[ -])(\d\d)(?= |$)")
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]\.?m\.?)?", re.IGNORECASE)
_HALF_DAY = re.compile(r"(?<![\d:])(\d\d?)((?::\d\d){1,2}(?:\.\d+)?) ?([ap])\.?m\b\.?", re.IGNORECASE)
_PART = re.compile(r"(\d{1,12}(?:\.\d+)?) ?([a-z]+)(?:,? and |, | )?")
_DURATION = re.compile(
    rf"(?P<sign>-)?(?=\d)(?P<parts>(?:{_PART.pattern})*)\+?(?P<clock>\d{{1,9}}(?::[0-5]\d){{1,2}}(?:\.\d+)?)?"
)
# A clock, ISO 8601 or two parts. A lone "3m" may as well be metres or months.
_SURE_DURATION = r":|^P[0-9T]|^[0-9.]+ ?[A-Za-z]+[ ,]*(?:and )?[0-9]"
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
    if table.detail(name):
        return table.detail(name).replace("-", " ")
    if _all_numbers(table, name):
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


def holds_durations(table: Table, name: str, *, few: bool = False) -> bool:
    """Tell whether a column with no kind holds durations or times of day, such as ``1:52``, in nearly all cells.

    It must have many different ones, unless `few` will do.
    """
    column = table.column(name)
    if table.kind(name) or not column.is_text or column.listed or column.categorical:
        return False
    if len(cells := column.cells.unique()) <= _FEW_DURATIONS and not few:
        return False
    sure = pc.match_substring_regex(cells, _SURE_DURATION).true_count > 0
    return sure and likely_format(table, name) in (CLOCK, DURATION)


def seconds(table: Table, name: str, form: str) -> Seconds:
    """Return the seconds since 1970 on the clock as it is written, or a duration's; NaN for a blank."""
    if form in COUNTED and _all_numbers(table, name) and not foreign_counts(counts := numbers(table, name), form).any():
        return counted_seconds(counts, form)
    rows, texts = _texts(table, name)
    values, unread = _read(texts, form), np.array(list(map(bool, texts)), dtype=bool)
    if form in COUNTED:  # some requests may give a number, and others a date
        counts = parse(pa.array(texts, pa.string()), table.options)[0]
        counted = np.isfinite(counts) & ~foreign_counts(counts, form)
        values, unread = np.where(counted, counted_seconds(counts, form), values), unread & ~counted
    if (stray := (np.isnan(values) & unread)[rows]).any():
        cell = shown(texts[rows[row := int(stray.argmax())]])
        like = {CLOCK: "14:30", DURATION: "1:30:00 or 90 min"}.get(form, "2024-03-31 or 2024-03-31 14:30")
        other = f" If they are durations, fit with --kind {shown(name + '=time:duration')}." if form == CLOCK else ""
        raise DataError(
            f"{table.place(row)}: the column {shown(name)} holds times, but {cell} cannot be read as one like the "
            f"others. Write it as {like}, or count it as missing with --missing {cell}.{other}"
        )
    return values[rows]


def counted_seconds(counts: Seconds, form: str) -> Seconds:
    """Do the same for the numbers of one of the `COUNTED` formats."""
    if form == SERIAL:
        return np.round((counts - _SERIAL_DAYS[0]) * DAY)
    if form == UNIX:
        units = 1e3 ** np.searchsorted(_UNIT_LIMITS, np.abs(counts), side="right")
        return np.where((counts == _NEVER[0]) | (counts == _NEVER[1]), np.nan, counts / units)
    return counts / UNITS[form]


def foreign_counts(counts: Seconds, form: str) -> NDArray[np.bool_]:
    """Mark the numbers among Unix times that are dates of another format, and would pass for days in 1970."""
    if form != UNIX:
        return np.zeros(len(counts), dtype=bool)
    foreign = (_SERIAL_DAYS[0] < counts) & (counts < _SERIAL_DAYS[1])
    if (early := (_SERIAL_DAYS[1] <= counts) & (counts < _UNIX_SECONDS[0])).any():
        foreign[early] = ~np.isnan(_read([f"{count:.0f}" for count in counts[early]], DIGITS))
    return foreign


def iso_seconds(cell: object) -> float:
    """Do the same for one Python date or time, or one text of ISO 8601. Anything else gives NaN."""
    if isinstance(cell, str | date) and (found := _ISO.fullmatch(str(cell))):
        with suppress(ValueError):
            return datetime.fromisoformat(found[1]).replace(tzinfo=UTC).timestamp()
    return np.nan


def _all_numbers(table: Table, name: str) -> bool:
    column = table.scalars(name)
    return not column.is_text or not parse(column.cells, table.options)[1].any()


def _settled(table: Table, name: str, cell: str, readings: dict[str, Seconds], filled: NDArray[np.bool_]) -> str:
    """Monthly rows are all on the first of a month, and not on twelve days of January. Otherwise ask."""
    for form in (MONTH_FIRST, DAY_FIRST):
        moments = pd.to_datetime(readings[form][filled], unit="s")
        if (moments.day == 1).all() and moments.year.nunique() > 1:
            return form
    raise DataError(
        f"{table.name}: in the column {shown(name)}, is the day or the month first in {shown(cell)}? No cell settles "
        f"it. Say which, with --kind {shown(name + '=time:day-first')} or {shown(name + '=time:month-first')}."
    )


def _number_format(values: Seconds) -> str:
    present = np.unique(values[~np.isnan(values)])
    tried = [f"{value:.0f}" for value in present[:: 1 + len(present) // 10_000]]
    for form in (YEARS, DIGITS, HOURS):
        if not (present % 1).any() and not np.isnan(_read(tried, form)).any():
            return form
    if _SERIAL_DAYS[0] < present[0] and present[-1] < _SERIAL_DAYS[1]:
        return SERIAL
    if len(moments := counted_seconds(np.setdiff1d(present, _NEVER), UNIX)):
        low, high = np.quantile(moments, [0.01, 0.99])
        if _UNIX_SECONDS[0] < low and high < _UNIX_SECONDS[1]:
            return UNIX
    return list(UNITS)[np.searchsorted(_UNIT_LIMITS, np.abs(np.median(present)), side="right")]


def _texts(table: Table, name: str) -> tuple[NDArray[np.int64], list[str]]:
    """Return each row's index among the different cells, and their text, which is empty for a blank."""
    rows, cells = distinct_cells(table.scalars(name))
    gaps = {*NUMERIC_GAP_MARKERS, "nat", *(marker.strip().lower() for marker in table.options.missing)}
    texts = (" ".join(cell.split()) for cell in cells.to_pylist())
    return rows, ["" if text.lower() in gaps or text.removesuffix(".0") in gaps else text for text in texts]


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
        if form == HOURS and len(text) == 8:
            text, form = "20" + text, DIGITS
        if form == DIGITS and (digits := _DIGITS.fullmatch(text)):
            return "{}-{}-{} {}:{}:{}".format(*digits.groups("00"))
        return text if form == YEARS and len(text) == 4 else ""
    text = _COMMA_FRACTION.sub(".", _WEB_LOG.sub(r"\1 \2 \3 \4", _ORDINAL.sub("", text)))
    text = _SIGNED_DATE.sub(r"\1-\2-\3", _MONTH_ALONE.sub(r"1 \1 \2", text))
    text = _HALF_DAY.sub(lambda found: f"{_hour(found[1], found[3]):02}{found[2]}", text)
    text = _ZONE.sub(r"\1", text)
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
    return _hour(hour, half) * 3600 + int(minute) * 60 + float(second or 0)


def _hour(hour: str, half: str) -> int:
    return int(hour) % 12 + 12 * (half[0] in "pP") if half else int(hour)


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
