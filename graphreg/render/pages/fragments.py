"""Graphs, objectives and partitions as HTML, for notebooks and pages. `FRAGMENTS` is for templates to call."""

from collections.abc import Sequence

from markupsafe import Markup, escape

from graphreg.graph import CausalGraph
from graphreg.graph.paths import display_name
from graphreg.objective import Objective, Partition
from graphreg.objective.notation import Notation
from graphreg.objective.objective import by_action, headline, remarks
from graphreg.render.drawing import Picture, captions, draw
from graphreg.render.drawing.style import ACTION_INK
from graphreg.render.drawing.views import figure, population_picture
from graphreg.render.pages import fill

# A page that nobody asked to be a picture must come at once, and stay short.
_MOST_DRAWN = 150
_MOST_OPEN_REASONS = 12
_MOST_PARTITIONS = 48


def _mathml_names(names: Sequence[str]) -> str:
    if len(", ".join(names)) > 36:
        return f"<mtext>{escape(captions.listed(names))}</mtext>"
    spelt = {name: f"<mi>{escape(name)}</mi>" for name in names}
    spelt |= {name: '<mover accent="true"><mi>x</mi><mo>¯</mo></mover>' for name in names if display_name(name) == "x̄"}
    return "<mo>,</mo>".join(spelt.values())


def _applied(function: str, arguments: str) -> str:
    return f'<mrow>{function}<mo stretchy="false">(</mo>{arguments}<mo stretchy="false">)</mo></mrow>'


_MATHML = Notation(
    names=_mathml_names,
    comma="<mo>,</mo>",
    loss=_applied("<mi>loss</mi>", _applied("<mi>f</mi>", "{inputs}") + "{intercept}<mo>,</mo>{label}"),
    intercept="<mo>+</mo><msub><mi>b</mi><mrow>{names}</mrow></msub>",
    weighed="<mo>/</mo>{name}",
    cut=f"<mo>·</mo><mfrac>{_applied('<mi>q</mi>', '{name}')}{_applied('<mi>P</mi>', '{name}{given}')}</mfrac>",
    index="<mi>k</mi>",
    member="<mi>k</mi><mo>∈</mo>{name}",
    encoder=_applied("<mi>φ</mi>", "{features}"),
    numbered_encoder=_applied("<msub><mi>φ</mi><mn>{number}</mn></msub>", "{features}"),
    total="<msub><mo>∑</mo><mrow>{name}</mrow></msub>",
    given="<mo>∣</mo>{names}",
    penalty='<mo form="infix">+</mo><mi>λ</mi>{totals}<msub><mo>∑</mo><mrow>{k}</mrow></msub>'
    + _applied(
        "<msup><mi>MMD</mi><mn>2</mn></msup>",
        "{encoder}<mtext>&#160;in&#160;</mtext><mi>k</mi><mo>,</mo>{encoder}<mtext>&#160;elsewhere</mtext>{given}",
    ),
)


def drawable(graph: CausalGraph) -> bool:
    """Say whether a graph is small enough to draw unasked."""
    return max(len(graph.nodes), len(graph.all_edges)) <= _MOST_DRAWN


def markup(subject: CausalGraph | Objective | Sequence[Partition]) -> str | None:
    """Return what a notebook shows: a graph's SVG, or None if it is too large; HTML for the others."""
    if isinstance(subject, CausalGraph):
        return draw(subject).render().decode() if subject.nodes and drawable(subject) else None
    if isinstance(subject, Objective):
        return str(objective_html(subject))
    return fill("render/pages/partitions.html", partitions=subject, most=_MOST_PARTITIONS, **FRAGMENTS)


def objective_html(objective: Objective, *, picture: bool = True) -> Markup:
    """Return the graph, the formula as mathematics, the reason for each node, and what would be wrong."""
    drawn = _framed(figure(objective)) if picture and drawable(objective.graph) else ""
    words = {"captions": captions, "display_name": display_name, "mathml": _MATHML}
    words |= {"headline": headline, "by_action": by_action, "remarks": remarks}
    settings = {"inks": ACTION_INK, "most_open": _MOST_OPEN_REASONS}
    return Markup(fill("render/pages/objective.html", objective=objective, picture=drawn, **words, **settings))


def population_html(partitions: Sequence[Partition], member: str = "user") -> Markup:
    """Return the picture of a population, or a sentence where its graphs are too large."""
    graphs = {objective.graph for part in partitions for objective in part.objectives}
    edges = {edge for graph in graphs for edge in graph.edges}
    if not graphs or len(edges) > _MOST_DRAWN or not all(map(drawable, graphs)):
        return Markup(f"<p>{len(partitions):,} partitions. Use graphreg draw for their picture.</p>")
    return _framed(population_picture(partitions, member=member))


def _framed(picture: Picture) -> Markup:
    svg = picture.render().decode().replace("<svg", '<svg style="max-width: 100%; height: auto"', 1)
    return Markup(f'<div class="picture">{svg}</div>')


FRAGMENTS = {"listed": captions.listed, "objective_html": objective_html, "population_html": population_html}
