"""What a node's attributes mean, in the formats that attach free keys to nodes."""

import csv
from difflib import get_close_matches
from io import StringIO

from graphreg.formats.draft import Draft, NodeDraft
from graphreg.graph import Role

_ROLE_FLAGS = {role.value: role for role in Role} | {
    "outcome": Role.LABEL,
    "selected": Role.SELECTION,
    "unobserved": Role.LATENT,
}
_OUR_KEYS = ("role", "columns", "atomic", "observed", *(key for key in _ROLE_FLAGS if key != "label"))
_IGNORED_FLAGS = ("exposure", "adjusted", "source", "target")  # dagitty's marks for effect estimation


def apply_attribute(draft: Draft, node: NodeDraft, written: str, value: str | None, line: int | None) -> None:
    """Give a node one attribute; `value` is None for a bare one. Layout attributes mean nothing."""
    key = written.casefold()
    if key in ("role", "columns") and value is None:
        raise draft.error(f"{key} needs a value, as in {key}=...", line)
    said = "true" if value is None else value
    if key == "role":
        node.role, node.line = draft.role(said, line), line
    elif key == "columns":
        draft.columns(node, _split_columns(said, draft, line), line)
    elif key == "atomic":
        node.atomic = draft.flag(key, said, line)
    elif key == "observed":
        node.role = node.role if draft.flag(key, said, line) else node.role or Role.LATENT
    elif key in _ROLE_FLAGS and (key != "label" or value is None):
        if draft.flag(key, said, line):
            node.role, node.line = _ROLE_FLAGS[key], line
        elif node.role is _ROLE_FLAGS[key]:
            node.role = None
    elif near := get_close_matches(key, _OUR_KEYS, n=1, cutoff=0.75):
        raise draft.error(f'unknown attribute "{written}". Did you mean "{near[0]}"?', line)
    elif value is None and key not in _IGNORED_FLAGS:
        raise draft.error(f'unknown attribute "{written}". Write atomic, or a role: {", ".join(Role)}.', line)


def refuse_misplaced(draft: Draft, written: str, owner: str, line: int | None) -> None:
    """Refuse a node's attribute on an edge or a graph, where it would silently do nothing."""
    if get_close_matches(written.casefold(), _OUR_KEYS, n=1, cutoff=0.8):
        raise draft.error(
            f'"{written}" belongs to a node, not to {owner}. Write it on its own: x [{written}=...]', line
        )


def _split_columns(text: str, draft: Draft, line: int | None) -> list[str]:
    try:
        return [column for row in csv.reader(StringIO(text), skipinitialspace=True) for column in row if column.strip()]
    except csv.Error as error:
        raise draft.error(f'the columns cannot be read: {error}. Write columns="a, b".', line) from None


def join_columns(columns: list[str]) -> str:
    """Write columns as one value. A name that holds a comma is quoted as in CSV."""
    text = StringIO()
    csv.writer(text).writerow(columns)
    return text.getvalue().removesuffix("\r\n")
