"""Decision trees as arrays, run by torch.

Walking down each tree costs a gather for every level. Here a tree's leaves are the bits of one integer instead, as in
QuickScorer (Lucchese et al., 2015). A split that sends a row right clears the bits of the leaves on its left, and the
lowest bit that survives is the row's leaf. What each value of an input clears is tabulated for all trees at once.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

MAX_LEAVES = 31  # the bits of an int32, less its sign
CATEGORIES = 256  # scikit-learn's sets of categories have this many bits
BATCH_CELLS = 1 << 18  # rows times trees, so that a batch stays in the processor's cache
FEW_ROWS = 8  # up to which the number of calls costs more than the work in them


class _Lookup(NamedTuple):
    """For one input: its thresholds, or None for a category, and the bits that each bin leaves. Missing comes last."""

    place: int
    edges: Tensor | None
    alive: Tensor  # (bins + 1, trees)


class Forest(nn.Module):
    """Trees whose outputs are added up. Their nodes are listed depth first, and the outputs take turns.

    Attributes
    ----------
    feature : Tensor of shape (nodes,)
        The input that a node splits, or -1 for a leaf.
    value : Tensor of shape (nodes,)
        A leaf's output, or the threshold up to which a number goes left.
    right : Tensor of shape (nodes,)
        How many nodes later the right child stands. The left one is the next node.
    category_set : Tensor of shape (nodes,)
        For a split on a category, its row of `sets`, whose bits mark the codes that go left; otherwise -1.
    """

    feature: Tensor
    value: Tensor
    right: Tensor
    missing_left: Tensor
    category_set: Tensor
    sets: Tensor
    tree: Tensor
    baseline: Tensor

    def __init__(self, outputs: int, nodes: int, sets: int) -> None:
        super().__init__()
        for name in ("feature", "right", "category_set", "tree"):
            self.register_buffer(name, torch.zeros(nodes, dtype=torch.int32))
        self.register_buffer("value", torch.zeros(nodes, dtype=torch.float64))
        self.register_buffer("missing_left", torch.zeros(nodes, dtype=torch.bool))
        self.register_buffer("sets", torch.zeros(sets, CATEGORIES // 8, dtype=torch.uint8))
        self.register_buffer("baseline", torch.zeros(outputs, dtype=torch.float64))

    @classmethod
    def of(cls, model: Any, rounds: int) -> Self:
        """Copy the first rounds of a fitted ``HistGradientBoosting*``.

        Its categories must be its first inputs, each coded from 0 with no gaps: it then renumbers nothing.
        """
        trees = [tree for stage in model._predictors[:rounds] for tree in stage]
        nodes, sizes = np.concatenate([tree.nodes for tree in trees]), [len(tree.nodes) for tree in trees]
        sets = [tree.raw_left_cat_bitsets for tree in trees]
        tree, leaf = np.repeat(np.arange(len(trees)), sizes), nodes["is_leaf"] > 0
        first_node, first_set = (np.cumsum([0, *counts])[tree] for counts in (sizes, map(len, sets)))
        arrays = {
            "feature": np.where(leaf, -1, nodes["feature_idx"]),
            "value": np.where(leaf, nodes["value"], nodes["num_threshold"]),
            "right": np.where(leaf, 0, first_node + nodes["right"] - np.arange(len(nodes))),
            "missing_left": nodes["missing_go_to_left"] > 0,
            "category_set": np.where(nodes["is_categorical"], first_set + nodes["bitset_idx"], -1),
            "sets": np.concatenate(sets).astype("<u4").view(np.uint8),
            "tree": tree,
            "baseline": model._baseline_prediction.ravel(),
        }
        forest = cls(len(arrays["baseline"]), len(nodes), len(arrays["sets"]))
        forest.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
        return forest

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, inputs), with NaN for a missing cell, to (rows, outputs) in float64."""
        if len(inputs) <= FEW_ROWS:
            return torch.from_numpy(self._at_once(inputs.detach().numpy()))
        lookups, leaves = self._tables
        trees, bins = len(leaves), []
        for place, edges, alive in lookups:
            column = inputs[:, place].double().contiguous()
            found = column if edges is None else torch.bucketize(column, edges)
            bins.append(torch.where(column.isnan(), len(alive) - 1, found).long())
        first_leaf, size, sums = torch.arange(trees) * MAX_LEAVES, max(1, BATCH_CELLS // trees), []
        for start in range(0, max(len(inputs), 1), size):
            bits = torch.full((min(size, len(inputs) - start), trees), -1, dtype=torch.int32)
            for lookup, found in zip(lookups, bins, strict=True):
                bits &= lookup.alive.index_select(0, found[start : start + size])
            leaf = (bits & -bits).float().log2().round().long()
            sums.append(leaves.take(leaf + first_leaf).unflatten(1, (-1, len(self.baseline))).sum(1))
        return torch.cat(sums) + self.baseline

    def _at_once(self, inputs: NDArray[Any]) -> NDArray[np.float64]:
        """Do the same for all inputs in one step."""
        places, edges, first, last, alive, leaves, baseline = self._stacked
        values = inputs[:, places]
        bins = np.where(np.isnan(edges[:, 0]), values, (values[:, :, None] > edges).sum(2))
        bits = np.bitwise_and.reduce(alive[np.where(np.isnan(values), last, first + bins).astype(np.int64)], axis=1)
        found = leaves[np.arange(len(leaves)), np.bitwise_count((bits & -bits) - 1)]
        return found.reshape(len(inputs), len(leaves) // len(baseline), len(baseline)).sum(1) + baseline

    @cached_property
    def _stacked(self) -> tuple[NDArray[Any], ...]:
        """The lookups as single arrays, with each one's first and last row of bits. A category's edges are NaN."""
        lookups, leaves = self._tables
        sizes = np.array([len(each.alive) for each in lookups], dtype=np.int64)
        edges = np.full((len(lookups), sizes.max(initial=1)), np.nan)
        for row, each in zip(edges, lookups, strict=True):
            if each.edges is not None:
                row[: len(each.edges)] = each.edges.numpy()
        alive = np.concatenate([np.zeros((0, len(leaves)), np.int32), *(each.alive.numpy() for each in lookups)])
        places, ends = np.array([each.place for each in lookups], dtype=np.int64), sizes.cumsum()
        return places, edges, ends - sizes, ends - 1, alive, leaves.numpy(), self.baseline.numpy()

    @cached_property
    def _tables(self) -> tuple[list[_Lookup], Tensor]:
        """Each input's lookup, and the leaves' values, of shape (trees, MAX_LEAVES)."""
        feature, value, tree = self.feature.numpy(), self.value.numpy(), self.tree.numpy()
        is_leaf, trees = feature < 0, int(tree[-1]) + 1
        before: Any = np.cumsum(is_leaf) - is_leaf
        before -= before[np.searchsorted(tree, tree)]  # the leaves before each node, within its tree
        leaves = np.zeros((trees, MAX_LEAVES))
        leaves[tree[is_leaf], before[is_leaf]] = value[is_leaf]
        cleared = ((1 << before[np.arange(len(tree)) + self.right.numpy()]) - (1 << before)).astype(np.int32)
        lookups = []
        for place in np.unique(feature[~is_leaf]).tolist():
            splits = np.flatnonzero(feature == place)
            sets, edges = self.category_set.numpy()[splits], None
            if sets[0] < 0:
                edges = np.unique(value[splits])
                left = np.arange(len(edges) + 1)[:, None] <= np.searchsorted(edges, value[splits])
            else:
                left = np.unpackbits(self.sets.numpy()[sets], axis=1, bitorder="little").T > 0
            left = np.vstack([left, self.missing_left.numpy()[splits]])
            owners, firsts = np.unique(tree[splits], return_index=True)
            alive = np.full((len(left), trees), -1, dtype=np.int32)
            alive[:, owners] = np.bitwise_and.reduceat(np.where(left, np.int32(-1), ~cleared[splits]), firsts, axis=1)
            lookups.append(_Lookup(place, None if edges is None else torch.from_numpy(edges), torch.from_numpy(alive)))
        return lookups, torch.from_numpy(leaves)
