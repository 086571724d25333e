"""YAML as a tree of text with line numbers. No value changes type, so ``on``, ``no`` and ``007`` stay names."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from graphreg.errors import GraphFileError, did_you_mean
from graphreg.graph import clean_name
from graphreg.graph.formats.limits import MAX_NESTING, MAX_VALUES, TOO_DEEP

_SPACING = re.compile(
    r"^[ \t\xa0-]*+(?:\w++:[ \t\xa0]*)?|[{,] ?(?:role|columns|atomic|ordered|drifts|probability):\xa0", re.M
)
_INDENTATION = re.compile(r"^[ \t-]++", re.M)
_GLANCE = 20_000  # events between two looks at the outline: about half a second of parsing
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


def read_tree(text: str, source: str | None, check: Callable[[Value], object]) -> Value:
    """Parse one YAML document. Outside quotes, tabs count as spaces. So do no-break spaces that indent or follow a key.

    Parsing is slow, so `check` is shown a long file from time to time as far as it has been read, and may refuse it.
    """
    text = _SPACING.sub(lambda spacing: spacing[0].replace("\xa0", " "), text)
    mixed = "\n\t" in text and "\n " in text
    text = _INDENTATION.sub(lambda indentation: indentation[0].expandtabs(4), text)
    try:
        return _Composer(source, check).compose(text)
    except MarkedYAMLError as error:
        unclosed = error.context_mark if "flow" in str(error.context) or "scanning" in str(error.context) else None
        mark = unclosed or error.problem_mark
        hint = (" Some lines are indented by tabs and others by spaces. Use spaces for all." if mixed else "") + _HINT
        raise GraphFileError(f"this is not valid YAML: {error.problem}.{hint}", source, mark.line + 1) from None
    except GraphFileError:
        raise
    # The scanner lets the other three escape for an impossible \U escape or %YAML version.
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise GraphFileError(f"this is not valid YAML: {cause}. Save it as plain UTF-8 text.", source) from None


def _events(text: str) -> Iterator[events.Event]:
    return YAML(typ="base", pure=True).parse(text)


def _with_tabs(scalar: events.ScalarEvent, text: str) -> str:
    """Return a scalar that was parsed with spaces for tabs. Within quotes, it gets back the tabs of `text`."""
    written = text[scalar.start_mark.index : scalar.end_mark.index]
    if scalar.style not in ("'", '"') or "\t" not in written:
        return str(scalar.value)
    quoted = written[written.index(scalar.style) :]  # an anchor may stand before it
    return next(str(event.value) for event in _events(quoted) if isinstance(event, events.ScalarEvent))


class _Composer:
    """Builds the tree from parser events, without recursion, so that the limits hold before memory is spent."""

    def __init__(self, source: str | None, check: Callable[[Value], object]) -> None:
        self.source, self.check = source, check
        self.anchors: dict[str, Value] = {}
        self.open: list[tuple[events.Event, list[Value]]] = []
        self.documents: list[Value] = []
        self.size = 0

    def compose(self, text: str) -> Value:
        for count, event in enumerate(_events(text.replace("\t", " ")), 1):
            line = event.start_mark.line + 1
            if tag := getattr(event, "tag", None):
                raise GraphFileError(f"YAML reads {tag} as a tag. Put quotes around it.", self.source, line)
            if isinstance(event, events.CollectionStartEvent):
                self.open.append((event, []))
                if len(self.open) > MAX_NESTING:
                    raise GraphFileError(TOO_DEEP, self.source, line)
            elif isinstance(event, events.CollectionEndEvent):
                start, entries = self.open.pop()
                self._add(self._collection(start, entries), start, 1)
            elif isinstance(event, events.ScalarEvent):
                plain = not event.style
                folded = plain and event.end_mark.line > event.start_mark.line
                size = 1 + len(event.value) // 10
                self._add(Value(_with_tabs(event, text), self.source, line, plain, folded, size), event, size)
            elif isinstance(event, events.AliasEvent):
                if (known := self.anchors.get(str(event.anchor))) is None:
                    cause = f'YAML reads *{event.anchor} as an alias. For a pattern, write "*{event.anchor}".'
                    raise GraphFileError(cause, self.source, line)
                self._add(Value(known.content, self.source, line, known.plain, size=known.size), None, known.size)
            if count % _GLANCE == 0:
                self.check(self._so_far())
        return self._so_far()

    def _collection(self, start: events.Event, entries: list[Value]) -> Value:
        content = self._pairs(entries) if isinstance(start, events.MappingStartEvent) else entries
        return Value(content, self.source, start.start_mark.line + 1, size=1 + sum(entry.size for entry in entries))

    def _so_far(self) -> Value:
        """Return the tree that the file would hold if it ended here."""
        unfinished: list[Value] = []
        for start, entries in reversed(self.open):
            unfinished = [self._collection(start, entries + unfinished)]
        documents = [document for document in self.documents + unfinished if not document.empty]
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
        for key, value in zip(entries[::2], entries[1::2], strict=False):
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
