"""What an edge's attributes say of its direction. It is the direction in which Graphviz would draw it."""

import re
from collections.abc import Mapping

from graphreg.graph.formats.draft import UNDIRECTED, Draft

MARK_KEYS = ("dir", "arrowtail", "arrowhead", "style", "color", "type")
DIRECTIONS = ("forward", "back", "both", "none")
_POINTED = re.compile(r"(none)*(o?[lr]?(normal|vee|curve)|(half)?open|empty)+(none)*")
_CIRCLE = (
    "an edge ends in a circle, which leaves its direction open. "
    "Write a -> b for a cause, or a <-> b for a hidden common cause."
)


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
    if written == "--" or direction == "none":
        raise draft.error(UNDIRECTED, line)
    if written == "<->" or marks.get("type") == "bidirected":  # pgmpy's ADMG
        direction = "both"
    shown = {"arrowtail": direction in ("back", "both"), "arrowhead": direction != "back"}
    shapes = {end: marks.get(end) or "normal" for end in shown if shown[end]}
    shapes = {end: shape for end, shape in shapes.items() if shape.replace("none", "")}
    if not shapes:
        raise draft.error(UNDIRECTED, line)
    if any("odot" in shape for shape in shapes.values()):
        raise draft.error(_CIRCLE, line)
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
