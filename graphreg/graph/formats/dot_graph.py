"""Graphs in DOT and dagitty, which share one syntax: reading them, saying what breaks them, and writing them."""

import re
from collections import ChainMap
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any, cast

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from graphreg.errors import GraphFileError, did_you_mean, warn
from graphreg.graph import CausalGraph, Role, clean_name
from graphreg.graph.formats.attributes import (
    ARROW_MARKS,
    DIRECTIONS,
    MARK_KEYS,
    apply_setting,
    graph_attributes,
    node_attributes,
    refuse_misplaced,
)
from graphreg.graph.formats.draft import ARROWS, Draft, point_in
from graphreg.graph.formats.limits import MAX_ATTRIBUTES, MAX_EDGES, MAX_NESTING, TOO_DEEP, TOO_MANY_EDGES
from graphreg.graph.formats.sketch import Attributes, Sketch, SketchedEdge

Syntax = Any  # a lark Tree or Token, shaped as dot.lark says
Defaults = ChainMap[str, tuple[str | None, int | None]]
_SPACED_EDGE = re.compile(r"^(?=.*\w \w)\w[\w ]*+-> [\w ]++$", re.M)
_KEYWORDS = ("node", "edge", "graph", "digraph", "subgraph", "strict")
_PATTERNS = ("pdag", "pag")  # dagitty's headers for an equivalence class
_PLACEHOLDERS = ("G", "g")  # by Graphviz's custom, these name no graph
ANNOTATIONS = "graphreg_annotations"  # the subgraph that holds a picture's captions and legend
_GRAPH_NAME = "graph_name"  # the attribute for a name that dagitty's header cannot hold
_OPENING = re.compile(r"(?:\s+|//[^\n]*|#[^\n]*|/\*.*?\*/)*+(?:strict\s+)?(\w*)", re.S | re.I)
_HEADER = "Put the edges inside a header:  digraph { ... }  or, for dagitty,  dag { ... }"
_OTHERS = "  The other formats that graphreg reads are YAML, GML, GraphML and Tetrad's text."
_DAGITTY_MARKS = {
    Role.ENVIRONMENT: "exposure",
    Role.LABEL: "outcome",
    Role.LATENT: "latent",
    Role.SELECTION: "selected",
}
# dagitty reserves the first two, even in quotes. It takes the others for parts of every JavaScript object.
_DAGITTY_REFUSES = ("graph", "node", "constructor", "toString", "valueOf", "hasOwnProperty", "__proto__")


def read_dot(text: str, source: str | None, default_name: str) -> CausalGraph:
    """Read a graph from DOT or dagitty text."""
    draft = Draft(source)
    tree: Syntax = _parse(text, source)
    *header, body = tree.children
    strict = header[0].lower() == "strict"
    kind, *words = header[strict:]
    if len(words) > 1:
        raise draft.error("the graph's name has several words. Put double quotes around it.", words[0].line)
    if words and words[0] not in _PLACEHOLDERS:
        draft.name = _text(words[0]).strip()
    sketch = Sketch(draft)
    _Reader(sketch, strict).body(body, _Scope())
    # A file that gives its numbered nodes roles or columns was written for graphreg, and its labels are captions.
    ours = any(node.text("role") or node.text("columns") for node in sketch.nodes.values())
    sketch.transfer(names := sketch.names() if ours and not sketch.by_causal_learn else sketch.names("label"))
    draft.equivalence_class |= kind.lower() in _PATTERNS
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
        if key == _GRAPH_NAME:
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


@cache
def _parser() -> Lark:
    return Lark(files("graphreg.graph.formats").joinpath("dot.lark").read_text(encoding="utf-8"), parser="lalr")


def _parse(text: str, source: str | None) -> Tree[Token]:
    """Return the syntax tree of the one directed graph in `text`."""
    _check_header(text, source)
    try:
        first, *others = cast("list[Tree[Token]]", _parse_within_limits(text, source).children)
    except UnexpectedCharacters as error:
        raise GraphFileError(_stray_character(error.char), source, error.line) from None
    except UnexpectedToken as error:
        raise GraphFileError(_stray_token(error), source, error.line) from None
    if others:
        second = cast(Token, others[0].children[0])
        raise GraphFileError("a second graph starts here. Keep one graph in a file.", source, second.line)
    return first


def quote(name: str) -> str:
    """Spell a name or value so that it reads back whole."""
    if re.fullmatch(r"[A-Za-z_][A-Za-z_0-9]*", name) and name.lower() not in _KEYWORDS and name not in _PLACEHOLDERS:
        return name
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def _parse_within_limits(text: str, source: str | None) -> Tree[Token]:
    parser, depth, token = _parser().parse_interactive(text), 0, None
    for token in parser.iter_parse():
        depth += (token.type == "LBRACE") - (token.type == "RBRACE")
        if depth > MAX_NESTING:
            raise GraphFileError(TOO_DEEP, source, token.line)
    return cast("Tree[Token]", parser.feed_eof(token))  # type: ignore[no-untyped-call]


def _check_header(text: str, source: str | None) -> None:
    opening = _OPENING.match(text)
    assert opening is not None, "the pattern also matches nothing"
    word, line = opening[1].lower(), text.count("\n", 0, opening.end()) + 1
    if word in ("digraph", "dag", *_PATTERNS):
        return
    if word == "mag":
        cause = f'in a "{opening[1]}", an arrow may hide a common cause too. Write the graph as a pag, or a dag.'
    elif word == "graph":
        cause = f'in a "{opening[1]}", an edge without a direction is no cause. Direct those that you can. {_HEADER}'
    elif not word and opening.end() == len(text):
        cause = f"the file holds no graph. {_HEADER}"
    else:
        cause = f"the graph has no header.{did_you_mean(word, ['digraph', 'dag'])} {_HEADER}{_OTHERS}"
    raise GraphFileError(cause, source, line)


def _stray_character(character: str) -> str:
    if character == '"':
        return 'a quote opens here and never closes. Add the closing ".'
    if character in "“”‘’'":
        return f'{character} is not a quote in DOT. Use the straight double quote ".'
    if character in "-–—>⇒➔➜<@":
        return f'"{character}" is not an arrow. Write ->, <- or <->.'
    return f"unexpected character {character!r}. Put double quotes around a name or value that holds it."


def _stray_token(error: UnexpectedToken) -> str:
    token, expected = error.token, error.expected
    previous = error.token_history[-1] if error.token_history else None
    if token.type == "$END":
        return "the file ends before the graph does. Add the closing } or ]."
    for word in (token, previous):
        if word is not None and word.lower() in _KEYWORDS:
            return f'"{word}" is a keyword of DOT. To use it as a name, put double quotes around it.'
    if "RBRACE" not in expected and "GRAPH" in expected:
        return f'"{token}" stands outside the braces of the graph. Look for a }} that comes too early, or a missing {{.'
    if "RSQB" in expected and "RBRACE" not in expected:
        return f'unexpected "{token}" among attributes. Close them with ], and put double quotes around odd values.'
    return f'unexpected "{token}". Write statements such as  a -> b  or  a [role=latent].'


def unquote(quoted: str) -> str:
    """Return the text of a string in double quotes."""
    return re.sub(r'\\(["\\])|\\\n', lambda escape: escape[1] or "", quoted[1:-1])


def write_dot(graph: CausalGraph) -> str:
    """Write a graph as DOT that Graphviz reads too."""
    return _write(graph, f"digraph {quote(graph.name)}", {}, dagitty=False)


def write_dagitty(graph: CausalGraph) -> str:
    """Write a graph in dagitty's syntax, with its marks beside our attributes. The environment is the exposure."""
    for node in graph.nodes:
        if node.name in _DAGITTY_REFUSES:
            _warn(f'dagitty cannot take a node called "{node.name}". Rename it, and list its column under columns.')
    names = [graph.name, *graph.kinds, *(name for node in graph.nodes for name in (node.name, *node.columns))]
    if odd := [name for name in (*names, *graph.exposure) if re.search(r"[\\\n\t]", name)]:
        _warn(f"dagitty cannot escape a backslash, a tab or a line break, as in {odd[0]!r}. Rename it.")
    if doubted := [each for each in graph.unsure if each.maybe]:
        raise GraphFileError(f"dagitty cannot say {doubted[0]}. Write YAML or DOT, or settle that edge.", graph.source)
    kind = _PATTERNS[any("o" in each.arrow for each in graph.unsure)] if graph.equivalence_class else "dag"
    # With any other name in its header, dagitty takes the word "dag" for a node.
    if re.fullmatch(r"\w+", graph.name, re.ASCII) and graph.name not in _PLACEHOLDERS:
        return _write(graph, f"{kind} {graph.name}", {}, dagitty=True)
    return _write(graph, kind, {_GRAPH_NAME: graph.name}, dagitty=True)


def _warn(cause: str) -> None:
    warn("graph-file", f"{cause} graphreg itself reads the file as it is.", stacklevel=4)


def _write(graph: CausalGraph, header: str, settings: dict[str, str], *, dagitty: bool) -> str:
    lines = [f"{key}={quote(value)}" for key, value in (settings | graph_attributes(graph)).items()]
    for node in graph.nodes:
        fields = [_DAGITTY_MARKS[node.role]] if dagitty and node.role in _DAGITTY_MARKS else []
        fields += [f"{key}={quote(value)}" for key, value in node_attributes(node, graph.environments).items()]
        if point := (graph.positions or {}).get(node.name):
            fields.append(f'pos="{point[0]:g},{point[1] if dagitty else -point[1]:g}"')  # Graphviz's y points up
        lines.append(quote(node.name) + (f" [{', '.join(fields)}]" if fields else ""))
    for a, arrow, b, maybe in graph.all_edges:
        written, marks = (arrow.replace("o", "@"), {}) if dagitty else ("->", ARROW_MARKS[arrow])
        fields = [f"{key}={value}" for key, value in marks.items()] + (["maybe=true", "color=grey"] if maybe else [])
        lines.append(f"{quote(a)} {written} {quote(b)}" + (f" [{', '.join(fields)}]" if fields else ""))
    return "\n  ".join([f"{header} {{", *lines]) + "\n}\n"
