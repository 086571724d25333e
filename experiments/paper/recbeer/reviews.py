"""Streaming the RateBeer and BeerAdvocate reviews of McAuley, Leskovec and Jurafsky (2012).

Either site's file may hold ``key: value`` blocks or one Python literal a line, and may be gzipped.
"""

import ast
import gzip
import html
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from graphreg import DataError

ASPECTS = ("appearance", "aroma", "palate", "taste")
TOP_RATING = 5
CHUNK_ROWS = 50_000
_KEY_STARTS = ("beer/", "review/", "user/")

Lines = Iterable[tuple[int, str]]
Records = Iterator[tuple[int, Mapping[str, Any]]]


class Review(NamedTuple):
    """One review. Ratings are out of 5, `time` is in Unix seconds, and an unknown `abv` is NaN."""

    beer: str
    style: str
    abv: float
    user: str
    time: int
    appearance: float
    aroma: float
    palate: float
    taste: float
    overall: float
    text: str


def read_reviews(path: Path) -> Iterator[Review]:
    """Yield a file's reviews, with one in memory at a time."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            lines = ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())
            if (first := next(lines, None)) is None:
                return
            parse = _literals if first[1].startswith("{") else _blocks
            for number, record in parse(chain([first], lines), path):
                yield _review(record, f"{path}:{number}")
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} cannot be read: {error}. Give a whole RateBeer or BeerAdvocate file.") from error


def review_table(path: Path) -> pd.DataFrame:
    """Read every review but its text, which is most of the file.

    The index is the position in the file. The column ``digest`` stands for the text: it is equal for texts that
    differ only in case and spacing, and 0 for an empty one.
    """
    rows = ((*review[:-1], digest(review.text)) for review in read_reviews(path))
    columns = [*Review._fields[:-1], "digest"]
    chunks = [pd.DataFrame(chunk, columns=columns) for chunk in iter(lambda: list(islice(rows, CHUNK_ROWS)), [])]
    if not chunks:
        raise DataError(f"{path} holds no reviews. Give a RateBeer or BeerAdvocate file.")
    return pd.concat(chunks, ignore_index=True)


def read_texts(path: Path, positions: Iterable[int]) -> list[str]:
    """Return the texts at some positions of `review_table`, in the order asked."""
    texts = dict.fromkeys(order := list(positions), "")
    for position, review in enumerate(islice(read_reviews(path), max(order, default=-1) + 1)):
        if position in texts:
            texts[position] = review.text
    return [texts[position] for position in order]


def _literals(lines: Lines, path: Path) -> Records:
    for number, line in lines:
        try:
            record = ast.literal_eval(line)
        except (SyntaxError, ValueError, TypeError):
            record = None
        if not isinstance(record, dict):
            raise DataError(f"{path}:{number}: the line is not a whole Python dict. Mend it or remove it.")
        if record:
            yield number, record


def _blocks(lines: Lines, path: Path) -> Records:
    """A key that comes again starts the next review, so a text may run over several lines and paragraphs."""
    record: dict[str, str] = {}
    start, last = 0, ""
    for number, line in lines:
        key, colon, value = line.partition(":")
        if colon and key.startswith(_KEY_STARTS) and " " not in key:
            if key in record:
                yield start, record
                record = {}
            start = start if record else number
            record[key], last = value.strip(), key
        elif last == "review/text":
            record[last] += " " + line
        else:
            raise DataError(
                f'{path}:{number}: expected a field such as "beer/name: ..." and found {line[:40]!r}. '
                "Give a RateBeer or BeerAdvocate file, saved as UTF-8."
            )
    yield start, record


def _review(record: Mapping[str, Any], where: str) -> Review:
    def field(*keys: str) -> str:
        for key in keys:
            if key in record:
                return str(record[key]).strip()
        raise DataError(f"{where}: the review has no {' or '.join(keys)}. Add it, or remove the review.")

    def number(*keys: str, most: float = math.inf) -> float:
        written = field(*keys)
        score, slash, scale = written.partition("/")
        try:
            value = TOP_RATING * float(score) / float(scale) if slash and most == TOP_RATING else float(written)
        except (ValueError, ZeroDivisionError):
            value = math.nan
        if not (math.isfinite(value) and 0 <= value <= most):
            wanted = "a fraction such as 13/20 or a number from 0 to 5" if most == TOP_RATING else "a plain number"
            raise DataError(f"{where}: the review's {keys[0]} is {written!r}. Write {wanted}.")
        return value

    appearance, aroma, palate, taste, overall = (
        number(f"review/{aspect}", most=TOP_RATING) for aspect in (*ASPECTS, "overall")
    )
    return Review(
        beer=field("beer/beerId"),
        style=html.unescape(field("beer/style")),
        abv=math.nan if record.get("beer/ABV") in (None, "", "-") else number("beer/ABV"),
        user=field("review/profileName", "user/profileName"),
        time=int(number("review/time", "review/timeUnix")),
        appearance=appearance,
        aroma=aroma,
        palate=palate,
        taste=taste,
        overall=overall,
        text=" ".join(html.unescape(str(record.get("review/text") or "")).split()),
    )


def digest(text: str) -> int:
    """Return a number that stands for a text, whatever its case, and 0 for an empty one."""
    return int.from_bytes(blake2b(text.casefold().encode(errors="replace"), digest_size=7).digest()) if text else 0
