"""A graph as a reader collects it, with the line of each part for messages."""

import math
from collections.abc import Iterable, Sized
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from graphreg.errors import GraphFileError, warn
from graphreg.graph import CausalGraph, CycleError, Node, Role, clean_name, default_role
from graphreg.graph.dag import Edge
from graphreg.graph.formats.limits import MAX_EDGES, MAX_NAME, MAX_NODES, MAX_VALUES, TOO_MANY_EDGES, TOO_MANY_NODES
from graphreg.graph.nodes import checked_kinds, flaw_in, role_named
from graphreg.graph.unsure import OPTIONS, Unsure

ARROWS = {"→": "->", "⟶": "->", "←": "<-", "⟵": "<-", "↔": "<->", "⟷": "<->"} | {arrow: arrow for arrow in OPTIONS}
ARROWS |= {"---": "--", "@->": "o->", "<-@": "<-o", "@-@": "o-o"}  # as Tetrad and dagitty write them
FLAG_KEYS = ("atomic", "ordered", "drifts")  # the keys of a node that are true or false
_FARTHEST = 1e6  # points
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class EmptyGraph(GraphFileError):
    """A file names no node."""


@dataclass
class NodeDraft:
    """What a file has said of one node so far."""

    name: str
    line: int | None
    role: Role | None = None
    columns: tuple[str, ...] = ()
    atomic: bool = False
    ordered: bool = False
    probability: str | None = None
    drifts: bool = False


class Draft:
    """Collects nodes and edges in any order, and checks what is the same in every format."""

    def __init__(self, source: str | None) -> None:
        self.source = source
        self.name: str | None = None
        self.nodes: dict[str, NodeDraft] = {}
        self.edges: dict[Edge, int | None] = {}
        self.confounded: dict[Edge, int | None] = {}
        self.unsure: list[Unsure] = []
        self.equivalence_class = False
        self.positions: dict[str, tuple[float, float]] = {}
        self.kinds: dict[str, str] = {}
        self._edges_written = 0
        self._values = 0

    def error(self, cause: str, line: int | None) -> GraphFileError:
        """Return the error for a fault on `line`."""
        return GraphFileError(cause, self.source, line)

    def spend(self, text: str, line: int | None, values: int = 1) -> None:
        """Count what defaults and groups make of a file, and refuse one that grows out of all proportion."""
        self._values += values + len(text) // 10
        if self._values > MAX_VALUES:
            raise self.error(f"defaults and groups expand the file past {MAX_VALUES:,} values. Use fewer.", line)

    def _check(self, name: str, line: int | None, *, column: bool = False) -> None:
        if len(name) > MAX_NAME:
            raise self.error(f"the name {name[:30]!r}... is over {MAX_NAME:,} characters. Is a quote open?", line)
        # A spreadsheet's header may hold a line break or a tab.
        if flaw := flaw_in(name.replace("\n", "").replace("\t", "") if column else name):
            raise self.error(flaw, line)

    def node(self, written: str, line: int | None) -> NodeDraft:
        """Return the node called `written`, new if this is its first mention."""
        name = clean_name(written)
        if name not in self.nodes:
            if not name:
                raise self.error("a node has an empty name. Give it one.", line)
            self._check(name, line)
            if len(self.nodes) == MAX_NODES:
                raise self.error(TOO_MANY_NODES, line)
            self.nodes[name] = NodeDraft(name, line)
        return self.nodes[name]

    def connect(
        self, left: Iterable[str], arrow: str, right: Iterable[str], line: int | None, maybe: bool = False
    ) -> None:
        """Add an edge between each name on the left and each on the right. `arrow` is a key of `ARROWS`."""
        starts, ends = ([self.node(name, line).name for name in side] for side in (left, right))
        self._edges_written += len(starts) * len(ends)
        if self._edges_written > MAX_EDGES:
            raise self.error(TOO_MANY_EDGES, line)
        for a, b in product(starts, ends):
            if a == b:
                raise self.error(f"{a} {arrow} {b} is a cycle: it joins a node to itself. Remove that edge.", line)
            if maybe or len(OPTIONS[ARROWS[arrow]]) > 1:
                self.unsure.append(Unsure(a, ARROWS[arrow], b, maybe))
                continue
            kind = self.confounded if ARROWS[arrow] == "<->" else self.edges
            kind.setdefault((b, a) if ARROWS[arrow] == "<-" else (a, b), line)

    def role(self, written: str, line: int | None) -> Role:
        """Read a role."""
        try:
            return role_named(written)
        except GraphFileError as error:
            raise self.error(error.cause, line) from None

    def flag(self, key: str, written: str, line: int | None) -> bool:
        """Read a yes or a no."""
        if (value := _FLAGS.get(written.strip().casefold())) is None:
            raise self.error(f'{key} is "{written}". Write true or false.', line)
        return value

    def columns(self, node: NodeDraft, written: Iterable[str], line: int | None) -> None:
        """Give a node its columns."""
        node.columns, node.line = tuple(map(clean_name, written)), line
        if not node.columns or not all(node.columns):
            raise self.error(f"node {node.name} has an empty entry for columns. Name a column, or remove it.", line)
        self.spend("", line, len(node.columns))
        for column in node.columns:
            self._check(column, line, column=True)

    def probability(self, node: NodeDraft, written: str, line: int | None) -> None:
        """Give a node the column of its probability."""
        node.probability, node.line = clean_name(written), line
        self._check(node.probability, line, column=True)

    def kind(self, column: str, written: str, line: int | None) -> None:
        """Give a column its kind."""
        self._check(column, line, column=True)
        self.spend(column, line)
        self.kinds |= checked_kinds({column: written}, lambda cause: self.error(cause, line))

    def build(self, default_name: str) -> CausalGraph:
        """Return the finished graph."""
        if not self.nodes:
            raise EmptyGraph("the graph is empty. Add edges, such as e -> x and x -> y.", self.source)
        declared = {node.role for node in self.nodes.values() if node.role}
        for name, node in self.nodes.items():
            node.role = node.role or default_role(name, declared)
        nodes = [Node(**vars(node)) for node in self.nodes.values()]
        self._check(self.name or "", None)
        try:
            return CausalGraph(
                self.edges,
                confounded=self.confounded,
                nodes=nodes,
                name=self.name or default_name,
                source=self.source,
                kinds=self.kinds,
                unsure=self.unsure,
                equivalence_class=self.equivalence_class,
                positions=self.positions,
            )
        except CycleError as cycle:
            if self.equivalence_class and self.unsure:
                return self._with_open(cycle).build(default_name)
            raise self.error(cycle.cause, max(self.edges[edge] or 0 for edge in cycle.edges) or None) from None

    def _with_open(self, cycle: CycleError) -> "Draft":
        """A search on a finite sample may contradict itself. Then it does not know those edges' directions."""
        warn("graph-file", f"{self.source or 'the graph'} has the cycle {cycle.told}, so those edges count as unsure.")
        for tail, head in cycle.edges:
            del self.edges[tail, head]
            self.unsure.append(Unsure(tail, "--", head))
        return self


def is_no(written: str) -> bool:
    """Say whether a flag's value is one of the spellings of false."""
    return _FLAGS.get(written.strip().casefold()) is False


def point_in(written: str) -> tuple[float, float] | None:
    """Read a position such as ``120,40``, or return None."""
    with suppress(ValueError):
        x, y = map(float, written.split(","))
        if math.hypot(x, y) < _FARTHEST:
            return round(x) if x.is_integer() else x, round(y) if y.is_integer() else y
    return None


def stated(node: Node, environments: Sized) -> dict[str, str | list[str] | bool]:
    """Return what a file must say of a node: all that differs from the defaults. Among several, ``e`` has none."""
    fields: dict[str, str | list[str] | bool] = {}
    if node.role is not default_role(node.name) or (node.role is Role.ENVIRONMENT and len(environments) > 1):
        fields["role"] = node.role.value
    if node.columns:
        fields["columns"] = list(node.columns)
    if node.probability:
        fields["probability"] = node.probability
    return fields | {key: True for key in FLAG_KEYS if getattr(node, key)}
