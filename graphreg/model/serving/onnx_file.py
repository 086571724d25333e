"""Writing a model as an ONNX file."""

import json
import logging
import warnings
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from graphreg import __version__
from graphreg.errors import GraphregError
from graphreg.files import StrPath, replacing
from graphreg.model.learners.forest import Forest
from graphreg.model.serving import onnx_trees
from graphreg.model.serving.module import ServedModel
from graphreg.model.serving.signature import Signature

OPSET, IR_VERSION = 18, 8  # the oldest that torch writes, so that most runtimes read the file
ML_DOMAIN, ML_OPSET = "ai.onnx.ml", 2  # the first with a LabelEncoder from any text to a number
_EXAMPLE_TYPES = {"category": torch.int64, "array": torch.float32, "encoded": torch.float32}


class _InOrder(nn.Module):
    """Takes the inputs in order, since the exporter would spell their names as Python identifiers."""

    def __init__(self, signature: Signature, forests: list[Forest]) -> None:
        super().__init__()
        self.names = [each.name for each in signature.inputs]
        self.model = ServedModel(signature, partial(onnx_trees.TreeEnsemble, forests))

    def forward(self, columns: list[Tensor]) -> Tensor:
        return self.model(dict(zip(self.names, columns, strict=True)))


def write_onnx(signature: Signature, path: StrPath) -> None:
    """Write a model to one file, which also holds its signature, as JSON under the key ``graphreg``."""
    if not find_spec("onnxscript"):
        raise GraphregError("writing ONNX needs further packages. Run: pip install onnx onnxscript")
    import onnx

    forests: list[Forest] = []
    file = _traced(signature, forests)
    onnx_trees.fill_in(file.graph, forests)
    _name_the_ends(file.graph, signature)
    has_trees = any(each.domain == ML_DOMAIN for each in file.opset_import)
    if not has_trees and any(each.values for each in signature.inputs):
        file.opset_import.append(onnx.helper.make_opsetid(ML_DOMAIN, ML_OPSET))
    file.ir_version = onnx_trees.IR_VERSION if has_trees else IR_VERSION
    file.producer_name, file.producer_version = "graphreg", __version__
    onnx.helper.set_model_props(file, {"graphreg": json.dumps(signature.to_dict(), ensure_ascii=False)})
    with replacing(path) as scratch:
        scratch.write_bytes(file.SerializeToString())


def _traced(signature: Signature, forests: list[Forest]) -> Any:
    from onnxscript import optimizer

    rows, log = torch.export.Dim("rows"), logging.getLogger("torch.onnx")
    example = [
        torch.zeros(3, *each.shape, dtype=_EXAMPLE_TYPES.get(each.form, torch.float64)) for each in signature.inputs
    ]
    level = log.level
    log.setLevel(logging.ERROR)  # it lists the packages that it could have used
    try:
        with warnings.catch_warnings(action="ignore"):  # they speak of torch's own insides
            program = torch.export.export(
                _InOrder(signature, forests).eval(), (example,), dynamic_shapes=([{0: rows}] * len(example),)
            )
            # The optimizer takes constants that are nearly 0 or 1 for exactly that. Runtimes optimize as they load.
            written = torch.onnx.export(program, opset_version=OPSET, optimize=False, verbose=False)
    finally:
        log.setLevel(level)
    assert written is not None
    optimizer.fold_constants(written.model)  # onnxruntime cannot load a model that has x * (1 / c) of single numbers
    optimizer.remove_unused_nodes(written.model)
    return written.model_proto


def _name_the_ends(graph: Any, signature: Signature) -> None:
    """Give the inputs and the output their names, and let categories come as text."""
    from onnx import TensorProto, compose, helper

    prefix = "graphreg/"
    while any(each.name.startswith(prefix) for each in signature.inputs):
        prefix = "_" + prefix
    compose.add_prefix_graph(graph, prefix, inplace=True)
    first = []
    for each, end in zip(signature.inputs, graph.input, strict=True):
        if each.values:
            codes = {"keys_strings": each.values, "values_int64s": range(len(each.values)), "default_int64": -1}
            first.append(helper.make_node("LabelEncoder", [each.name], [end.name], domain=ML_DOMAIN, **codes))
            end.type.tensor_type.elem_type = TensorProto.STRING
        else:
            first.append(helper.make_node("Identity", [each.name], [end.name]))
        end.name = each.name
    nodes = [*first, *graph.node, helper.make_node("Identity", [graph.output[0].name], [signature.output])]
    graph.output[0].name = signature.output
    for end in *graph.input, *graph.output:
        end.type.tensor_type.shape.dim[0].dim_param = "rows"
    for part in graph, *nodes, *graph.input, *graph.output, *graph.initializer:
        part.ClearField("metadata_props")  # stack traces, with the paths of whoever exports
    for field in "node", "value_info":
        graph.ClearField(field)
    graph.node.extend(nodes)
