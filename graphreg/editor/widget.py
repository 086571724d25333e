"""The editor as a notebook widget."""

import re
from base64 import b64encode
from pathlib import Path
from typing import Any

from graphreg.editor import views
from graphreg.editor.editor import Editor
from graphreg.errors import GraphregError
from graphreg.files import StrPath
from graphreg.graph import CausalGraph
from graphreg.objective import Objective

_STATIC = Path(__file__).with_name("static")


def edit(graph: CausalGraph | StrPath | None = None, data: Any = None, *, read_options: Any = None) -> Any:
    """Return the editor as a widget for Jupyter. It needs the extra ``graphreg[notebook]``.

    Parameters
    ----------
    graph : CausalGraph, file or folder, optional
        Without one, it opens on a choice of the shipped graphs.
    data : DataFrame, mapping of arrays, or path, optional
        A table to pick columns from, to propose a graph from, and to check the graph on.
    read_options : ReadOptions, optional

    Returns
    -------
    anywidget.AnyWidget
        Its `graph` and its `objective` follow the drawing. Setting `graph` redraws it.
    """
    try:
        from anywidget import AnyWidget
    except ImportError:
        raise GraphregError('the widget needs anywidget. Run  pip install "graphreg[notebook]".') from None
    editor = Editor(graph, data, read_options)

    class GraphEditor(AnyWidget):
        """A graph that is being drawn."""

        _esm = _linked("widget.js")
        _css = (_STATIC / "editor.css").read_text(encoding="utf-8")

        @property
        def graph(self) -> CausalGraph:
            """The graph on the canvas."""
            return editor.document.now.graph

        @graph.setter
        def graph(self, graph: CausalGraph) -> None:
            editor.document.draw(graph)
            self.send({"changed": True})

        @property
        def objective(self) -> Objective | None:
            """What the graph derives; None while it has no objective."""
            return None if isinstance(found := views.objective_of(self.graph), str) else found

    def answer(widget: Any, message: dict[str, Any], buffers: Any) -> None:
        reply = {"refusal": {"text": "The editor met a fault of its own. The notebook's log has it."}}
        try:
            reply = editor.handle(message)
        finally:  # the page waits for an answer to each message
            widget.send({"id": message.get("id"), "reply": reply})

    widget = GraphEditor()
    widget.on_msg(answer)
    return widget


def _linked(name: str) -> str:
    """Return a module with those that it imports inside it, since a widget is loaded from one text."""

    def inlined(found: re.Match[str]) -> str:
        return f'from "data:text/javascript;base64,{b64encode(_linked(found[1]).encode()).decode()}"'

    return re.sub(r'from "\./(\w+\.js)"', inlined, (_STATIC / name).read_text(encoding="utf-8"))
