"""Graph files and folders of them, in any format."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from graphreg.errors import GraphFileError, did_you_mean
from graphreg.files import StrPath, replacing
from graphreg.graph import CausalGraph
from graphreg.graph.causal_graph import as_graph
from graphreg.graph.formats.dot_graph import read_dot, write_dagitty, write_dot
from graphreg.graph.formats.gml_graph import read_gml
from graphreg.graph.formats.graphml_graph import read_graphml
from graphreg.graph.formats.limits import MAX_BYTES, MAX_NODES, TOO_MANY_NODES
from graphreg.graph.formats.networkx_graphs import write_gml, write_graphml
from graphreg.graph.formats.tetrad_graph import read_tetrad
from graphreg.graph.formats.yaml_graph import read_yaml, write_yaml

GraphSource = CausalGraph | StrPath | Mapping[str, CausalGraph | StrPath] | Iterable[CausalGraph | StrPath]

_READERS = {
    "yaml": read_yaml,
    "dot": read_dot,
    "dagitty": read_dot,
    "gml": read_gml,
    "graphml": read_graphml,
    "tetrad": read_tetrad,
}
_WRITERS = {"yaml": write_yaml, "dot": write_dot, "dagitty": write_dagitty, "gml": write_gml, "graphml": write_graphml}
SUFFIXES = {f".{format}": format for format in _WRITERS} | {".yml": "yaml", ".gv": "dot"}
_UNREAD = {
    "Pajek": r"\*(network|vertices)\b",
    "networkx's node-link JSON": r'\{\s*"directed":',
    "a Bayesian network in BIF": r"network [^{\n]*\{",
}
_STRAYS = {
    "```": "this line is a Markdown code fence. Delete it, and the one that closes it.",
    "\x1b": "the text holds a terminal's colour codes. Save it as plain text.",
    "\x00": "the file is not UTF-8 text. Save it as UTF-8.",
}


def parse_graph(
    text: str, *, format: str | None = None, environment: str | None = None, label: str | None = None
) -> CausalGraph:
    """Read a graph from text.

    Parameters
    ----------
    text : str
    format : {"yaml", "dot", "dagitty", "gml", "graphml", "tetrad"}, optional
        By default the text's first words decide.
    environment, label : str, optional
        Nodes to take as the environment and the label, in place of those that the text declares.

    Examples
    --------
    >>> parse_graph("edges: [e -> x -> y]") == parse_graph("digraph { e -> x; x -> y }")
    True
    """
    text = _checked(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")), None)
    return _read(text, format, None, "graph").with_roles(environment=environment, label=label)


def load_graph(path: StrPath, *, environment: str | None = None, label: str | None = None) -> CausalGraph:
    """Read a graph from a file in YAML, DOT, dagitty, GML, GraphML or Tetrad's text.

    Parameters
    ----------
    path : path
        Its suffix names the format. Under any other suffix the first words decide.
    environment, label : str, optional
        Nodes to take as the environment and the label, in place of those that the file declares.

    Raises
    ------
    GraphFileError
        With the file, the line, the cause and the mend.
    """
    file = Path(path)
    graph = _read(read_text(file), SUFFIXES.get(file.suffix.lower()), str(file), file.stem)
    return graph.with_roles(environment=environment, label=label)


def read_text(file: Path) -> str:
    """Return the text of a graph or SCM file."""
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_BYTES + 1)
    except UnicodeDecodeError:
        raise GraphFileError("the file is not UTF-8 text. Save it as UTF-8.", str(file)) from None
    except IsADirectoryError:
        raise GraphFileError("this is a folder. Name one graph file in it.", str(file)) from None
    except OSError as error:
        hint = did_you_mean(file.name, (other.name for other in file.parent.glob("*"))) or " Check the path."
        raise GraphFileError(f"the file cannot be read: {error.strerror}.{hint}", str(file)) from None
    return _checked(text, str(file))


def _checked(text: str, source: str | None) -> str:
    if len(text) > MAX_BYTES:
        cause = f"the file is over {MAX_BYTES // 1_000_000} MB, the limit for a graph. Is this the right file?"
        raise GraphFileError(cause, source)
    if stray := re.search(r"(?m)^```|[\x00\x1b]", text):
        raise GraphFileError(_STRAYS[stray[0]], source, text.count("\n", 0, stray.start()) + 1)
    return text


def load_graphs(
    source: GraphSource, *, environment: str | None = None, label: str | None = None
) -> dict[str, CausalGraph]:
    """Return graphs by name, from a folder, a file, a graph, or a mapping or list of files and graphs.

    In a folder, hidden files and those without a graph suffix are passed over, and so is a GraphML drawing beside a
    graph file of the same stem. Two graphs with one name are an error.
    """

    def load(entry: CausalGraph | StrPath) -> CausalGraph:
        graph = load_graph(entry) if isinstance(entry, str | os.PathLike) else as_graph(entry)
        return graph.with_roles(environment=environment, label=label)

    if isinstance(source, Mapping):
        named = {str(name): load(entry) for name, entry in source.items()}
    else:
        named = {}
        for graph in map(load, _entries(source)):
            if first := named.get(graph.name):
                mend = "Rename one, or give each a name of its own inside the file."
                cause = f'{first.source or "another graph"} has the name "{graph.name}" too. {mend}'
                raise GraphFileError(cause, graph.source)
            named[graph.name] = graph
    if not named:
        where = str(source) if isinstance(source, str | os.PathLike) else None
        raise GraphFileError(f"there is no graph here. Graph files end in {', '.join(SUFFIXES)}.", where)
    return named


def _entries(source: CausalGraph | StrPath | Iterable[CausalGraph | StrPath]) -> Iterable[CausalGraph | StrPath]:
    if not isinstance(source, str | os.PathLike):
        return source if isinstance(source, Iterable) else [source]
    return graph_files_in(Path(source)) if Path(source).is_dir() else [source]


def graph_files_in(folder: Path) -> list[Path]:
    """Return the files of a folder that `load_graphs` reads."""
    visible = (file for file in sorted(folder.iterdir()) if not file.name.startswith((".", "~$")))
    formats = {file: SUFFIXES[file.suffix.lower()] for file in visible if file.suffix.lower() in SUFFIXES}
    written = {file.stem for file, format in formats.items() if format != "graphml"}
    return [file for file, format in formats.items() if format != "graphml" or file.stem not in written]


def dump_graph(graph: CausalGraph, format: str = "yaml") -> str:
    """Return a graph as the text of a file, in the format "yaml", "dot", "dagitty", "gml" or "graphml"."""
    return _WRITERS[_known(format, _WRITERS, "writes")](as_graph(graph))


def save_graph(graph: CausalGraph, path: StrPath) -> None:
    """Write a graph to a file, in the format that its suffix names."""
    if (format := SUFFIXES.get(Path(path).suffix.lower())) is None:
        raise GraphFileError(f"the suffix names no graph format. Use one of {', '.join(SUFFIXES)}.", str(path))
    with replacing(path) as scratch:
        scratch.write_text(dump_graph(graph, format), encoding="utf-8")


def _known(format: str, formats: Collection[str], verb: str) -> str:
    if (name := SUFFIXES.get(f".{format.lower()}", format.lower())) not in formats:
        raise GraphFileError(f'graphreg {verb} no graph format "{format}". Choose from {", ".join(formats)}.')
    return name


def _read(text: str, format: str | None, source: str | None, default_name: str) -> CausalGraph:
    # Parsing a file at the size limit takes seconds. The words beside its arrows show at once if that is hopeless.
    if len(set(re.findall(r'\b(\w++)"? ?(?=->)|-> ?"?(?=(\w++))', text))) > 3 * MAX_NODES:
        raise GraphFileError(TOO_MANY_NODES, source)
    for name, opening in _UNREAD.items():
        if re.match(rf"\s*{opening}", text, re.I):
            cause = f"this looks like {name}, which is no graph file of graphreg's. Export the graph as GML or GraphML."
            raise GraphFileError(cause, source)
    return _READERS[_known(format or _guess_format(text), _READERS, "reads")](text, source, default_name)


def _guess_format(text: str) -> str:
    """YAML starts with a key, a list or a flow mapping, and GML with ``graph [``. The DOT reader judges the unknown."""
    if text.lstrip().startswith("<"):
        return "graphml"
    if re.search(r"(?m)^[ \t]*+Graph (Nodes|Edges):[ \t]*+$", text):  # Tetrad may print its settings above it
        return "tetrad"
    first = next((line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")), "")
    if re.match(r'graph\s*(\[|$)|Creator\s+"', first):
        return "gml"
    return "yaml" if re.match(r"""---|%YAML|- |\{\s*($|["']?\w+["']?\s*:)|["']?\w+["']?\s*:(\s|$)""", first) else "dot"
