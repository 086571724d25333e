"""Rectangles of finished drawing, and ways to set them beside and above each other. Units are points; y points down."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from graphreg.render.drawing.engine import POINTS_PER_INCH, Attributes, Markup, measure

Point = complex  # x + iy, so that moving is adding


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
