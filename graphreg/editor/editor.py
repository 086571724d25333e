"""The editor behind the page and the widget: one method for each message that they send."""

import os
from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from inspect import signature
from itertools import chain, count
from pathlib import Path
from threading import RLock
from typing import Any

from graphreg.editor import views
from graphreg.editor.document import Conflict, Document, draft_of
from graphreg.editor.layout import laid_out
from graphreg.editor.table import Table
from graphreg.editor.views import Json
from graphreg.errors import GraphFileError, GraphregError
from graphreg.files import StrPath
from graphreg.graph import CausalGraph, CycleError, Node, Role, Unsure, clean_name, default_role
from graphreg.graph.causal_graph import as_graph
from graphreg.graph.formats import dump_graph, load_graph
from graphreg.graph.formats.draft import FLAG_KEYS
from graphreg.graph.formats.graph_files import SUFFIXES, graph_files_in
from graphreg.graph.nodes import role_named
from graphreg.graph.unsure import OPTIONS
from graphreg.render.drawing import draw
from graphreg.render.drawing.picture import FORMATS

_EDITS = ("write", "step", "add", "node", "remove", "edge", "move", "arrange", "choose", "start", "reload", "save")
_QUESTIONS = ("state", "advice", "gallery", "export", "job")
Edge = Sequence[Any]  # as in `CausalGraph.all_edges`


class Editor:
    """The graphs that are open, and perhaps a table.

    Parameters
    ----------
    graphs : graph, file, folder or None
        A file need not exist yet. A graph that has no file is saved in the working folder.
    data : table or path, optional
    options : ReadOptions, optional
    """

    def __init__(self, graphs: CausalGraph | StrPath | None = None, data: Any = None, options: Any = None) -> None:
        if isinstance(data, str | os.PathLike) and not Path(data).exists():
            raise GraphregError(f"{data}: there is no such table. Check the path.")
        self.table = None if data is None else Table(data, options)
        self.folder = isinstance(graphs, str | os.PathLike) and Path(graphs).is_dir()
        self.documents = {str(number): document for number, document in enumerate(_documents(graphs))}
        self.document, self._lock = self.documents["0"], RLock()

    def handle(self, message: Mapping[str, Any]) -> Json:
        """Answer a message. An edit is answered with the new `state`, and with the `refusal` if it was not made."""
        with self._lock:
            action, arguments = message.get("action"), message.get("arguments", {})
            if action not in _EDITS + _QUESTIONS or str(message.get("key", "0")) not in self.documents:
                return {"refusal": {"text": "The editor does not know this request. Reload the page."}}
            self.document = self.documents[str(message.get("key", "0"))]
            try:
                if action in _EDITS and message.get("revision") != self.document.revision:
                    raise GraphregError("The graph was changed in another window. This is how it now stands.")
                answer = self._run(getattr(self, action), arguments) or {}
            except (GraphregError, OSError) as error:
                answer = {"refusal": _refusal(error)}
            return (self.state() if action in _EDITS else {}) | answer

    def state(self) -> Json:
        """Show the graph."""
        return {"state": views.state(self.document) | {"folder": self.folder, "hasTable": self.table is not None}}

    def advice(self) -> Json:
        """Show what takes longer: mends, questions, code, and the partitions of a folder."""
        partitions = views.population(self.documents) if self.folder else []
        return {"advice": views.advice(self._graph) | {"partitions": partitions}}

    def gallery(self) -> Json:
        """Show the shipped graphs."""
        shown = [
            views.sketch(graph, laid_out(graph)) | {"key": name, "name": graph.name}
            for name, graph in _shipped().items()
        ]
        return {"gallery": shown}

    def export(self, format: str) -> Json:
        """Give the graph as a picture or a graph file, to download."""
        if format in FORMATS and format != "dot":
            content = draw(self._graph).render(format)
        else:
            content = (self.document.now.text if format == "yaml" else dump_graph(self._graph, format)).encode()
        return {"download": {"name": f"{self.document.path.stem}.{format}", "base64": b64encode(content).decode()}}

    def job(self, start: str = "", environment: str = "", label: str = "") -> Json:
        """Start or cancel some work on the table, and tell how the latest stands."""
        if (table := self.table) is None:
            raise GraphregError("The editor was opened without a table. Give one with --data (data= in Python).")
        if start == "describe":
            table.start("Reading the table", table.describe)
        elif start == "check":
            table.start("Checking the graph", table.check, self._graph)
        elif start == "propose":
            table.start("Proposing a graph", table.propose, environment, label, self.document.path.stem)
        elif start == "cancel":
            table.cancel()
        return {"job": asdict(table.job)}

    def write(self, text: str, typed: bool = False) -> None:
        """Take the YAML's new text."""
        self.document.write(text, typed=typed)

    def step(self, steps: int) -> None:
        """Undo or redo."""
        self.document.step(steps)

    def add(self, at: Sequence[float]) -> Json:
        """Add a node at a place. The first are those that every graph needs."""
        graph = self._graph
        usual = [*(name for name, there in (("e", graph.environments), ("y", graph.label)) if not there), "x", "r"]
        name = next(name for name in chain(usual, (f"x{number}" for number in count(2))) if name not in graph)
        places = self.document.places | {name: _point(at)}
        self.document.draw(graph.replace(Node(name, default_role(name)), positions=places))
        return {"added": name}

    def node(self, name: str, fields: Mapping[str, Any]) -> None:
        """Change a node's name, role, columns or flags."""
        graph, new = _with_node(self._graph, name, fields), clean_name(fields.get("name", name))
        self.document.draw(_renamed(graph, name, new) if new != name else graph, {name: new} if new != name else {})

    def remove(self, name: str) -> None:
        """Delete a node and its edges."""
        self.document.draw(self._graph.without({name}))

    def edge(self, old: Edge | None = None, new: Edge | None = None) -> None:
        """Add, change or delete an edge: put one in the place of another, where either may be none."""
        graph = self._graph
        if new and (graph.node(new[0]) is graph.node(new[2]) or new[1] not in OPTIONS):
            raise GraphregError(f"An edge joins two different nodes, by one of {' '.join(OPTIONS)}.")
        kept = [edge for edge in graph.all_edges if edge != tuple(old or ())]
        self.document.draw(_with_edges(graph, [*kept, new] if new else kept))

    def move(self, name: str, at: Sequence[float]) -> None:
        """Move a node. The others get positions too, since a picture uses all or none."""
        self.document.draw(self._graph.replace(positions=self.document.places | {name: _point(at)}))

    def arrange(self) -> None:
        """Lay the graph out anew."""
        self.document.draw(self._graph.replace(positions=laid_out(self._graph.replace(positions=None))))

    def choose(self, choice: int) -> None:
        """Take a mend, or the answer to a question."""
        offered = [] if isinstance(objective := views.objective_of(self._graph), str) else views.choices(objective)
        if choice not in range(len(offered)):
            raise GraphregError("That choice is no longer on offer, since the graph has changed.")
        self.document.draw(offered[choice].replace(positions=self._graph.positions))

    def start(self, example: str) -> None:
        """Begin from a shipped graph."""
        graph = _shipped()[example]
        is_yaml = SUFFIXES[Path(example).suffix] == "yaml"
        self.document.write(Path(str(graph.source)).read_text(encoding="utf-8") if is_yaml else dump_graph(graph))

    def reload(self) -> None:
        """Take the file as it is on disk."""
        self.document.reload()

    def save(self, name: str | None = None, force: bool = False) -> None:
        """Save the file, or a new one beside it."""
        first = self.document.path
        self.document.save(name, force=force)
        if self.folder and name and first.exists():  # it is still one of the folder's graphs
            self.documents[str(len(self.documents))] = Document(first)

    @property
    def _graph(self) -> CausalGraph:
        return self.document.now.graph

    @staticmethod
    def _run(method: Callable[..., Json | None], arguments: Any) -> Json | None:
        try:
            signature(method).bind(**arguments)
        except TypeError as error:
            raise GraphregError(f"The request is malformed: {error}. Reload the page.") from None
        return method(**arguments)


def _documents(graphs: CausalGraph | StrPath | None) -> list[Document]:
    if not isinstance(graphs, str | os.PathLike):
        return [Document(_untitled(graphs is None), None if graphs is None else as_graph(graphs))]
    if (path := Path(graphs).absolute()).is_dir():
        return [Document(file) for file in graph_files_in(path) or [path / "graph.yaml"]]
    if not path.exists() and (path.suffix.lower() not in SUFFIXES or not path.parent.is_dir()):
        raise GraphFileError("there is no such file or folder. A new graph's name must end in .yaml.", str(graphs))
    if path.exists() and SUFFIXES.get(path.suffix.lower()) != "yaml":
        load_graph(graphs)  # only YAML can be mended here, so any other fault is told at once
    return [Document(path)]


def _untitled(or_drafted: bool) -> Path:
    """Return the first of graph.yaml, graph2.yaml and so on that is free, or perhaps that has unsaved edits."""
    paths = (Path.cwd() / f"graph{number if number > 1 else ''}.yaml" for number in count(1))
    return next(path for path in paths if (or_drafted if draft_of(path).exists() else not path.exists()))


@cache
def _shipped() -> dict[str, CausalGraph]:
    """The paper's figures come after the graphs for real tasks."""
    package = Path(__file__).parents[1]  # a wheel has them inside it, and a checkout beside it
    found = graph_files_in(next(each for each in (package / "graphs", package.parent / "graphs") if each.is_dir()))
    return {file.name: load_graph(file) for file in sorted(found, key=lambda f: (f.stem != "shopper", "fig" in f.stem))}


def _point(at: Sequence[float]) -> tuple[float, float]:
    return round(at[0]), round(at[1])


def _refusal(error: Exception) -> Json:
    if isinstance(error, CycleError):
        return {"text": f"That edge would close the cycle {error.told.replace(' -> ', ' → ')}.", "cycle": error.edges}
    text = error.cause if isinstance(error, GraphFileError) else str(error)
    return {"text": text} | ({"conflict": {"forcible": error.forcible}} if isinstance(error, Conflict) else {})


def _with_node(graph: CausalGraph, name: str, fields: Mapping[str, Any]) -> CausalGraph:
    """Change some fields of a node. A node that becomes the label takes that role from the last one."""
    node = graph.node(name)
    if "role" in fields:
        node = node._recast(role_named(fields["role"]))
    node = replace(node, **{key: fields[key] for key in ("columns", "probability", *FLAG_KEYS) if key in fields})
    node = replace(node, probability=node.probability or None, columns=node.columns if node.role.logged else ())
    rival = graph.label if node.role is Role.LABEL and graph.label != name else None
    return graph.replace(node, *[graph.node(rival)._recast(Role.FEATURE)] if rival else ())


def _renamed(graph: CausalGraph, old: str, new: str) -> CausalGraph:
    """Give a node another name. One that was a plain feature takes the role that the name has by default."""
    if not new or new in graph:
        raise GraphregError(f"There is a node {new} already. Choose another name." if new else "Give the node a name.")

    def now(name: str) -> str:
        return new if name == old else name

    node = graph.node(old)
    role = default_role(new, {each.role for each in graph.nodes}) if node.role is Role.FEATURE else node.role
    node = replace(node, columns=node.patterns) if old in graph.kinds else node  # its name was its column's
    nodes = [*(each for each in graph.nodes if each.name != node.name), replace(node, name=new, role=role)]
    positions = {now(name): point for name, point in (graph.positions or {}).items()}
    edges = [(now(a), arrow, now(b), maybe) for a, arrow, b, maybe in graph.all_edges]
    return _with_edges(graph, edges, nodes=nodes, positions=positions)


def _with_edges(graph: CausalGraph, edges: Sequence[Edge], **others: Any) -> CausalGraph:
    sure = [(a, arrow, b) for a, arrow, b, maybe in edges if not maybe]
    return graph.replace(
        edges=[(a, b) if arrow == "->" else (b, a) for a, arrow, b in sure if arrow in ("->", "<-")],
        confounded=[(a, b) for a, arrow, b in sure if arrow == "<->"],
        unsure=[Unsure(a, arrow, b, bool(maybe)) for a, arrow, b, maybe in edges if maybe or OPTIONS[arrow][1:]],
        **others,
    )
