"""Graphs in DOT and dagitty."""

import re
from collections import defaultdict
from typing import Any

from graphreg.errors import did_you_mean
from graphreg.formats.attributes import apply_attribute, join_columns, refuse_misplaced
from graphreg.formats.dot_syntax import KEYWORDS, parse
from graphreg.formats.draft import ARROWS, UNDIRECTED, Draft, stated
from graphreg.formats.limits import MAX_NESTING
from graphreg.graph import CausalGraph, Node, clean_name

Syntax = Any  # a lark Tree or Token, shaped as dot.lark says
Attributes = dict[str, tuple[str | None, int]]  # key: (value, line)
ANNOTATIONS = "graphreg_annotations"  # the subgraph that holds a picture's captions and legend
_DIRECTIONS = ("forward", "back", "both", "none")


def read_dot(text: str, source: str | None, default_name: str) -> CausalGraph:
    """Read a graph from DOT or dagitty text."""
    draft = Draft(source)
    *header, body = parse(text, source).children
    words: list[Syntax] = header[2:] if str(header[0]).lower() == "strict" else header[1:]
    if len(words) > 1:
        raise draft.error("the graph's name has several words. Put double quotes around it.", words[0].line)
    if words and _text(words[0]) not in ("G", "g"):  # Graphviz's customary placeholder names nothing
        draft.name = _text(words[0]).strip()
    _Reader(draft).body(body, {}, {}, 0)
    return draft.build(default_name)


def _text(token: Syntax) -> str:
    if token.type == "STRING":
        return re.sub(r'\\(["\\])|\\\n', lambda escape: escape[1] or "", token[1:-1])
    return str(token[1:-1] if token.type == "HTML" else token)


def _id(tree: Syntax) -> tuple[str, int]:
    return "".join(map(_text, tree.children)), tree.children[0].line


def _attributes(lists: list[Syntax]) -> Attributes:
    found: Attributes = {}
    for key, *value in (attribute.children for listed in lists for attribute in listed.children):
        name, line = _id(key)
        found[name] = (_id(value[0])[0] if value else None, line)
    return found


class _Reader:
    """Walks the statements. As in Graphviz, defaults reach the nodes and edges made after them in their braces."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.subgraphs: defaultdict[str, list[str]] = defaultdict(list)

    def body(self, body: Syntax, node_defaults: Attributes, edge_defaults: Attributes, depth: int) -> list[str]:
        if depth > MAX_NESTING:
            raise self.draft.error(f"the file nests over {MAX_NESTING} levels deep. Flatten it.", None)
        defaults = {"NODE": dict(node_defaults), "EDGE": dict(edge_defaults)}
        members: list[str] = []
        for statement in body.children:
            if statement.data == "chain":
                members += self._chain(statement, defaults["NODE"], defaults["EDGE"], depth)
            elif statement.data == "setting":
                key, line = _id(statement.children[0])
                refuse_misplaced(self.draft, key, "the graph", line)
            elif (kind := statement.children[0].type) in defaults:
                defaults[kind] |= _attributes(statement.children[1:])
            else:
                for key, (_, line) in _attributes(statement.children[1:]).items():
                    refuse_misplaced(self.draft, key, "the graph", line)
        return list(dict.fromkeys(members))

    def _chain(self, chain: Syntax, node_defaults: Attributes, edge_defaults: Attributes, depth: int) -> list[str]:
        lists = [part for part in chain.children if getattr(part, "data", None) == "attributes"]
        parts = chain.children[: len(chain.children) - len(lists)]
        ends = [self._end(end, node_defaults, edge_defaults, depth) for end in parts[::2]]
        attributes = _attributes(lists)
        if len(ends) == 1:
            for name in ends[0]:
                self._describe(name, attributes)
        for left, arrow, right in zip(ends, parts[1::2], ends[1:], strict=False):
            self.draft.connect(left, self._arrow(arrow, edge_defaults | attributes), right, arrow.line)
        return [name for end in ends for name in end]

    def _end(self, end: Syntax, node_defaults: Attributes, edge_defaults: Attributes, depth: int) -> list[str]:
        if end.data == "subgraph":
            if len(end.children) == 3 and _id(end.children[1])[0] == ANNOTATIONS:
                return []
            members = self.body(end.children[-1], node_defaults, edge_defaults, depth + 1)
            if len(end.children) < 3:
                return members
            name = _id(end.children[1])[0]
            self.subgraphs[name] = list(dict.fromkeys(self.subgraphs[name] + members))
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
    if re.fullmatch(r"[A-Za-z_][A-Za-z_0-9]*", name) and name.lower() not in KEYWORDS:
        return name
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def node_attributes(node: Node) -> dict[str, str]:
    """Return what a file must say of a node, with each value as one text."""
    return {
        key: join_columns(value) if isinstance(value, list) else str(value).lower()
        for key, value in stated(node).items()
    }


def write_dot(graph: CausalGraph) -> str:
    """Write a graph as DOT that Graphviz reads too."""
    lines = []
    for node in graph.nodes:
        fields = ", ".join(f"{key}={quote(value)}" for key, value in node_attributes(node).items())
        lines.append(quote(node.name) + (f" [{fields}]" if fields else ""))
    lines += [f"{quote(a)} -> {quote(b)}" for a, b in graph.edges]
    lines += [f"{quote(a)} -> {quote(b)} [dir=both, style=dashed]" for a, b in graph.confounded]
    return "\n  ".join([f"digraph {quote(graph.name)} {{", *lines]) + "\n}\n"
