"""Decision trees as arrays.

Walking down each tree costs a gather for every level. Here a tree's leaves are the bits of one integer instead, as in
QuickScorer (Lucchese et al., 2015). A split that sends a row right clears the bits of the leaves on its left, and the
lowest bit that survives is the row's leaf. What each value of an input clears is tabulated for all trees at once.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

MAX_LEAVES = 31  # the bits of an int32, less its sign, since torch exports no unsigned one
CATEGORIES = 256  # scikit-learn's sets of categories have this many bits
BATCH_CELLS = 1 << 15  # rows times trees, so that a batch stays in the processor's cache


class Tables(NamedTuple):
    """A forest as bits.

    Attributes
    ----------
    places : ndarray of shape (read,)
        The inputs that some split reads.
    edges : list of ndarray
        For each of them, the upper ends of its bins. The last is infinite, and NaN falls in a bin beyond it.
    starts : ndarray of shape (read,)
        Where its bins begin in `alive`.
    alive : ndarray of shape (bins, trees)
        The leaves that each bin leaves.
    leaves : ndarray of shape (trees, most leaves)
        Their values.
    """

    places: NDArray[np.int64]
    edges: list[NDArray[np.float64]]
    starts: NDArray[np.int64]
    alive: NDArray[Any]
    leaves: NDArray[np.float64]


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
        return self._sums(self._surviving(inputs, np.arange(len(self.tables.places))))

    def pairs(self, left: Tensor, right: Tensor, theirs: Tensor) -> Tensor:
        """Do as `Learner.pairs`. Each side clears its own bits once, so a pair costs the same however wide it is."""
        own = theirs.numpy()[self.tables.places]
        rows = np.concatenate(list(self._surviving(left, np.flatnonzero(~own))))
        batches = self._surviving(right, np.flatnonzero(own))
        return torch.cat(
            [self._sums(batch & row for row in rows).unflatten(0, (len(left), -1)) for batch in batches], 1
        )

    def _surviving(self, inputs: Tensor, read: NDArray[np.int64]) -> Iterator[NDArray[Any]]:
        """Yield, in batches of shape (rows, trees), the leaves that the splits on some of the read inputs leave."""
        places, edges, starts, alive, leaves = self.tables
        columns = inputs.numpy().T[places[read]].astype(np.float64)
        bins = np.empty(columns.shape, dtype=np.int64)
        for row, at in enumerate(read.tolist()):
            bins[row] = edges[at].searchsorted(columns[row])
        bins += starts[read, None]
        size = max(1, BATCH_CELLS // len(leaves))
        for start in range(0, max(len(inputs), 1), size):
            yield np.bitwise_and.reduce(alive.take(bins[:, start : start + size], 0))

    def _sums(self, batches: Iterable[NDArray[Any]]) -> Tensor:
        """Add up the value of each tree's first surviving leaf."""
        leaves, baseline = self.tables.leaves, self.baseline.numpy()
        firsts, rounds = np.arange(0, leaves.size, leaves.shape[1]), len(leaves) // len(baseline)
        values = (leaves.take(firsts + np.bitwise_count(~bits & (bits - 1))) for bits in batches)
        sums = [each.reshape(-1, rounds, len(baseline)).sum(1) for each in values]  # alike in every place of a batch
        return torch.from_numpy(np.concatenate(sums) + baseline)

    def goes_left(self, splits: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Mark the codes that some splits on categories send left, in the shape (splits, CATEGORIES)."""
        return np.unpackbits(self.sets.numpy()[self.category_set.numpy()[splits]], axis=1, bitorder="little") > 0

    @cached_property
    def tables(self) -> Tables:
        """What predicting reads."""
        feature, value, tree = self.feature.numpy(), self.value.numpy(), self.tree.numpy()
        is_leaf, trees = feature < 0, int(tree[-1]) + 1
        before: Any = np.cumsum(is_leaf) - is_leaf
        before -= before[np.searchsorted(tree, tree)]  # the leaves before each node, within its tree
        leaves = np.zeros((trees, before.max() + 1))
        leaves[tree[is_leaf], before[is_leaf]] = value[is_leaf]
        bits = np.min_scalar_type(2 ** leaves.shape[1] - 1)
        cleared = ((1 << before[np.arange(len(tree)) + self.right.numpy()]) - (1 << before)).astype(bits)
        places, edges, alive = np.unique(feature[~is_leaf]).astype(np.int64), [], [np.zeros((0, trees), bits)]
        for place in places:
            splits = np.flatnonzero(feature == place)
            if self.category_set[splits[0]] < 0:
                edges.append(np.union1d(value[splits], [np.inf]))
                left = edges[-1][:, None] <= value[splits]
            else:
                edges.append(np.append(np.arange(CATEGORIES - 1), np.inf))
                left = self.goes_left(splits).T
            right = ~np.vstack([left, self.missing_left.numpy()[splits]])
            owners, firsts = np.unique(tree[splits], return_index=True)
            alive.append(~np.zeros((len(right), trees), bits))
            alive[-1][:, owners] = ~np.bitwise_or.reduceat(right * cleared[splits], firsts, axis=1)
        return Tables(places, edges, np.cumsum(list(map(len, alive)))[:-1], np.concatenate(alive), leaves)
