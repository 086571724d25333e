"""A proposed graph as YAML, with the evidence in its comments."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from io import StringIO

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from graphreg.analysis.proposal.drift import DriftEvidence
from graphreg.analysis.proposal.evidence import ColumnEvidence
from graphreg.graph import CausalGraph
from graphreg.graph.nodes import KINDS, pattern

_WIDTH = 118
_MOST_ALIGNED = 40  # one long name must not push every comment aside
_MEANINGS = {
    "steady": "used as they are",
    "shifting": "a fit gives these up, as far as they shift",
}
_TO_ADD = {
    "steady": ("To trust a column, move its line here", "e -> steady -> y"),
    "shifting": ("To distrust a column, move its line here", "y -> shifting, e -> shifting"),
}


def commented_yaml(
    graph: CausalGraph, evidence: Mapping[str, ColumnEvidence], drift: DriftEvidence, notes: Sequence[str]
) -> str:
    """Write the graph with one column to a line, under some notes."""
    lines = [f"# {line}" for note in notes for line in textwrap.wrap(note, _WIDTH, subsequent_indent="  ")]
    lines += [f"name: {_scalar(graph.name)}", "nodes:"]
    for node in map(graph.node, ("e", "y")):
        lines.append(f"  {node.name}:")
        lines += ["    columns:", *(f"      - {_scalar(column)}" for column in node.columns)]
        if node.ordered:
            lines.append("    ordered: true")
    lines += [f"    drifts: {str(graph.drifts).lower()}  # {drift.reason}"]
    lines += ["    # With true, a fit gives each environment an intercept of its own. To switch, write true or false."]
    if "shifting" in graph:
        lines.append("    # While it is true, adapt may need labels to relearn a shifting column.")
    for name, meaning in _MEANINGS.items():
        if name in graph:
            lines += [f"  {name}:  # {meaning}", "    columns:", *_entries(evidence, name)]
        else:
            lines += [f"  # {_TO_ADD[name][0]}, and take the # from the next two lines and from its edges below."]
            lines += [f"  # {name}:", "  #   columns:"]
    if left_out := _entries(evidence, "left out"):
        lines += ["  # Left out. To use one, move its line into a node, without the first #."]
        lines += [f"#{line}" for line in left_out]
    lines += [
        "edges:",
        *(f"  - {a} -> {b}" for a, b in graph.edges),
        *(f"  - {a} <-> {b}" for a, b in graph.confounded),
    ]
    lines += [
        f"  # - {edge}" for name, (_, edges) in _TO_ADD.items() if name not in graph for edge in edges.split(", ")
    ]
    if graph.kinds:
        lines += [f"kinds:  # how these are read. Correct one to any of: {', '.join(KINDS)}"]
        lines += [f"  {_scalar(column)}: {_scalar(kind)}" for column, kind in graph.kinds.items()]
    return "\n".join(lines)


def _entries(evidence: Mapping[str, ColumnEvidence], verdict: str) -> list[str]:
    reasons = {_scalar(pattern(name)): found.reason for name, found in evidence.items() if found.verdict == verdict}
    width = min(max(map(len, reasons), default=0), _MOST_ALIGNED)
    return [f"      - {name:{width}}  # {reason}" for name, reason in reasons.items()]


def _scalar(text: str) -> str:
    """Spell a text on one line, quoted unless it is a plain word."""
    if re.fullmatch(r"[A-Za-z_]\w*(:\w[\w./-]*)?", text) and text.lower() not in ("null", "true", "false"):
        return text
    writer, written = YAML(), StringIO()
    writer.width = 1 << 30
    writer.dump(DoubleQuotedScalarString(text), written)
    return written.getvalue().splitlines()[0]
