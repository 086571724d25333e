"""Graphs in GML, as DoWhy and networkx write it."""

from graphreg.errors import did_you_mean
from graphreg.formats.attributes import (
    apply_attribute,
    apply_setting,
    graph_attributes,
    node_attributes,
    refuse_misplaced,
)
from graphreg.formats.confounders import CONFOUNDER, fold_confounders, with_confounders
from graphreg.formats.draft import Draft
from graphreg.formats.gml_syntax import Entry, parse, quote
from graphreg.graph import CausalGraph, Role, clean_name

_LIST_MARK = "_networkx_list_start"  # networkx writes a list as a repeated key, and marks one of a single entry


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

    names: dict[str, str] = {}
    marked = [_read_node(entry, draft, names) for entry in entries if entry.key == "node"]
    directed = _single(settings, "directed", draft)
    for entry in entries:
        if entry.key == "edge":
            if not (directed and draft.flag("directed", str(directed.value), directed.line)):
                cause = "the edges have no direction. If each source causes its target, write  graph [ directed 1"
                raise draft.error(cause, (directed or entry).line)
            _read_edge(entry, draft, names)
    fold_confounders(draft, list(filter(None, marked)))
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


def _read_node(entry: Entry, draft: Draft, names: dict[str, str]) -> str | None:
    """Add a node under its label, or else its id. Return its name if it is marked as a confounder."""
    fields = _fields(entry, draft)
    if (identifier := _single(fields, "id", draft)) is None:
        raise draft.error('this node has no id. Write  node [ id "x" ]', entry.line)
    key, name = (clean_name(str(field.value)) for field in (identifier, _single(fields, "label", draft) or identifier))
    if first := draft.nodes.get(names.get(key, name)):
        raise draft.error(f"the node on line {first.line} has this id or label too. Give each its own.", entry.line)
    node = draft.node(name, entry.line)
    names[key] = node.name
    for field in fields:
        if isinstance(field.value, str) and field.key != CONFOUNDER and field.value != _LIST_MARK:
            earlier = node.columns
            apply_attribute(draft, node, field.key, field.value, field.line)
            if field.key == "columns":
                draft.columns(node, [*earlier, *node.columns], field.line)
    return node.name if _single(fields, CONFOUNDER, draft) else None


def _read_edge(entry: Entry, draft: Draft, names: dict[str, str]) -> None:
    fields = _fields(entry, draft)
    for field in fields:
        refuse_misplaced(draft, field.key, "an edge", field.line)
    ends = []
    for key in ("source", "target"):
        if (end := _single(fields, key, draft)) is None:
            raise draft.error(f'this edge has no {key}. Write  edge [ source "x" target "y" ]', entry.line)
        if (written := clean_name(str(end.value))) not in names:
            hint = did_you_mean(written, names) or " Add that node."
            raise draft.error(f'no node has the id "{written}".{hint}', end.line)
        ends.append(names[written])
    draft.connect(ends[:1], "->", ends[1:], entry.line)


def write_gml(graph: CausalGraph) -> str:
    """Write a graph as GML that DoWhy and networkx read too."""
    directed, confounders = with_confounders(graph)
    numbers = {node.name: number for number, node in enumerate(directed.nodes)}
    lines = ["directed 1", f"name {quote(graph.name)}"]
    lines += [f"{key} {quote(value)}" for key, value in graph_attributes(graph).items()]
    for node in directed.nodes:
        fields = {"label": node.name, **node_attributes(node, graph.environments)}
        fields |= {"observed": "no"} if node.role is Role.LATENT else {}
        fields |= {CONFOUNDER: "true"} if node.name in confounders else {}
        spelt = " ".join(f"{key} {quote(value)}" for key, value in fields.items())
        lines.append(f"node [ id {numbers[node.name]} {spelt} ]")
    lines += [f"edge [ source {numbers[a]} target {numbers[b]} ]" for a, b in directed.edges]
    return "\n  ".join(["graph [", *lines]) + "\n]\n"
