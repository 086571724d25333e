"""Graphs in DOT and dagitty."""

import re
import warnings
from collections import defaultdict
from typing import Any

from graphreg.errors import did_you_mean
from graphreg.formats.attributes import (
    apply_attribute,
    apply_setting,
    graph_attributes,
    node_attributes,
    refuse_misplaced,
)
from graphreg.formats.dot_syntax import KEYWORDS, parse
from graphreg.formats.draft import ARROWS, UNDIRECTED, Draft
from graphreg.formats.limits import MAX_ATTRIBUTES
from graphreg.graph import CausalGraph, Role, clean_name

Syntax = Any  # a lark Tree or Token, shaped as dot.lark says
Attributes = dict[str, tuple[str | None, int]]  # key: (value, line)
ANNOTATIONS = "graphreg_annotations"  # the subgraph that holds a picture's captions and legend
_PLACEHOLDERS = ("G", "g")  # by Graphviz's custom, these name no graph
_DAGITTY_MARKS = {
    Role.ENVIRONMENT: "exposure",
    Role.LABEL: "outcome",
    Role.LATENT: "latent",
    Role.SELECTION: "selected",
}
_DIRECTIONS = ("forward", "back", "both", "none")


def read_dot(text: str, source: str | None, default_name: str) -> CausalGraph:
    """Read a graph from DOT or dagitty text."""
    draft = Draft(source)
    *header, body = parse(text, source).children
    words: list[Syntax] = header[2:] if str(header[0]).lower() == "strict" else header[1:]
    if len(words) > 1:
        raise draft.error("the graph's name has several words. Put double quotes around it.", words[0].line)
    if words and words[0] not in _PLACEHOLDERS:
        draft.name = _text(words[0]).strip()
    _Reader(draft).body(body, {}, {})
    return draft.build(default_name)


def _text(token: Syntax) -> str:
    if token.type == "STRING":
        return re.sub(r'\\(["\\])|\\\n', lambda escape: escape[1] or "", token[1:-1])
    return str(token[1:-1] if token.type == "HTML" else token)


def _id(tree: Syntax) -> tuple[str, int]:
    return "".join(map(_text, tree.children)), tree.children[0].line


class _Reader:
    """Walks the statements. As in Graphviz, defaults reach the nodes and edges made after them in their braces."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.subgraphs: defaultdict[str, list[str]] = defaultdict(list)

    def body(self, body: Syntax, node_defaults: Attributes, edge_defaults: Attributes) -> list[str]:
        defaults = {"NODE": node_defaults, "EDGE": edge_defaults}
        members: dict[str, None] = {}
        for statement in body.children:
            if statement.data == "chain":
                members |= dict.fromkeys(self._chain(statement, defaults["NODE"], defaults["EDGE"]))
            elif statement.data == "setting":
                key, line = _id(statement.children[0])
                apply_setting(self.draft, key, _id(statement.children[1])[0], line)
            elif (kind := statement.children[0].type) in defaults:
                defaults[kind] = self._attributes(statement.children[1:], defaults[kind])
            else:
                for key, (value, line) in self._attributes(statement.children[1:], {}).items():
                    apply_setting(self.draft, key, value, line)
        return list(members)

    def _attributes(self, lists: list[Syntax], defaults: Attributes) -> Attributes:
        found = dict(defaults)
        for key, *value in (attribute.children for listed in lists for attribute in listed.children):
            name, line = _id(key)
            found[name] = (_id(value[0])[0] if value else None, line)
            if len(found) > MAX_ATTRIBUTES:
                raise self.draft.error(f"over {MAX_ATTRIBUTES} attributes apply here. Remove some.", line)
        return found

    def _chain(self, chain: Syntax, node_defaults: Attributes, edge_defaults: Attributes) -> list[str]:
        lists = [part for part in chain.children if getattr(part, "data", None) == "attributes"]
        parts = chain.children[: len(chain.children) - len(lists)]
        ends = [self._end(end, node_defaults, edge_defaults) for end in parts[::2]]
        attributes = self._attributes(lists, edge_defaults if len(ends) > 1 else {})
        if len(ends) == 1:
            for name in ends[0]:
                self._describe(name, attributes)
        for left, arrow, right in zip(ends, parts[1::2], ends[1:], strict=False):
            self.draft.connect(left, self._arrow(arrow, attributes), right, arrow.line)
        return [name for end in ends for name in end]

    def _end(self, end: Syntax, node_defaults: Attributes, edge_defaults: Attributes) -> list[str]:
        if end.data == "subgraph":
            if len(end.children) == 3 and _id(end.children[1])[0] == ANNOTATIONS:
                return []
            members = self.body(end.children[-1], node_defaults, edge_defaults)
            if len(end.children) < 3:
                return members
            name, line = _id(end.children[1])
            self.subgraphs[name] = list(dict.fromkeys(self.subgraphs[name] + members))
            self.draft.spend("", line, len(self.subgraphs[name]))
            return self.subgraphs[name]
        names = []
        for mention in end.children:
            name, line = _id(mention.children[0])
            new = clean_name(name) not in self.draft.nodes
            names.append(self.draft.node(name, line).name)
            if new:
                self._describe(names[-1], node_defaults)
        return names

    def _describe(self, name: str, attributes: Attributes) -> None:
        for key, (value, line) in attributes.items():
            apply_attribute(self.draft, self.draft.nodes[name], key, value, line)

    def _arrow(self, arrow: Syntax, attributes: Attributes) -> str:
        direction = "forward"
        for key, (value, line) in attributes.items():
            refuse_misplaced(self.draft, key, "an edge", line)
            if key.casefold() == "dir":
                direction = (value or "").strip().casefold()
                if direction not in _DIRECTIONS:
                    hint = did_you_mean(direction, _DIRECTIONS)
                    raise self.draft.error(f'dir is "{direction}".{hint} Write forward, back or both.', line)
        if arrow == "--" or direction == "none":
            raise self.draft.error(UNDIRECTED, arrow.line)
        if direction == "both" or ARROWS[arrow] == "<->":
            return "<->"
        return "->" if (ARROWS[arrow] == "->") == (direction == "forward") else "<-"


def quote(name: str) -> str:
    """Spell a name or value so that it reads back whole."""
    if re.fullmatch(r"[A-Za-z_][A-Za-z_0-9]*", name) and name.lower() not in KEYWORDS and name not in _PLACEHOLDERS:
        return name
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def write_dot(graph: CausalGraph) -> str:
    """Write a graph as DOT that Graphviz reads too."""
    return _write(graph, "digraph", {}, "{} -> {} [dir=both, style=dashed]")


def write_dagitty(graph: CausalGraph) -> str:
    """Write a graph in dagitty's syntax, with its marks beside our attributes. The environment is the exposure."""
    if any("\\" in node.name for node in graph.nodes):
        warnings.warn(
            "dagitty cannot escape a backslash in a name, and will show two. graphreg reads one.", stacklevel=3
        )
    return _write(graph, "dag", _DAGITTY_MARKS, "{} <-> {}")


def _write(graph: CausalGraph, header: str, marks: dict[Role, str], confounded: str) -> str:
    lines = [f"{key}={quote(value)}" for key, value in graph_attributes(graph).items()]
    for node in graph.nodes:
        fields = [marks[node.role]] if node.role in marks else []
        fields += [f"{key}={quote(value)}" for key, value in node_attributes(node, graph.environments).items()]
        lines.append(quote(node.name) + (f" [{', '.join(fields)}]" if fields else ""))
    lines += [f"{quote(a)} -> {quote(b)}" for a, b in graph.edges]
    lines += [confounded.format(quote(a), quote(b)) for a, b in graph.confounded]
    return "\n  ".join([f"{header} {quote(graph.name)} {{", *lines]) + "\n}\n"
