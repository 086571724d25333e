"""YAML as a tree of text with line numbers. No value changes type, so ``on``, ``no`` and ``007`` stay names."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from graphreg.errors import GraphFileError, did_you_mean
from graphreg.formats.limits import MAX_NESTING, MAX_VALUES, TOO_DEEP
from graphreg.graph import clean_name

_SPACING = re.compile(
    r"^[ \t\xa0-]*+(?:\w++:[ \t\xa0]*)?|[{,] ?(?:role|columns|atomic|ordered|drifts|probability):\xa0", re.M
)
_HINT = " Check the indentation and brackets, and put quotes around text that starts with * or { or holds a colon."


@dataclass
class Value:
    """A piece of a YAML file: text, a list or a mapping.

    Attributes
    ----------
    content : str, list of Value, or dict of Value
    source : str or None
    line : int
        For the value of a key, the line of the key.
    plain : bool
        Whether the text stands without quotes.
    folded : bool
        Whether unquoted text runs over several lines.
    size : int
        The number of values in it, with aliases expanded.
    """

    content: "str | list[Value] | dict[str, Value]"
    source: str | None
    line: int
    plain: bool = False
    folded: bool = False
    size: int = 1

    @property
    def empty(self) -> bool:
        """Whether nothing, or YAML's null, was written."""
        return self.plain and self.content in ("", "~", "null")

    def error(self, cause: str) -> GraphFileError:
        """Return the error for a fault in this value."""
        return GraphFileError(cause, self.source, self.line)

    def text(self, what: str) -> str:
        """Return the value, which must be text."""
        if not isinstance(self.content, str):
            raise self.error(f"{what} must be a single value. If it holds a colon or brackets, put quotes around it.")
        return self.content

    def items(self, what: str) -> "list[Value]":
        """Return the entries of a list. A single value counts as a list of one."""
        if isinstance(self.content, dict):
            raise self.error(f"{what} must be a list, such as [a, b].")
        return self.content if isinstance(self.content, list) else [] if self.empty else [self]

    def mapping(self, what: str, keys: Collection[str] | None = None) -> "dict[str, Value]":
        """Return the entries of a mapping, which may have only `keys` if those are given."""
        if self.empty:
            return {}
        if not isinstance(self.content, dict):
            raise self.error(f"{what} must be a mapping of `key: value`, with a space after each colon.")
        for key, value in self.content.items():
            if keys is not None and key not in keys:
                hint = did_you_mean(key, keys)
                raise value.error(f'{what} has the unknown key "{key}".{hint} Its keys are {", ".join(keys)}.')
        return self.content


def read_tree(text: str, source: str | None) -> Value:
    """Parse one YAML document. Tabs count as spaces, and so do no-break spaces in indentation and after a key."""
    text = _SPACING.sub(lambda spacing: spacing[0].replace("\xa0", " "), text)
    try:
        return _Composer(source).compose(text.expandtabs(4))
    except MarkedYAMLError as error:
        unclosed = error.context_mark if "flow" in str(error.context) or "scanning" in str(error.context) else None
        mark = unclosed or error.problem_mark
        raise GraphFileError(f"this is not valid YAML: {error.problem}.{_HINT}", source, mark.line + 1) from None
    except GraphFileError:
        raise
    # The scanner lets the other three escape for an impossible \U escape or %YAML version.
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise GraphFileError(f"this is not valid YAML: {cause}. Save it as plain UTF-8 text.", source) from None


class _Composer:
    """Builds the tree from parser events, without recursion, so that the limits hold before memory is spent."""

    def __init__(self, source: str | None) -> None:
        self.source = source
        self.anchors: dict[str, Value] = {}
        self.open: list[tuple[events.Event, list[Value]]] = []
        self.documents: list[Value] = []
        self.size = 0

    def compose(self, text: str) -> Value:
        for event in YAML(typ="base", pure=True).parse(text):
            line = event.start_mark.line + 1
            if getattr(event, "tag", None):
                raise GraphFileError(f"YAML reads {event.tag} as a tag. Put quotes around it.", self.source, line)
            if isinstance(event, events.CollectionStartEvent):
                self.open.append((event, []))
                if len(self.open) > MAX_NESTING:
                    raise GraphFileError(TOO_DEEP, self.source, line)
            elif isinstance(event, events.CollectionEndEvent):
                start, entries = self.open.pop()
                content = self._pairs(entries) if isinstance(start, events.MappingStartEvent) else entries
                size = 1 + sum(entry.size for entry in entries)
                self._add(Value(content, self.source, start.start_mark.line + 1, size=size), start, 1)
            elif isinstance(event, events.ScalarEvent):
                plain = not event.style
                folded = plain and event.end_mark.line > event.start_mark.line
                size = 1 + len(event.value) // 10
                self._add(Value(event.value, self.source, line, plain, folded, size), event, size)
            elif isinstance(event, events.AliasEvent):
                if (known := self.anchors.get(str(event.anchor))) is None:
                    cause = f'YAML reads *{event.anchor} as an alias. For a pattern, write "*{event.anchor}".'
                    raise GraphFileError(cause, self.source, line)
                self._add(Value(known.content, self.source, line, known.plain, size=known.size), None, known.size)
        documents = [document for document in self.documents if not document.empty]
        if len(documents) > 1:
            raise documents[1].error("a second document starts here. Keep one graph in a file.")
        return documents[0] if documents else Value("", self.source, 1, plain=True)

    def _add(self, value: Value, event: events.Event | None, growth: int) -> None:
        self.size += growth
        if self.size > MAX_VALUES:
            raise value.error(f"aliases expand the file past {MAX_VALUES:,} values. Use fewer aliases.")
        if anchor := getattr(event, "anchor", None):
            self.anchors[anchor] = value
        (self.open[-1][1] if self.open else self.documents).append(value)

    def _pairs(self, entries: list[Value]) -> dict[str, Value]:
        pairs: dict[str, Value] = {}
        merged: dict[str, Value] = {}
        for key, value in zip(entries[::2], entries[1::2], strict=True):
            name, value.line = clean_name(key.text("a key")), key.line
            if name == "<<" and key.plain:
                for base in value.content if isinstance(value.content, list) else [value]:
                    for inherited, entry in base.mapping("what << merges").items():
                        merged.setdefault(inherited, entry)
            elif name in pairs:
                raise key.error(f'the key "{name}" is also on line {pairs[name].line}. Merge the two entries.')
            else:
                pairs[name] = value
        return merged | pairs
