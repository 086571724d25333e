"""Graphs in the text that Tetrad saves and causal-learn prints."""

import re

from graphreg.errors import did_you_mean
from graphreg.graph import CausalGraph, Role, clean_name
from graphreg.graph.formats.draft import Draft

_BRACKETS = {"()": Role.LATENT, "[]": Role.SELECTION}
_ARROW = re.compile(r"\s([<o-]-[>o-]|\.\.\.)\s")
_ARROWS = {"-->": "->", "<--": "<-", "<->": "<->", "---": "--", "o->": "o->", "<-o": "<-o", "o-o": "o-o"}
_LEFT_OUT = "..."  # an edge that some bootstrap samples had, and the result has not
_PROPERTIES = (" dd", " nl", " pd", " pl")


def read_tetrad(text: str, source: str | None, default_name: str) -> CausalGraph:
    """Read the sections ``Graph Nodes:`` and ``Graph Edges:``. Of the others, only ambiguous triples count."""
    draft, section, seen = Draft(source), "", set[str]()
    draft.equivalence_class = True
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line.endswith(":") and not _ARROW.search(line):
            section = line
            if section in seen and section in ("Graph Nodes:", "Graph Edges:"):
                raise draft.error("a second graph starts here. Keep one graph in a file.", number)
            seen.add(section)
        elif line and section == "Graph Nodes:":
            _read_nodes(line, draft, number)
        elif line and section == "Graph Edges:":
            _read_edge(line, draft, number)
        elif line and section.startswith("Ambiguous triples"):  # each may be a collider, so no class is claimed
            draft.equivalence_class = False
    if missing := {"Graph Nodes:", "Graph Edges:"} - seen:
        raise draft.error(f'Tetrad\'s text needs the line "{max(missing)}". Add it above that section.', None)
    return draft.build(default_name)


def _read_nodes(line: str, draft: Draft, number: int) -> None:
    for entry in filter(None, map(str.strip, line.split(";" if ";" in line else ","))):
        role = _BRACKETS.get(entry[0] + entry[-1])
        draft.node(entry[1:-1] if role else entry, number).role = role


def _read_edge(line: str, draft: Draft, number: int) -> None:
    if (found := _ARROW.search(line)) is None:
        raise draft.error(f'"{line[:60]}" is not an edge of Tetrad\'s. Write  1. a --> b', number)
    arrow, head = found[1], clean_name(line[found.end() :])
    tail = clean_name(re.sub(r"^[0-9]+\.\s", "", line[: found.start()]))
    if head not in draft.nodes:  # what follows it is the shares of a bootstrap, or the edge's properties
        head = head.partition(" [")[0].rstrip()
        while head not in draft.nodes and head.endswith(_PROPERTIES):
            head = head[:-2].rstrip()
    for name in (tail, head):
        if name not in draft.nodes:
            hint = did_you_mean(name, draft.nodes) or " Add it there."
            raise draft.error(f'"{name[:60]}" is not under "Graph Nodes:".{hint}', number)
    if arrow in _ARROWS:
        draft.connect([tail], _ARROWS[arrow], [head], number)
    elif arrow != _LEFT_OUT:
        cause = f"{tail} {arrow} {head} allows for a selection that the graph does not name."
        raise draft.error(f"{cause} Write --> for a cause, or add a selection node.", number)
