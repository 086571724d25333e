"""The syntax that DOT and dagitty share: parsing it, saying what breaks it, and writing it."""

import re
from functools import cache
from importlib.resources import files
from typing import cast

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from graphreg.errors import GraphFileError, did_you_mean, warn
from graphreg.graph import CausalGraph, Role
from graphreg.graph.formats.attributes import graph_attributes, node_attributes
from graphreg.graph.formats.limits import MAX_NESTING, TOO_DEEP

KEYWORDS = ("node", "edge", "graph", "digraph", "subgraph", "strict")
PATTERNS = ("pdag", "pag")  # dagitty's headers for an equivalence class
PLACEHOLDERS = ("G", "g")  # by Graphviz's custom, these name no graph
ANNOTATIONS = "graphreg_annotations"  # the subgraph that holds a picture's captions and legend
GRAPH_NAME = "graph_name"  # the attribute for a name that dagitty's header cannot hold
_OPENING = re.compile(r"(?:\s+|//[^\n]*|#[^\n]*|/\*.*?\*/)*+(?:strict\s+)?(\w*)", re.S | re.I)
_HEADER = "Put the edges inside a header:  digraph { ... }  or, for dagitty,  dag { ... }"
_OTHERS = "  The other formats that graphreg reads are YAML, GML, GraphML and Tetrad's text."
_DOT_EDGES = {
    "->": ("->", ""),
    "<->": ("->", "dir=both, style=dashed"),
    "--": ("->", "dir=none"),
    "o->": ("->", "dir=both, arrowtail=odot"),
    "o-o": ("->", "dir=both, arrowtail=odot, arrowhead=odot"),
}
_DAGITTY_EDGES = {arrow: (arrow.replace("o", "@"), "") for arrow in _DOT_EDGES}
_DAGITTY_MARKS = {
    Role.ENVIRONMENT: "exposure",
    Role.LABEL: "outcome",
    Role.LATENT: "latent",
    Role.SELECTION: "selected",
}
# dagitty reserves the first two, even in quotes. It takes the others for parts of every JavaScript object.
_DAGITTY_REFUSES = ("graph", "node", "constructor", "toString", "valueOf", "hasOwnProperty", "__proto__")


@cache
def _parser() -> Lark:
    return Lark(files("graphreg.graph.formats").joinpath("dot.lark").read_text(encoding="utf-8"), parser="lalr")


def parse(text: str, source: str | None) -> Tree[Token]:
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
    if re.fullmatch(r"[A-Za-z_][A-Za-z_0-9]*", name) and name.lower() not in KEYWORDS and name not in PLACEHOLDERS:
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
    if word in ("digraph", "dag", *PATTERNS):
        return
    if word in ("graph", "mag"):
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
    if character in "-–—>⇒➔➜<":
        return f'"{character}" is not an arrow. Write ->, <- or <->.'
    return f"unexpected character {character!r}. Put double quotes around a name or value that holds it."


def _stray_token(error: UnexpectedToken) -> str:
    token, expected = error.token, error.expected
    previous = error.token_history[-1] if error.token_history else None
    if token.type == "$END":
        return "the file ends before the graph does. Add the closing } or ]."
    for word in (token, previous):
        if word is not None and word.lower() in KEYWORDS:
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
    return _write(graph, f"digraph {quote(graph.name)}", {}, {}, _DOT_EDGES)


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
    kind = PATTERNS[any("o" in each.arrow for each in graph.unsure)] if graph.equivalence_class else "dag"
    # With any other name in its header, dagitty takes the word "dag" for a node.
    if re.fullmatch(r"\w+", graph.name, re.ASCII) and graph.name not in PLACEHOLDERS:
        return _write(graph, f"{kind} {graph.name}", {}, _DAGITTY_MARKS, _DAGITTY_EDGES)
    return _write(graph, kind, {GRAPH_NAME: graph.name}, _DAGITTY_MARKS, _DAGITTY_EDGES)


def _warn(cause: str) -> None:
    warn("graph-file", f"{cause} graphreg itself reads the file as it is.", stacklevel=4)


def _write(
    graph: CausalGraph,
    header: str,
    settings: dict[str, str],
    marks: dict[Role, str],
    spellings: dict[str, tuple[str, str]],
) -> str:
    lines = [f"{key}={quote(value)}" for key, value in (settings | graph_attributes(graph)).items()]
    environments = graph.environments
    for node in graph.nodes:
        fields = [marks[node.role]] if node.role in marks else []
        fields += [f"{key}={quote(value)}" for key, value in node_attributes(node, environments).items()]
        if point := (graph.positions or {}).get(node.name):
            fields.append(f'pos="{point[0]:g},{point[1] if marks else -point[1]:g}"')  # Graphviz's y points up
        lines.append(quote(node.name) + (f" [{', '.join(fields)}]" if fields else ""))
    for a, arrow, b, maybe in graph.all_edges:
        written, attributes = spellings[arrow]
        attributes = ", ".join(filter(None, [attributes, "maybe=true, color=grey" * maybe]))
        lines.append(f"{quote(a)} {written} {quote(b)}" + f" [{attributes}]" * bool(attributes))
    return "\n  ".join([f"{header} {{", *lines]) + "\n}\n"
