"""Graphs laid out together, so that each node has the same place in every panel."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, starmap
from typing import Any

from graphreg.errors import GraphregError
from graphreg.graph import CausalGraph, GraphPath, Link, Node, Role
from graphreg.graph.formats.attributes import node_attributes
from graphreg.objective import Objective
from graphreg.objective.parts import Action
from graphreg.render.drawing.engine import POINTS_PER_INCH, Attributes, blank, measure, parsed, spell
from graphreg.render.drawing.picture import Block, Curve, Point, Shape, sized
from graphreg.render.drawing.style import Emphasis, edge_look, node_look

MAX_LINKS = 2_000
_GAP, _WIDEST = 24, 10_000  # points: between nodes that have positions, and across them all
_CAREFUL_LINKS = 250  # past this, untangling edges takes minutes and no longer shows


@dataclass
class Panel:
    """What one drawing of a graph shows, and how strongly."""

    nodes: dict[str, Node]
    links: dict[Link, Emphasis]
    actions: dict[str, Action] = field(default_factory=dict)
    emphasis: dict[str, Emphasis] = field(default_factory=dict)
    positions: Mapping[str, tuple[float, float]] | None = None

    @classmethod
    def of(cls, graph: CausalGraph, objective: Objective | None) -> "Panel":
        """Show a graph, with what the objective does to each node."""
        nodes = {node.name: node for node in graph.nodes}
        panel = cls(nodes, dict.fromkeys(graph.all_edges, "plain"), positions=graph.positions)
        if objective:
            panel.actions = objective.actions
            for link in panel.links:
                ends = {"->": {link.head}, "<->": {link.tail, link.head}}.get(link.arrow, set())
                if not ends.isdisjoint(objective.cut):
                    panel.links[link] = "cut"
        return panel

    def stress(self, links: Iterable[Link]) -> None:
        """Draw these edges boldly, or the unsure ones that they are options of."""
        asked = set(links)
        pairs = {frozenset((link.tail, link.head)) for link in asked - self.links.keys()}
        self.links |= {each: "strong" for each in self.links if each in asked or {each.tail, each.head} in pairs}

    def trace(self, node: str, path: GraphPath) -> None:
        """Stress a node and the path that decides it, and fade all else."""
        self.links = dict.fromkeys(self.links, "faint")
        self.stress(path.links)
        self.emphasis = {name: "faint" for name in self.nodes if name not in path.nodes}
        self.emphasis[node] = "strong"

    def looks(self) -> dict[str, Attributes]:
        """Return each node's attributes."""
        return {
            name: node_look(node, self.actions.get(name), self.emphasis.get(name, "plain"))
            for name, node in self.nodes.items()
        }


def lay_out(panels: Sequence[Panel]) -> list[Block]:
    """Lay out the union of the panels once, and return each panel's share of it."""
    links = sorted({link for panel in panels for link in panel.links})
    if (count := max(len(links), *(len(panel.nodes) for panel in panels))) > MAX_LINKS:
        raise GraphregError(
            f"A picture holds up to {MAX_LINKS:,} nodes and {MAX_LINKS:,} edges, and this one would have {count:,}. "
            "Group columns into one node, or read the objective with `graphreg derive`."
        )
    if not count:
        raise GraphregError("The graph has no nodes, so there is nothing to draw.")
    looks = [panel.looks() for panel in panels]
    room = _room(looks)
    centres, routes, corner = _arrange(room, links, panels[0].positions or {})

    def block(number: int, panel: Panel) -> Block:
        def key(name: str) -> str:
            return f"{number + 1}: {name}" if len(panels) > 1 else name

        environments = [name for name, node in panel.nodes.items() if node.role is Role.ENVIRONMENT]
        shapes = (
            Shape(centres[name], {**node_attributes(panel.nodes[name], environments), **room[name], **look}, key(name))
            for name, look in looks[number].items()
        )
        curves = (
            Curve(*routes[link], edge_look(link.arrow, link.maybe, emphasis), (key(link.tail), key(link.head)))
            for link, emphasis in panel.links.items()
        )
        return Block(corner.real, corner.imag, tuple(shapes), tuple(curves))

    return [block(number, panel) for number, panel in enumerate(panels)]


def _room(looks: list[dict[str, Attributes]]) -> dict[str, Attributes]:
    """Return an outline for each node that encloses it in every panel. Edges end on that outline."""
    every = [(name, look) for panel in looks for name, look in panel.items()]
    sizes = measure({**look, "peripheries": 1, "width": 0.62, "height": 0.52} for _, look in every)
    largest: dict[str, tuple[float, float]] = {}
    shapes: dict[str, str | float] = {}
    for (name, look), (width, height) in zip(every, sizes, strict=True):
        known = largest.get(name, (0, 0))
        largest[name] = max(width, known[0]), max(height, known[1])
        shapes[name] = look["shape"] if shapes.get(name, look["shape"]) == look["shape"] else "box"
    return {name: {"shape": shapes[name], **sized(*size)} for name, size in largest.items()}


Route = tuple[tuple[Point, ...], dict[str, Point]]


def _arrange(
    room: dict[str, Attributes], links: list[Link], positions: Mapping[str, tuple[float, float]]
) -> tuple[dict[str, Point], dict[Link, Route], Point]:
    """Return the centre of each node, the route of each edge, and the far corner of them all.

    `positions` are used if every node has one of its own.
    """
    pinned = _spread_out(room, positions)
    keys = {name: f"n{number}" for number, name in enumerate(sorted(room))}
    settings: Attributes = {"rankdir": "LR", "nodesep": 0.36, "ranksep": 0.6}
    if len(links) > _CAREFUL_LINKS:
        settings = {**settings, "nslimit": 0.5, "nslimit1": 2, "mclimit": 0.1, "splines": "line"}
    digraph = blank({"splines": "true", **settings} if pinned else settings)
    for name, key in keys.items():
        # A thick pen keeps arrows off the outline. With fixedsize=shape, a sideways layout swaps width and height.
        rings = 2 if room[name]["shape"] == "oval" else 1
        digraph.node(
            key,
            **spell({**room[name], "fixedsize": "true", "peripheries": rings, "penwidth": 3, **pinned.get(name, {})}),
        )
    for number, link in enumerate(links):
        free: Attributes = {"constraint": "false", "minlen": 2} if link.arrow == "<->" else {}
        look = spell({**edge_look(link.arrow, link.maybe, "plain"), **free})
        digraph.edge(keys[link.tail], keys[link.head], id=f"link{number}", **look)
    graph = parsed(digraph.source)
    graph.layout("nop" if pinned else "dot")
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def point(pair: str) -> Point:
        x, y = map(float, pair.split(",")[-2:])
        return complex(x - left, top - y)

    def route(edge: Any) -> Route:
        parts = edge.attr["pos"].split()
        tips = {part[0]: point(part) for part in parts if part[0] in "se"}
        return tuple(point(part) for part in parts if part[0] not in "se"), tips

    centres = {name: point(graph.get_node(key).attr["pos"]) for name, key in keys.items()}
    routes = {links[int(edge.attr["id"].removeprefix("link"))]: route(edge) for edge in graph.edges()}
    return centres, routes, complex(right - left, top - bottom)


def _spread_out(room: dict[str, Attributes], positions: Mapping[str, tuple[float, float]]) -> dict[str, Attributes]:
    """Scale positions up until no nodes overlap, since dagitty's have no unit."""
    if not positions.keys() >= room.keys() or len({positions[name] for name in room}) < len(room):
        return {}

    def needed(a: str, b: str) -> float:
        sizes = (
            POINTS_PER_INCH * (float(room[a][key]) + float(room[b][key])) / 2 + _GAP for key in ("width", "height")
        )
        gaps = (abs(own - other) for own, other in zip(positions[a], positions[b], strict=True))
        return min(size / gap for size, gap in zip(sizes, gaps, strict=True) if gap)

    scale = max([1.0, *starmap(needed, combinations(room, 2))])
    extent = max(max(axis) - min(axis) for axis in zip(*map(positions.__getitem__, room), strict=True))
    if scale * extent > _WIDEST:  # two nodes all but coincide
        return {}
    return {name: {"pos": f"{scale * positions[name][0]},{-scale * positions[name][1]}"} for name in room}
