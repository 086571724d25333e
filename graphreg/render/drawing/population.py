"""A population: one panel per partition."""

import math
from collections import Counter
from collections.abc import Sequence

from graphreg.errors import counted
from graphreg.graph import CausalGraph
from graphreg.graph.paths import display_name
from graphreg.objective import Partition
from graphreg.render.drawing import captions
from graphreg.render.drawing.blocks import Block
from graphreg.render.drawing.panels import Panel, lay_out
from graphreg.render.drawing.picture import Picture
from graphreg.render.drawing.sheets import DECIDING_PATH, cards_of, finished, reason_for, sheet, spelt, undecided
from graphreg.render.drawing.style import ACCENT

MAX_PANELS = 48


def population_picture(
    partitions: Sequence[Partition],
    unfinished: Sequence[CausalGraph] = (),
    why: str | None = None,
    member: str = "user",
) -> Picture:
    """Draw the partitions, largest first, and then graphs that have no objective. `member` names what is counted."""
    shown = sorted(partitions, key=lambda part: -len(part.members))[:MAX_PANELS]
    bare = unfinished[: MAX_PANELS - len(shown)]
    panels = [_partition_panel(part, declared=why is not None) for part in shown]
    panels += [Panel.of(graph, None) for graph in bare]
    headings = [captions.heading(part.name, _census(part, member), 12) for part in shown]
    headings += [captions.heading(graph.name, "no objective: name its environment and label", 12) for graph in bare]
    words = [[captions.formula(part.objective, 48)] if part.objective else [] for part in shown] + [[] for _ in bare]
    if why is None:
        _set_apart(panels, words)
    else:
        _trace_each(why, shown, panels, words)

    users = sum(len(part.members) for part in partitions)
    counts = f"{counted(users, member)} in {counted(len(partitions), 'partition')}"
    subtitle = "Users share a model where their data obeys one graph. Each panel shows that graph."
    if why is not None or any(len(set(part.objectives)) > 1 or part.name not in part.graphs for part in partitions):
        subtitle = "The users of a panel share a model."
    left_out = len(partitions) + len(unfinished) - len(panels)
    footer = [captions.note(f"{left_out:,} smaller ones are not drawn; graphreg partition lists all.")] * bool(left_out)
    across = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels)))
    title = captions.heading(counts if partitions else counted(len(unfinished), "graph"), subtitle * bool(partitions))
    cards = cards_of(headings, lay_out(panels), words, across)
    strong = "sets the partition apart from those most like it" if why is None else DECIDING_PATH
    return finished(sheet(title, cards, footer, panels, strong), "population")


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
        differences = [f"{verb} {spelt(links)}" for verb, links in (("has", own), ("lacks", lacking)) if links]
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


def _trace_each(why: str, partitions: Sequence[Partition], panels: list[Panel], words: list[list[Block]]) -> None:
    found = [reason_for(part.objectives[0], why) for part in partitions]
    if not any(found):
        raise undecided(why, (part.objectives[0] for part in partitions))
    for reason, panel, blocks in zip(found, panels, words, strict=False):
        if reason:
            panel.trace(reason.node, reason.path)
            verdict = f"{reason.action} {display_name(reason.node)}: {reason.text}"
            blocks.insert(0, captions.note(verdict, 56, colour=ACCENT))


def _census(partition: Partition, member: str) -> str:
    kind = captions.summary(partition.objective) if partition.objective else "each with their own penalty"
    return f"{counted(len(partition.members), member)} · {kind}"
