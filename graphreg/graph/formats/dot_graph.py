"""Reading DOT and dagitty."""

import re
from collections import ChainMap
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from graphreg.errors import did_you_mean
from graphreg.graph import CausalGraph, clean_name
from graphreg.graph.formats.attributes import DIRECTIONS, MARK_KEYS, apply_setting, refuse_misplaced
from graphreg.graph.formats.dot_syntax import ANNOTATIONS, GRAPH_NAME, PATTERNS, PLACEHOLDERS, parse, unquote
from graphreg.graph.formats.draft import ARROWS, Draft, point_in
from graphreg.graph.formats.limits import MAX_ATTRIBUTES, MAX_EDGES, TOO_MANY_EDGES
from graphreg.graph.formats.sketch import Attributes, Sketch, SketchedEdge

Syntax = Any  # a lark Tree or Token, shaped as dot.lark says
Defaults = ChainMap[str, tuple[str | None, int | None]]
_SPACED_EDGE = re.compile(r"^(?=.*\w \w)\w[\w ]*+-> [\w ]++$", re.M)


def read_dot(text: str, source: str | None, default_name: str) -> CausalGraph:
    """Read a graph from DOT or dagitty text."""
    draft = Draft(source)
    tree: Syntax = parse(text, source)
    *header, body = tree.children
    strict = header[0].lower() == "strict"
    kind, *words = header[strict:]
    if len(words) > 1:
        raise draft.error("the graph's name has several words. Put double quotes around it.", words[0].line)
    if words and words[0] not in PLACEHOLDERS:
        draft.name = _text(words[0]).strip()
    sketch = Sketch(draft)
    _Reader(sketch, strict).body(body, _Scope())
    # A file that gives its numbered nodes roles or columns was written for graphreg, and its labels are captions.
    ours = any(node.text("role") or node.text("columns") for node in sketch.nodes.values())
    sketch.transfer(names := sketch.names() if ours and not sketch.by_causal_learn else sketch.names("label"))
    draft.equivalence_class |= kind.lower() in PATTERNS
    points = {key: point_in(node.text("pos").rstrip("!")) for key, node in sketch.nodes.items()}
    flip = -1 if kind.lower() == "digraph" else 1  # Graphviz's y points up, and dagitty's down
    draft.positions = {names.get(key, key): (point[0], flip * point[1]) for key, point in points.items() if point}
    if kind.lower() == "dag" and (spaced := _SPACED_EDGE.search(text)):  # pgmpy puts no quotes around a name
        cause = f'each word of "{spaced[0][:60]}" would be a node. Put double quotes around a name with spaces'
        raise draft.error(f"{cause}, or ; between statements.", text.count("\n", 0, spaced.start()) + 1)
    return draft.build(default_name)


def _text(token: Syntax) -> str:
    if token.type == "STRING":
        return unquote(token)
    return str(token[1:-1] if token.type == "HTML" else token)


def _id(tree: Syntax) -> tuple[str, int]:
    return "".join(map(_text, tree.children)), tree.children[0].line


@dataclass
class _Scope:
    """A graph or a subgraph. One with a name can be opened again, and still has its defaults and its members."""

    node_defaults: Defaults = field(default_factory=ChainMap)
    edge_defaults: Defaults = field(default_factory=ChainMap)
    members: dict[str, None] = field(default_factory=dict)
    subgraphs: "dict[str, _Scope]" = field(default_factory=dict)

    def inner(self, name: str | None) -> "_Scope":
        new = _Scope(self.node_defaults.new_child(), self.edge_defaults.new_child())
        return new if name is None else self.subgraphs.setdefault(name, new)


class _Reader:
    """Walks the statements. As in Graphviz, defaults reach the nodes and edges made after them in their braces."""

    def __init__(self, sketch: Sketch, strict: bool) -> None:
        self.sketch, self.draft, self.strict = sketch, sketch.draft, strict
        self.edges: dict[tuple[str, str, str, str | None], SketchedEdge] = {}

    def body(self, body: Syntax, scope: _Scope) -> None:
        for statement in body.children:
            if statement.data == "chain":
                self._chain(statement, scope)
            elif statement.data == "setting":
                key, line = _id(statement.children[0])
                self._setting(key, _id(statement.children[1])[0], line)
            elif (kind := statement.children[0].type) == "GRAPH":
                for key, (value, where) in self._attributes(statement.children[1:]).items():
                    self._setting(key, value, where)
            else:
                defaults = scope.node_defaults if kind == "NODE" else scope.edge_defaults
                defaults.update(self._attributes(statement.children[1:]))
                self._limit(len(defaults), statement.children[0].line)

    def _setting(self, key: str, value: str | None, line: int | None) -> None:
        apply_setting(self.draft, key, value, line)
        if key == GRAPH_NAME:
            self.draft.name = (value or "").strip()

    def _limit(self, attributes: int, line: int) -> None:
        if attributes > MAX_ATTRIBUTES:
            raise self.draft.error(f"over {MAX_ATTRIBUTES} attributes apply here. Remove some.", line)

    def _attributes(self, lists: list[Syntax]) -> Attributes:
        found: Attributes = {}
        for key, *value in (attribute.children for listed in lists for attribute in listed.children):
            name, line = _id(key)
            markup = name == "label" and value and value[0].children[0].type == "HTML"  # a picture, and no name
            found[name] = ("" if markup else _id(value[0])[0] if value else None, line)
            self._limit(len(found), line)
        return found

    def _chain(self, chain: Syntax, scope: _Scope) -> None:
        lists = [part for part in chain.children if getattr(part, "data", None) == "attributes"]
        parts = chain.children[: len(chain.children) - len(lists)]
        ends = [self._end(end, scope) for end in parts[::2]]
        own = self._attributes(lists)
        if len(ends) == 1:
            for name in ends[0]:
                self._describe(name, own)
            return
        defaults, marks = self._marks(dict(scope.edge_defaults)), self._marks(own)
        key = own.get("key", (None,))[0]
        for left, token, right in zip(ends, parts[1::2], ends[1:], strict=False):
            if len(left) * len(right) > MAX_EDGES:
                raise self.draft.error(TOO_MANY_EDGES, token.line)
            self.draft.spend("", token.line, len(left) * len(right))
            arrow = ARROWS.get(token, str(token))
            for a, b in product(left, right):
                self._connect(SketchedEdge(a, b, token.line, defaults | marks, arrow), marks, key)

    def _connect(self, edge: SketchedEdge, marks: dict[str, str], key: str | None) -> None:
        """Add an edge. In a strict graph, or under the same key, an edge that is written again only gains `marks`."""
        first = edge
        if self.strict or key is not None:
            first = self.edges.setdefault((edge.tail, edge.arrow, edge.head, None if self.strict else key), edge)
        if first is edge:
            self.sketch.add_edge(edge)
        elif marks:
            first.marks, first.line = {**first.marks, **marks}, edge.line

    def _end(self, end: Syntax, scope: _Scope) -> Collection[str]:
        if end.data == "subgraph":
            name, line = _id(end.children[1]) if len(end.children) == 3 else (None, None)
            if name == ANNOTATIONS:
                return ()
            inner = scope.inner(name)
            self.body(end.children[-1], inner)
            self.draft.spend("", line, 0 if name is None else len(inner.members))
            scope.members |= inner.members
            return inner.members
        keys = []
        for mention in end.children:
            written, line = _id(mention.children[0])
            keys.append(key := clean_name(written))
            scope.members[key] = None
            if key not in self.sketch.nodes:
                self.sketch.add_node(key, line)
                self._describe(key, dict(scope.node_defaults))
        return keys

    def _describe(self, key: str, attributes: Attributes) -> None:
        known = self.sketch.nodes[key].attributes
        for name, said in attributes.items():
            self.draft.spend("", said[1])
            known.pop(name, None)  # the latest word on a node comes last
            known[name] = said

    def _marks(self, attributes: Attributes) -> dict[str, str]:
        marks = {}
        for key, (value, line) in attributes.items():
            refuse_misplaced(self.draft, key, "an edge", line)
            if key in MARK_KEYS:
                marks[key] = value or ""
            elif key.casefold() in ("dir", "arrowtail", "arrowhead", "style"):
                raise self.draft.error(f"Graphviz ignores {key}. Write {key.casefold()}, or remove it.", line)
            if key == "dir" and value != "" and value not in DIRECTIONS:
                hint = did_you_mean(value or "", DIRECTIONS)
                raise self.draft.error(f'dir is "{value or ""}".{hint} Write forward, back or both.', line)
        return marks
