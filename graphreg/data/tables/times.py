"""Reading a column of dates, timestamps or durations as seconds, in the way that training's were written."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.durations import DAY, clock_seconds, duration_seconds, full_hour
from graphreg.data.tables.numeric import NUMERIC_GAP_MARKERS, numbers, parse
from graphreg.data.tables.spelling import shown
from graphreg.data.tables.table import Table
from graphreg.data.tables.zones import (
    UTC,
    ZONE,
    Seconds,
    converted,
    is_convertible,
    may_be_summer_time,
    shared_zone,
    zone_in,
)
from graphreg.errors import DataError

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
_SERIAL_RANGE = 2_200, 2_958_466  # below it are years, and above it lies no date
_OTHER_SCALE = 100  # times training's largest count: no clock runs so far ahead
_LAST_YEAR, _LAST_SURE_YEAR = 2068, 2039  # that two digits mean: to POSIX, and to everyone
_YEAR = 365.2425 * DAY
_FEW_TIMES = 20  # so many may all come from one of several places
_FEW_ZONES = 2  # with more, each row is in its own
_UNIT_LIMITS = np.array([1e10, 1e13, 1e16])  # the year 2286 in each unit: a larger number is in the next
_ISO = re.compile(
    r"((?:19|20)\d\d-\d\d-\d\d(?:[ T](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,9})?|$))(?:Z|[+-]\d\d:?\d\d)?", re.ASCII
)
_DIGITS = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(\d\d)?(\d\d)?(\d\d)?")
_WEB_LOG = re.compile(r"^\[?(\d\d?)/([A-Za-z]{3})/(\d{4}):(.*?)\]?$")
_COMMA_FRACTION = re.compile(r"(?<=:\d\d:\d\d),(?=\d)")
_ORDINAL = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b")
_MONTH_ALONE = re.compile(r"^([A-Za-z]{3,9})[ -](\d{4})$")
_SIGNED_DATE = re.compile(r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]")  # as in Chinese, Japanese and Korean
_BARE_DATE = re.compile(r"(\d\d?)[/. -] ?(\d\d?)(?:[/.-] ?|, )(\d{4}|\d\d)\b(.*)")
_SHORT_YEAR = re.compile(r"^(\d\d?[ -][A-Za-z]{3,9}[ -])(\d\d)(?= |$)")
_HALF_DAY = re.compile(r"(?<![\d:])(\d\d?)((?::\d\d){1,2}(?:\.\d+)?) ?([ap])\.?m\b\.?", re.IGNORECASE)
# A clock, ISO 8601 or two parts. A lone "3m" may as well be metres or months.
_SURE_DURATION = r":|^P[0-9T]|^[0-9.]+ ?[A-Za-z]+[ ,]*(?:and )?[0-9]"
_MOST_PATTERNS = 12  # in one column; each costs a pass over the cells that are left


@dataclass(frozen=True)
class TimeFormat:
    """How a column of times is written.

    Attributes
    ----------
    form : str
        One of the constants above.
    zone : str
        That to whose clock all cells are converted. Empty if it is not known, or each row has its own.
    zones : tuple of str, or None
        Those that training's cells named, with an empty text for none. None takes every clock as it is written.
    bounds : (float, float) or None
        Training's range, which settles the century of a short year, and shows a number to be of another kind.
    """

    form: str
    zone: str = ""
    zones: tuple[str, ...] | None = None
    bounds: tuple[float, float] | None = None

    @classmethod
    def of(cls, table: Table, name: str) -> Self:
        """Find how a column is written."""
        form = time_form(table, name)
        if form not in DATE_FORMATS:
            return cls(form, UTC * (form == UNIX or form in UNITS), ("",))
        texts = list(filter(None, _texts(table, name)[1]))
        zones, typed = list(map(zone_in, texts)), getattr(table.column(name).stored_as, "tz", None)
        zone = _declared_zone(table, name) or typed or (shared_zone(_read(texts, form), zones) if any(zones) else "")
        return cls(form, UTC if zone == "UTC" else zone, tuple(sorted(set(zones))))

    def takes_as_written(self, zone: str) -> bool:
        """Tell whether a cell that names this zone, or none, is on training's clock."""
        if self.zones is None or (self.zone and zone):
            return self.zones is None or zone == self.zone
        return zone in self.zones or self.zone == UTC or (zone not in ("", UTC) and len(self.zones) > _FEW_ZONES)

    def is_foreign(self, counts: Seconds) -> NDArray[np.bool_]:
        """Mark the numbers that are dates of another format."""
        if self.form == SERIAL:
            return (counts != 0) & ((counts < _SERIAL_RANGE[0]) | (counts > _SERIAL_RANGE[1]))
        if self.form != UNIX:
            return self._is_far(counts / UNITS[self.form])
        foreign = (_SERIAL_DAYS[0] < counts) & (counts < _SERIAL_DAYS[1])
        if (early := (_SERIAL_DAYS[1] <= counts) & (counted_seconds(counts, UNIX) < _UNIX_SECONDS[0])).any():
            foreign[early] = ~np.isnan(_read([f"{count:.0f}" for count in counts[early]], DIGITS))
        return foreign

    def seconds(self, table: Table, name: str) -> Seconds:
        """Return the seconds since 1970 on training's clock, or a duration's; NaN for a blank."""
        form = self.form
        if form in COUNTED and _all_numbers(table, name) and not self.is_foreign(counts := numbers(table, name)).any():
            return counted_seconds(counts, form)
        rows, texts = _texts(table, name)
        values, unread = self._dates(table, name, rows, texts), np.array(list(map(bool, texts)), dtype=bool)
        if form in COUNTED:  # some requests may give a number, and others a date
            counts = parse(pa.array(texts, pa.string()), table.options)[0]
            counted = np.isfinite(counts) & ~self.is_foreign(counts)
            dates = np.where(self._is_far(values), np.nan, values)
            values, unread = np.where(counted, counted_seconds(counts, form), dates), unread & ~counted
        if (stray := np.isnan(values) & unread).any():
            like = {CLOCK: "14:30", DURATION: "1:30:00 or 90 min"}.get(form, "2024-03-31 or 2024-03-31 14:30")
            mend = f"Write it as {'they are' if form in UNITS else like}, or count it as missing with --missing."
            if form == CLOCK:
                mend += f" If they are durations, fit with --kind {shown(name + '=time:duration')}."
            raise _refusal(table, name, rows, texts, stray, f"cannot be read as one like the others. {mend}")
        return values[rows]

    def _is_far(self, values: Seconds) -> NDArray[np.bool_]:
        """Counts that are no known format may start anywhere, so only their size can tell."""
        most = _OTHER_SCALE * np.abs(self.bounds).max() if self.bounds and self.form in UNITS else np.inf
        return np.abs(values) > most

    def _dates(self, table: Table, name: str, rows: NDArray[np.int64], texts: list[str]) -> Seconds:
        if self.zones is None or self.form in (CLOCK, DURATION):
            return _read(texts, self.form)
        values = _read(texts, self.form, 2020 + int(np.mean(self.bounds) / _YEAR) if self.bounds else _LAST_YEAR)
        late = not self.bounds and (values > (_LAST_SURE_YEAR - 1970) * _YEAR).any()
        if late and (doubtful := values > _read(texts, self.form, _LAST_SURE_YEAR)).any():
            raise _refusal(
                table, name, rows, texts, doubtful, "may be of either century. Write years with four digits."
            )
        zones, declared = np.array(list(map(zone_in, texts)), dtype=object), _declared_zone(table, name)
        timed = np.array([":" in text or bool(ZONE.search(text)) for text in texts], dtype=bool) & ~np.isnan(values)
        named = set(zones[timed])
        # Where each of training's rows had its own zone, a column that is all in UTC has lost them.
        typed = getattr(table.column(name).stored_as, "tz", None)
        all_in_one = typed or (named == {UTC} and len(texts) > _FEW_TIMES)
        lost = not self.zone and len(set(self.zones) - {""}) > 1 and all_in_one
        for zone in named:
            own, source = timed & (zones == zone), zone if is_convertible(zone) else declared
            seasonal = may_be_summer_time(zone, self.zone)
            if source and (target := declared if seasonal else self.zone or declared):
                values[own] = converted(values[own], source, target)
            elif lost or not self.takes_as_written(zone):
                theirs = f"were in {self.zone}" if self.zone else f"named {'others' if any(self.zones) else 'none'}"
                told = f"names {f'the zone {zone}' if zone else 'no zone'}, and training's times {theirs}"
                flag = shown(f"{name}=time:{self.zone if self.zone and not seasonal else 'Europe/Oslo'}")
                mend = "Name the place" if seasonal or lost else "Name the one left out"
                raise _refusal(table, name, rows, texts, own, f"{told}. {mend}, as in --kind {flag}.")
        return values


def _refusal(
    table: Table, name: str, rows: NDArray[np.int64], texts: list[str], wrong: NDArray[np.bool_], told: str
) -> DataError:
    row = int(wrong[rows].argmax())
    return DataError(f"{table.place(row)}: the column {shown(name)} holds times, but {shown(texts[rows[row]])} {told}")


def _declared_zone(table: Table, name: str) -> str:
    return table.detail(name) if is_convertible(table.detail(name)) else ""


def time_form(table: Table, name: str) -> str:
    """Find the form of a column's cells. An order of day and month that no cell settles is an error."""
    if (declared := table.detail(name).replace("-", " ")) in _WRITTEN:
        return declared
    if _all_numbers(table, name):
        return _number_format(numbers(table, name))
    texts = _texts(table, name)[1]
    filled, readings = np.array(list(map(bool, texts))), {}
    for form in _WRITTEN:
        readings[form] = _read(texts, form)
        whole = [key for key, read in readings.items() if (~np.isnan(read) == filled).all()]
        if whole and form != MONTH_FIRST:  # the day may as well be first, which is tried next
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


def counted_seconds(counts: Seconds, form: str) -> Seconds:
    """Return the seconds since 1970 for the numbers of one of the `COUNTED` formats."""
    if form == SERIAL:
        return np.round((counts - _SERIAL_DAYS[0]) * DAY)
    if form == UNIX:
        units = 1e3 ** np.searchsorted(_UNIT_LIMITS, np.abs(counts), side="right")
        return np.where((counts == _NEVER[0]) | (counts == _NEVER[1]), np.nan, counts / units)
    return counts / UNITS[form]


def iso_seconds(cell: object, written: TimeFormat) -> float:
    """Read one Python time, or one text of ISO 8601, if it is on training's clock. Anything else gives NaN."""
    if isinstance(cell, str | date) and (found := _ISO.fullmatch(text := str(cell))):
        with suppress(ValueError):
            if written.form not in UNITS and written.takes_as_written(zone_in(text)):
                return (datetime.fromisoformat(found[1]) - datetime(1970, 1, 1)).total_seconds()
    return np.nan


def instants(table: Table, name: str, texts: Sequence[str]) -> Seconds | None:
    """Return numbers that put some of a column's cells in time order, if they are all dates."""
    if not texts or np.isnan([_read(texts[:1], form) for form in DATE_FORMATS]).all():
        return None
    clock = _read(texts, YEAR_FIRST)
    if np.isnan(clock).any():
        whole = [each for form in (MONTH_FIRST, DAY_FIRST) if not np.isnan(each := _read(texts, form)).any()]
        if not whole:
            return None
        alike = (whole[0].argsort() == whole[-1].argsort()).all()
        clock = whole[0] if alike else _read(texts, time_form(table, name))
        # 24-01-05 may start with its year.
        short = _read([f"20{text}" if "-" in text else "" for text in texts], YEAR_FIRST)
        if not table.detail(name) and not np.isnan(short).any() and (short.argsort() != clock.argsort()).any():
            return None
    if clock.min() < (1800 - 1970) * _YEAR:  # such as 1001-02, which is a code
        return None
    zones = np.array(list(map(zone_in, texts)), dtype=object)
    for zone in filter(is_convertible, set(zones)):
        clock[zones == zone] = converted(clock[zones == zone], zone, UTC)
    return clock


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


def _read(texts: Sequence[str], form: str, last_year: int = _LAST_YEAR) -> Seconds:
    """Return the seconds on each cell's own clock, or NaN. A year of two digits is no later than `last_year`."""
    if form in (CLOCK, DURATION):
        return np.array(list(map(clock_seconds if form == CLOCK else duration_seconds, texts)), dtype=np.float64)
    cells = np.array([_dated(text, form, last_year) for text in texts], dtype=object)
    values = np.full(len(cells), np.nan)
    left = np.flatnonzero(cells)
    if not len(left):  # as in most columns that are tried, for which pandas would take far longer to say so
        return values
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


def _dated(text: str, form: str, last_year: int) -> str:
    """Rewrite a date with its year first and without its zone, or return nothing for what can be no date."""
    if standard := _ISO.fullmatch(text):
        return standard[1]
    if text.isdigit():
        if form == HOURS and len(text) == 8:
            text, form = "20" + text, DIGITS
        if form == DIGITS and (digits := _DIGITS.fullmatch(text)):
            return "{}-{}-{} {}:{}:{}".format(*digits.groups("00"))
        return text if form == YEARS and len(text) == 4 else ""
    text = _COMMA_FRACTION.sub(".", _WEB_LOG.sub(r"\1 \2 \3 \4", _ORDINAL.sub("", text)))
    text = _SIGNED_DATE.sub(r"\1-\2-\3", _MONTH_ALONE.sub(r"1 \1 \2", text))
    text = _HALF_DAY.sub(lambda found: f"{full_hour(found[1], found[3]):02}{found[2]}", text)
    text = ZONE.sub(r"\1", text)
    text = _SHORT_YEAR.sub(lambda found: found[1] + _full_year(found[2], last_year), text)
    if bare := _BARE_DATE.fullmatch(text):
        first, second, year, time = bare.groups()
        if form not in (MONTH_FIRST, DAY_FIRST) or (time and np.isnan(clock_seconds(time.strip(" ,T")))):
            return ""
        month, day = (first, second) if form == MONTH_FIRST else (second, first)
        minutes, rest = divmod(clock_seconds(time.strip(" ,T")) if time else 0, 60)
        year = _full_year(year, last_year)
        return f"{year}-{month:0>2}-{day:0>2} {minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:09.6f}"
    return text if re.search(r"\d{4}", text) else ""


def _full_year(year: str, last_year: int) -> str:
    return year if len(year) == 4 else str(last_year - (last_year - int(year)) % 100)
