"""Dates, timestamps and durations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from graphreg.data.encoding.kinds.base import ColumnEncoding, Constant, Matrix, is_whole
from graphreg.data.tables.durations import DAY
from graphreg.data.tables.table import Table
from graphreg.data.tables.times import CLOCK, COUNTED, DURATION, UNITS, TimeFormat, counted_seconds, iso_seconds

#: Each cycle's length in seconds, and how many waves share it: four can tell a lunch hour, or each day of a week.
CYCLES = {"day": (DAY, 4), "week": (7 * DAY, 3), "year": (365.2425 * DAY, 2)}
_MOST_PLACEHOLDERS = 5  # at either end
LEAST_TURNS = 1.5  # in fewer a cycle cannot be told from a trend
#: The days that databases and spreadsheets write for "none", counted from 1970.
PLACEHOLDERS = np.array(["0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31"], "M8[D]")


@dataclass(frozen=True)
class Time(ColumnEncoding):
    """A trend, a sine and a cosine for each wave of its cycles, and a flag for a blank if training had any.

    The trend stops at training's first and last moment, so that a later one is taken to be like the last. A duration's
    is on a scale of logarithms.

    Attributes
    ----------
    format, zone, zones
        As in `TimeFormat`.
    bounds : (float, float)
        In seconds.
    placeholders : tuple of int
        The days since 1970 that stand for a blank.
    """

    kind: ClassVar[str] = "time"
    watched_as: ClassVar[str] = "its seconds"
    format: str
    bounds: tuple[float, float]
    mean: float
    deviation: float
    cycles: tuple[str, ...]
    indicator: bool
    zone: str = ""
    zones: tuple[str, ...] | None = None
    placeholders: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return (1 + 2 * sum(CYCLES[cycle][1] for cycle in self.cycles) + self.indicator,)

    def write(self, table: Table, name: str, out: Matrix) -> None:
        self._write(self._written.seconds(table, name), out)

    def direct(self, cells: Sequence[object]) -> Matrix | None:
        if self.format in COUNTED and all(map(is_whole, cells)):
            if self._written.is_foreign(counts := np.array(cells, dtype=np.float64)).any():
                return None
            values = counted_seconds(counts, self.format)
        else:
            values = np.array([iso_seconds(cell, self._written) for cell in cells])
            if self.format in (CLOCK, DURATION) or np.isnan(values).any():
                return None
        self._write(values, out := np.zeros((len(cells), *self.shape), dtype=np.float32))
        return out

    def _write(self, values: NDArray[np.float64], out: Matrix) -> None:
        values, (lengths, waves) = _blanked(values, self.placeholders), self._waves
        angles, end = 2 * np.pi * (values[:, None] / lengths * waves % 1), 1 + 2 * len(waves)
        out[:, 0] = (_scaled(values.clip(*self.bounds), self.format) - self.mean) / self.deviation
        # Rounded, so that one hour of the day or day of the week always has exactly the same numbers.
        out[:, 1:end:2], out[:, 2:end:2] = ((2**0.5 * part(angles)).round(5) for part in (np.sin, np.cos))
        out[np.isnan(values)] = np.arange(out.shape[1]) == end

    @cached_property
    def _written(self) -> TimeFormat:
        return TimeFormat(self.format, self.zone, self.zones, self.bounds)

    @cached_property
    def _waves(self) -> NDArray[np.float64]:
        """Two rows: the length of each wave's cycle, and how often it goes round in that."""
        pairs = [(CYCLES[cycle][0], wave + 1) for cycle in self.cycles for wave in range(CYCLES[cycle][1])]
        return np.array(pairs, dtype=np.float64).reshape(-1, 2).T

    def names(self) -> list[str]:
        waves = (f"{cycle}_{wave + 1}" for cycle in self.cycles for wave in range(CYCLES[cycle][1]))
        parts = (f"{wave}_{part}" for wave in waves for part in ("sin", "cos"))
        return ["trend", *parts] + (["missing"] if self.indicator else [])

    def watched(self, table: Table, name: str) -> NDArray[np.float64]:
        """New rows are always later, so of a date only the blanks are news."""
        return _blanked(self._written.seconds(table, name), self.placeholders) * (self.format in (DURATION, CLOCK))

    def seasons(self, table: Table, name: str) -> list[NDArray[np.int64]]:
        seconds = np.nan_to_num(self._written.seconds(table, name))
        parts = {
            "day": seconds // 10_800 % 8,
            "week": seconds // DAY % 7,
            "year": seconds // (CYCLES["year"][0] / 12) % 12,
        }
        return [parts[cycle].astype(np.int64) for cycle in self.cycles]

    def describe(self) -> str:
        told = "duration" if self.format == DURATION else "time"
        cycles = f", by {', '.join(self.cycles)}" if self.cycles else ""
        return told + cycles + (", with gaps" if self.indicator else "")


def fit_time(table: Table, name: str) -> Time | Constant:
    """Learn how a column is written, its range, and the cycles that it goes through."""
    written = TimeFormat.of(table, name)
    form, values = written.form, written.seconds(table, name)
    placeholders = () if form in (CLOCK, DURATION, *UNITS) else _placeholders(values)
    values = _blanked(values, placeholders)
    present = values[~np.isnan(values)]
    gaps, distinct = len(present) < len(values), np.unique(present)
    if len(distinct) + gaps < 2:
        return Constant()
    # A few wild times must not squeeze all others into one point.
    low, high = np.quantile(present, [0.005, 0.995], method="nearest")
    bounds = float(max(distinct[0], 2 * low - high)), float(min(distinct[-1], 2 * high - low))
    step = np.median(np.diff(distinct)) if len(distinct) > 1 else np.inf
    cycles = [
        cycle
        for cycle, (length, _) in CYCLES.items()
        if form != DURATION and step < length / 2 and np.ptp(bounds) >= LEAST_TURNS * length
    ]
    trend = _scaled(present.clip(*bounds), form)
    if form == CLOCK:
        cycles.append("day")
    scale = float(trend.mean()), float(trend.std()) or 1.0
    return Time(form, bounds, *scale, tuple(cycles), gaps, written.zone, written.zones, placeholders)


def _placeholders(values: NDArray[np.float64]) -> tuple[int, ...]:
    """Return the usual placeholders that lie a year from all other days, and first or last days that lie far off."""
    usual, days = PLACEHOLDERS.astype(np.int64), np.unique(values[~np.isnan(values)] // DAY)
    if len(days := days[~np.isnan(_blanked(days * DAY, tuple(usual)))]) < 3:
        return ()
    few = max(1, min(_MOST_PLACEHOLDERS, len(days) // 10))
    gaps = np.flatnonzero(np.diff(days) > max(730, 2 * (days[-1 - few] - days[few])))
    far = [
        *days[: gaps[gaps < few].max(initial=-1) + 1],
        *days[gaps[gaps >= len(days) - 1 - few].min(initial=len(days)) + 1 :],
    ]
    return tuple(map(int, [*usual[np.abs(days[:, None] - usual).min(0) > 366], *far]))


def _blanked(values: NDArray[np.float64], days: tuple[int, ...]) -> NDArray[np.float64]:
    """Blank the times on some days, or up to a day away, where a zone may have moved them."""
    return np.where((np.abs(values[:, None] / DAY - 0.5 - days) < 1.4).any(1), np.nan, values)


def _scaled(values: NDArray[np.float64], form: str) -> NDArray[np.float64]:
    return np.arcsinh(values) if form == DURATION else values
