"""GML as a tree of keys and values with line numbers, which networkx's reader does not give."""

import html
import re
import sys
from dataclasses import dataclass

from graphreg.errors import GraphFileError
from graphreg.graph.formats.limits import MAX_NESTING, TOO_DEEP

_TOKEN = re.compile(r'\s+|#[^\n]*|(?P<string>"[^"]*")|(?P<bracket>[\[\]])|(?P<word>[^\s\[\]"]+)|(?P<quote>")')
_ENTITY = re.compile(r"&(?:#([0-9]{1,7})|#[xX]([0-9a-fA-F]{1,6})|(\w{1,32}));")


@dataclass
class Entry:
    """A key with its value, which is text or a bracketed list of entries."""

    key: str
    value: "str | list[Entry]"
    line: int


def parse(text: str, source: str | None) -> list[Entry]:
    """Return the top-level entries."""
    lists: list[tuple[list[Entry], int]] = [([], 1)]
    key: Entry | None = None
    line = 1
    for found in _TOKEN.finditer(text):
        kind, token = found.lastgroup, found[0]
        if kind == "quote":
            raise GraphFileError('a quote opens here and never closes. Add the closing ".', source, line)
        if kind and key:
            if token == "]":
                raise GraphFileError(f"{key.key} has no value. Write one after it.", source, key.line)
            lists[-1][0].append(key)
            if token == "[":
                key.value = []
                lists.append((key.value, line))
                if len(lists) > MAX_NESTING:
                    raise GraphFileError(TOO_DEEP, source, line)
            else:
                key.value = _ENTITY.sub(_character, token[1:-1]) if kind == "string" else token
            key = None
        elif token == "]" and len(lists) > 1:
            lists.pop()
        elif kind == "word" and re.fullmatch(r"[A-Za-z_]\w*", token):
            key = Entry(token, "", line)
        elif kind:
            cause = f"unexpected {token[:40]!r} where a key should stand."
            raise GraphFileError(f'{cause} GML is pairs of key and value, as in  node [ id 0 label "x" ]', source, line)
        line += token.count("\n")
    if key:
        raise GraphFileError(f"{key.key} has no value. Write one after it.", source, key.line)
    if len(lists) > 1:
        raise GraphFileError("a [ opens here and never closes. Add the closing ].", source, lists[-1][1])
    return lists[0][0]


def _character(entity: re.Match[str]) -> str:
    """Decode one entity. `html.unescape` alone would read the ``&not`` of ``a&notes``, and remap some numbers."""
    if entity[3]:
        return entity[0] if (decoded := html.unescape(entity[0])).endswith(";") else decoded
    code = int(entity[1]) if entity[1] else int(entity[2], 16)
    return chr(code) if code <= sys.maxunicode else entity[0]


def quote(text: str) -> str:
    """Spell text as a GML string, which holds only ASCII."""
    return '"' + re.sub(r'[^ -~]|[&"]', lambda found: f"&#{ord(found[0])};", text) + '"'
