"""The graphviz package writes DOT, and the Graphviz in pygraphviz's wheel lays it out and renders it."""

import html
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import graphviz

from graphreg.graph.formats.dot_syntax import quote
from graphreg.render.drawing.fonts import FONTS, bundled_fonts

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


class Digraph(graphviz.Digraph):
    """A graph whose names are taken whole: a colon names no port, and ``<b>`` is no markup."""

    _quote = _quote_edge = staticmethod(quote)


def spell(attributes: Attributes) -> dict[str, str]:
    """Return attributes as graphviz takes them. Only a `Markup` is read as more than text."""

    def spelt(value: str | float) -> str:
        if isinstance(value, str):
            return f"<{value}>" if isinstance(value, Markup) else graphviz.escape(value)
        return f"{round(value, 5):.10g}"

    return {key: spelt(value) for key, value in attributes.items()}


def blank(attributes: Attributes, name: str = "picture") -> Digraph:
    """Return an empty graph, with the defaults that measuring and rendering must share."""
    nodes = {"fontname": FONTS, "fontsize": "11", "fontcolor": INK, "label": ""}
    return Digraph(printable(name), graph_attr=spell({"fontname": FONTS, **attributes}), node_attr=nodes)


@cache
def _pygraphviz() -> Any:
    import pygraphviz

    with bundled_fonts():
        pygraphviz.AGraph().from_string("digraph { a }").layout("dot")
    return pygraphviz


def parsed(text: str) -> Any:
    """Return DOT text as a ``pygraphviz.AGraph``."""
    return _pygraphviz().AGraph().from_string(text)


def measure(nodes: Iterable[Attributes]) -> list[tuple[float, float]]:
    """Return the width and height, in points, that each of these nodes needs."""
    digraph = blank({})
    for number, attributes in enumerate(nodes):
        digraph.node(f"n{number}", **spell(attributes))
    graph = parsed(digraph.source)
    graph.layout("dot")
    inches = ((node.attr["width"], node.attr["height"]) for node in graph.nodes())  # in the order of their making
    return [(float(width) * POINTS_PER_INCH, float(height) * POINTS_PER_INCH) for width, height in inches]
