"""The views: one graph, its beliefs beside its data graph, and a population with one panel per partition."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import graphviz

from graphreg.errors import GraphregError, counted, did_you_mean
from graphreg.files import StrPath
from graphreg.graph import CausalGraph, Link, clean_name
from graphreg.graph.formats import GraphSource, load_graphs
from graphreg.graph.formats.attributes import graph_attributes
from graphreg.graph.paths import display_name
from graphreg.objective import Objective, Partition, Reason, data_graph, derive, is_derivable, partition_graphs
from graphreg.render.drawing import captions
from graphreg.render.drawing.panels import Panel, lay_out
from graphreg.render.drawing.picture import Block, Curve, Picture, centred, column, flow, format_of, framed, picture_of
from graphreg.render.drawing.style import ACCENT, RULE

Subject = GraphSource | Objective | Partition | Iterable[Partition]
_MOST_QUESTIONS = 3
VIEWS = ("graph", "beliefs", "population")
_MAX_PANELS = 48
_DECIDING_PATH = "the deciding path"
_CARD = {"style": "rounded", "color": RULE}
_GAP = 14
_SIGNS = {"->": "→", "<->": "↔"}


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
        picture = _graph_picture(graph, why, beliefs=view == "beliefs")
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
    return _finished(column([centred(drawn, width), centred(key, width)], 20), objective.graph)


def _resolve(subject: Subject) -> tuple[dict[str, CausalGraph], Sequence[Partition] | None]:
    subject = subject.graph if isinstance(subject, Objective) else subject
    if isinstance(subject, str | Mapping) or not isinstance(subject, Iterable | Partition):
        return load_graphs(subject), None
    entries = [subject] if isinstance(subject, Partition) else list(subject)
    if partitions := [entry for entry in entries if isinstance(entry, Partition)]:
        pairs = (pair for part in partitions for pair in zip(part.graphs, part.objectives, strict=True))
        return {name: objective.graph for name, objective in pairs}, partitions
    return load_graphs(entry for entry in entries if not isinstance(entry, Partition)), None


def _graph_picture(graph: CausalGraph, why: str | None, *, beliefs: bool) -> Picture:
    objective = derive(graph) if why is not None or is_derivable(graph) else None
    panel = Panel.of(graph, objective)
    [reason] = _trace(why, [objective], [panel]) if objective and why is not None else [None]
    if beliefs:
        headings, panels = (
            _mistaken(*graph.worldview, panel) if graph.worldview else _obeyed(graph, panel, objective, reason)
        )
        body = _cards_of(headings, lay_out(panels), [[] for _ in panels], across=len(panels))
    else:
        body, panels = lay_out([panel])[0], [panel]
    words = [captions.note("Name the environment and the label to see the objective.")]
    if objective:
        words = [captions.formula(objective), *captions.reasons(objective, reason)]
        words += [captions.note(str(question)) for question in objective.questions[:_MOST_QUESTIONS]]
    title = captions.heading(graph.name, captions.summary(objective) if objective else "")
    strong = _DECIDING_PATH if reason else "differs between the two"
    return _finished(_sheet(title, body, words, panels, strong), graph)


def _obeyed(
    graph: CausalGraph, believed: Panel, objective: Objective | None, reason: Reason | None
) -> tuple[list[Block], list[Panel]]:
    obeyed = Panel.of(data_graph(graph), objective)
    lost, gained = (sorted(a.links.keys() - b.links.keys()) for a, b in ((believed, obeyed), (obeyed, believed)))
    if reason is None:
        believed.stress(lost)
        obeyed.stress(gained)
    change = f"{_spelt(gained)} in place of {_spelt(lost)}" if gained else f"without {_spelt(lost)}"
    if not lost:
        change = f"the drift adds {_spelt(gained)}" if gained else "the same: nothing unseen bears on the choice"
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
        captions.heading("What the user believes", f"wrongly {_spelt(added)}" if added else "no false edge", 12),
        captions.heading("What is true", f"they miss {_spelt(missed)}" if missed else "they miss no edge", 12),
        captions.heading("What their data obeys", "with the edges that the choice reads", 12),
    ]
    return headings, [*panels, obeyed]


def population_picture(
    partitions: Sequence[Partition],
    unfinished: Sequence[CausalGraph] = (),
    why: str | None = None,
    member: str = "user",
) -> Picture:
    """Draw the partitions, largest first, and then graphs that have no objective. `member` names what is counted."""
    shown = sorted(partitions, key=lambda part: -len(part.members))[:_MAX_PANELS]
    bare = unfinished[: _MAX_PANELS - len(shown)]
    panels = [_partition_panel(part, declared=why is not None) for part in shown]
    panels += [Panel.of(graph, None) for graph in bare]
    headings = [captions.heading(part.name, _census(part, member), 12) for part in shown]
    headings += [captions.heading(graph.name, "no objective: name its environment and label", 12) for graph in bare]
    words = [[captions.formula(part.objective, 48)] if part.objective else [] for part in shown] + [[] for _ in bare]
    if why is None:
        _set_apart(panels, words)
    else:
        for reason, blocks in zip(_trace(why, [part.objectives[0] for part in shown], panels), words, strict=False):
            if reason:
                verdict = f"{reason.action} {display_name(reason.node)}: {reason.text}"
                blocks.insert(0, captions.note(verdict, 56, colour=ACCENT))

    users = sum(len(part.members) for part in partitions)
    counts = f"{counted(users, member)} in {counted(len(partitions), 'partition')}"
    subtitle = "Users share a model where their data obeys one graph. Each panel shows that graph."
    if why is not None or any(len(set(part.objectives)) > 1 or part.name not in part.graphs for part in partitions):
        subtitle = "The users of a panel share a model."
    left_out = len(partitions) + len(unfinished) - len(panels)
    undrawn = f"{left_out:,} smaller ones are not drawn; graphreg partition lists all."
    footer = [captions.note(undrawn)] if left_out else []
    across = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels)))
    title = (
        captions.heading(counts, subtitle) if partitions else captions.heading(counted(len(unfinished), "graph"), "")
    )
    cards = _cards_of(headings, lay_out(panels), words, across)
    strong = "sets the partition apart from those most like it" if why is None else _DECIDING_PATH
    return _finished(_sheet(title, cards, footer, panels, strong), None)


def _partition_panel(partition: Partition, declared: bool) -> Panel:
    """Show the graph of a partition. Under a coarse grouping it has several, whose unshared edges are dotted."""
    objectives = partition.objectives[: 1 if declared else None]
    graphs = list(
        dict.fromkeys(each.graph if declared or each.graph.unsure else each.data_graph for each in objectives)
    )
    panel = Panel.of(graphs[0], partition.objective)
    shared = set(panel.links).intersection(*(graph.all_edges for graph in graphs))
    for graph in graphs:
        panel.nodes = {node.name: node for node in graph.nodes} | panel.nodes
        panel.links |= {link: "partial" for link in graph.all_edges if link not in shared}
    return panel


def _set_apart(panels: list[Panel], words: list[list[Block]]) -> None:
    """Stress and name each panel's departures from the edges that most of its peers have, or else its unusual nodes."""
    for panel, blocks in zip(panels, words, strict=True):
        peers = _peers(panel, panels)
        counts = Counter(link for peer in peers for link in peer.links)
        usual = {link for link, count in counts.items() if 2 * count > len(peers)}
        own = [link for link, emphasis in panel.links.items() if link not in usual and emphasis == "plain"]
        panel.stress(own)
        lacking = sorted((usual if own or len(peers) > 2 else counts.keys()) - panel.links.keys())
        differences = [f"{verb} {_spelt(links)}" for verb, links in (("has", own), ("lacks", lacking)) if links]
        twins = [other for other in panels if other.links.keys() == panel.links.keys()]
        unlike = [name for name, node in panel.nodes.items() if any(twin.nodes.get(name) != node for twin in twins)]
        if unlike:
            differences.append(f"declares {captions.listed(unlike)} in its own way")
        if len(panels) > 1:
            blocks.insert(0, captions.note("; ".join(differences) or "has the edges that most have", 56, colour=ACCENT))


def _peers(panel: Panel, panels: list[Panel]) -> list[Panel]:
    """Return a panel and those whose nodes are most like its own. Beside graphs of other nodes, every edge differs."""
    others = [(len(panel.nodes.keys() ^ other.nodes.keys()), other) for other in panels if other is not panel]
    nearest = min((distance for distance, _ in others), default=0)
    return [panel, *(other for distance, other in others if distance == nearest)]


def _census(partition: Partition, member: str) -> str:
    kind = captions.summary(partition.objective) if partition.objective else "each with their own penalty"
    return f"{counted(len(partition.members), member)} · {kind}"


def _sheet(title: Block, body: Block, words: list[Block], panels: list[Panel], strong: str) -> Block:
    """Stack a page, with the legend of `panels` at its foot."""
    width = max(420, *(block.width for block in (title, body, *words)))
    rule = Block(width, 0, curves=(Curve((0j, 0j, width, width), {}, {"dir": "none", "color": RULE}),))
    beneath = [column(words, 6)] if words else []
    return column([title, centred(body, width), *beneath, rule, captions.legend(panels, width, strong)], _GAP)


def _cards_of(headings: list[Block], graphs: list[Block], words: list[list[Block]], across: int) -> Block:
    """Frame each graph on a card. Cards are alike in size, so a node's place on its card is the same on all."""
    width = max(block.width for blocks in (headings, graphs, *words) for block in blocks)
    top = max(heading.height for heading in headings)
    contents = [
        column([Block(width, top, heading.shapes), centred(graph, width), *([column(below, 4)] if below else [])], 12)
        for heading, graph, below in zip(headings, graphs, words, strict=True)
    ]
    height = max(content.height for content in contents)
    cards = [framed(Block(width, height, content.shapes, content.curves), 14, _CARD) for content in contents]
    return flow(cards, across * (cards[0].width + _GAP) - 1, _GAP, _GAP)


def _finished(block: Block, graph: CausalGraph | None) -> Picture:
    """Give a page its margin. That of one `graph` also says what a file must, so that it reads back."""
    whole_points = replace(block, width=math.ceil(block.width), height=math.ceil(block.height))
    name, settings = (graph.name, graph_attributes(graph)) if graph else ("population", {})
    return picture_of(framed(whole_points, 18, {"style": "invis"}), name, settings)


def _trace(why: str, objectives: Sequence[Objective], panels: Sequence[Panel]) -> list[Reason | None]:
    """Stress the path that decides a node in each objective's panel. It may be named as pictures spell it."""
    name, found = clean_name(why), []
    for objective, panel in zip(objectives, panels, strict=False):
        matches = [reason for reason in objective.reasons if name in (reason.node, display_name(reason.node))]
        found.append(reason := min(matches, key=lambda reason: reason.node != name, default=None))
        if reason:
            panel.trace(reason.node, reason.path)
    if not any(found):
        decided = sorted({reason.node for objective in objectives for reason in objective.reasons})
        hint = did_you_mean(why, decided) or f" Choose from {captions.listed(decided, 120) or 'none'}."
        raise GraphregError(f'"{why}" is not a feature or an unseen node, so no path decides it.{hint}')
    return found


def _spelt(links: Iterable[Link]) -> str:
    """List edges for a reader."""
    shown = [
        f"{'maybe ' if maybe else ''}{display_name(tail)} {_SIGNS.get(arrow, arrow)} {display_name(head)}"
        for tail, arrow, head, maybe in links
    ]
    return captions.listed(shown, 44)
