"""Time zones: which one a cell names, and how its clock becomes another zone's.

A zone is a place such as ``Europe/Oslo``, an offset such as ``+01:00``, or an abbreviation. The last cannot be
converted, since several places share one.
"""

import re
from collections.abc import Sequence
from functools import cache
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Seconds = NDArray[np.float64]
UTC = "+00:00"
#: After the clock: an abbreviation, an offset or a place, and then the end or the year.
ZONE = re.compile(
    r"((?:\d:\d\d|\dT\d{4,6})(?:[.,]\d+)?(?: ?[apAP]\.?[mM]\b\.?)?) ?([Zz]|UTC|utc|gmt|[A-Z]{2,3}[TK])?"
    r"(?:([+-])([01]?\d)(?::?([0-5]\d))?)?"
    r"(?: UTC|[ \[](\w+/[\w/]+)\]?| \([\w ]+\))?(?=\]?$| \d{4}$)"
)
_CONVERTED = 9e9  # seconds from 1970: pandas converts no farther, and only a placeholder lies beyond
_places = cache(available_timezones)
_TRIED = 200  # moments, by which a place is found from its offsets


def zone_in(text: str) -> str:
    """Return the zone that a cell names, in one spelling, or nothing.

    >>> [zone_in(text) for text in ("2024-03-31 14:30-05", "2024-03-31T14:30:00Z", "3/31/24 2:30 PM EST", "2024-03-31")]
    ['-05:00', '+00:00', 'EST', '']
    """
    if not (found := ZONE.search(text)):
        return ""
    _, letters, sign, hours, minutes, place = found.groups("")
    if sign:
        return f"{sign}{hours:0>2}:{minutes:0>2}".replace("-00:00", UTC)
    return UTC if letters.upper() in ("Z", "UTC", "GMT") else place or letters


def is_convertible(zone: str) -> bool:
    """Tell a place or an offset from an abbreviation, from a misspelt place, and from no zone."""
    return zone == "UTC" or zone.startswith(("+", "-")) or ("/" in zone and zone in _places())


def may_be_summer_time(first: str, second: str) -> bool:
    """Tell whether two zones are offsets an hour apart, and so may be one place's in two seasons."""
    offsets = all(zone.startswith(("+", "-")) and zone != UTC for zone in (first, second))
    return offsets and abs(converted(np.zeros(1), first, second)[0]) == 3600


def converted(clock: Seconds, source: str, target: str) -> Seconds:
    """Return what the clock of the `target` zone shows when that of `source` shows `clock`."""
    whole = np.where(np.abs(clock) < _CONVERTED, np.floor(clock), 0).astype("datetime64[s]")
    moments = pd.DatetimeIndex(whole).tz_localize(source, np.ones(len(clock), dtype=bool), "shift_forward")
    return clock + (moments.tz_convert(target).tz_localize(None).to_numpy() - whole) / np.timedelta64(1, "s")


def shared_zone(clock: Seconds, zones: Sequence[str]) -> str:
    """Return the one zone of some cells, or a place whose summer time explains their offsets, or else nothing."""
    named = sorted(set(zones) - {""})
    if not named or not all(map(is_convertible, named)) or len(named) > 2:
        return ""
    if len(named) == 1:
        return named[0]
    rows = [np.flatnonzero(np.equal(zones, zone) & (np.abs(clock) < _CONVERTED)) for zone in named]
    some = [
        np.sort(clock[each])[np.linspace(0, len(each) - 1, _TRIED if len(each) else 0).astype(int)] for each in rows
    ]
    fitting = (
        place
        for place in sorted(filter(is_convertible, _places()))
        if all((converted(each, zone, place) == each).all() for each, zone in zip(some, named, strict=True))
    )
    return next(fitting, "")
