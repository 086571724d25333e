"""The few choices that settle what a table alone leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from graphreg.errors import DataError
from graphreg.graph.nodes import checked_kinds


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
    sheet : str or None
        The sheet of a workbook that has several like ones.
    """

    encoding: str = "utf-8"
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    kinds: Mapping[str, str] = field(default_factory=dict, hash=False)
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f'the decimal mark is "." or ",", not {self.decimal!r}.')
        object.__setattr__(self, "kinds", checked_kinds(self.kinds, DataError))
        for name in ("missing", "categorical"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(map(str, given)))


@dataclass(frozen=True)
class Conventions:
    """What a model remembers of how its table was read.

    Attributes
    ----------
    missing : tuple of str
    decimal : {".", ",", ""} or None
        Empty for a point with no groups of thousands. None where an older model did not record it.
    """

    missing: tuple[str, ...] = ()
    decimal: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Describe them in plain JSON."""
        return {"missing": list(self.missing), "decimal": self.decimal}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Conventions":
        """Undo `to_dict`."""
        return cls(tuple(saved.get("missing", ())), saved.get("decimal"))
