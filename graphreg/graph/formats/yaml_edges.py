"""The edges of a YAML graph: ``a -> b``, chains such as ``a -> b <- c``, and groups such as ``a -> b, c``."""

import json
import re
from collections.abc import Container

from graphreg.graph.formats.draft import ARROWS, UNDIRECTED, Draft
from graphreg.graph.formats.yaml_tree import Value

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_ARROW = "|".join(sorted(ARROWS, key=len, reverse=True))
_TOKEN = re.compile(rf"((?<!\\){_QUOTED}|{_ARROW}|[{{}},;\n])")
_BROKEN_ARROW = re.compile(r'[<>"“”⇒➔➜]|^[-–—=]|[-–—=]$|\s[-–—]\s|--')


def write_name(name: str) -> str:
    """Spell a name so that it reads back whole from within an edge."""
    return name if re.fullmatch(r"\w([\w.\u0300-\u036f]|-\w)*", name) else json.dumps(name, ensure_ascii=False)


def read_edges(entries: list[Value], draft: Draft) -> None:
    """Add every entry of `edges` to the draft."""
    declared = set(draft.nodes)
    spaced: dict[str, Value] = {}
    for entry in entries:
        if isinstance(entry.content, list) and len(entry.content) == 2:
            a, b = (end.text("each end of an edge") for end in entry.content)
            draft.connect([a], "->", [b], entry.line)
            continue
        statement: list[str] = []
        for token in [*_TOKEN.split(entry.text("an edge, such as a -> b,")), ";"]:
            if token in (";", "\n") and statement:
                spaced |= dict.fromkeys(_read_chain(statement, entry, draft, declared), entry)
                statement = []
            elif token.strip(" \t;\n"):
                statement.append(token.strip())
    for name, entry in spaced.items():
        words = name.split()
        if entry.folded or len(set(words)) == 1 or all(word in draft.nodes for word in words):
            raise entry.error(
                f'"{name}" reads as one name. If two edges ran together, put a comma or a new "- " between them. '
                "If it is one name, list it under nodes."
            )


def _read_chain(tokens: list[str], entry: Value, draft: Draft, declared: Container[str]) -> list[str]:
    """Add one chain. Return its undeclared, unquoted names that hold spaces, which may be two names run together."""
    groups: list[list[str]] = [[]]
    arrows, spaced, braced, commas = [], [], False, "," in tokens
    for token in tokens:
        if token in ARROWS:
            arrows.append(token)
            groups.append([])
        elif token in "{},":
            braced = token == "{" or (braced and token == ",")
        elif re.fullmatch(_QUOTED, token):
            groups[-1].append(_unquote(token, entry))
        elif token in declared:
            groups[-1].append(token)
        elif re.search(r"--(?!$)|\s-\s", token) and ">" not in token:
            raise entry.error(UNDIRECTED)
        elif _BROKEN_ARROW.search(token):
            raise entry.error(
                f'"{token[:60]}" holds part of an arrow or a stray quote. Write ->, <- or <->; '
                "if it is a name, list it under nodes."
            )
        elif braced and not commas:
            groups[-1] += token.split()
        else:
            groups[-1].append(token)
            spaced += [token] if " " in token else []
    if not arrows or not all(groups):
        raise entry.error(f'"{" ".join(tokens)}" is not an edge. Write a -> b, with a name on each side of the arrow.')
    for left, arrow, right in zip(groups, arrows, groups[1:], strict=False):
        draft.connect(left, arrow, right, entry.line)
    return spaced


def _unquote(token: str, entry: Value) -> str:
    try:
        return str(json.loads(token))
    except json.JSONDecodeError:
        raise entry.error(f"the name {token} has a lone backslash. Write it twice.") from None
