"""When two spellings are one name, and how text is kept from running as a formula, or from being read."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from hashlib import sha256

SEAL = "sha256:"
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_SIGNED_NUMBER = re.compile(r"[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")


def guard(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run.

    Text that already looks guarded gets one more, so that `unguard` is an exact inverse.

    >>> guard("=1+1"), guard("-3.5"), unguard(guard("'=1+1"))
    ("'=1+1", '-3.5', "'=1+1")
    """
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """Undo `guard`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def tidy(text: str) -> str:
    """Drop what cannot be seen: the padding around a text, and the choice of Unicode spelling."""
    return unicodedata.normalize("NFC", text).strip("\0\ufeff\u200b").strip()


def fold(text: str) -> str:
    """Reduce a name to what is left when letter case, spacing and Unicode form are ignored."""
    return " ".join(unicodedata.normalize("NFKC", unguard(tidy(text))).casefold().split())


def matches(name: str, pattern: str) -> bool:
    """Tell whether a name is `pattern`, or fits it as a glob, once both are folded."""
    name, pattern = fold(name), fold(pattern)
    return name == pattern or fnmatchcase(name, pattern)


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key that puts ``x_2`` before ``x_10``."""
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"([0-9]+)", fold(name))], name


def shown(text: str) -> str:
    """Quote a user's text for a message: on one line, short, and free of control characters."""
    visible = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[:60])
    return f'"{visible}…"' if len(text) > 60 else f'"{visible}"'


def listed(names: Iterable[str], limit: int = 8) -> str:
    """Quote the first few of some names, and count the rest."""
    names = list(names)
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(shown, names[:limit])) + rest


class NameIndex:
    """Finds a name among others: as it is written, or else by its reduced form."""

    def __init__(self, names: Iterable[str], reduce: Callable[[str], str] = fold) -> None:
        self._names, self._reduce = tuple(names), reduce
        self._exact = {name: index for index, name in enumerate(self._names)}

    def candidates(self, name: str) -> list[int]:
        """Return the indices of the names that `name` may mean."""
        return [self._exact[name]] if name in self._exact else self._reduced.get(self._reduce(name), [])

    def find(self, name: str) -> int:
        """Return the index of the one name that `name` means, or -1."""
        found = self.candidates(name)
        return found[0] if len(found) == 1 else -1

    @cached_property
    def _reduced(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for index, name in enumerate(self._names):
            places.setdefault(self._reduce(name), []).append(index)
        return places


def seal(text: str) -> str:
    """Replace a value by its digest, by which it can be recognized and not read. A blank stays."""
    return text if not text or text.startswith(SEAL) else SEAL + sha256(text.encode(errors="replace")).hexdigest()[:20]


class SealedIndex(dict[str, int]):
    """The places of some values, of which any may be sealed."""

    def __init__(self, values: Sequence[str]) -> None:
        super().__init__(zip(values, range(len(values)), strict=True))
        self.sealed = any(value.startswith(SEAL) for value in values)

    def find(self, value: str) -> int:
        """Return a value's place, or -1."""
        return self.get(value, self.get(seal(value), -1) if self.sealed and value not in self else -1)
