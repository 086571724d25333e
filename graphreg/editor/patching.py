"""Changing a graph's YAML text in place, so that its comments, its order and its spelling stay."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from graphreg.errors import GraphFileError
from graphreg.graph import CausalGraph, clean_name
from graphreg.graph.formats import parse_graph
from graphreg.graph.formats.draft import Draft, EmptyGraph
from graphreg.graph.formats.yaml_graph import read_edges, write_edge, write_yaml, written_sections
from graphreg.graph.formats.yaml_tree import Value

Span = tuple[int, int]
_LISTS = ("edges", "maybe")
_BLOCKS = ("|", ">")  # text of these styles has a line of its own before it, and a line break at its end
_COMMENT = re.compile(r"(?<!\S)#.*")


def read(text: str, name: str) -> CausalGraph:
    """Read YAML text, which may hold no node yet. `name` is the graph's unless the text gives one."""
    try:
        graph = parse_graph(text, format="yaml")
    except EmptyGraph:
        return CausalGraph(name=name)
    return graph.replace(name=name) if graph.name == "graph" else graph


def patched(text: str, old: CausalGraph, new: CausalGraph, renamed: Mapping[str, str]) -> tuple[str, CausalGraph]:
    """Turn the text of `old` into that of `new`, in which some nodes are `renamed`. Also return what it reads as.

    Text that cannot be changed piece by piece, as with aliases, is written anew beneath its comments.
    """
    with suppress(YAMLError, GraphFileError, _Tangled):
        result = _Patch(text, old, new, renamed).result()
        if (found := read(result, new.name)) == new and found.positions == new.positions:
            return result, found
    result = "".join(f"{comment}\n" for comment in _COMMENT.findall(text)) + write_yaml(new)
    return result, read(result, new.name)


class _Tangled(Exception):
    """Two changes meet in one piece of text."""


class _Patch:
    """The splices that turn one graph's text into another's."""

    def __init__(self, text: str, old: CausalGraph, new: CausalGraph, renamed: Mapping[str, str]) -> None:
        self.text, self.old, self.new, self.renamed = text.removesuffix("\n") + "\n", old, new, renamed
        self.splices: list[tuple[int, int, str]] = []

    def result(self) -> str:
        if not isinstance(root := YAML().compose(self.text.replace("\t", " ")), MappingNode):
            raise _Tangled
        old, new = written_sections(self.old), written_sections(self.new)
        # A file may list a node of which it need say nothing.
        old["nodes"] = {node.name: {} for node in self.old.nodes if node.name not in self.new} | old["nodes"]
        present = {key.value: (key, value) for key, value in root.value}
        for name, (key, value) in present.items():
            if name in _LISTS and isinstance(value, SequenceNode):
                self._edges(value, old[name], new[name])
            elif name in new and (old[name] != new[name] or (self.renamed and name == "nodes")):
                if (
                    isinstance(value, ScalarNode)
                    and not value.value
                    and not root.flow_style
                    and _is_collection(new[name])
                ):
                    self._after_line(key.end_mark.index, _lines(new[name], key.start_mark.column + 2))
                else:
                    self._value(key, value, old[name], new[name], self.renamed if name != "kinds" else {})
        added = {name: value for name, value in new.items() if value and value != old[name] and name not in present}
        if root.flow_style:
            self._entries(root, [], _pieces(added))
        else:
            sections = "".join(map(_section, added, added.values()))
            self._after_line(_end(root) - 1, textwrap.indent(sections, " " * root.start_mark.column))
        pieces, at = [], 0
        for start, end, piece in sorted(self.splices, key=lambda splice: splice[:2]):
            if start < at:
                raise _Tangled
            pieces += [self.text[at:start], piece]
            at = end
        return "".join([*pieces, self.text[at:]])

    def _value(self, key: Any, value: Any, old: Any, new: Any, renamed: Mapping[str, str]) -> None:
        """Make a key's value say `new`: entry by entry where both are mappings, and else whole."""
        if not (isinstance(value, MappingNode) and isinstance(new, dict)):
            start = self.text.index(":", key.end_mark.index) + 1
            end = start if isinstance(value, ScalarNode) and not value.value else _end(value)
            above = "".join(f"{' ' * key.start_mark.column}{each}\n" for each in self._comments((start, end), value))
            self._after_line(self.text.rfind("\n", 0, key.start_mark.index), above)
            self.splices.append((start, end, f" {_inline(new)}"))
            return
        old, gone, kept = old or {}, [], set()
        for at, (inner, entry) in enumerate(value.value):
            name = clean_name(inner.value)
            target = renamed.get(name, name)
            if name in old and target not in new and name == target:
                gone.append(at)
                continue
            kept.add(target)
            if target != name:
                self.splices.append((inner.start_mark.index, inner.end_mark.index, _inline(target)))
            if old.get(name) != new.get(target):
                self._value(inner, entry, old.get(name), new.get(target, {}), {})
        self._entries(value, gone, _pieces({name: entry for name, entry in new.items() if name not in kept}))

    def _edges(self, listed: Any, old: Sequence[str], new: Sequence[str]) -> None:
        """Keep each entry whose edges all stay. In any other, an edge gives way to the new one between its nodes."""
        lost, fresh, gone = set(old) - set(new), sorted(set(new) - set(old)), []
        ends = {write_edge(*edge[:3]): {edge[0], edge[2]} for edge in self.new.all_edges}
        touched = {end for a, arrow, b, _ in self.old.all_edges if write_edge(a, arrow, b) in lost for end in (a, b)}
        for at, entry in enumerate(listed.value):
            if not any(name in part.value for part in _scalars(entry) for name in touched):
                continue
            own, pieces = self._read(entry), []
            for text, pair in own.items():
                wanted = {self.renamed.get(end, end) for end in pair}
                pieces += [text] if text not in lost else [edge for edge in fresh if ends[edge] == wanted][:1]
                fresh = [edge for edge in fresh if edge not in pieces]
            if not pieces:
                gone.append(at)
            elif not lost.isdisjoint(own):
                first, *rest = map(_inline, pieces)
                self.splices.append(
                    (entry.start_mark.index, _end(entry), ", ".join([first, *rest * listed.flow_style]))
                )
                self._after_line(
                    _end(entry) - 1, "" if listed.flow_style else _lines(pieces[1:], listed.start_mark.column)
                )
        self._entries(listed, gone, _pieces(fresh))

    def _read(self, entry: Any) -> dict[str, set[str]]:
        """Return the edges of one entry as they would be written, each with its ends."""
        draft, parts = Draft(None), [Value(part.value, None, 1) for part in _scalars(entry)]
        for node in self.old.nodes:
            if node.name in parts[0].content:
                draft.node(node.name, 1)
        read_edges([parts[0] if isinstance(entry, ScalarNode) else Value(parts, None, 1)], draft)
        edges = [(a, "->", b) for a, b in draft.edges] + [(min(ab), "<->", max(ab)) for ab in draft.confounded]
        return {write_edge(*edge): {edge[0], edge[2]} for edge in edges + [(e.a, e.arrow, e.b) for e in draft.unsure]}

    def _entries(self, collection: Any, gone: Sequence[int], added: Sequence[str]) -> None:
        """Take some entries out of a list or a mapping, and add others at its end. Comments stay where they are."""
        entries = [entry if isinstance(entry, tuple) else (entry,) for entry in collection.value]
        spans = [(entry[0].start_mark.index, _end(entry)) for entry in entries]
        if not collection.flow_style:
            indent = " " * collection.start_mark.column
            for at in gone:
                start, end = self.text.rfind("\n", 0, spans[at][0]) + 1, self.text.index("\n", spans[at][1] - 1) + 1
                comments = self._comments((start, end), entries[at])
                self.splices.append((start, end, "".join(f"{indent}{comment}\n" for comment in comments)))
            dash = "- " if isinstance(collection, SequenceNode) else ""
            self._after_line(spans[-1][1] - 1, "".join(f"{indent}{dash}{piece}\n" for piece in added))
            return
        last = max(set(range(len(spans))) - set(gone), default=-1)
        for at, (start, end) in enumerate(spans):
            comma = re.compile(r"\s*,(?: ++(?!#))?").match(self.text, end)
            if at in gone or at == last < len(spans) - 1:
                self.splices.append((start if at in gone else end, comma.end() if comma else end, ""))
        place = spans[last][1] if last >= 0 else collection.start_mark.index + 1
        self.splices.append((place, place, ", ".join(["", *added] if last >= 0 else added)))

    def _after_line(self, index: int, lines: str) -> None:
        place = self.text.index("\n", index) + 1 if index >= 0 else 0
        self.splices += [(place, place, lines)] if lines else []

    def _comments(self, span: Span, content: Any) -> list[str]:
        """Return the comments in a span of text, which lie between the scalars of its content."""
        bounds = [span[0]]
        for part in (part for part in _scalars(content) if part.value):
            start = part.start_mark.index
            bounds += [self.text.index("\n", start) if part.style in _BLOCKS else start, _end(part)]
        bounds.append(span[1])
        gaps = (self.text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
        return [comment for gap in gaps for comment in _COMMENT.findall(gap)]


def _scalars(node: Any) -> Iterator[Any]:
    if isinstance(node, ScalarNode):
        yield node
        return
    for part in node if isinstance(node, tuple) else node.value:
        yield from _scalars(part)


def _end(node: Any) -> int:
    """Return where a node's own text ends. YAML lets a block run on to whatever comes next."""
    if isinstance(node, tuple):
        empty = len(node) == 2 and isinstance(node[1], ScalarNode) and not node[1].value and not node[1].style
        return _end(node[0]) + 1 if empty else _end(node[-1])
    if isinstance(node, ScalarNode):
        return int(node.end_mark.index) - (node.style in _BLOCKS)
    return int(node.end_mark.index) if node.flow_style else _end(node.value[-1])


def _is_collection(value: Any) -> bool:
    return isinstance(value, dict | list)


def _inline(value: Any) -> str:
    if _is_collection(value):
        return ("{%s}" if isinstance(value, dict) else "[%s]") % ", ".join(_pieces(value))
    if not isinstance(value, str) or "\n" in value or "\t" in value:
        return json.dumps(value, ensure_ascii=False)
    plain = re.fullmatch(r"\w([\w.<> \u0300-\u036f-]*\w)?", value) and value != "null"
    return value if plain else "'{}'".format(value.replace("'", "''"))


def _pieces(value: Mapping[str, Any] | Sequence[Any]) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{_inline(key)}: {_inline(entry)}" for key, entry in value.items()]
    return list(map(_inline, value))


def _lines(value: Mapping[str, Any] | Sequence[Any], indent: int) -> str:
    dash = "- " if isinstance(value, list) else ""
    return "".join(f"{' ' * indent}{dash}{piece}\n" for piece in _pieces(value))


def _section(name: str, value: Any) -> str:
    return f"{name}:\n{_lines(value, 2)}" if _is_collection(value) else f"{name}: {_inline(value)}\n"
