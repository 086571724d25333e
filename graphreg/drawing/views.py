"""The three views: one graph, a user's beliefs beside their data graph, and a population."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from graphreg.drawing import captions
from graphreg.drawing.blocks import Block, Curve, centred, column, flow, framed
from graphreg.drawing.panels import Link, Panel, lay_out, links_of
from graphreg.drawing.picture import Picture, format_of, picture_of
from graphreg.drawing.style import ACCENT, RULE
from graphreg.errors import GraphregError, did_you_mean
from graphreg.files import StrPath
from graphreg.formats import GraphSource, load_graphs
from graphreg.graph import CausalGraph, clean_name
from graphreg.graph.paths import display_name
from graphreg.objective import Objective, Partition, Reason, data_graph, derive, partition_graphs

VIEWS = ("graph", "beliefs", "population")
MAX_PANELS = 48
_CARD = {"style": "rounded", "color": RULE}
_GAP = 14
_PATH = "the deciding path"


def draw(
    subject: GraphSource | Objective | Partition | Iterable[Partition],
    path: StrPath | None = None,
    *,
    view: str | None = None,
    why: str | None = None,
) -> Picture:
    """Draw a graph with its objective, or a population with one panel per partition.

    Parameters
    ----------
    subject : graph, Objective, partitions, file, folder or mapping
        To count the users of each graph, pass the result of `partition`.
    path : path, optional
        A file to write. Its suffix is ``.svg``, ``.png``, ``.pdf`` or ``.dot``.
    view : {"graph", "beliefs", "population"}, optional
        ``beliefs`` sets the graph that the user holds beside the one that their data obeys, as in figure 2 of Feder
        et al. The default is ``graph`` for one graph and ``population`` for several.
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
            partitions = partition_graphs({name: graph for name, graph in graphs.items() if derivable(graph)})
        block, name = (
            _population(partitions, [graph for graph in graphs.values() if not derivable(graph)], why),
            "users",
        )
    elif len(graphs) > 1:
        raise GraphregError(f"The view {view} shows one graph, and here are {len(graphs)}. Name one of them.")
    else:
        [graph] = graphs.values()
        block, name = (_beliefs if view == "beliefs" else _single)(graph, why), graph.name
    picture = _finished(block, name)
    if path is not None:
        picture.save(path)
    return picture


def derivable(graph: CausalGraph) -> bool:
    """Say whether a graph has the environment and the label that an objective needs."""
    return graph.environment is not None and graph.label is not None


def figure(objective: Objective) -> Picture:
    """Draw a graph and its legend alone, for a page that gives the objective in its own words."""
    panel = Panel.of(objective.graph, objective)
    [drawn] = lay_out([panel])
    key = captions.legend([panel], max(drawn.width, 340))
    return _finished(column([centred(drawn, max(drawn.width, key.width)), key], 20), objective.graph.name)


def _resolve(
    subject: GraphSource | Objective | Partition | Iterable[Partition],
) -> tuple[dict[str, CausalGraph], Sequence[Partition] | None]:
    if isinstance(subject, Objective):
        return load_graphs(subject.graph), None
    if isinstance(subject, str | Mapping) or not isinstance(subject, Iterable | Partition):
        return load_graphs(subject), None
    entries = [subject] if isinstance(subject, Partition) else list(subject)
    if partitions := [entry for entry in entries if isinstance(entry, Partition)]:
        pairs = (pair for part in partitions for pair in zip(part.graphs, part.objectives, strict=True))
        return {name: objective.graph for name, objective in pairs}, partitions
    return load_graphs(entry for entry in entries if not isinstance(entry, Partition)), None


def _finished(block: Block, name: str) -> Picture:
    whole_points = replace(block, width=math.ceil(block.width), height=math.ceil(block.height))
    return picture_of(framed(whole_points, 18, {"style": "invis"}), name)


def _reason(objective: Objective, why: str) -> Reason | None:
    """Find a node's reason by its name, or by the way that pictures spell it."""
    name = clean_name(why)
    matches = [reason for reason in objective.reasons if name in (reason.node, display_name(reason.node))]
    return min(matches, key=lambda reason: reason.node != name, default=None)


def _undecided(why: str, objectives: Iterable[Objective]) -> GraphregError:
    decided = sorted({reason.node for objective in objectives for reason in objective.reasons})
    hint = did_you_mean(why, decided) or f" Choose from {captions.listed(decided, 120) or 'none'}."
    return GraphregError(f'"{why}" is not a feature or an unseen node, so no path decides it.{hint}')


def _traced(graph: CausalGraph, why: str | None) -> tuple[Panel, Objective | None, Reason | None]:
    objective = derive(graph) if why is not None or derivable(graph) else None
    panel, reason = Panel.of(graph, objective), None
    if objective and why is not None:
        if (reason := _reason(objective, why)) is None:
            raise _undecided(why, [objective])
        panel.trace(reason.node, reason.path)
    return panel, objective, reason


def _sheet(title: Block, body: Block, words: list[Block], panels: list[Panel], strong: str) -> Block:
    width = max(420, *(block.width for block in (title, body, *words)))
    rule = Block(width, 0, curves=(Curve((0j, 0j, width, width), {}, {"dir": "none", "color": RULE}),))
    beneath = [column(words, 6)] if words else []
    return column([title, centred(body, width), *beneath, rule, captions.legend(panels, width, strong)], _GAP)


def _explained(graph: CausalGraph, objective: Objective | None, reason: Reason | None) -> tuple[Block, list[Block]]:
    if objective is None:
        advice = "Name the environment and the label to see the objective."
        return captions.heading(graph.name, ""), [captions.note(advice)]
    words = [captions.formula(objective), *captions.reasons(objective, reason)]
    return captions.heading(graph.name, captions.summary(objective)), words


def _single(graph: CausalGraph, why: str | None) -> Block:
    panel, objective, reason = _traced(graph, why)
    title, words = _explained(graph, objective, reason)
    return _sheet(title, lay_out([panel])[0], words, [panel], _PATH)


def _beliefs(graph: CausalGraph, why: str | None) -> Block:
    believed, objective, reason = _traced(graph, why)
    obeyed = Panel.of(data_graph(graph), objective)
    lost, gained = (sorted(a.links.keys() - b.links.keys()) for a, b in ((believed, obeyed), (obeyed, believed)))
    if reason is None:
        believed.stress(lost)
        obeyed.stress(gained)
    change = f"with {_spelt(gained)} for {_spelt(lost)}" if gained else f"without {_spelt(lost)}"
    headings = [
        captions.heading("What the user believes", "the graph as declared", 12),
        captions.heading(
            "What their data obeys", change if lost else "the same: nothing unseen bears on the choice", 12
        ),
    ]
    cards = _cards(headings, lay_out([believed, obeyed]), [[], []], across=2)
    title, words = _explained(graph, objective, reason)
    return _sheet(title, cards, words, [believed, obeyed], _PATH if reason else "differs between the two")


def _population(partitions: Sequence[Partition], unfinished: Sequence[CausalGraph], why: str | None) -> Block:
    shown = sorted(partitions, key=lambda part: -len(part.members))[:MAX_PANELS]
    bare = unfinished[: MAX_PANELS - len(shown)]
    panels = [_partition_panel(part, declared=why is not None) for part in shown]
    panels += [Panel.of(graph, None) for graph in bare]
    headings = [captions.heading(part.name, _census(part), 12) for part in shown]
    headings += [captions.heading(graph.name, "no objective: name its environment and label", 12) for graph in bare]
    words = [[captions.formula(part.objective, 48)] if part.objective else [] for part in shown] + [[] for _ in bare]
    if why is None:
        _set_apart(panels, words)
    else:
        _trace_each(why, shown, panels, words)

    users = sum(len(part.members) for part in partitions)
    counts = f"{_counted(users, 'user')} in {_counted(len(partitions), 'partition')}"
    subtitle = "Users share a model where their data obeys one graph. Each panel shows that graph."
    if why is not None or any(len(set(part.objectives)) > 1 or part.name not in part.graphs for part in partitions):
        subtitle = "The users of a panel share a model."
    left_out = len(partitions) + len(unfinished) - len(panels)
    footer = [captions.note(f"{left_out:,} smaller ones are not drawn; graphreg partition lists all.")] * bool(left_out)
    across = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels)))
    title = captions.heading(counts if partitions else _counted(len(unfinished), "graph"), subtitle * bool(partitions))
    cards = _cards(headings, lay_out(panels), words, across)
    return _sheet(title, cards, footer, panels, "sets the partition apart" if why is None else _PATH)


def _partition_panel(partition: Partition, declared: bool) -> Panel:
    """Show the graph of a partition. Under a coarse grouping it has several, whose unshared edges are dotted."""
    objectives = partition.objectives[: 1 if declared else None]
    graphs = list(dict.fromkeys(objective.graph if declared else objective.data_graph for objective in objectives))
    panel = Panel.of(graphs[0], partition.objective)
    shared = set(panel.links).intersection(*map(links_of, graphs))
    for graph in graphs:
        panel.nodes = {node.name: node for node in graph.nodes} | panel.nodes
        panel.links |= {link: "partial" for link in links_of(graph) if link not in shared}
    return panel


def _set_apart(panels: list[Panel], words: list[list[Block]]) -> None:
    """Stress and name each panel's departures from the edges that most have, or else its unusual nodes."""
    counts = Counter(link for panel in panels for link in panel.links)
    usual = {link for link, count in counts.items() if 2 * count > len(panels)}
    for panel, blocks in zip(panels, words, strict=True):
        own = [link for link, emphasis in panel.links.items() if link not in usual and emphasis == "plain"]
        panel.stress(own)
        lacking = sorted((usual if own or len(panels) > 2 else counts.keys()) - panel.links.keys())
        differences = [f"{verb} {_spelt(links)}" for verb, links in (("has", own), ("lacks", lacking)) if links]
        twins = [other for other in panels if other.links.keys() == panel.links.keys()]
        unlike = [name for name, node in panel.nodes.items() if any(twin.nodes.get(name) != node for twin in twins)]
        if unlike:
            differences.append(f"declares {captions.listed(unlike)} in its own way")
        if len(panels) > 1:
            blocks.insert(0, captions.note("; ".join(differences) or "has the edges that most have", 56, colour=ACCENT))


def _trace_each(why: str, partitions: Sequence[Partition], panels: list[Panel], words: list[list[Block]]) -> None:
    found = [_reason(part.objectives[0], why) for part in partitions]
    if not any(found):
        raise _undecided(why, (part.objectives[0] for part in partitions))
    for reason, panel, blocks in zip(found, panels, words, strict=False):
        if reason:
            panel.trace(reason.node, reason.path)
            verdict = f"{reason.action} {display_name(reason.node)}: {reason.text}"
            blocks.insert(0, captions.note(verdict, 56, colour=ACCENT))


def _cards(headings: list[Block], graphs: list[Block], words: list[list[Block]], across: int) -> Block:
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


def _census(partition: Partition) -> str:
    kind = captions.summary(partition.objective) if partition.objective else "each with their own penalty"
    return f"{_counted(len(partition.members), 'user')} · {kind}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _spelt(links: Iterable[Link]) -> str:
    shown = (Link(display_name(link.tail), display_name(link.head), link.confounded) for link in links)
    return captions.listed([str(link) for link in shown], 44)
