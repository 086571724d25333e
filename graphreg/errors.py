"""The exceptions that graphreg raises. Each message gives the place, the cause and the mend."""

from collections.abc import Iterable
from difflib import get_close_matches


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
