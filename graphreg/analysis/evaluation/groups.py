"""Groups of rows by their label and their nuisance or environment: the worst one, and two ways to train for it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from graphreg.data.cutting import Mechanisms
from graphreg.data.tables import Source
from graphreg.objective import Objective
from graphreg.stats import Codes, Floats, Ints, seeded
from graphreg.stats.metrics import Scores
from graphreg.stats.splits import stratified
from graphreg.tuning import ROW_SHARE

LEAST_ROWS = 10  # a smaller group would be the worst by chance
ROUNDS, STEP = 4, 1.0  # of GroupDRO: each round is a whole fit, so its steps are long

#: Trains plainly on rows of these weights, and returns the loss of each row of a mask.
Trial = Callable[[Floats, NDArray[np.bool_]], Floats]


class WorstGroup(NamedTuple):
    """A model's least accuracy in any group, or its largest RMSE, and that group in words."""

    value: float
    group: str


class Groups(NamedTuple):
    """Each row's value of the nuisances, or else its environment, as an index into `names`."""

    codes: Ints
    names: tuple[str, ...]

    @classmethod
    def of_nuisances(cls, objective: Objective, source: Source) -> "Groups":
        """Read what an objective cuts."""
        mechanisms = Mechanisms.read(objective, source, np.arange(source.rows), objective.cut)
        strata = mechanisms.strata(objective.cut)
        names = (f"with {mechanisms.like(objective.cut, strata.values == code)}" for code in range(strata.bound))
        return cls(strata.values.numpy(), tuple(names))

    @classmethod
    def of_environments(cls, codes: Ints, names: tuple[str, ...]) -> "Groups":
        """Group rows by their environments."""
        return cls(codes, tuple(f"in {name}" for name in names))

    def cells(self, truth: NDArray[Any]) -> Ints:
        """Number the groups: these values, each with each class."""
        own = Codes.of(torch.from_numpy(self.codes))
        return (own if truth.dtype.kind == "f" else own.cross(Codes.of(torch.tensor(truth))).compact()).values.numpy()

    def worst(self, truth: NDArray[Any], scores: Scores, classes: tuple[str, ...] | None) -> WorstGroup:
        """Find the group in which some scores do worst."""
        sizes = np.bincount(cells := self.cells(truth))
        means = np.bincount(cells, (scores - truth) ** 2 if classes is None else scores.argmax(1) != truth) / sizes
        at = int(np.where(sizes >= min(LEAST_ROWS, sizes.max()), means, -1).argmax())
        row = int((cells == at).argmax())
        if classes is None:
            return WorstGroup(float(means[at] ** 0.5), self.names[self.codes[row]])
        return WorstGroup(float(1 - means[at]), f"label {classes[truth[row]]} {self.names[self.codes[row]]}")

    def balanced(self, truth: NDArray[Any], training: NDArray[np.bool_]) -> Floats:
        """Return P(label) / P(label | value) for the training rows. For a number, each value gets the same weight."""
        label = 0 * self.codes if truth.dtype.kind == "f" else truth
        by_label, by_value, by_both = (
            np.bincount(each, training)[each] for each in (label, self.codes, self.cells(truth))
        )
        weight = training * by_label * (1 if truth.dtype.kind == "f" else by_value) / by_both.clip(1)
        return weight / weight[training].mean()

    def robust(self, truth: NDArray[Any], training: NDArray[np.bool_], trial: Trial, seed: int) -> Floats:
        """Return the weights of GroupDRO (Sagawa et al., 2020): each round moves weight to the groups that lose most.

        Their losses are taken on held-out rows, since a flexible learner has little left on its own.
        """
        cells = self.cells(truth)
        judges = stratified(torch.from_numpy(cells), None, ROW_SHARE, seeded(seed)).numpy() & training
        sizes = np.bincount(cells, training).clip(1)
        shares = np.ones(len(sizes))

        def weights(rows: NDArray[np.bool_]) -> Floats:
            return (weight := (shares / sizes)[cells]) * rows / weight[rows].mean()

        for _ in range(ROUNDS if judges.any() else 0):
            losses = trial(weights(training & ~judges), judges)
            # A group with few judges is taken to lose as the others do.
            totals, counts = (np.bincount(cells[judges], each, len(sizes)) for each in (losses, None))
            shares *= np.exp(STEP * ((totals + losses.mean()) / (counts + 1)).clip(max=4 * losses.mean()))
        return weights(training)
