"""Where the canvas draws each node."""

from graphreg.graph import CausalGraph, Node
from graphreg.render.drawing.panels import MAX_LINKS, Panel, lay_out

Places = dict[str, tuple[float, float]]
_STRETCH = 1.5, 1.7  # the canvas's nodes are larger than a picture's
_SMALLEST = 40  # positions that span less have no unit, as dagitty's
_STEP = 130, 80


def placed(graph: CausalGraph, earlier: Places) -> Places:
    """Return a place for each node: its position, or else where it was, or else a free one."""
    names, given = [node.name for node in graph.nodes], dict(graph.positions or {})
    spans = (max(axis) - min(axis) for axis in zip(*given.values(), strict=True))
    drawn_here = any(given.get(name) == point for name, point in earlier.items())
    if len(given) > 1 and max(spans) < _SMALLEST and not drawn_here:
        return earlier if earlier.keys() == set(names) else laid_out(graph)
    places = {name: point for name, point in (earlier | given).items() if name in graph}
    missing = [name for name in names if name not in places]
    if len(missing) > len(places):
        return laid_out(graph.replace(positions=None))
    left, bottom = min((x for x, _ in places.values()), default=0), max((y for _, y in places.values()), default=0)
    return places | {name: (left + at * _STEP[0], bottom + _STEP[1]) for at, name in enumerate(missing)}


def laid_out(graph: CausalGraph) -> Places:
    """Lay a graph out as its picture would be; or on a grid, if it is too large for one."""
    panel = Panel.of(graph, None)
    panel.nodes = {name: Node(name, node.role) for name, node in panel.nodes.items()}
    if not 0 < max(len(panel.nodes), len(panel.links)) <= MAX_LINKS:
        return {name: (at % 40 * _STEP[0], at // 40 * _STEP[1]) for at, name in enumerate(panel.nodes)}
    centres = {str(shape.name): shape.centre for shape in lay_out([panel])[0].shapes}
    return {name: (round(at.real * _STRETCH[0]), round(at.imag * _STRETCH[1])) for name, at in centres.items()}
