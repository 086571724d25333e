"""Graphviz, as pygraphviz's wheel carries it, and the spelling of text for it."""

import html
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from graphreg.drawing.fonts import FONTS, bundled_fonts
from graphreg.formats.dot_graph import quote

Attributes = Mapping[str, str | float]

INK = "#1f2933"
POINTS_PER_INCH = 72
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Markup(str):
    """One of Graphviz's HTML-like labels, in which all text is already escaped."""


def printable(text: str) -> str:
    """Replace the characters that XML cannot hold."""
    return _UNPRINTABLE.sub("\ufffd", text)


def escape(text: str) -> str:
    r"""Spell text for a `Markup`. Graphviz expands escapes such as ``\N`` there too, and stumbles on a lone ``]``."""
    return html.escape(printable(text).replace("\\", "\\\\")).replace("]", "&#93;")


def statement(subject: str, attributes: Attributes) -> str:
    """Write one statement of DOT."""

    def spell(value: str | float) -> str:
        if isinstance(value, str):
            return f"<{value}>" if isinstance(value, Markup) else quote(value)
        return f"{round(value, 5):.10g}"

    return f"{subject} [{', '.join(f'{key}={spell(value)}' for key, value in attributes.items())}]"


def source(attributes: Attributes, statements: Iterable[str], name: str = "picture") -> str:
    """Write a whole graph, with the defaults that measuring and rendering must share."""
    defaults = [
        statement("graph", {"fontname": FONTS, **attributes}),
        statement("node", {"fontname": FONTS, "fontsize": 11, "fontcolor": INK, "label": ""}),
    ]
    return "\n  ".join([f"digraph {quote(printable(name))} {{", *defaults, *statements]) + "\n}\n"


@cache
def _pygraphviz() -> Any:
    import pygraphviz

    with bundled_fonts():
        pygraphviz.AGraph().from_string("digraph { a }").layout("dot")
    return pygraphviz


def parsed(text: str) -> Any:
    """Return DOT text as a ``pygraphviz.AGraph``."""
    return _pygraphviz().AGraph().from_string(text)


def size_of(node: Any) -> tuple[float, float]:
    """Return the width and height, in points, of a node that has been laid out."""
    return float(node.attr["width"]) * POINTS_PER_INCH, float(node.attr["height"]) * POINTS_PER_INCH


def measure(nodes: Iterable[Attributes]) -> list[tuple[float, float]]:
    """Return the size that each of these nodes needs."""
    statements = [statement(f"n{number}", attributes) for number, attributes in enumerate(nodes)]
    graph = parsed(source({}, statements))
    graph.layout("dot")
    return [size_of(graph.get_node(f"n{number}")) for number in range(len(statements))]
