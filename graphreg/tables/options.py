"""The few choices that settle what a table alone leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from graphreg.errors import DataError
from graphreg.graph.kinds import checked_kinds


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table.

    Attributes
    ----------
    encoding : str
        The text encoding of a CSV file.
    decimal : {".", ","} or None
        The decimal mark. Once it is given, the other mark may group thousands.
    missing : tuple of str
        Further spellings of a missing cell, such as ``"unknown"`` or ``"-999"``.
    categorical : tuple of str
        Names or patterns of the columns whose cells are categories, taken exactly as they are written.
    kinds : mapping
        The kind of some feature columns, by name or pattern: "number", "category", "id", "time", "tags" or "text".
        It overrules the graph's.
    """

    encoding: str = "utf-8"
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    kinds: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f'the decimal mark is "." or ",", not {self.decimal!r}.')
        object.__setattr__(self, "kinds", checked_kinds(self.kinds, DataError))
        for name in ("missing", "categorical"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(map(str, given)))
