"""A graph as other tools hold it: nodes with an id, edges between ids, and ``a <-> b`` as a latent parent of both.

DOT, GML, GraphML and networkx all come to this, so an exporter's habits are understood in whichever it writes.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from graphreg.errors import GraphFileError, did_you_mean
from graphreg.graph import Role, clean_name
from graphreg.graph.formats.attributes import apply_attribute, drawn_arrow, invisible
from graphreg.graph.formats.draft import Draft, is_no
from graphreg.graph.formats.limits import MAX_EDGES, MAX_NODES, TOO_MANY_EDGES, TOO_MANY_NODES

CONFOUNDER = "confounder"
Attributes = dict[str, tuple[str | None, int | None]]  # key: (value, line). A bare attribute has no value.
NAME_KEYS = ("name", "_nx_name", "igraphnxname")  # where igraph keeps the name of a node that it has numbered
_NOT_SET = ("None", "NaN", "NA")  # igraph gives every node every attribute
PGMPY_ROLES = re.compile(r"\{('\w+'(, )?)*\}|set\(\)")


@dataclass
class SketchedNode:
    """A node's attributes, in the order in which they apply."""

    line: int | None
    attributes: Attributes = field(default_factory=dict)

    def text(self, key: str) -> str:
        """Return the value of an attribute, which is empty if there is none."""
        return self.attributes.get(key, ("",))[0] or ""


@dataclass
class SketchedEdge:
    """An edge between two ids. `marks` are those of its attributes that say how it is drawn."""

    tail: str
    head: str
    line: int | None
    marks: Mapping[str, str]
    arrow: str = "->"


class Sketch:
    """Collects what a reader finds, and gives it its meaning once the whole is known."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.nodes: dict[str, SketchedNode] = {}
        self.edges: list[SketchedEdge] = []

    def add_node(self, key: str, line: int | None) -> SketchedNode:
        """Add a node whose id no other has."""
        if key in self.nodes:
            raise self.twice(key, line)
        if len(self.nodes) == MAX_NODES:
            raise self.draft.error(TOO_MANY_NODES, line)
        return self.nodes.setdefault(key, SketchedNode(line))

    def twice(self, key: str, line: int | None) -> GraphFileError:
        """Return the error for a node on `line` that cannot be told from the one with the id `key`."""
        cause = f"the node on line {self.nodes[key].line} has this id or label too. Give each its own."
        return self.draft.error(cause, line)

    def add_edge(self, edge: SketchedEdge) -> None:
        """Add an edge."""
        if len(self.edges) == MAX_EDGES:
            raise self.draft.error(TOO_MANY_EDGES, edge.line)
        self.edges.append(edge)

    def join(self, edge: SketchedEdge) -> None:
        """Add an edge, in a format where it may only join nodes that are listed."""
        for side, end in (("source", edge.tail), ("target", edge.head)):
            if not end:
                raise self.draft.error(f"this edge has no {side}. Give it the id of a node.", edge.line)
            if end not in self.nodes:
                hint = did_you_mean(end, self.nodes) or " Add that node."
                raise self.draft.error(f'no node has the id "{end}".{hint}', edge.line)
        self.add_edge(edge)

    def names(self, *fallbacks: str, number: str = "[0-9]+") -> dict[str, str]:
        """Return the names of nodes whose ids are all mere numbers, from the first attribute that tells them apart."""
        if all(re.fullmatch(number, key) for key in self.nodes):
            for attribute in (*NAME_KEYS, *fallbacks):
                names = {key: clean_name(_one_line(node.text(attribute))) or key for key, node in self.nodes.items()}
                if len(set(names.values())) == len(names) and list(names) != list(names.values()):
                    return names
        return {}

    @property
    def by_causal_learn(self) -> bool:
        """Whether nodes are numbered and labelled, and each edge is spelled by its two ends."""
        numbered = all(key.isdigit() and node.text("label") for key, node in self.nodes.items())
        spelled = all(edge.marks.keys() >= {"dir", "arrowtail", "arrowhead"} for edge in self.edges)
        return numbered and spelled and bool(self.edges)

    def transfer(self, names: Mapping[str, str]) -> None:
        """Put all into the draft, each node under its entry in `names` or its id."""
        draft = self.draft
        arrows = [(edge, drawn_arrow(draft, edge.arrow, edge.marks, edge.line)) for edge in self.edges]
        joined = {end for edge, arrow in arrows if arrow for end in (edge.tail, edge.head)}
        squares = {key for key, node in self.nodes.items() if node.text("shape") == "square"}
        latents = squares if self.by_causal_learn and len(squares) < len(self.nodes) else set()
        outcomes, confounders = [], []
        for key, sketched in self.nodes.items():
            if key not in joined and invisible({"style": sketched.text("style")}):
                continue
            node = draft.node(names.get(key, key), sketched.line)
            marks = set()
            for attribute, (value, line) in _stated(sketched):
                if attribute == "roles" and value and PGMPY_ROLES.fullmatch(value):
                    marks |= set(re.findall(r"\w+", value))
                elif attribute.casefold() == "target" and value is None:  # dagitty's other word for an outcome
                    marks.add("outcomes")
                else:
                    apply_attribute(draft, node, attribute, value, line)
            if "latents" in marks or (key in latents and not node.role):
                node.role = Role.LATENT
            if "outcomes" in marks:
                outcomes.append(node)
            if sketched.text(CONFOUNDER).casefold() not in ("", "0", "false", "none"):
                confounders.append(node.name)
        self._refuse_all_unobserved()
        # Those tools allow several outcomes, of which none need be the label.
        if len(outcomes) == 1 and all(node.role is not Role.LABEL for node in draft.nodes.values()):
            outcomes[0].role = outcomes[0].role or Role.LABEL
        for edge, arrow in arrows:
            if arrow:
                maybe = "maybe" in edge.marks and draft.flag("maybe", edge.marks["maybe"] or "true", edge.line)
                draft.connect(
                    [names.get(edge.tail, edge.tail)], arrow, [names.get(edge.head, edge.head)], edge.line, maybe
                )
        draft.equivalence_class |= self.by_causal_learn
        _fold_confounders(draft, confounders)

    def _refuse_all_unobserved(self) -> None:
        """Refuse what igraph makes of one node's ``observed=False``: it writes a flag that is not set as false."""
        unmarked = []
        for node in self.nodes.values():
            said = {key.casefold(): (value, line) for key, (value, line) in _stated(node)}
            value, line = said.get("observed", (None, None))
            if value is None or not is_no(value):
                return
            if node.text("role") != Role.LATENT:
                unmarked.append(line)
        if unmarked and len(self.nodes) > 1:
            raise self.draft.error(
                "every node has observed=false, which makes it latent. igraph writes that for each node on which "
                "observed was not set. Set observed=True on the others, or mark the hidden ones with latent=True.",
                unmarked[0],
            )


def _fold_confounders(draft: Draft, marked: Collection[str]) -> None:
    """Turn each marked latent back into ``a <-> b``, unless it has since been given other edges or attributes."""
    children = defaultdict(list)
    for parent, child in draft.edges:
        children[parent].append(child)
    joined = {child for _, child in draft.edges}.union(*draft.confounded, *((each.a, each.b) for each in draft.unsure))
    for name in marked:
        node = draft.nodes[name]
        if (
            node.role is Role.LATENT
            and len(children[name]) == 2
            and not (name in joined or node.columns or node.atomic)
        ):
            a, b = children[name]
            del draft.nodes[name], draft.edges[name, a], draft.edges[name, b]
            draft.confounded[a, b] = node.line


def _stated(node: SketchedNode) -> Iterable[tuple[str, tuple[str | None, int | None]]]:
    """Leave out the attributes that say nothing. In Graphviz, an empty one is not set."""
    blank = ("", *_NOT_SET) if any(map(node.text, NAME_KEYS)) else ("",)
    return ((key, said) for key, said in node.attributes.items() if said[0] not in blank)


def _one_line(label: str) -> str:
    r"""Join the lines of a label. Graphviz's ``\N`` stands for the id, so it names nothing."""
    return "" if r"\N" in label else re.sub(r"\s*(\\[nlr]|\n)\s*", " ", label)
