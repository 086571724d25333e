"""Graphs, objectives and partitions as HTML, for notebooks and the report. It needs no script and no network."""

from collections.abc import Sequence
from html import escape

from graphreg.drawing import captions
from graphreg.drawing.population import population_picture
from graphreg.drawing.style import ACTION_INK
from graphreg.drawing.views import draw, figure
from graphreg.graph import CausalGraph
from graphreg.graph.paths import display_name
from graphreg.objective import Objective, Partition
from graphreg.objective.explanation import by_action, headline, remarks
from graphreg.objective.notation import Notation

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
    loss=_applied("<mi>loss</mi>", _applied("<mi>f</mi>", "{inputs}") + "<mo>,</mo>{label}"),
    encoder=_applied("<mi>φ</mi>", "{features}"),
    numbered_encoder=_applied("<msub><mi>φ</mi><mn>{number}</mn></msub>", "{features}"),
    total="<msub><mo>∑</mo><mrow>{name}</mrow></msub>",
    given="<mo>∣</mo>{names}",
    penalty='<mo form="infix">+</mo><mi>λ</mi>{totals}<msub><mo>∑</mo><mi>k</mi></msub>'
    + _applied(
        "<msup><mi>MMD</mi><mn>2</mn></msup>",
        "{encoder}<mtext>&#160;in&#160;</mtext><mi>k</mi><mo>,</mo>{encoder}<mtext>&#160;elsewhere</mtext>{given}",
    ),
)


def drawable(graph: CausalGraph) -> bool:
    """Say whether a graph is small enough to draw unasked."""
    return max(len(graph.nodes), len(graph.edges) + len(graph.confounded)) <= _MOST_DRAWN


def markup(subject: CausalGraph | Objective | Sequence[Partition]) -> str | None:
    """Return what a notebook shows: a graph's SVG, or None if it is too large; HTML for the others."""
    if isinstance(subject, CausalGraph):
        return draw(subject).render().decode() if subject.nodes and drawable(subject) else None
    return objective_html(subject) if isinstance(subject, Objective) else _partitions_html(subject)


def objective_html(objective: Objective, *, picture: bool = True) -> str:
    """Return the graph, the formula as mathematics, the reason for each node, and what would be wrong."""
    drawn = _framed(figure(objective).render().decode()) if picture and drawable(objective.graph) else ""
    if objective.trainable:
        terms = " ".join(f"<math>{term}</math>" for term in _MATHML.terms(objective))
        verdict = f'<p class="formula" style="font-size: 1.2em; overflow: auto hidden">Minimize {terms}</p>'
    else:
        verdict = f"<p>{escape(headline(objective))}</p>"
    title = f"<p><b>{escape(objective.graph.name)}</b> · {captions.summary(objective)}</p>"
    notes = "".join(f"<p>{escape(remark)}</p>" for remark in remarks(objective))
    # The two classes keep a notebook from typesetting a name that holds dollar signs.
    words = f'<div class="words">{title}{verdict}{_reasons(objective)}{notes}</div>'
    return f'<div class="objective tex2jax_ignore mathjax_ignore">{drawn}{words}</div>'


def population_html(partitions: Sequence[Partition], member: str = "user") -> str:
    """Return the picture of a population, or a sentence where its graphs are too large."""
    graphs = {objective.graph for part in partitions for objective in part.objectives}
    if (
        not graphs
        or len({edge for graph in graphs for edge in graph.edges}) > _MOST_DRAWN
        or not all(map(drawable, graphs))
    ):
        return f"<p>{len(partitions):,} partitions. Use graphreg draw for their picture.</p>"
    return _framed(population_picture(partitions, member=member).render().decode())


def _partitions_html(partitions: Sequence[Partition]) -> str:
    """Return the picture of a population, and under it each partition's members and objectives."""
    parts = [population_html(partitions)]
    for part in partitions[:_MOST_PARTITIONS]:
        members = escape(captions.listed([str(member) for member in part.members], 80))
        told = "".join(objective_html(objective, picture=False) for objective in part.distinct_objectives)
        parts.append(f"<details><summary><b>{escape(part.name)}</b>: {members}</summary>{told}</details>")
    if len(partitions) > _MOST_PARTITIONS:
        parts.append(f"<p>and {len(partitions) - _MOST_PARTITIONS:,} more partitions</p>")
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _framed(svg: str) -> str:
    return f'<div class="picture">{svg}</div>'.replace("<svg", '<svg style="max-width: 100%; height: auto"', 1)


def _reasons(objective: Objective) -> str:
    cell = '<td style="text-align: left">{}</td>'.format
    rows = [
        cell(f'<b style="color: {ACTION_INK[reason.action]}">{reason.action}</b>')
        + cell(escape(display_name(reason.node)))
        + cell(escape(reason.text))
        + cell(escape(captions.told(reason.path)) if reason.path.arrows else "")
        for reason in by_action(objective)
    ]
    table = f'<table class="reasons">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>'
    if len(rows) <= _MOST_OPEN_REASONS:
        return table
    return f"<details><summary>The reason for each of {len(rows):,} nodes</summary>{table}</details>"
