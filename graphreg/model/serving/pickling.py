"""An estimator's state in the saved formats, so that a pickle names none of our modules but the estimator's own."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.tables import ReadOptions
from graphreg.graph import CausalGraph
from graphreg.graph.formats import dump_graph, parse_graph
from graphreg.model.profile import Profile
from graphreg.model.storage import packed, unpacked
from graphreg.model.summary import FitSummary

_GRAPH = "graph file"
#: What a transformer has fitted.
_AS_JSON: dict[str, Any] = {"_encoding": FeatureEncoding, "_profile": Profile, "summary_": FitSummary}


def stored(state: dict[str, Any]) -> dict[str, Any]:
    """Replace what was fitted, the graphs and the reading options by text, bytes and plain values."""
    state = state | {"graphs": _each_graph(state["graphs"], _written)}
    if isinstance(options := state["read_options"], ReadOptions):
        state["_read_options"] = {field.name: getattr(options, field.name) for field in fields(options)}
        state["read_options"] = None
    if "_model" in state:
        state["_saved"] = packed(state.pop("_model"))
    return state | {name: json.dumps(state[name].to_dict()) for name in _AS_JSON if name in state}


def restored(state: dict[str, Any]) -> dict[str, Any]:
    """Undo `stored`."""
    state = state | {"graphs": _each_graph(state["graphs"], _read)}
    if "_read_options" in state:
        state["read_options"] = ReadOptions(**state.pop("_read_options"))
    if "_saved" in state:
        manifest, weights = state.pop("_saved")
        state["_model"] = unpacked(manifest, lambda name: weights, state["_encoder"], "the pickle")
    return state | {name: kind.from_dict(json.loads(state[name])) for name, kind in _AS_JSON.items() if name in state}


def _each_graph(graphs: Any, convert: Callable[[Any], Any]) -> Any:
    """Convert one graph, or those of a list or a mapping."""
    if (converted := convert(graphs)) is not graphs:
        return converted
    if isinstance(graphs, dict):
        return {name: convert(graph) for name, graph in graphs.items()}
    return type(graphs)(map(convert, graphs)) if type(graphs) in (list, tuple) else graphs


def _written(graph: Any) -> Any:
    return (_GRAPH, dump_graph(graph)) if isinstance(graph, CausalGraph) else graph


def _read(graph: Any) -> Any:
    return parse_graph(graph[1], format="yaml") if isinstance(graph, tuple) and graph[:1] == (_GRAPH,) else graph
