"""Choosing a view, and the two views of one graph: alone, and as beliefs beside the data graph."""

from collections.abc import Iterable, Mapping, Sequence

import graphviz

from graphreg.errors import GraphregError
from graphreg.files import StrPath
from graphreg.graph import CausalGraph
from graphreg.graph.formats import GraphSource, load_graphs
from graphreg.objective import Objective, Partition, Reason, data_graph, derive, is_derivable, partition_graphs
from graphreg.render.drawing import captions
from graphreg.render.drawing.blocks import Block, centred, column
from graphreg.render.drawing.panels import Panel, lay_out
from graphreg.render.drawing.picture import Picture, format_of
from graphreg.render.drawing.population import population_picture
from graphreg.render.drawing.sheets import DECIDING_PATH, cards_of, finished, reason_for, sheet, spelt, undecided

Subject = GraphSource | Objective | Partition | Iterable[Partition]
_MOST_QUESTIONS = 3
VIEWS = ("graph", "beliefs", "population")


def draw(subject: Subject, path: StrPath | None = None, *, view: str | None = None, why: str | None = None) -> Picture:
    """Draw a graph with its objective, or a population with one panel per partition.

    Parameters
    ----------
    subject : graph, Objective, partitions, file, folder or mapping
        To count the users of each graph, pass the result of `partition`.
    path : path, optional
        A file to write. Its suffix is ``.svg``, ``.png``, ``.pdf`` or ``.dot``.
    view : {"graph", "beliefs", "population"}, optional
        ``beliefs`` sets the graph that the user holds beside the one that their data obeys, as in figure 2 of Feder
        et al., and beside the true one if an SCM has `believes`. The default is ``graph`` for one graph and
        ``population`` for several.
    why : str, optional
        A feature or unseen node. The path that decides whether it is kept, penalized or dropped stands out.

    Returns
    -------
    Picture
        It shows itself in a notebook.
    """
    if view is not None and view not in VIEWS:
        raise GraphregError(f'There is no view "{view}". Choose from {", ".join(VIEWS)}.')
    if path is not None:
        format_of(path)
    graphs, partitions = _resolve(subject)
    if view == "population" or (view is None and (partitions or len(graphs) > 1)):
        if partitions is None:
            partitions = partition_graphs({name: graph for name, graph in graphs.items() if is_derivable(graph)})
        picture = population_picture(partitions, [graph for graph in graphs.values() if not is_derivable(graph)], why)
    elif len(graphs) > 1:
        raise GraphregError(f"The view {view} shows one graph, and here are {len(graphs)}. Name one of them.")
    else:
        [graph] = graphs.values()
        picture = finished((_beliefs if view == "beliefs" else _single)(graph, why), graph.name)
    if path is not None:
        picture.save(path)
    return picture


def to_graphviz(subject: Subject, *, view: str | None = None, why: str | None = None) -> graphviz.Digraph:
    """Return the picture that `draw` makes as a ``graphviz.Digraph``, to restyle. Everything is pinned in its place."""
    return draw(subject, view=view, why=why).digraph


def figure(objective: Objective) -> Picture:
    """Draw a graph and its legend alone, for a page that gives the objective in its own words."""
    panel = Panel.of(objective.graph, objective)
    [drawn] = lay_out([panel])
    key = captions.legend([panel], max(drawn.width, 560))
    width = max(drawn.width, key.width)
    return finished(column([centred(drawn, width), centred(key, width)], 20), objective.graph.name)


def _resolve(subject: Subject) -> tuple[dict[str, CausalGraph], Sequence[Partition] | None]:
    subject = subject.graph if isinstance(subject, Objective) else subject
    if isinstance(subject, str | Mapping) or not isinstance(subject, Iterable | Partition):
        return load_graphs(subject), None
    entries = [subject] if isinstance(subject, Partition) else list(subject)
    if partitions := [entry for entry in entries if isinstance(entry, Partition)]:
        pairs = (pair for part in partitions for pair in zip(part.graphs, part.objectives, strict=True))
        return {name: objective.graph for name, objective in pairs}, partitions
    return load_graphs(entry for entry in entries if not isinstance(entry, Partition)), None


def _traced(graph: CausalGraph, why: str | None) -> tuple[Panel, Objective | None, Reason | None]:
    objective = derive(graph) if why is not None or is_derivable(graph) else None
    panel, reason = Panel.of(graph, objective), None
    if objective and why is not None:
        if (reason := reason_for(objective, why)) is None:
            raise undecided(why, [objective])
        panel.trace(reason.node, reason.path)
    return panel, objective, reason


def _explained(graph: CausalGraph, objective: Objective | None, reason: Reason | None) -> tuple[Block, list[Block]]:
    if objective is None:
        advice = "Name the environment and the label to see the objective."
        return captions.heading(graph.name, ""), [captions.note(advice)]
    words = [captions.formula(objective), *captions.reasons(objective, reason)]
    words += [captions.note(str(question)) for question in objective.questions[:_MOST_QUESTIONS]]
    return captions.heading(graph.name, captions.summary(objective)), words


def _single(graph: CausalGraph, why: str | None) -> Block:
    panel, objective, reason = _traced(graph, why)
    title, words = _explained(graph, objective, reason)
    return sheet(title, lay_out([panel])[0], words, [panel], DECIDING_PATH)


def _beliefs(graph: CausalGraph, why: str | None) -> Block:
    panel, objective, reason = _traced(graph, why)
    headings, panels = (
        _mistaken(*graph.worldview, panel) if graph.worldview else _obeyed(graph, panel, objective, reason)
    )
    cards = cards_of(headings, lay_out(panels), [[] for _ in panels], across=len(panels))
    title, words = _explained(graph, objective, reason)
    return sheet(title, cards, words, panels, DECIDING_PATH if reason else "differs between the two")


def _obeyed(
    graph: CausalGraph, believed: Panel, objective: Objective | None, reason: Reason | None
) -> tuple[list[Block], list[Panel]]:
    obeyed = Panel.of(data_graph(graph), objective)
    lost, gained = (sorted(a.links.keys() - b.links.keys()) for a, b in ((believed, obeyed), (obeyed, believed)))
    if reason is None:
        believed.stress(lost)
        obeyed.stress(gained)
    change = f"{spelt(gained)} in place of {spelt(lost)}" if gained else f"without {spelt(lost)}"
    if not lost:
        change = f"the drift adds {spelt(gained)}" if gained else "the same: nothing unseen bears on the choice"
    headings = [
        captions.heading("What the user believes", "the graph as declared", 12),
        captions.heading("What their data obeys", change, 12),
    ]
    return headings, [believed, obeyed]


def _mistaken(own: CausalGraph, true: CausalGraph, obeyed: Panel) -> tuple[list[Block], list[Panel]]:
    panels = [Panel.of(own, None), Panel.of(true, None)]
    added, missed = (sorted(a.links.keys() - b.links.keys()) for a, b in (panels, panels[::-1]))
    panels[0].stress(added)
    panels[1].stress(missed)
    headings = [
        captions.heading("What the user believes", f"wrongly {spelt(added)}" if added else "no false edge", 12),
        captions.heading("What is true", f"they miss {spelt(missed)}" if missed else "they miss no edge", 12),
        captions.heading("What their data obeys", "with the edges that the choice reads", 12),
    ]
    return headings, [*panels, obeyed]
