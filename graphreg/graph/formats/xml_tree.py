"""XML as a tree with line numbers and without namespaces."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from graphreg.errors import GraphFileError
from graphreg.graph.formats.limits import MAX_NESTING, TOO_DEEP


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
            yield from [child] * (child.tag == tag)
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
