"""Forests as ONNX's own operator for trees, in double precision: a threshold in float32 would move rows across it."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from graphreg.model.learners.forest import Forest

DOMAIN, OPSET, IR_VERSION = "ai.onnx.ml", 5, 10  # the first with TreeEnsemble
AT_MOST, AMONG = 0, 6  # its modes of a split


class TreeEnsemble(nn.Module):
    """Stands in for a forest while torch traces. The node that it leaves holds the forest's place among `forests`."""

    def __init__(self, forests: list[Forest], forest: Forest) -> None:
        super().__init__()
        self.place, self.outputs = len(forests), len(forest.baseline)
        forests.append(forest)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, inputs), with NaN for a missing cell, to (rows, outputs)."""
        shape = inputs.shape[0], self.outputs
        return torch.onnx.ops.symbolic(
            f"{DOMAIN}::TreeEnsemble", [inputs], {"forest": self.place}, dtype=inputs.dtype, shape=shape, version=OPSET
        )


def fill_in(graph: Any, forests: list[Forest]) -> None:
    """Give the node of each `TreeEnsemble` its trees, which torch cannot write."""
    from onnx import helper

    for node in graph.node:
        if node.op_type == "TreeEnsemble":
            forest = forests[node.attribute.pop().i]
            node.attribute.extend(helper.make_attribute(name, value) for name, value in _attributes(forest).items())


def _attributes(forest: Forest) -> dict[str, Any]:
    """ONNX numbers the splits and the leaves apart. A tree of one leaf gets a split whose two sides are that leaf."""
    from onnx.numpy_helper import from_array

    feature, value, tree = forest.feature.numpy(), forest.value.numpy(), forest.tree.numpy()
    is_leaf, is_root = feature < 0, np.diff(tree, prepend=-1) > 0
    splits = np.flatnonzero(~is_leaf | is_root)
    number = np.where(is_leaf, is_leaf.cumsum() - 1, splits.searchsorted(np.arange(len(tree))))
    on_category = ~is_leaf[splits] & (forest.category_set.numpy()[splits] >= 0)
    attributes = {
        "n_targets": len(forest.baseline),
        "tree_roots": np.flatnonzero(is_root[splits]).tolist(),
        "nodes_featureids": feature[splits].clip(0).tolist(),
        "nodes_modes": from_array(np.where(on_category, AMONG, AT_MOST).astype(np.uint8)),
        "nodes_splits": from_array(value[splits]),
        "nodes_missing_value_tracks_true": forest.missing_left[splits].long().tolist(),
        "leaf_targetids": (tree[is_leaf] % len(forest.baseline)).tolist(),
        "leaf_weights": from_array(value[is_leaf]),
    }
    for side, child in (("true", splits + ~is_leaf[splits]), ("false", splits + forest.right.numpy()[splits])):
        attributes[f"nodes_{side}nodeids"] = number[child].tolist()
        attributes[f"nodes_{side}leafs"] = is_leaf[child].astype(int).tolist()
    if on_category.any():
        # A set may not be empty, and the last code is one that no row has. NaN ends each set.
        sets = forest.goes_left(splits[on_category])
        sets[:, -1] = ~sets.any(1)
        attributes["membership_values"] = from_array(np.concatenate([[*np.flatnonzero(own), np.nan] for own in sets]))
    return attributes
