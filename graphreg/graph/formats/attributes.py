"""What the attributes of nodes and edges mean, in the formats that attach free keys to them."""

import csv
import re
from collections.abc import Mapping, Sized
from difflib import get_close_matches
from functools import lru_cache
from io import StringIO

from graphreg.graph import CausalGraph, Node, Role
from graphreg.graph.formats.draft import FLAG_KEYS, Draft, NodeDraft, stated
from graphreg.graph.nodes import is_number
from graphreg.graph.unsure import OPTIONS

_ROLE_FLAGS = {role.value: role for role in Role} | {
    "outcome": Role.LABEL,
    "selected": Role.SELECTION,
    "unobserved": Role.LATENT,
}
_OUR_KEYS = ("role", "columns", "atomic", "observed", *(key for key in _ROLE_FLAGS if key != "label"))
_IGNORED_FLAGS = ("exposure", "adjusted", "source")  # dagitty's marks for effect estimation
_DAGITTY_LETTERS = {"e": "exposure", "o": "outcome", "a": "adjusted", "s": "selected", "l": "latent", "u": "latent"}
_PYTHON_TEXT = r"""(?:'[^'\\]*'|"[^"\\]*")"""
_PYTHON_LIST = rf"\[{_PYTHON_TEXT}(?:, {_PYTHON_TEXT})*\]"  # how networkx and igraph write a list into DOT
MARK_KEYS = ("dir", "arrowtail", "arrowhead", "style", "color", "type", "maybe")
DIRECTIONS = ("forward", "back", "both", "none")
#: How Graphviz is told to draw each arrow.
ARROW_MARKS: dict[str, dict[str, str]] = {
    "->": {},
    "<->": {"dir": "both", "style": "dashed"},
    "--": {"dir": "none"},
    "o->": {"dir": "both", "arrowtail": "odot"},
    "o-o": {"dir": "both", "arrowtail": "odot", "arrowhead": "odot"},
}
_POINTED = re.compile(r"(none|tee)*(o?[lr]?(normal|vee|curve)|(half)?open|empty)+(none)*")  # a tee marks a cut


@lru_cache(maxsize=1024)
def _near_miss(key: str, cutoff: float) -> list[str]:
    # Other tools write "order" and "border", so only a slip of one letter counts as one of the later keys.
    later = ["ordered", "drifts", "probability"]
    return get_close_matches(key, _OUR_KEYS, n=1, cutoff=cutoff) or get_close_matches(key, later, cutoff=0.9)


def apply_attribute(draft: Draft, node: NodeDraft, written: str, value: str | None, line: int | None) -> None:
    """Give a node one attribute; `value` is None for a bare one. Layout attributes mean nothing."""
    key = written.casefold()
    if value is None:
        key = _DAGITTY_LETTERS.get(key, key)
    draft.spend(written + (value or ""), line)
    if key == "kinds" and "=" in (value or ""):
        raise draft.error('kinds belongs to the graph, not to a node. Write kinds="..." on a line of its own.', line)
    if key in ("role", "columns", "probability") and value is None:
        raise draft.error(f"{key} needs a value, as in {key}=...", line)
    said = "true" if value is None else value
    if key == "role":
        node.role, node.line = draft.role(said, line), line
    elif key == "columns":
        draft.columns(node, _split_columns(said, draft, line), line)
    elif key == "probability":
        if not is_number(said):  # a number is another tool's note on the node
            draft.probability(node, said, line)
    elif key in FLAG_KEYS:
        setattr(node, key, draft.flag(key, said, line))
        node.line = line
    elif key == "observed":
        node.role = node.role if draft.flag(key, said, line) else node.role or Role.LATENT
    elif key in _ROLE_FLAGS and (key != "label" or value is None):
        if draft.flag(key, said, line):
            node.role, node.line = _ROLE_FLAGS[key], line
        elif node.role is _ROLE_FLAGS[key]:
            node.role = None
    elif near := _near_miss(key, 0.75):
        raise draft.error(f'unknown attribute "{written}". Did you mean "{near[0]}"?', line)
    elif value is None and key not in _IGNORED_FLAGS:
        raise draft.error(
            f'unknown attribute "{written}". Write {", ".join(FLAG_KEYS)}, or a role: {", ".join(Role)}.', line
        )


def apply_setting(draft: Draft, written: str, value: str | None, line: int | None) -> None:
    """Give the graph itself one attribute. Only ``kinds="user=id, day=time"`` and ``equivalence_class`` count."""
    refuse_misplaced(draft, written, "the graph", line)
    if written == "equivalence_class":
        draft.equivalence_class = draft.flag(written, value or "", line)
    for entry in _split_columns(value or "", draft, line) if written.casefold() == "kinds" else ():
        column, _, kind = entry.rpartition("=")
        if not column:
            raise draft.error(f'"{entry}" needs a column and its kind. Write kinds="user=id, day=time".', line)
        draft.kind(column, kind, line)


def graph_attributes(graph: CausalGraph) -> dict[str, str]:
    """Return what a file must say of the graph itself."""
    kinds = [f"{column}={kind}" for column, kind in graph.kinds.items()]
    return ({"kinds": join_columns(kinds)} if kinds else {}) | (
        {"equivalence_class": "true"} if graph.equivalence_class else {}
    )


def refuse_misplaced(draft: Draft, written: str, owner: str, line: int | None) -> None:
    """Refuse a node's attribute on an edge or a graph, where it would silently do nothing."""
    draft.spend(written, line)
    if _near_miss(written.casefold(), 0.8) not in ([], ["probability"]):  # other tools give edges a probability
        raise draft.error(f'"{written}" belongs to a node, not to {owner}. Move it to that node\'s own entry.', line)


def _split_columns(text: str, draft: Draft, line: int | None) -> list[str]:
    if re.fullmatch(_PYTHON_LIST, text):
        return [quoted[1:-1] for quoted in re.findall(_PYTHON_TEXT, text)]
    try:
        return [column for row in csv.reader(StringIO(text), skipinitialspace=True) for column in row if column.strip()]
    except csv.Error as error:
        raise draft.error(f'the columns cannot be read: {error}. Write columns="a, b".', line) from None


def join_columns(columns: list[str]) -> str:
    """Write columns as one value. A name that holds a comma is quoted as in CSV."""
    text = StringIO()
    mistakable = re.fullmatch(_PYTHON_LIST, ",".join(columns))
    csv.writer(text, quoting=csv.QUOTE_ALL if mistakable else csv.QUOTE_MINIMAL).writerow(columns)
    joined = text.getvalue().removesuffix("\r\n")
    # Quotes around the whole value could not be told from those that pydot leaves there.
    return joined + ("," if len(columns) == 1 and joined.startswith('"') else "")


def node_attributes(node: Node, environments: Sized) -> dict[str, str]:
    """Return what a file must say of a node, with each value as one text."""
    return {
        key: join_columns(value) if isinstance(value, list) else value if isinstance(value, str) else "true"
        for key, value in stated(node, environments).items()
    }


def invisible(marks: Mapping[str, str]) -> bool:
    """Say whether a node or an edge is there for the layout alone."""
    return re.search(r"\binvis(ible)?\b", marks.get("style", "")) is not None


def drawn_arrow(draft: Draft, written: str, marks: Mapping[str, str], line: int | None) -> str | None:
    """Return the arrow that `marks` make of a `written` one, or None if nothing is drawn.

    >>> drawn_arrow(Draft(None), "->", {"dir": "both", "arrowhead": "none"}, None)
    '<-'
    """
    if invisible(marks) or marks.get("color") in ("invis", "transparent"):
        return None
    direction = marks.get("dir", "").strip().casefold()
    if len(OPTIONS[written]) > 1 or direction == "none":
        return "--" if direction == "none" else written
    if written == "<->" or marks.get("type") == "bidirected":  # pgmpy's ADMG
        direction = "both"
    shown = {"arrowtail": direction in ("back", "both"), "arrowhead": direction != "back"}
    shapes = {end: marks.get(end) or "normal" for end in shown if shown[end]}
    shapes = {end: shape for end, shape in shapes.items() if shape.replace("none", "")}
    if not shapes:
        return "--"
    if circles := [end for end, shape in shapes.items() if "odot" in shape]:
        if len(shapes) == 1:
            cause = "an edge has a circle and a bare end, which allows for a selection that the graph does not name."
            raise draft.error(f"{cause} Write a -> b for a cause, or add a selection node.", line)
        return "o-o" if circles[1:] else "o->" if (written == "<-") != ("arrowtail" in circles) else "<-o"
    if len(shapes) == 1:
        return "->" if (written == "<-") == ("arrowtail" in shapes) else "<-"
    for end, shape in shapes.items():
        if not _POINTED.fullmatch(shape):
            cause = f'an edge is marked at both ends, and its {end} "{shape[:40]}" is no arrow.'
            raise draft.error(f"{cause} Write {end}=none for a cause, or normal for a hidden common cause.", line)
    return "<->"


def yed_marks(source: str | None, target: str | None) -> dict[str, str]:
    """Translate the shapes that yEd puts on the two ends of an edge."""
    known = {None: "none", "none": "none", "transparent_circle": "odot"}
    known |= dict.fromkeys(["standard", "delta", "white_delta", "plain", "short", "concave", "convex"], "normal")
    return {"dir": "both", "arrowtail": known.get(source, str(source)), "arrowhead": known.get(target, str(target))}
