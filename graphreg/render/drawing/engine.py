"""The graphviz package writes DOT, and the Graphviz in pygraphviz's wheel lays it out, with fonts that it is given."""

import html
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import graphviz

from graphreg.graph.formats.dot_graph import quote

# Text is measured in DejaVu, the widest of these, so an SVG's labels fit whichever one its viewer has.
FONTS = "DejaVu Sans,Verdana,Helvetica,Arial,sans-serif"
_CONFIGURATION = """<fontconfig>
  <dir>{bundled}</dir>
  <dir>/usr/share/fonts</dir> <dir>/usr/local/share/fonts</dir> <dir prefix="xdg">fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
  <match target="pattern"><edit name="hinting" mode="assign"><bool>false</bool></edit></match>
</fontconfig>"""
Attributes = Mapping[str, str | float]

INK = "#1f2933"
POINTS_PER_INCH = 72
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@contextmanager
def bundled_fonts() -> Iterator[None]:
    """Point fontconfig, which starts within this block, at matplotlib's DejaVu as well as the machine's fonts.

    Standard error is muted meanwhile: the wheel's fontconfig complains of the samples that newer systems carry.
    """
    matplotlib = find_spec("matplotlib")
    assert matplotlib is not None and matplotlib.origin is not None, "matplotlib is a dependency"
    bundled = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf"
    own = "FONTCONFIG_FILE" not in os.environ
    with tempfile.TemporaryDirectory() as folder, Path(os.devnull).open("wb") as nowhere:
        file = Path(folder, "fonts.conf")
        file.write_text(_CONFIGURATION.format(bundled=html.escape(str(bundled))), encoding="utf-8")
        os.environ.setdefault("FONTCONFIG_FILE", str(file))
        standard_error = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
            if own:
                del os.environ["FONTCONFIG_FILE"]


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
