"""Graphs in GML, as DoWhy, networkx, igraph and yEd write it. It is parsed here, since networkx gives no lines."""

import html
import re
import sys
from dataclasses import dataclass

from graphreg.errors import GraphFileError, did_you_mean
from graphreg.graph import CausalGraph, clean_name
from graphreg.graph.formats.attributes import apply_setting, refuse_misplaced, yed_marks
from graphreg.graph.formats.draft import Draft
from graphreg.graph.formats.limits import MAX_NESTING, TOO_DEEP
from graphreg.graph.formats.sketch import Sketch, SketchedEdge

_TOKEN = re.compile(r'\s+|#[^\n]*|(?P<string>"[^"]*")|(?P<bracket>[\[\]])|(?P<word>[^\s\[\]"]+)|(?P<quote>")')
_ENTITY = re.compile(r"&(?:#([0-9]{1,7})|#[xX]([0-9a-fA-F]{1,6})|(\w{1,32}));")
_ARROWS = {"last": "forward", "first": "back", "both": "both"}  # some tools write "none" on every edge
_ENDS = ("source", "target")
_LIST_MARK = "_networkx_list_start"  # networkx writes a list as a repeated key, and marks one of a single entry


@dataclass
class Entry:
    """A key with its value, which is text or a bracketed list of entries."""

    key: str
    value: "str | list[Entry]"
    line: int


def parse(text: str, source: str | None) -> list[Entry]:
    """Return the top-level entries."""
    lists: list[tuple[list[Entry], int]] = [([], 1)]
    key: Entry | None = None
    line = 1
    for found in _TOKEN.finditer(text):
        kind, token = found.lastgroup, found[0]
        if kind == "quote":
            raise GraphFileError('a quote opens here and never closes. Add the closing ".', source, line)
        if kind and key:
            if token == "]":
                raise GraphFileError(f"{key.key} has no value. Write one after it.", source, key.line)
            lists[-1][0].append(key)
            if token == "[":
                key.value = []
                lists.append((key.value, line))
                if len(lists) > MAX_NESTING:
                    raise GraphFileError(TOO_DEEP, source, line)
            else:
                key.value = _ENTITY.sub(_character, token[1:-1]) if kind == "string" else token
            key = None
        elif token == "]" and len(lists) > 1:
            lists.pop()
        elif kind == "word" and re.fullmatch(r"[A-Za-z_]\w*", token):
            key = Entry(token, "", line)
        elif token == "[" and lists[-1][0] and isinstance((last := lists[-1][0][-1]).value, str):
            cause = f'"{last.value[:40]}" is read as the value of {last.key}, so the [ after it has no key.'
            raise GraphFileError(f"{cause} Is a space missing in it?", source, last.line)
        elif kind:
            cause = f"unexpected {token[:40]!r} where a key should stand."
            raise GraphFileError(f'{cause} GML is pairs of key and value, as in  node [ id 0 label "x" ]', source, line)
        line += token.count("\n")
    if key:
        raise GraphFileError(f"{key.key} has no value. Write one after it.", source, key.line)
    if len(lists) > 1:
        raise GraphFileError("a [ opens here and never closes. Add the closing ].", source, lists[-1][1])
    return lists[0][0]


def _character(entity: re.Match[str]) -> str:
    """Decode one entity. `html.unescape` alone would read the ``&not`` of ``a&notes``, and remap some numbers."""
    if entity[3]:
        return entity[0] if (decoded := html.unescape(entity[0])).endswith(";") else decoded
    code = int(entity[1]) if entity[1] else int(entity[2], 16)
    return chr(code) if code <= sys.maxunicode else entity[0]


def read_gml(text: str, source: str | None, default_name: str) -> CausalGraph:
    """Read a graph from GML text."""
    draft = Draft(source)
    entries = _only_graph(parse(text, source), draft)
    settings = [entry for entry in entries if entry.key not in ("node", "edge")]
    for entry in settings:
        apply_setting(draft, entry.key, entry.value if isinstance(entry.value, str) else None, entry.line)
        if isinstance(entry.value, list) and (hint := did_you_mean(entry.key, ["node", "edge"])):
            raise draft.error(f'unknown key "{entry.key}".{hint}', entry.line)
    if name := _single(settings, "name", draft):
        draft.name = str(name.value).strip()

    sketch = Sketch(draft)
    for entry in entries:
        if entry.key == "node" and _texts(_fields(entry, draft)).get("isGroup") != "1":  # yEd's frame is no variable
            _read_node(entry, sketch)
    directed = _single(settings, "directed", draft)
    for entry in entries:
        if entry.key == "edge":
            if not (directed and draft.flag("directed", str(directed.value), directed.line)):
                cause = "the edges have no direction. If each source causes its target, write  graph [ directed 1"
                raise draft.error(cause, (directed or entry).line)
            sketch.join(_edge(entry, draft))
    sketch.transfer(_names(sketch))
    return draft.build(default_name)


def _only_graph(entries: list[Entry], draft: Draft) -> list[Entry]:
    graphs = [entry for entry in entries if entry.key == "graph"]
    if not graphs:
        raise draft.error("the file holds no graph. Put the nodes and edges inside  graph [ directed 1 ... ]", None)
    if len(graphs) > 1:
        raise draft.error("a second graph starts here. Keep one graph in a file.", graphs[1].line)
    for entry in entries:
        if entry.key in ("node", "edge"):
            raise draft.error(f"this {entry.key} stands outside the graph. Look for a ] that comes early.", entry.line)
    return _fields(graphs[0], draft)


def _fields(entry: Entry, draft: Draft) -> list[Entry]:
    if isinstance(entry.value, str):
        raise draft.error(f"{entry.key} must be followed by [ ... ].", entry.line)
    for field in entry.value if entry.key != "graph" else []:
        if field.key in ("node", "edge"):
            raise draft.error(f"this {field.key} stands inside another. Add the ] that is missing above.", field.line)
    return entry.value


def _single(fields: list[Entry], key: str, draft: Draft) -> Entry | None:
    found = [field for field in fields if field.key == key]
    if len(found) > 1 or (found and not isinstance(found[0].value, str)):
        raise draft.error(f"{key} must have one value. Keep one, in quotes.", found[-1].line)
    return found[0] if found else None


def _read_node(entry: Entry, sketch: Sketch) -> None:
    fields = _fields(entry, sketch.draft)
    if (identifier := _single(fields, "id", sketch.draft)) is None:
        raise sketch.draft.error('this node has no id. Write  node [ id "x" ]', entry.line)
    _single(fields, "label", sketch.draft)
    node = sketch.add_node(clean_name(str(identifier.value)), entry.line)
    columns = []
    for field in fields:
        if isinstance(field.value, str) and field.value != _LIST_MARK:
            node.attributes[field.key] = (field.value, field.line)
            if field.key == "columns":
                columns.append(field.value)
    if columns:
        node.attributes["columns"] = ("\n".join(columns), node.attributes["columns"][1])


def _names(sketch: Sketch) -> dict[str, str]:
    """Name each node by its label, or else by igraph's name for it, or else by its id."""
    unlabelled = sketch.names()
    owners: dict[str, str] = {}
    for key, node in sketch.nodes.items():
        name = clean_name(node.text("label") if "label" in node.attributes else unlabelled.get(key, key))
        if (first := owners.setdefault(name, key)) != key:
            raise sketch.twice(first, node.line)
    return {key: name for name, key in owners.items()}


def _edge(entry: Entry, draft: Draft) -> SketchedEdge:
    fields = _fields(entry, draft)
    for field in fields:
        refuse_misplaced(draft, field.key, "an edge", field.line)
    marks = _texts(fields)
    for field in fields:
        looks = _texts(field.value) if field.key == "graphics" and isinstance(field.value, list) else {}
        if "sourceArrow" in looks or "targetArrow" in looks:
            marks |= yed_marks(looks.get("sourceArrow"), looks.get("targetArrow"))
        elif looks.get("arrow") in _ARROWS:
            marks["dir"] = _ARROWS[looks["arrow"]]
    tail, head = (clean_name(str(end.value)) if (end := _single(fields, key, draft)) else "" for key in _ENDS)
    return SketchedEdge(tail, head, entry.line, marks)


def _texts(fields: list[Entry]) -> dict[str, str]:
    return {field.key: field.value for field in fields if isinstance(field.value, str)}
