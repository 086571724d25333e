"""Reading one cell as a time of day or a duration, in seconds."""

import re

import numpy as np

DAY = 86_400
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]\.?m\.?)?", re.IGNORECASE)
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


def clock_seconds(text: str) -> float:
    """Read the likes of ``14:30`` and ``2:30 pm``. Anything else gives NaN."""
    if not (found := _CLOCK.fullmatch(text)):
        return np.nan
    hour, minute, second, half = found.groups("")
    return full_hour(hour, half) * 3600 + int(minute) * 60 + float(second or 0)


def full_hour(hour: str, half: str) -> int:
    """Count an hour from midnight, given any "am" or "pm"."""
    return int(hour) % 12 + 12 * (half[0] in "pP") if half else int(hour)


def duration_seconds(text: str) -> float:
    """Read the likes of ``1h 30m``. A bare number has no unit, and a month no fixed length, so those give NaN."""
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
