"""A finished picture, and the files that it can become."""

import re
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from graphreg.errors import GraphregError
from graphreg.files import StrPath, replacing
from graphreg.graph.formats.dot_syntax import ANNOTATIONS
from graphreg.render.drawing.blocks import Block, Point
from graphreg.render.drawing.engine import POINTS_PER_INCH, Digraph, blank, parsed, spell

FORMATS = ("svg", "png", "pdf", "dot")
_DPI = 144
_LONGEST_SIDE = 8_000  # pixels


@dataclass(frozen=True)
class Picture:
    """What `draw` returns. It shows itself in a notebook.

    Attributes
    ----------
    dot : str
        The picture in Graphviz's language, with everything in its place.
    width, height : float
        In points.
    """

    dot: str = field(repr=False)
    width: float
    height: float
    digraph: Digraph | None = field(default=None, repr=False, compare=False)

    def render(self, format: str = "svg") -> bytes:
        """Return the content of an SVG, PNG, PDF or DOT file."""
        if format not in FORMATS:
            raise GraphregError(f'There is no picture format "{format}". Choose from {", ".join(FORMATS)}.')
        if format == "dot":
            return self.dot.encode()
        graph = parsed(self.dot)
        if format == "png":
            graph.graph_attr["dpi"] = min(_DPI, _LONGEST_SIDE * POINTS_PER_INCH / max(self.width, self.height))
        graph.has_layout = True
        drawn: bytes = graph.draw(format=format)
        if format != "svg":
            return drawn
        # Graphviz repeats raw names in titles and comments, where one like "&x;" breaks the XML. Its ids would clash
        # between two pictures on a page.
        clutter = rb'\A.*?(?=<svg)|<title>.*?</title>\n|<!--.*?-->\n|(?<=<g) id="\w+"'
        return re.sub(clutter, b"", drawn, flags=re.S).replace(b"<svg", b'<svg text-rendering="geometricPrecision"', 1)

    def save(self, path: StrPath) -> None:
        """Write the picture in the format that the suffix of `path` names."""
        content = self.render(format_of(path))
        with replacing(path) as scratch:
            scratch.write_bytes(content)

    def _repr_svg_(self) -> str:
        return self.render().decode()


def format_of(path: StrPath) -> str:
    """Return the picture format that a file's suffix names."""
    suffix = Path(path).suffix.lower().replace(".gv", ".dot")
    if suffix[1:] not in FORMATS:
        raise GraphregError(f"{path}: the suffix names no picture format. Use one of .{', .'.join(FORMATS)}.")
    return suffix[1:]


def picture_of(block: Block, name: str) -> Picture:
    """Write a block as DOT. All but the user's nodes and edges goes into a subgraph that the graph reader skips."""

    def place(point: Point) -> str:
        return f"{point.real:.2f},{block.height - point.imag:.2f}"

    digraph = blank({"layout": "nop2", "outputorder": "nodesfirst", "bgcolor": "white", "pad": "0"}, name)
    annotations, own, notes = Digraph(ANNOTATIONS), Digraph(), (f" note {number}" for number in count())
    for shape in block.shapes:
        look = spell(shape.attributes)
        (own if shape.name else annotations).node(shape.name or next(notes), pos=place(shape.centre), **look)
    for curve in block.curves:
        ends = curve.ends or (next(notes), next(notes))
        for end in () if curve.ends else ends:
            annotations.node(end, shape="point", style="invis", pos=place(curve.points[0]))
        spline = [*(f"{end},{place(curve.tips[end])}" for end in "se" if end in curve.tips), *map(place, curve.points)]
        (own if curve.ends else annotations).edge(*ends, pos=" ".join(spline), **spell(curve.attributes))
    digraph.subgraph(annotations)  # first, so that frames lie beneath the nodes
    digraph.body += own.body
    return Picture(digraph.source, block.width, block.height, digraph)
