"""The few choices that settle what a table alone leaves open."""

from dataclasses import dataclass

from graphreg.errors import DataError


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
    """

    encoding: str = "utf-8"
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f'the decimal mark is "." or ",", not {self.decimal!r}.')
        for field in ("missing", "categorical"):
            given = getattr(self, field)
            object.__setattr__(self, field, (given,) if isinstance(given, str) else tuple(map(str, given)))
