"""The words of a picture: titles, the objective with its reasons, and the legend."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from graphreg.graph import GraphPath, Role
from graphreg.graph.paths import display_name
from graphreg.objective import Objective, Reason
from graphreg.objective.notation import Notation
from graphreg.objective.objective import by_action
from graphreg.render.drawing.engine import INK, escape
from graphreg.render.drawing.panels import Panel
from graphreg.render.drawing.picture import Block, Curve, box, centred, flow, row, text
from graphreg.render.drawing.style import (
    ACCENT,
    ACTION_INK,
    MUTED,
    Emphasis,
    column_lines,
    edge_look,
    italic,
    outline,
    table,
)

_MOST_REASONS = 8
_MOST_TERMS = 6


def listed(names: Sequence[str], room: int = 36) -> str:
    """Join names, counting those that do not fit into about `room` characters. The first always stands."""
    shown = [display_name(name) for name in names]
    for count in range(1, len(shown) - 1):
        if len(", ".join(shown[: count + 1])) > room:
            return f"{', '.join(shown[:count])} and {len(shown) - count} more"
    return ", ".join(shown)


def told(path: GraphPath) -> str:
    """Spell a path for a reader."""
    return str(GraphPath(tuple(map(display_name, path.nodes)), path.arrows))


_ARROWS = {
    "<->": "hidden common cause",
    "--": "either way",
    "o->": "cause, or hidden cause",
    "o-o": "either way, or hidden cause",
}
_SUB = '<sub><font point-size="9">{}</font></sub>'.format
_SIGMA = f'<font color="{INK}">Σ</font>'  # a span of its own stays beside its subscript in a viewer's narrower font
_SUMS = "λ · {totals}" + _SIGMA + _SUB("{k}")
_PICTURED = Notation(
    names=lambda names: escape(listed(names)),
    numbered_encoder="φ" + _SUB("{number}") + "({features})",
    intercept=" + b" + _SUB("{names}"),
    total=_SIGMA + _SUB("{name}") + " ",
    penalty=_SUMS + " MMD²({encoder} in k, {encoder} elsewhere{given})",
)
_BRIEF = replace(_PICTURED, penalty=_SUMS + " MMD²(φ in k, φ elsewhere{given})")


def _words(words: str, columns: int = 96, *, colour: str = INK, size: float = 10) -> str:
    lines = "<br/>".join(map(escape, textwrap.wrap(words, columns, break_on_hyphens=False) or [" "]))
    return f'<font point-size="{size}" color="{colour}">{lines}</font>'


def note(words: str, columns: int = 96, *, colour: str = MUTED) -> Block:
    """Return a small paragraph."""
    return text(table([[_words(words, columns, colour=colour)]], padding=2))


def heading(title: str, subtitle: str, size: float = 15) -> Block:
    """Return a title, with a quiet line under it."""
    rows = [[f"<b>{_words(title, 48, size=size)}</b>"], [_words(subtitle, 96 if size > 12 else 64, colour=MUTED)]]
    return text(table(rows if subtitle else rows[:1], padding=2))


def summary(objective: Objective) -> str:
    """Say in a few words what kind of user and penalty this is."""
    kinds = {(): "marginal penalty", (objective.label,): "label-conditional penalty"}
    penalties = [kinds.get(constraint.given, "conditional penalty") for constraint in objective.constraints]
    verdict = {
        "enforce": penalties[0] if len(penalties) == 1 else f"{len(penalties)} penalties",
        "none_needed": "no penalty needed",
        "none_valid": "no valid penalty",
        "no_signal": "nothing to train",
    }
    return " · ".join(
        filter(None, [objective.user_class, verdict[objective.status], ("rows weighed" if objective.exposure else "")])
    )


def formula(objective: Objective, columns: int = 96) -> Block:
    """Return what to minimize, or why there is no such thing."""
    if objective.status == "none_valid":
        cause = f"No penalty is valid for {listed(objective.culprits)}. graphreg derive lists what would mend that."
        return note(cause, columns, colour=INK)
    if objective.status == "no_signal":
        return note(f"No feature keeps a lasting tie to {objective.label}.", columns, colour=INK)
    fits = len(objective.formula()) <= columns
    terms = (_PICTURED if fits or len(objective.constraints) > 1 else _BRIEF).terms(objective)
    if len(terms) > _MOST_TERMS + 1:
        terms[_MOST_TERMS:] = [f"{len(terms) - _MOST_TERMS} more penalties"]
    lines = [" + ".join(terms)] if fits else [terms[0], *(f"+ {term}" for term in terms[1:])]
    lines[0] = f'<font color="{MUTED}">minimize  </font>{lines[0]}'
    return text(table([[line] for line in lines], padding=2))


def reasons(objective: Objective, only: Reason | None = None, columns: int = 68) -> list[Block]:
    """Return why each node is kept, penalized or dropped, unless there are too many to read under a picture."""
    shown = [only] if only else by_action(objective)
    if len(shown) > _MOST_REASONS:
        counts = f"Keep {len(objective.keep)}, penalize {len(objective.penalize)}, drop {len(objective.drop)}."
        return [note(f"{counts} For the reasons, run graphreg derive, or draw with --why NODE.")]
    rows = [
        [
            _words(reason.action, colour=ACTION_INK[reason.action]),
            _words(display_name(reason.node), 28),
            _words(reason.text, columns, colour=MUTED),
            _words(told(reason.path) if reason.path.arrows else "", 44, colour=ACCENT if only else INK),
        ]
        for reason in shown
    ]
    return [text(table(rows, padding=2, gutter=14))] if rows else []


def legend(panels: Sequence[Panel], width: float, strong: str = "") -> Block:
    """Return a key to the marks that these panels use. `strong` says what a bold edge means."""
    roles = {node.role for panel in panels for node in panel.nodes.values()}
    actions = {action for panel in panels for action in panel.actions.values()}
    edges = {link for panel in panels for link in panel.links}
    emphases = {emphasis for panel in panels for emphasis in panel.links.values()}
    keys = [(_swatch(role), role.value) for role in Role if role in roles]
    keys += [(box(20, 13, outline(Role.FEATURE, action)), action) for action in ACTION_INK if action in actions]
    if any(column_lines(node) for panel in panels for node in panel.nodes.values()):
        keys.append((text(italic("abc")), "column"))
    keys += [(_arrow(arrow), words) for arrow, words in _ARROWS.items() if any(link.arrow == arrow for link in edges)]
    if any(link.maybe for link in edges):
        keys.append((_arrow("->", maybe=True), "may be absent"))
    if "strong" in emphases:
        keys.append((_arrow("->", "strong"), strong))
    if "cut" in emphases:
        keys.append((_arrow("->", "cut"), "cut by the weights"))
    if "partial" in emphases:
        keys.append((_arrow("->", "partial"), "held by some of its users"))
    return flow([row([mark, text(_words(words, colour=MUTED, size=9))], 6) for mark, words in keys], width, 14, 8)


def _swatch(role: Role) -> Block:
    if role is Role.LABEL:  # its outer ring lies beyond its size
        return centred(box(12, 6, outline(role)), 20)
    return box(20, 13, outline(role))


def _arrow(arrow: str, emphasis: Emphasis = "plain", maybe: bool = False) -> Block:
    start, end, tips = {"->": (0, 18, {"e": 27 + 6j}), "--": (0, 27, {})}.get(arrow, (8, 28, {"s": 6j, "e": 36 + 6j}))
    points = tuple(complex(x, 6) for x in (start, start, end, end))
    return Block(tips.get("e", end).real, 12, curves=(Curve(points, tips, edge_look(arrow, maybe, emphasis)),))
