"""Graphs in GraphML, as networkx, igraph and yEd write it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from graphreg.errors import GraphFileError, did_you_mean
from graphreg.graph import CausalGraph, clean_name
from graphreg.graph.formats.attributes import apply_setting, refuse_misplaced, yed_marks
from graphreg.graph.formats.draft import Draft
from graphreg.graph.formats.limits import MAX_NESTING, TOO_DEEP
from graphreg.graph.formats.sketch import Attributes, Sketch, SketchedEdge

_NUMBERED = r"n?[0-9]+(::n[0-9]+)*"  # igraph and yEd count n0, n1; inside a group of yEd, n0::n1
_HIGHLIGHTED = "selected"  # Cytoscape saves the state of its window under this key
_PARTS = ("node", "edge", "graph")


@dataclass
class Element:
    """An element, whose `tag` has lost its prefix."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: "list[Element]" = field(default_factory=list)
    text: str = ""

    def named(self, tag: str) -> "list[Element]":
        """Return the children that have this tag."""
        return [child for child in self.children if child.tag == tag]

    def within(self, tag: str) -> "Iterator[Element]":
        """Yield the elements at any depth that have this tag."""
        for child in self.children:
            if child.tag == tag:
                yield child
            yield from child.within(tag)


def read_xml(text: str, source: str | None) -> Element:
    """Return the root of a document. Entities, which can make a short file huge, are refused."""
    parser, unclosed = expat.ParserCreate("utf-8"), [Element("", {}, 1)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        unclosed.append(Element(tag.rpartition(":")[2], attributes, parser.CurrentLineNumber))
        unclosed[-2].children.append(unclosed[-1])
        if len(unclosed) > MAX_NESTING:
            raise GraphFileError(TOO_DEEP, source, parser.CurrentLineNumber)

    def characters(data: str) -> None:
        unclosed[-1].text += data

    def entity(name: str, *_: object) -> None:
        cause = f"the file declares the entity &{name};. Write its text in its place."
        raise GraphFileError(cause, source, parser.CurrentLineNumber)

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: unclosed.pop()
    parser.CharacterDataHandler, parser.EntityDeclHandler = characters, entity
    # XML allows nothing before its declaration, and text in a program often starts with a line break.
    blank, body = text[: len(text) - len(text.lstrip())], text.lstrip()
    declaration = body[: body.find("?>") + 2] if body.startswith("<?xml") else ""
    try:
        parser.Parse((declaration + blank + body[len(declaration) :]).encode(errors="surrogatepass"), True)
    except expat.ExpatError as error:
        cause = f"this is not valid XML: {expat.ErrorString(error.code)}. Check the tags and the quotes."
        raise GraphFileError(f"{cause} In a name, write & as &amp; and < as &lt;.", source, error.lineno) from None
    return unclosed[0].children[0]


def read_graphml(text: str, source: str | None, default_name: str) -> CausalGraph:
    """Read a graph from GraphML text."""
    draft, root = Draft(source), read_xml(text, source)
    if root.tag != "graphml":
        raise draft.error(f"this XML is <{root.tag}>, and not GraphML. Export the graph as GraphML or GML.", root.line)
    if not (graphs := root.named("graph")):
        raise draft.error('the file holds no graph. Add <graph edgedefault="directed"> with nodes and edges.', None)
    if len(graphs) > 1:
        raise draft.error("a second graph starts here. Keep one graph in a file.", graphs[1].line)
    sketch = Sketch(draft)
    reader = _Reader(sketch, root)
    reader.refuse_strays(root, allowed=("graph",))
    settings = reader.attributes(graphs[0])
    for key, (value, line) in settings.items():
        apply_setting(draft, key, value, line)
    draft.name = settings.get("name", ("",))[0]
    for edge in list(reader.read(graphs[0])):  # an edge may stand before its nodes
        sketch.join(edge)
    # igraph keeps the ids of a file that it read as data.
    sketch.transfer(sketch.names("label", "id", number=_NUMBERED))
    return draft.build(default_name)


class _Reader:
    """Walks the elements, and knows the names and the defaults of the file's keys."""

    def __init__(self, sketch: Sketch, root: Element) -> None:
        self.sketch, self.draft = sketch, sketch.draft
        self.names: dict[str, str] = {}
        self.defaults: list[tuple[str, str, Element]] = []
        for key in root.named("key"):
            identifier = key.attributes.get("id", "")
            name = self.names[identifier] = key.attributes.get("attr.name", identifier)
            self.defaults += [(key.attributes.get("for", "all"), name, default) for default in key.named("default")]

    def attributes(self, owner: Element) -> Attributes:
        """Return an element's data by the names of their keys. A key that is not declared stands for itself."""
        self.draft.spend("", owner.line, len(self.defaults))
        found = {name: default for kind, name, default in self.defaults if kind in (owner.tag, "all")}
        for data in owner.named("data"):
            key = data.attributes.get("key", "")
            found[self.names.get(key, key)] = data
        return {name: (data.text.strip(), data.line) for name, data in found.items() if name != _HIGHLIGHTED}

    def refuse_strays(self, owner: Element, allowed: tuple[str, ...]) -> None:
        """Refuse a part of the graph that would be passed over: misspelt, or out of its place."""
        for part in owner.children:
            if part.tag == "hyperedge":
                raise self.draft.error("a hyperedge has no causal meaning. Write an edge for each pair.", part.line)
            if part.tag not in allowed and (hint := did_you_mean(part.tag, _PARTS)):
                mend = " Move it into the <graph>." if part.tag in _PARTS else hint
                raise self.draft.error(f"<{part.tag}> cannot stand in <{owner.tag}>.{mend}", part.line)

    def read(self, graph: Element) -> Iterator[SketchedEdge]:
        """Add a graph's nodes, and yield its edges. A node that holds a graph is a group, and no variable."""
        self.refuse_strays(graph, allowed=("node", "edge"))
        for element in graph.named("node"):
            self.refuse_strays(element, allowed=("graph",))
            if "id" not in element.attributes:
                raise self.draft.error('this node has no id. Write  <node id="x"/>', element.line)
            if groups := element.named("graph"):
                yield from (edge for group in groups for edge in self.read(group))
                continue
            node = self.sketch.add_node(clean_name(element.attributes["id"]), element.line)
            node.attributes = self.attributes(element)
            if label := next(element.within("NodeLabel"), None):
                node.attributes["label"] = (label.text, label.line)
        yield from (self._edge(edge, graph.attributes.get("edgedefault")) for edge in graph.named("edge"))

    def _edge(self, edge: Element, default: str | None) -> SketchedEdge:
        self.refuse_strays(edge, allowed=())
        if edge.attributes.get("directed", str(default == "directed")).casefold() not in ("true", "1"):
            cause = 'this edge has no direction. If each source causes its target, write edgedefault="directed".'
            raise self.draft.error(cause, edge.line)
        marks = {}
        for key, (value, line) in self.attributes(edge).items():
            refuse_misplaced(self.draft, key, "an edge", line)
            marks[key] = value or ""
        for arrows in edge.within("Arrows"):
            marks |= yed_marks(arrows.attributes.get("source"), arrows.attributes.get("target"))
        tail, head = (clean_name(edge.attributes.get(end, "")) for end in ("source", "target"))
        return SketchedEdge(tail, head, edge.line, marks)
