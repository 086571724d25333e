"""The fits behind one model of an evaluation, and what their stress tests say together."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphreg.model.summary import FitSummary
from graphreg.objective import Partitions

MODELS = ("graphreg", "plain")


@dataclass(frozen=True)
class Fold:
    """The environments that one fit was tested on, and its summary.

    With `past_only`, the fit saw no later environment either.
    """

    environments: tuple[str, ...]
    summary: FitSummary
    past_only: bool = False


@dataclass(frozen=True, eq=False)
class Contestant:
    """Where a model's scores came from. One that has no fits of its own, such as an adapted model, has no stress curve.

    Attributes
    ----------
    partition : ndarray of shape (test rows,)
        Indices into `partitions`.
    """

    partitions: Partitions
    partition: NDArray[np.int64]
    folds: tuple[Fold, ...] = ()

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings of the fits, each with the environments that its fit did not see."""
        unseen: dict[str, list[str]] = {}
        for fold in self.folds:
            for warning in fold.summary.warnings:
                unseen.setdefault(warning, []).extend(fold.environments)
        if len(self.folds) <= 1:
            return tuple(unseen)
        which = "from the past of" if self.folds[0].past_only else "without"
        return tuple(f"{which} {', '.join(names[:8])}: {warning}" for warning, names in unseen.items())

    @property
    def sizes(self) -> tuple[float, ...]:
        """The sizes of shift that the fits tried; none if no fit was stressed."""
        curves = (fit.stress for fold in self.folds for fit in fold.summary.partitions)
        return tuple(point.size for point in next(filter(None, curves), ()))

    def rises(self, environment: str, weight: NDArray[np.float64], power: int) -> NDArray[np.float64]:
        """Return what each size of shift adds to the loss of an environment's rows, for this model and plain training.

        The shape is (sizes, 2). Each partition counts by its share of `weight`, which is 0 in other environments.
        Losses add once raised to `power`.
        """
        fits = next(fold for fold in self.folds if environment in fold.environments).summary.partitions
        shares = np.bincount(self.partition, weight, len(fits)) / weight.sum()
        total = np.zeros((len(self.sizes), 2))
        for fit, share in zip(fits, shares, strict=True):
            if fit.stress:
                losses = np.array([(point.graphreg, point.plain) for point in fit.stress]) ** power
                total += share * (losses - losses[0])
        return total
