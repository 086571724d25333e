"""The kinds that a column can be declared to be."""

from collections.abc import Callable, Mapping

from graphreg.errors import GraphregError, did_you_mean
from graphreg.graph.nodes import clean_name

KINDS = ("number", "category", "id", "time", "tags", "text")
#: What may follow ``time:``, where the cells leave it open. After ``text:`` comes the name of a sentence encoder.
TIME_DETAILS = ("day-first", "month-first", "clock", "duration")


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
        if colon and not (detail in TIME_DETAILS if kind == "time" else kind == "text" and detail):
            raise error(
                f'the column "{column}" has the unknown kind "{said}". Only two kinds take a colon: time, before one '
                f"of {', '.join(TIME_DETAILS)}; and text, before the name or the folder of a sentence encoder."
            )
        checked[column] = kind + colon + detail
    return checked
