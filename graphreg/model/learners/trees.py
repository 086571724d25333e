"""Boosted trees: grown by scikit-learn, and kept as a torch module."""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from torch import Tensor

from graphreg.data.encoding import Layout
from graphreg.model.learners.forest import MAX_LEAVES, Forest
from graphreg.model.learners.learner import Job, Learner
from graphreg.settings import EncoderFactory
from graphreg.stats import Rows
from graphreg.stats.solvers import output_map
from graphreg.tuning import SHORT_RUN

MOST_ROUNDS, PATIENCE = 300, 8
LEAST_LEAF, L2 = 10, 10.0
BINS = 255


class Trees(Learner):
    """Large trees, which find interactions. Rare categories share one value, since such trees would memorize them.

    Attributes
    ----------
    places : Tensor of shape (inputs,)
        Where the trees' inputs lie in the matrix: first the categories, then the numbers.
    flags : Tensor of shape (inputs,)
        Where the flag lies that marks a number as missing, or -1.
    slots : Tensor of shape (categories, codes + 1)
        What each code is to the trees; NaN if they never saw it. The last entry is for unknown codes.
    """

    kind, prior, smooth, takes_offset = "trees", 2.0, False, False
    rate: ClassVar[float] = 0.15
    leaves: ClassVar[int] = MAX_LEAVES
    share_of_inputs: ClassVar[float] = 0.5  # that each split may choose from
    most_categories: ClassVar[int] = 32
    places: Tensor
    flags: Tensor
    slots: Tensor
    matrix: Tensor
    bias: Tensor

    def __init__(self, layout: Layout, encoder: EncoderFactory | None = None, **sizes: Any) -> None:
        super().__init__(layout, **sizes)
        codes = max(layout.encoding.levels.values(), default=0)
        self.register_buffer("places", torch.zeros(sizes["inputs"], dtype=torch.int64))
        self.register_buffer("flags", torch.zeros(sizes["inputs"], dtype=torch.int64))
        self.register_buffer("slots", torch.full((sizes["categories"], codes + 1), torch.nan))
        self.register_buffer("matrix", torch.zeros(sizes["outputs"], layout.task.outputs))
        self.register_buffer("bias", torch.zeros(layout.task.outputs))
        self.forest = Forest(sizes["outputs"], sizes["nodes"], sizes["sets"])
        self.rounds = self.least_rounds = self.trained_on = 0

    @classmethod
    def fit(cls, layout: Layout, training: Rows, held_out: Rows, job: Job) -> Self:
        if not layout.task.continuous:
            held_out = held_out.take(torch.isin(held_out.label, training.label.unique()))
        learner = cls._grown(layout, training, held_out, MOST_ROUNDS, job)
        if not torch.isin(held_out.environment, training.environment).any():
            learner.least_rounds = min(SHORT_RUN, 3 * learner.rounds)
        return learner

    def refit(self, rows: Rows, job: Job) -> Self:
        """Grow more rounds than the held-out rows allowed, since more rows bear more."""
        growth = min(2.0, (len(rows) / self.trained_on) ** 0.65)
        rounds = max(self.least_rounds, round(growth * self.rounds))
        return self._grown(self.layout, rows, None, rounds, job)

    def forward(self, inputs: Tensor) -> Tensor:
        """Map (rows, width) to (rows, outputs)."""
        return self.forest(self.read(inputs)).to(self.matrix.dtype) @ self.matrix + self.bias

    def pairs(self, left: Tensor, right: Tensor, theirs: Tensor) -> Tensor:
        sums = self.forest.pairs(self.read(left), self.read(right), theirs[self.places])
        return sums.to(self.matrix.dtype) @ self.matrix + self.bias

    def read(self, inputs: Tensor) -> Tensor:
        """Return the trees' own inputs, in float32, with NaN for a missing cell."""
        cells, flags, slots = inputs.detach().numpy(), self.flags.numpy(), self.slots.numpy()  # quicker for one row
        values, categories = cells.take(self.places.numpy(), 1).astype(np.float32, copy=False), len(slots)
        values[:, :categories] = slots[np.arange(categories), values[:, :categories].astype(np.int64)]
        values[(flags >= 0) & (cells.take(flags, 1) > 0.5)] = np.nan
        return torch.from_numpy(values)

    @classmethod
    def _reader(cls, layout: Layout, rows: Rows) -> Self:
        """Return a learner with no trees yet, which reads the inputs that vary in `rows`."""
        encoding, varies = layout.encoding, (rows.inputs != rows.inputs[0]).any(0).tolist()
        numbers = (where for name, where in encoding.slices.items() if encoding[name].scale)
        flags = {where.start: where.start + 1 for where in numbers if where.stop > where.start + 1}
        categories, others = [at for at in layout.coded if varies[at]], {*layout.coded, *flags.values()}
        numeric = [at for at in range(encoding.width) if at not in others and (varies[at] or varies[flags.get(at, at)])]
        places = categories + numeric or [0]
        matrix, bias = output_map(rows, layout.task)
        learner = cls(layout, inputs=len(places), categories=len(categories), outputs=len(matrix), nodes=0, sets=0)
        learner.places, learner.matrix, learner.bias = torch.tensor(places), matrix, bias
        learner.flags = torch.tensor([flags.get(at, -1) if numeric else -1 for at in places])
        for slots, at in zip(learner.slots, categories, strict=True):
            codes, counts = rows.inputs[:, at].long().unique(return_counts=True)
            ranks = torch.arange(len(codes)).clamp_max(cls.most_categories - 1)
            slots[codes[counts.argsort(descending=True, stable=True)]] = ranks.float()
        return learner

    @classmethod
    def _grown(cls, layout: Layout, rows: Rows, held_out: Rows | None, rounds: int, job: Job) -> Self:
        learner, continuous = cls._reader(layout, rows), layout.task.continuous
        unit = float(rows.weight.mean())
        booster = (HistGradientBoostingRegressor if continuous else HistGradientBoostingClassifier)(
            learning_rate=cls.rate,
            max_iter=rounds,
            max_leaf_nodes=cls.leaves,
            max_features=cls.share_of_inputs,
            min_samples_leaf=LEAST_LEAF,
            l2_regularization=L2 * (4 if continuous else 1) / unit,  # the log-loss has a quarter of the curvature
            categorical_features=torch.arange(len(learner.places)).lt(len(learner.slots)).numpy(),
            early_stopping=bool(held_out),
            n_iter_no_change=PATIENCE,
            random_state=job.settings.seed % 2**32,
        )
        inputs, arguments = learner.read(rows.inputs).numpy(), {}
        if rows.weight.min() < rows.weight.max():
            inputs, arguments["sample_weight"] = _coarsened(inputs), (rows.weight / unit).numpy()
        if held_out:
            arguments |= {"X_val": learner.read(held_out.inputs).numpy(), "y_val": held_out.label.numpy()}
            arguments["sample_weight_val"] = held_out.weight.numpy()
        booster.fit(inputs, rows.label.numpy(), **arguments)
        learner.rounds = max(1, int(booster.validation_score_.argmax())) if held_out else rounds
        learner.forest, learner.trained_on = Forest.of(booster, learner.rounds), len(rows)
        learner.sizes |= {"nodes": len(learner.forest.tree), "sets": len(learner.forest.sets)}
        return learner


class SmallTrees(Trees):
    """Small trees, which carry over to new environments better, and can afford many categories."""

    prior, follows_drift = 1.0, True
    rate, leaves, share_of_inputs, most_categories = 0.3, 6, 0.3, BINS


def _coarsened(inputs: NDArray[np.float32]) -> NDArray[np.float32]:
    """Round each column to as many quantiles as there are bins: weighted binning of more values is very slow."""
    for column in inputs.T:
        present = ~np.isnan(column)
        if len(np.unique(ordered := np.sort(column[present]))) > BINS:
            marks = np.unique(ordered[np.linspace(0, len(ordered) - 1, BINS).astype(int)])
            column[present] = marks[np.searchsorted((marks[1:] + marks[:-1]) / 2, column[present])]
    return inputs
