"""Graphs in YAML."""

from functools import partial
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from graphreg.graph import CausalGraph
from graphreg.graph.formats.blocks import group_blocks, read_blocks
from graphreg.graph.formats.draft import FLAG_KEYS, Draft, stated
from graphreg.graph.formats.limits import MAX_EDGES, MAX_NODES, TOO_MANY_EDGES, TOO_MANY_NODES
from graphreg.graph.formats.yaml_edges import read_edges, write_name
from graphreg.graph.formats.yaml_tree import Value, read_tree

FORMAT = 1
GRAPH_KEYS = ("name", "nodes", "edges", "kinds", "format")
SCM_KEYS = ("blocks", "environments", "mechanisms")


def read_yaml(text: str, source: str | None, default_name: str) -> CausalGraph:
    """Read a graph from YAML text. An SCM gives the graph that its learner sees; its mechanisms are not read."""
    sections = read_sections(text, source, GRAPH_KEYS + SCM_KEYS)
    graph = graph_from_sections(sections, source, default_name)
    return graph if sections.keys().isdisjoint(SCM_KEYS) else group_blocks(graph, *read_blocks(sections.get("blocks")))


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
    """Build the graph from the entries `name`, `nodes`, `edges` and `kinds`."""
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


def write_yaml(graph: CausalGraph) -> str:
    """Write a graph as YAML text."""
    joined = {name for edge in graph.edges + graph.confounded for name in edge}
    said = {node.name: stated(node, graph.environments) for node in graph.nodes}
    nodes = {name: CommentedMap(fields) for name, fields in said.items() if fields or name not in joined}
    for fields in nodes.values():
        fields.fa.set_flow_style()
    document: dict[str, Any] = {"name": graph.name, **({"nodes": nodes} if nodes else {})}
    document["edges"] = [
        f"{write_name(a)} {arrow} {write_name(b)}"
        for arrow, edges in (("->", graph.edges), ("<->", graph.confounded))
        for a, b in edges
    ]
    if graph.kinds:
        document["kinds"] = dict(graph.kinds)
    writer, text = YAML(), StringIO()
    writer.width = 1 << 30
    writer.indent(sequence=4, offset=2)
    writer.dump(document, text)
    return text.getvalue()
