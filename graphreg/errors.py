"""The exceptions and warnings that graphreg raises. Each message gives the place, the cause and the mend."""

import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Self


class GraphregError(ValueError):
    """The root of every error that bad input causes."""


class GraphFileError(GraphregError):
    """A graph or an SCM is malformed.

    Attributes
    ----------
    cause : str
        The message without its place.
    source : str or None
        The file, if the graph came from one.
    line : int or None
        The line, counted from 1, if one is to blame.
    """

    def __init__(self, cause: str, source: str | None = None, line: int | None = None) -> None:
        where = place(source, line)
        super().__init__(f"{where}: {cause}" if where else cause)
        self.cause = cause
        self.source = source
        self.line = line


class DataError(GraphregError):
    """A table or a saved model cannot be used as it is."""


class ObjectiveError(GraphregError):
    """A graph gives no objective that can be trained, or an objective is used wrongly."""


def place(source: str | None, line: int | None) -> str:
    """Name a spot in a text as ``file:line``, with whichever parts are known."""
    if line is None:
        return source or ""
    return f"{source}:{line}" if source else f"line {line}"


def did_you_mean(word: str, options: Iterable[str]) -> str:
    """Return `` Did you mean "price"?`` for the option nearest to `word`, or nothing if none is near."""
    by_folded = {option.casefold(): option for option in options}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


class GraphregWarning(UserWarning):
    """The root of every warning. Its `code` names the cause, in words that stay the same from release to release."""

    @property
    def code(self) -> str:
        """One of the keys of `WARNING_CODES`."""
        return str(getattr(self.args[0], "code", ""))


class DataWarning(GraphregWarning):
    """A table holds something that is likely a mistake."""


class GraphWarning(GraphregWarning):
    """A graph seems to lack an edge, or the data speaks against it."""


class ModelWarning(GraphregWarning):
    """A model, or the way it is used, may not give what was hoped for."""


#: The category of each warning, by its code. The reference says what each means.
WARNING_CODES: dict[str, type[GraphregWarning]] = {
    **dict.fromkeys(("cells-guarded", "default-graph", "empty-row", "few-rows", "label-copy"), DataWarning),
    **dict.fromkeys(("poor-overlap", "seen-unmatched", "unlike-training"), DataWarning),
    **dict.fromkeys(("forgotten-edge", "graph-file", "refuted"), GraphWarning),
    **dict.fromkeys(("collapsed", "costly", "layers-unwatched", "no-shift-seen", "penalty-idle"), ModelWarning),
    **dict.fromkeys(("objective-partial", "penalty-short", "violated"), ModelWarning),
}


class Notice(str):
    """The text of a warning, with its `code`. That is empty in a model that was saved before warnings had codes."""

    code: str

    def __new__(cls, text: str, code: str = "") -> Self:
        notice = super().__new__(cls, text)
        notice.code = code
        return notice


def warn(code: str, text: str, stacklevel: int = 1) -> None:
    """Raise a warning in the category of its code. `stacklevel` counts as for `warnings.warn`."""
    warnings.warn(WARNING_CODES[code](Notice(text, code)), stacklevel=stacklevel + 1)


def counted(count: int, noun: str) -> str:
    """Put a number before a noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
