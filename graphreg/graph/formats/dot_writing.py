"""Writing DOT and dagitty."""

import re
import warnings

from graphreg.graph import CausalGraph, Role
from graphreg.graph.formats.attributes import graph_attributes, node_attributes
from graphreg.graph.formats.dot_syntax import GRAPH_NAME, PLACEHOLDERS, quote

_DAGITTY_MARKS = {
    Role.ENVIRONMENT: "exposure",
    Role.LABEL: "outcome",
    Role.LATENT: "latent",
    Role.SELECTION: "selected",
}
# dagitty reserves the first two, even in quotes. It takes the others for parts of every JavaScript object.
_DAGITTY_REFUSES = ("graph", "node", "constructor", "toString", "valueOf", "hasOwnProperty", "__proto__")


def write_dot(graph: CausalGraph) -> str:
    """Write a graph as DOT that Graphviz reads too."""
    return _write(graph, f"digraph {quote(graph.name)}", {}, {}, "{} -> {} [dir=both, style=dashed]")


def write_dagitty(graph: CausalGraph) -> str:
    """Write a graph in dagitty's syntax, with its marks beside our attributes. The environment is the exposure."""
    for node in graph.nodes:
        if node.name in _DAGITTY_REFUSES:
            _warn(f'dagitty cannot take a node called "{node.name}". Rename it, and list its column under columns.')
    names = [graph.name, *graph.kinds, *(name for node in graph.nodes for name in (node.name, *node.columns))]
    if odd := [name for name in (*names, *graph.exposure) if re.search(r"[\\\n\t]", name)]:
        _warn(f"dagitty cannot escape a backslash, a tab or a line break, as in {odd[0]!r}. Rename it.")
    # With any other name in its header, dagitty takes the word "dag" for a node.
    if re.fullmatch(r"\w+", graph.name, re.ASCII) and graph.name not in PLACEHOLDERS:
        return _write(graph, f"dag {graph.name}", {}, _DAGITTY_MARKS, "{} <-> {}")
    return _write(graph, "dag", {GRAPH_NAME: graph.name}, _DAGITTY_MARKS, "{} <-> {}")


def _warn(cause: str) -> None:
    warnings.warn(f"{cause} graphreg itself reads the file as it is.", stacklevel=4)


def _write(graph: CausalGraph, header: str, settings: dict[str, str], marks: dict[Role, str], confounded: str) -> str:
    lines = [f"{key}={quote(value)}" for key, value in (settings | graph_attributes(graph)).items()]
    environments = graph.environments
    for node in graph.nodes:
        fields = [marks[node.role]] if node.role in marks else []
        fields += [f"{key}={quote(value)}" for key, value in node_attributes(node, environments).items()]
        lines.append(quote(node.name) + (f" [{', '.join(fields)}]" if fields else ""))
    lines += [f"{quote(a)} -> {quote(b)}" for a, b in graph.edges]
    lines += [confounded.format(quote(a), quote(b)) for a, b in graph.confounded]
    return "\n  ".join([f"{header} {{", *lines]) + "\n}\n"
