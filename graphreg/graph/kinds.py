"""The kinds that a column can be declared to be."""

from collections.abc import Callable, Mapping

from graphreg.errors import GraphregError, did_you_mean
from graphreg.graph.nodes import clean_name

KINDS = ("number", "category", "id", "time", "tags", "text")


def checked_kinds(kinds: Mapping[str, str], error: Callable[[str], GraphregError]) -> dict[str, str]:
    """Give each column and kind its one spelling. What is wrong is raised as an `error`.

    >>> checked_kinds({" user": "ID"}, GraphregError)
    {'user': 'id'}
    """
    if not isinstance(kinds, Mapping):
        raise error(f'kinds gives each column its kind, as in {{"user": "id"}}, and cannot be {kinds!r}.')
    checked = {}
    for written, said in kinds.items():
        column, kind = clean_name(str(written)), str(said).strip().casefold()
        if not column:
            raise error(f'the kind "{said}" is given to no column. Name one.')
        if kind not in KINDS:
            raise error(
                f'the column "{column}" has the unknown kind "{said}".{did_you_mean(kind, KINDS)} '
                f"The kinds are {', '.join(KINDS)}."
            )
        checked[column] = kind
    return checked
