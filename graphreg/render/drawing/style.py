"""How things look. Roles differ by shape, and actions by a word and an outline as well as by colour.

The colours are Okabe and Ito's blue, orange, green and reddish purple, which stay apart under colour blindness.
"""

import textwrap
from typing import Literal

from graphreg.graph import Node, Role
from graphreg.graph.formats.attributes import ARROW_MARKS
from graphreg.graph.paths import display_name
from graphreg.objective.parts import Action
from graphreg.render.drawing.engine import INK, Attributes, Markup, escape

Emphasis = Literal["plain", "strong", "faint", "partial", "cut"]

MUTED, RULE, ACCENT = "#616e7c", "#d5dae0", "#a8447e"
ACTION_INK: dict[Action, str] = {"keep": "#005a8d", "penalize": "#8a5700", "drop": MUTED, "cut": "#00694d"}
_FAINT = "#b4bcc6"
_COLUMN_LINES, _COLUMN_WIDTH = 4, 28  # with more lines or characters, a node dwarfs the edges around it

ROLE_LOOKS: dict[Role, Attributes] = {
    Role.ENVIRONMENT: {"shape": "hexagon", "style": "filled", "fillcolor": "#3e4c59", "fontcolor": "#ffffff"},
    Role.LABEL: {"shape": "oval", "style": "filled", "peripheries": 2},
    Role.FEATURE: {"shape": "box", "style": "rounded,filled"},
    Role.NUISANCE: {"shape": "octagon", "style": "filled"},
    Role.UNSEEN: {"shape": "cylinder", "style": "filled"},
    Role.LATENT: {"shape": "ellipse", "style": "dashed,filled", "color": MUTED, "fontcolor": MUTED},
    Role.SELECTION: {"shape": "invtrapezium", "style": "filled"},
}
ACTION_LOOKS: dict[Action, Attributes] = {
    "keep": {"fillcolor": "#d9ecf8", "color": "#0072b2", "penwidth": 1.3},
    "penalize": {"fillcolor": "#fdeecb", "color": "#e69f00", "penwidth": 2.6},
    "drop": {"fillcolor": "#f0f2f4", "color": "#9aa5b1", "penwidth": 0.8, "fontcolor": MUTED},
    "cut": {"fillcolor": "#d6f2e9", "color": "#009e73", "penwidth": 1.9},
}
_EDGE_LOOKS: dict[Emphasis, Attributes] = {
    "plain": {"color": "#52606d", "penwidth": 1.1},
    "strong": {"color": ACCENT, "penwidth": 2.6},
    "faint": {"color": _FAINT, "penwidth": 0.9},
    "partial": {"color": MUTED, "penwidth": 1.3, "style": "dotted"},
    "cut": {"color": "#009e73", "penwidth": 1.1, "arrowhead": "teenormal", "arrowtail": "teenormal"},
}


def outline(role: Role, action: Action | None = None) -> Attributes:
    """Return the shape and colours of a node."""
    plain: Attributes = {"fillcolor": "#ffffff", "color": "#3e4c59", "penwidth": 1.1, "fontcolor": INK}
    return {**plain, **ROLE_LOOKS[role], **(ACTION_LOOKS[action] if action else {})}


def node_look(node: Node, action: Action | None, emphasis: Emphasis) -> Attributes:
    """Return the outline of a node with its label: its name, what the objective does with it, and its columns."""
    look = dict(outline(node.role, action))
    if emphasis == "faint":
        look |= {"fillcolor": "#ffffff", "color": _FAINT, "fontcolor": "#7b8794", "penwidth": 0.9}
    elif emphasis == "strong":
        look |= {"color": ACCENT, "penwidth": 2.6}
    name = display_name(node.name)
    lines = [f'<font point-size="{16 if len(name) < 3 else 12}">{escape(line)}</font>' for line in _wrapped(name)]
    marks = [
        action,
        ("atomic" if node.atomic else ""),
        ("drifts" if node.drifts else ""),
        node.probability and "weighed",
    ]
    if notes := " · ".join(filter(None, marks)):
        ink = ACTION_INK[action] if action and emphasis != "faint" else look["fontcolor"]
        lines.append(f'<font point-size="8" color="{ink}">{notes}</font>')
    lines += map(italic, column_lines(node))
    margin = "0.12,0.05" if node.role in (Role.FEATURE, Role.UNSEEN) else "0.03,0.02"
    return {**look, "label": Markup(table([[line] for line in lines], align="center")), "margin": margin}


def edge_look(arrow: str, maybe: bool, emphasis: Emphasis) -> Attributes:
    """Return the stroke of an edge. Confounding is dashed, an open end is a circle, and a `maybe` is dotted."""
    look = {"arrowsize": 0.6 if emphasis == "strong" else 0.75, **ARROW_MARKS[arrow], **_EDGE_LOOKS[emphasis]}
    return look | ({"style": "dotted", "maybe": "true"} if maybe else {})


def table(rows: list[list[str]], *, align: str = "left", padding: int = 0, gutter: int = 0) -> str:
    """Set cells of markup in a table, with `gutter` points between its columns."""
    cell = f'<td align="{align}" balign="{align}" valign="top">{{}}</td>'.format
    between = f'<td width="{gutter}"></td>'
    body = "".join(f"<tr>{between.join(map(cell, row))}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>'


def italic(words: str) -> str:
    """Set text as a node's columns are set."""
    return f'<font point-size="8"><i>{escape(words)}</i></font>'


def column_lines(node: Node) -> list[str]:
    """Give each column a line, unless the node's name says it all, and count those that have no room."""
    columns = () if node.columns == (node.name,) else node.columns
    shown = columns if len(columns) <= _COLUMN_LINES else columns[: _COLUMN_LINES - 1]
    lines = [" ".join(column.split()) for column in shown]
    lines = [line if len(line) <= _COLUMN_WIDTH else f"{line[: _COLUMN_WIDTH - 1]}…" for line in lines]
    return lines + ([f"and {len(columns) - len(shown)} more"] if shown != columns else [])


def _wrapped(name: str) -> list[str]:
    return textwrap.wrap(name, 24) if len(name) > 28 else [name]
