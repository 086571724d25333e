"""What an exported model is given and returns, and how a table becomes those inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.tables import ReadOptions, Table, as_table, find_column
from graphreg.data.tables.spelling import listed
from graphreg.model.model import Model
from graphreg.model.serving.records import from_records
from graphreg.render.pages.text import aligned

NEW = "\N{REPLACEMENT CHARACTER}new"  # stands for any value that the model does not know
_TYPES = {"number": "float64", "category": "string", "array": "float32", "encoded": "float32", "any": "float64"}
_MEANINGS = {
    "number": "the number as it is, or NaN if it is missing",
    "category": "the value as training spelled it, or an empty string if it is missing",
    "array": "the array as it is",
    "encoded": "already encoded: make it with onnx_inputs or torch_inputs",
    "any": "any number: the model reads no column, and this only counts the rows",
}


@dataclass(frozen=True)
class Input:
    """One input of an exported model.

    Attributes
    ----------
    name : str
        The column's name, with an underscore added where that is taken.
    form : {"number", "category", "array", "encoded", "any"}
    shape : tuple of int
        That of one row.
    values : tuple of str
        Those that a category knows. ONNX takes the text, and torch its index here, or -1 for any other.
    routes : bool
        Whether it says which partition a row belongs to.
    """

    name: str
    column: str
    form: str
    shape: tuple[int, ...] = ()
    values: tuple[str, ...] = ()
    routes: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Describe the ONNX input in plain JSON."""
        meaning = _MEANINGS[self.form] + ("; it chooses the partition" if self.routes else "")
        told = {"name": self.name, "column": self.column, "form": self.form, "type": _TYPES[self.form]}
        return told | {"shape": ["rows", *self.shape], "meaning": meaning}


class Signature:
    """The inputs and the output of `to_torch` and `to_onnx`. It prints as a table.

    Beside the attributes below, `torch_inputs`, `onnx_inputs` and `to_dict` are public. The rest serves the export.

    Attributes
    ----------
    inputs : tuple of Input
    output : {"probabilities", "prediction"}
    classes : list or None
        The columns of ``probabilities``, as in `predict_proba`.
    """

    def __init__(self, model: Model, options: ReadOptions) -> None:
        self.model, self.options, classes = model, options, model.label.classes
        self.output = "prediction" if classes is None else "probabilities"
        self.classes = None if classes is None else np.sort(classes).tolist()
        found, taken = list(self._inputs()) or [Input("rows", "", "any")], {self.output}
        for at, each in enumerate(found):
            while found[at].name in taken or (found[at].name != each.name and found[at].name in model.columns):
                found[at] = replace(each, name=found[at].name + "_")
            taken.add(found[at].name)
        self.inputs = tuple(found)

    def readers(self, column: str) -> dict[int, FeatureEncoding]:
        """Find the predictors that learned something from a column."""
        used = (predictor.used for predictor in self.model.serving)
        return {at: each for at, each in enumerate(used) if column in each.slices and each[column].varies}

    def _inputs(self) -> Iterator[Input]:
        routing = self.model.routing
        by = routing.by if len(self.model.partitions) > 1 else None
        graphs = ("", *(routing.graphs if routing.users is None else routing.users))
        for name in self.model.columns:
            readers = self.readers(name).values()
            owns, shapes = [each[name] for each in readers], {each.shapes[name] for each in readers}
            if owns and all(own.known for own in owns):
                values = [value for each in readers for value in each.spellings(name, self.options)]
                values += [other for own in owns for other in own.other_spellings()] * (name != by)
                values += graphs if name == by else ()
                yield Input(name, name, "category", values=tuple(dict.fromkeys(values)), routes=name == by)
                continue
            if owns and all(own.scale for own in owns):
                yield Input(name, name, "number")
            elif all(own.opaque for own in owns) and len(shapes) == 1:
                yield Input(name, name, "array", shapes.pop())
            elif owns:
                yield Input(name, name, "encoded", (max(int(np.prod(shape)) for shape in shapes),))
            if name == by:
                yield Input(name, name, "category", values=graphs, routes=True)

    @cached_property
    def homes(self) -> NDArray[np.int64]:
        """The predictor of each value of the input that routes, and then that of any other value; -1 for none."""
        model, routing = self.model, self.model.routing
        values = next(each.values for each in self.inputs if each.routes)
        lenient = replace(routing, graphs=(*routing.graphs, NEW), default=routing.default or NEW)
        homes = {graph: part.predictor for part in model.partitions for graph in part.graphs}
        places = np.array([-1 if homes.get(graph) is None else homes[graph] for graph in lenient.graphs])
        return places[lenient.assign(as_table({routing.by: [*values, NEW]}))]

    def torch_inputs(self, X: Any) -> dict[str, torch.Tensor]:
        """Turn a table, a record or a list of records into the argument of `to_torch`'s module."""
        return {name: torch.tensor(cells) for name, cells in self._arrays(X).items()}

    def onnx_inputs(self, X: Any) -> dict[str, NDArray[Any]]:
        """Turn a table, a record or a list of records into the inputs of `to_onnx`'s file."""
        arrays = self._arrays(X)
        return arrays | {name: values[arrays[name]] for name, values in self._spellings.items()}

    @cached_property
    def _spellings(self) -> Mapping[str, NDArray[Any]]:
        return {each.name: np.array([*each.values, NEW], dtype=object) for each in self.inputs if each.values}

    def _arrays(self, X: Any) -> dict[str, NDArray[Any]]:
        """Read each row as its own predictor does. A column that the row's predictor does not read may be absent."""
        table = as_table(from_records(X), expected=self.model.columns, options=self.options)
        homes, arrays = self.model.predictor_of(self.model.served(table)), {}
        for each in self.inputs:
            array = np.full(
                (len(table), *each.shape), -bool(each.values), "int64" if each.values else _TYPES[each.form]
            )
            shared = not each.routes or sum(other.column == each.column for other in self.inputs) == 1
            for at, encoding in self.readers(each.column).items() if shared else ():
                if (rows := homes == at).any():
                    cells = self._cells(each, encoding.select([each.column]), table.take(rows))
                    array[(rows, slice(cells.shape[1])) if each.form == "encoded" else rows] = cells
            arrays[each.name] = self._routed(each, table, array, homes) if each.routes else array
        return arrays

    def _cells(self, told: Input, encoding: FeatureEncoding, table: Table) -> NDArray[Any]:
        if told.form in ("array", "encoded"):
            return encoding.transform(table).reshape(len(table), *(told.shape if told.form == "array" else [-1]))
        watched = encoding.watched(table, told.column)
        if told.form == "number":
            return watched
        known, index = encoding[told.column].known, self._indices[told.name]
        return np.array([index[""] if np.isnan(at) else -1 if at < 0 else index[known[int(at)]] for at in watched])

    @cached_property
    def _indices(self) -> dict[str, dict[str, int]]:
        return {each.name: {value: at for at, value in enumerate(each.values)} for each in self.inputs}

    def _routed(self, told: Input, table: Table, codes: NDArray[Any], homes: NDArray[np.int64]) -> NDArray[Any]:
        """Where a row's code would send it astray, give it that of its user, or of its graph."""
        routing, index = self.model.routing, self._indices[told.name]
        if routing.users is None:
            own = np.array([index[graph] for graph in routing.graphs])[routing.assign(table)]
        else:
            places = routing.user_places(table, find_column(table, told.column, "the user"))
            own = np.array([*map(index.get, routing.users), -1])[places]
        return np.where(self.homes[codes] == homes, codes, own)

    def to_dict(self) -> dict[str, Any]:
        """Describe the ONNX inputs and the output in plain JSON."""
        shape = ["rows", *([] if self.classes is None else [len(self.classes)])]
        output = {"name": self.output, "type": "float64", "shape": shape, "classes": self.classes}
        return {"inputs": [each.to_dict() for each in self.inputs], "output": output}

    def __str__(self) -> str:
        told = self.to_dict()
        meaning = "the predicted number" if self.classes is None else f"of the classes {listed(map(str, self.classes))}"
        lines = [["input", "type", "shape", "what to pass"]]
        for each in *told["inputs"], told["output"] | {"meaning": f"the output: {meaning}"}:
            lines.append([each["name"], each["type"], " × ".join(map(str, each["shape"])), each["meaning"]])
        return "\n".join(aligned(lines, left=range(4)))
