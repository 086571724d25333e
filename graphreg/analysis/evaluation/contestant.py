"""One model of an evaluation: the fits behind it, and how it stands against plain training."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreg.errors import Notice
from graphreg.model.summary import FitSummary, StressPoint, break_even_of
from graphreg.objective import Partitions
from graphreg.tuning import RUINOUS

MODELS = ("graphreg", "plain")
TRIFLE = 0.01  # a lower price is none: with enough rows, any difference stands out from the noise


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
    def warnings(self) -> tuple[Notice, ...]:
        """The warnings of the fits, each with the environments that its fit did not see."""
        unseen: dict[Notice, list[str]] = {}
        for fold in self.folds:
            for warning in fold.summary.warnings:
                unseen.setdefault(warning, []).extend(fold.environments)
        if len(self.folds) <= 1:
            return tuple(unseen)
        which = "from the past of" if self.folds[0].past_only else "without"
        return tuple(
            Notice(f"{which} {', '.join(names[:8])}: {warning}", warning.code) for warning, names in unseen.items()
        )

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


@dataclass(frozen=True)
class VersusPlain:
    """One model against plain training. Losses are log-losses or RMSEs, averaged over the test environments.

    Attributes
    ----------
    difference : (float, float)
        The 95% interval of `loss` - `plain_loss`.
    price : float or None
        The share of plain training's gain over the base rate that the model gives up. It is below 0 where the model
        wins, and None where plain training gains nothing.
    stress : tuple of StressPoint
        Both losses as a further shift grows. It is empty where the fits measured no shift.
    same : bool
        Whether the two predict alike on every row.
    reach : float
    """

    loss: float
    plain_loss: float
    difference: tuple[float, float]
    price: float | None
    stress: tuple[StressPoint, ...]
    same: bool
    reach: float

    @property
    def break_even(self) -> float | None:
        """The size of shift beyond which plain training stays the worse; None if the curve ends before that."""
        return None if self.same else break_even_of(self.stress)

    @property
    def gives_up_most(self) -> bool:
        """Whether a model that loses keeps under half of what plain training gains, or is behind the base rate."""
        return self.price is None or self.price > RUINOUS

    @property
    def outcome(self) -> str:
        """One of "same", "wins", "level", "loses" and "ruined".

        A model that loses is ruined if it gives up most of the signal, or if no shift within its reach would repay it.
        """
        if self.same:
            return "same"
        if self.difference[0] <= 0 <= self.difference[1] or (self.price is not None and abs(self.price) < TRIFLE):
            return "level"
        if self.loss < self.plain_loss:
            return "wins"
        unpaid = self.stress and (self.break_even is None or self.break_even > self.reach)
        return "ruined" if self.gives_up_most or unpaid else "loses"

    def to_dict(self) -> dict[str, Any]:
        """Return the standing as plain JSON values."""
        told = {name: getattr(self, name) for name in ("outcome", "loss", "plain_loss", "price", "break_even")}
        return told | {"difference": list(self.difference), "stress": list(map(asdict, self.stress))}
