"""A picture, the files that it can become, and the blocks that it is put together from.

A block is a rectangle of finished drawing. Units are points, and y points down.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from graphreg.errors import GraphregError
from graphreg.files import StrPath, replacing
from graphreg.graph.formats.dot_graph import ANNOTATIONS
from graphreg.render.drawing.engine import POINTS_PER_INCH, Attributes, Digraph, Markup, blank, measure, parsed, spell

FORMATS = ("svg", "png", "pdf", "dot")
_DPI = 144
_LONGEST_SIDE = 8_000  # pixels
Point = complex  # x + iy, so that moving is adding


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


@dataclass(frozen=True)
class Shape:
    """A Graphviz node at its place. One with no `name` is an annotation, and not a node of the user's graph."""

    centre: Point
    attributes: Attributes
    name: str | None = None


@dataclass(frozen=True)
class Curve:
    """A Graphviz edge: cubic Bézier control points, and the tips of its arrows by ``s`` (start) or ``e`` (end)."""

    points: tuple[Point, ...]
    tips: dict[str, Point]
    attributes: Attributes = field(default_factory=dict)
    ends: tuple[str, str] | None = None

    def moved(self, by: Point) -> "Curve":
        """Return the curve at another place."""
        tips = {end: tip + by for end, tip in self.tips.items()}
        return replace(self, points=tuple(point + by for point in self.points), tips=tips)


@dataclass(frozen=True)
class Block:
    """Shapes and curves within a rectangle whose top left corner is the origin."""

    width: float
    height: float
    shapes: tuple[Shape, ...] = ()
    curves: tuple[Curve, ...] = ()


def sized(width: float, height: float) -> Attributes:
    """Return the attributes that fix a node's size."""
    return {"width": width / POINTS_PER_INCH, "height": height / POINTS_PER_INCH, "fixedsize": "shape"}


def box(width: float, height: float, attributes: Attributes) -> Block:
    """Return one annotation of a known size."""
    return Block(width, height, (Shape(complex(width, height) / 2, {**attributes, **sized(width, height)}),))


def text(markup: str) -> Block:
    """Return an HTML-like label, measured."""
    attributes = {"shape": "plain", "label": Markup(markup)}
    [(width, height)] = measure([attributes])
    return Block(width, height, (Shape(complex(width, height) / 2, attributes),))


def _joined(width: float, height: float, placed: Iterable[tuple[Block, Point]]) -> Block:
    shapes, curves = list[Shape](), list[Curve]()
    for block, corner in placed:
        shapes += (replace(shape, centre=shape.centre + corner) for shape in block.shapes)
        curves += (curve.moved(corner) for curve in block.curves)
    return Block(width, height, tuple(shapes), tuple(curves))


def row(blocks: Sequence[Block], gap: float) -> Block:
    """Set blocks side by side, with their middles in line."""
    height, left, placed = max(block.height for block in blocks), 0.0, []
    for block in blocks:
        placed.append((block, complex(left, (height - block.height) / 2)))
        left += block.width + gap
    return _joined(left - gap, height, placed)


def column(blocks: Sequence[Block], gap: float) -> Block:
    """Set blocks one under another, flush left."""
    top, placed = 0.0, []
    for block in blocks:
        placed.append((block, complex(0, top)))
        top += block.height + gap
    return _joined(max(block.width for block in blocks), top - gap, placed)


def flow(blocks: Sequence[Block], width: float, gap: float, line_gap: float) -> Block:
    """Set blocks like words, in lines of at most `width`."""
    lines: list[list[Block]] = [[]]
    for block in blocks:
        if lines[-1] and sum(other.width + gap for other in lines[-1]) + block.width > width:
            lines.append([])
        lines[-1].append(block)
    return column([row(line, gap) for line in lines], line_gap)


def centred(block: Block, width: float) -> Block:
    """Widen a block by equal margins."""
    return _joined(width, block.height, [(block, complex((width - block.width) / 2, 0))])


def framed(block: Block, margin: float, attributes: Attributes) -> Block:
    """Put a block on a box that is larger by `margin` on each side."""
    frame = box(block.width + 2 * margin, block.height + 2 * margin, {"shape": "box", **attributes})
    return _joined(frame.width, frame.height, [(frame, 0j), (block, complex(margin, margin))])


def picture_of(block: Block, name: str, settings: Attributes) -> Picture:
    """Write a block as DOT. All but the user's nodes and edges goes into a subgraph that the graph reader skips."""

    def place(point: Point) -> str:
        return f"{point.real:.2f},{block.height - point.imag:.2f}"

    digraph = blank({"layout": "nop2", "outputorder": "nodesfirst", "bgcolor": "white", "pad": "0", **settings}, name)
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
