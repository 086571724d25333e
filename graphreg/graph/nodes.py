"""Nodes, the roles that they play, and the kinds that their columns can be declared to be."""

import glob
import re
import unicodedata
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from zoneinfo import available_timezones

from graphreg.errors import GraphFileError, GraphregError, did_you_mean

_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u200b\u2028\u2029\u2060\ud800-\udfff\ufeff\ufffe\uffff]")
KINDS = ("number", "category", "id", "time", "tags", "text")
#: What may follow ``time:``, beside a zone. After ``text:`` comes the name of a sentence encoder.
TIME_DETAILS = ("day-first", "month-first", "clock", "duration", "row-order")


class Role(StrEnum):
    """What a node is to the user and to the system that learns from them."""

    ENVIRONMENT = "environment"
    LABEL = "label"
    FEATURE = "feature"
    NUISANCE = "nuisance"
    UNSEEN = "unseen"
    LATENT = "latent"
    SELECTION = "selection"

    @property
    def logged(self) -> bool:
        """Whether a table may hold columns for such a node."""
        return self not in (Role.LATENT, Role.SELECTION)

    @property
    def unobserved(self) -> bool:
        """Whether such a node varies out of the predictor's sight."""
        return self in (Role.LATENT, Role.UNSEEN)


# The keys that belong to one role, and what they say of it.
ROLE_KEYS = {
    "ordered": (Role.ENVIRONMENT, "is ordered", "only the environment is put in time order"),
    "drifts": (Role.LABEL, "drifts", "only the label has a base rate to drift"),
    "probability": (Role.SELECTION, "has a probability", "only a selection has a chance of logging a row"),
}
_DEFAULT_ROLES = {"e": Role.ENVIRONMENT, "y": Role.LABEL, "x_bar": Role.UNSEEN, "xbar": Role.UNSEEN, "x̄": Role.UNSEEN}


def default_role(name: str, declared: Container[Role] = ()) -> Role:
    """Return the role of a node that declares none, where other nodes declare the roles in `declared`."""
    role = _DEFAULT_ROLES.get(name, Role.FEATURE)
    return Role.FEATURE if role in (Role.ENVIRONMENT, Role.LABEL) and role in declared else role


def clean_name(name: str) -> str:
    """Give a name one spelling: composed accents, and no spaces around it."""
    return unicodedata.normalize("NFC", name).strip()


def flaw_in(name: str) -> str | None:
    """Say why a name cannot be printed or written to a file, if it cannot."""
    found = _INVISIBLE.search(name)
    return found and f"the name {name!r} holds the invisible character U+{ord(found[0]):04X}. Retype it."


def is_number(written: str) -> bool:
    """Tell a number from the name of a column."""
    return re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", written.strip()) is not None


def pattern(column: str) -> str:
    """Return what stands for exactly this column in a node. A sign that no graph file may hold becomes a wildcard."""
    return "".join(sign if sign in "\n\t" or not flaw_in(sign) else "?" for sign in glob.escape(column))


def role_named(written: str) -> Role:
    """Read a role, in any letter case."""
    try:
        return Role(written.strip().casefold())
    except ValueError:
        cause = f'unknown role "{written}".{did_you_mean(written, Role)} The roles are {", ".join(Role)}.'
        raise GraphFileError(cause) from None


@dataclass(frozen=True)
class Node:
    """One variable of a graph, or one block of them.

    Attributes
    ----------
    name : str
    role : Role
    columns : tuple of str
        Names or glob patterns of its columns. Empty means the node's own name.
    atomic : bool
        Whether the environment, if it moves the node at all, leaves no part of it alone.
    line : int or None
        Where its file declares it.
    ordered : bool
        Whether the environment's values follow one another in time.
    probability : str or None
        For a selection, the column that holds each row's chance of being logged.
    drifts : bool
        Whether the environment moves how common the label is, and nothing else about it.
    """

    name: str
    role: Role = Role.FEATURE
    columns: tuple[str, ...] = ()
    atomic: bool = False
    line: int | None = field(default=None, compare=False, repr=False)
    ordered: bool = False
    probability: str | None = None
    drifts: bool = False

    def __post_init__(self) -> None:
        columns = [self.columns] if isinstance(self.columns, str) else self.columns
        object.__setattr__(self, "name", clean_name(self.name))
        object.__setattr__(self, "role", role_named(self.role))
        object.__setattr__(self, "columns", tuple(dict.fromkeys(map(clean_name, columns))))
        object.__setattr__(self, "probability", self.probability and clean_name(str(self.probability)))
        if flaw := flaw_in(self.name):
            raise GraphFileError(flaw)

    def _recast(self, role: Role) -> "Node":
        """Return the node in another role, without what only its old one may have."""
        kept = {key: getattr(self, key) for key, (owner, *_) in ROLE_KEYS.items() if owner is role}
        return Node(self.name, role, self.columns, self.atomic, self.line, **kept)

    @property
    def patterns(self) -> tuple[str, ...]:
        """Glob patterns for the node's columns. Its own name stands for itself, even with a ``*`` in it."""
        return self.columns or (glob.escape(self.name),)


def checked_kinds(kinds: Mapping[str, str], error: Callable[[str], GraphregError]) -> dict[str, str]:
    """Give each column and kind its one spelling. What is wrong is raised as an `error`.

    >>> checked_kinds({" user": "ID", "day": "Time: day-first"}, GraphregError)
    {'user': 'id', 'day': 'time:day-first'}
    """
    if not isinstance(kinds, Mapping):
        raise error(f'kinds gives each column its kind, as in {{"user": "id"}}, and cannot be {kinds!r}.')
    checked = {}
    for written, said in kinds.items():
        kind, colon, detail = map(str.strip, str(said).partition(":"))
        column, kind = clean_name(str(written)), kind.casefold()
        if not column:
            raise error(f'the kind "{said}" is given to no column. Name one.')
        if kind not in KINDS:
            raise error(
                f'the column "{column}" has the unknown kind "{said}".{did_you_mean(kind, KINDS)} '
                f"The kinds are {', '.join(KINDS)}."
            )
        if colon and not _is_detail(kind, detail):
            raise error(
                f'the column "{column}" has the unknown kind "{said}". After time: comes one of '
                f"{', '.join(TIME_DETAILS)}, or a zone such as UTC, +01:00 or Europe/Oslo; after id: comes exact; and "
                "after text: the name or the folder of a sentence encoder."
            )
        checked[column] = kind + colon + detail
    return checked


def _is_detail(kind: str, detail: str) -> bool:
    if kind != "time":
        return (kind, detail) == ("id", "exact") or (kind == "text" and bool(detail))
    offset = re.fullmatch(r"[+-](0\d|1[0-4]):[0-5]\d", detail)
    return detail in (*TIME_DETAILS, "UTC") or bool(offset) or ("/" in detail and detail in available_timezones())
