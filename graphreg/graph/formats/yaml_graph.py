"""Graphs in YAML. An edge is ``a -> b``, a chain such as ``a -> b <- c``, or a pair."""

import json
import re
from collections.abc import Container
from functools import partial
from importlib import import_module
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from graphreg.errors import place, warn
from graphreg.graph import CausalGraph, clean_name
from graphreg.graph.causal_graph import as_graph
from graphreg.graph.formats.blocks import group_blocks, read_blocks
from graphreg.graph.formats.draft import ARROWS, FLAG_KEYS, Draft, point_in, stated
from graphreg.graph.formats.limits import MAX_EDGES, MAX_NODES, TOO_MANY_EDGES, TOO_MANY_NODES
from graphreg.graph.formats.yaml_tree import Value, read_tree

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
# An arrow with a letter or without a head needs spaces around it, since a name may hold such signs.
_ARROW = "|".join(
    (r"(?<=\s)" if arrow[0] == "o" or arrow[:2] == "--" else "")
    + arrow
    + (r"(?=\s)" if arrow[-1] == "o" or arrow[:2] == "--" else "")
    for arrow in sorted(ARROWS, key=len, reverse=True)
)
_TOKEN = re.compile(rf"((?<!\\){_QUOTED}|{_ARROW}|[{{}},;\n])")
_BROKEN_ARROW = re.compile(
    r'[<>"“”⇒➔➜]|^[-–—=]|[-–—=]$|\s[o@]-|-[o@]\s|\s[-–—]\s|--'
)  # What other languages write for a list, a quote, a comment or an attribute.
_FOREIGN = re.compile(r"^['(\[]|^[^(\[]*[)\]]|[(\[][^)\]]*$|#\s|//|\[.*=")

FORMAT = 1
GRAPH_KEYS = ("name", "nodes", "edges", "maybe", "equivalence_class", "kinds", "positions", "format")
SCM_KEYS = ("blocks", "environments", "mechanisms", "claims")


def write_name(name: str) -> str:
    """Spell a name so that it reads back whole from within an edge."""
    return name if re.fullmatch(r"\w([\w.\u0300-\u036f]|-\w)*", name) else json.dumps(name, ensure_ascii=False)


def read_edges(entries: list[Value], draft: Draft, maybe: bool = False) -> None:
    """Add every entry of `edges`, or of `maybe`, to the draft."""
    declared = set(draft.nodes)
    spaced: dict[str, Value] = {}
    for entry in entries:
        if isinstance(entry.content, list) and len(entry.content) == 2:
            a, b = (end.text("each end of an edge") for end in entry.content)
            draft.connect([a], "->", [b], entry.line, maybe)
            continue
        statement: list[str] = []
        for token in [*_TOKEN.split(entry.text("an edge, such as a -> b,")), ";"]:
            if token in (";", "\n") and statement:
                spaced |= dict.fromkeys(_read_chain(statement, entry, draft, declared, maybe), entry)
                statement = []
            elif token.strip(" \t;\n"):
                statement.append(token.strip())
    for name, entry in spaced.items():
        words = name.split()
        if entry.folded or len(set(words)) == 1 or all(word in draft.nodes for word in words):
            raise entry.error(
                f'"{name}" reads as one name. If two edges ran together, put ; or a new "- " between them. '
                "If it is one name, list it under nodes."
            )


def _read_chain(tokens: list[str], entry: Value, draft: Draft, declared: Container[str], maybe: bool) -> list[str]:
    """Add one chain. Return its undeclared, unquoted names that hold spaces, which may be two names run together."""
    groups: list[list[str]] = [[]]
    arrows, spaced, braced, commas = [], [], False, "," in tokens
    for token in tokens:
        if token in ARROWS and token not in declared:
            arrows.append(token)
            groups.append([])
        elif token in "{},":
            braced = token == "{" or (braced and token == ",")
        elif re.fullmatch(_QUOTED, token):
            groups[-1].append(_unquote(token, entry))
        elif token in declared:
            groups[-1].append(token)
        elif re.search(r"--(?!$)|\s-\s", token) and ">" not in token:
            raise entry.error("an edge has no direction. Write a -> b for a cause, or a -- b, with spaces, if unsure.")
        elif _BROKEN_ARROW.search(token):
            raise entry.error(
                f'"{token[:60]}" holds part of an arrow or a stray quote. Write ->, <- or <->; '
                "if it is a name, list it under nodes."
            )
        elif _FOREIGN.search(token):
            raise entry.error(
                f'"{token[:60]}" is hardly a name. Write several as a -> b, c, and put a space before the # of a '
                "comment. If it is a name, put double quotes around it, or list it under nodes."
            )
        elif braced and not commas:
            groups[-1] += token.split()
        else:
            groups[-1].append(token)
            spaced += [token] if " " in token else []
    if not arrows or not all(groups):
        raise entry.error(f'"{" ".join(tokens)}" is not an edge. Write a -> b, with a name on each side of the arrow.')
    if "{" not in tokens and (middle := next((group for group in groups[1:-1] if group[1:]), None)):
        told = f"each of {', '.join(middle)} is joined to both sides. For separate edges, put ; between them"
        warn("graph-file", f"{place(entry.source, entry.line)}: {told}; for a group, put braces around it.")
    for left, arrow, right in zip(groups, arrows, groups[1:], strict=False):
        draft.connect(left, arrow, right, entry.line, maybe)
    return spaced


def _unquote(token: str, entry: Value) -> str:
    try:
        return str(json.loads(token))
    except json.JSONDecodeError:
        raise entry.error(f"the name {token} has a lone backslash. Write it twice.") from None


def read_yaml(text: str, source: str | None, default_name: str) -> CausalGraph:
    """Read a graph from YAML text. An SCM gives the graph that its learner sees."""
    sections = read_sections(text, source, GRAPH_KEYS + SCM_KEYS)
    mechanisms = sections["mechanisms"].content if "mechanisms" in sections else None
    if isinstance(mechanisms, dict) and any(_is_choice(entry) for entry in mechanisms.values()):
        # Only the numbers tell what a user's beliefs read. Any other SCM is left unread, which spares loading pandas.
        return as_graph(import_module("graphreg.scm.files.yaml_scm").read_scm(text, source, default_name))
    graph = graph_from_sections(sections, source, default_name)
    return graph if sections.keys().isdisjoint(SCM_KEYS) else group_blocks(graph, *read_blocks(sections.get("blocks")))


def _is_choice(mechanism: Value) -> bool:
    return isinstance(mechanism.content, dict) and "choice" in mechanism.content


def read_sections(text: str, source: str | None, keys: tuple[str, ...]) -> dict[str, Value]:
    """Return the top-level entries of a file whose format this release knows."""
    outline = partial(_sections, keys=keys)
    return outline(read_tree(text, source, outline))


def _sections(tree: Value, keys: tuple[str, ...]) -> dict[str, Value]:
    if isinstance(tree.content, list):
        raise tree.error("the file is a bare list. Put the line `edges:` above it.")
    version = tree.mapping("the file").get("format")
    if version and version.text("format") != str(FORMAT):
        raise version.error(
            f"the file has format {version.content}, and this graphreg reads {FORMAT}. Upgrade graphreg."
        )
    sections = tree.mapping("the file", keys)
    for key, most, cause in (("nodes", MAX_NODES, TOO_MANY_NODES), ("edges", MAX_EDGES, TOO_MANY_EDGES)):
        if key in sections and not isinstance(sections[key].content, str) and len(sections[key].content) > most:
            raise sections[key].error(cause)
    return sections


def graph_from_sections(sections: dict[str, Value], source: str | None, default_name: str) -> CausalGraph:
    """Build the graph from the entries that are `GRAPH_KEYS`."""
    draft = Draft(source)
    if "name" in sections:
        draft.name = sections["name"].text("name").strip()
    if nodes := sections.get("nodes"):
        for entry in nodes.content if isinstance(nodes.content, list) else [nodes]:
            if entry is not nodes and isinstance(entry.content, str):
                draft.node(entry.content, entry.line)
                continue
            for name, value in entry.mapping("nodes").items():
                _read_node(name, value, draft)
    if "edges" in sections:
        read_edges(sections["edges"].items("edges"), draft)
    if "maybe" in sections:
        read_edges(sections["maybe"].items("maybe"), draft, maybe=True)
    if flag := sections.get("equivalence_class"):
        draft.equivalence_class = draft.flag("equivalence_class", flag.text("equivalence_class"), flag.line)
    for name, at in sections["positions"].mapping("positions").items() if "positions" in sections else ():
        written = ",".join(each.text("a coordinate") for each in at.items("a position"))
        if (point := point_in(written)) is None:
            raise at.error(f"the position of {name} is {written[:40]}. Write two numbers, as in [120, 40].")
        draft.positions[clean_name(name)] = point
    for column, kind in sections["kinds"].mapping("kinds").items() if "kinds" in sections else ():
        draft.kind(column, kind.text(f"the kind of {column}"), kind.line)
    return draft.build(default_name)


def _read_node(name: str, value: Value, draft: Draft) -> None:
    if name in draft.nodes:
        raise value.error(f'the node "{name}" is also on line {draft.nodes[name].line}. Merge the two entries.')
    node = draft.node(name, value.line)
    if isinstance(value.content, str) and not value.empty:
        node.role = draft.role(value.content, value.line)
        return
    for key, field in value.mapping(f"node {name}", ("role", "columns", *FLAG_KEYS, "probability")).items():
        if key == "role":
            node.role = draft.role(field.text(key), field.line)
        elif key == "probability":
            draft.probability(node, field.text(key), field.line)
        elif key in FLAG_KEYS:
            setattr(node, key, draft.flag(key, field.text(key), field.line))
        else:
            draft.columns(node, [column.text("a column") for column in field.items(key)], field.line)


def write_edge(a: str, arrow: str, b: str) -> str:
    """Spell one edge."""
    return f"{write_name(a)} {arrow} {write_name(b)}"


def written_edges(graph: CausalGraph) -> dict[str, list[str]]:
    """Return the entries of `edges` and of `maybe`."""
    return {
        key: [write_edge(a, arrow, b) for a, arrow, b, maybe in graph.all_edges if maybe == (key == "maybe")]
        for key in ("edges", "maybe")
    }


def written_sections(graph: CausalGraph) -> dict[str, Any]:
    """Return all that a file says of a graph, in order."""
    joined = {name for a, _, b, _ in graph.all_edges for name in (a, b)}
    said = {node.name: stated(node, graph.environments) for node in graph.nodes}
    return {
        "name": graph.name,
        "nodes": {name: fields for name, fields in said.items() if fields or name not in joined},
        **written_edges(graph),
        "equivalence_class": graph.equivalence_class,
        "kinds": dict(graph.kinds),
        "positions": {name: list(point) for name, point in (graph.positions or {}).items()},
    }


def write_yaml(graph: CausalGraph) -> str:
    """Write a graph as YAML text."""

    def inline(fields: dict[str, Any]) -> CommentedMap:
        mapping = CommentedMap(fields)
        mapping.fa.set_flow_style()
        return mapping

    document = {key: value for key, value in written_sections(graph).items() if value or key in ("name", "edges")}
    if "nodes" in document:
        document["nodes"] = {name: inline(fields) for name, fields in document["nodes"].items()}
    if "positions" in document:
        document["positions"] = inline(document["positions"])
    writer, text = YAML(), StringIO()
    writer.width = 1 << 30
    writer.indent(sequence=4, offset=2)
    writer.dump(document, text)
    return text.getvalue()
