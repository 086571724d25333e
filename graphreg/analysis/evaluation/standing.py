"""One model of an evaluation: the fits behind it, and how it stands against plain training."""

from collections.abc import Iterator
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
_MEND = "If the columns that it gives up have a lasting tie to the label, say so in the graph, or lower --reach."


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

    def cells(self) -> list[str]:
        """Spell a model's price, break-even and outcome."""
        price = "-" if self.price is None else f"{self.price:z.0%}"
        if self.break_even is not None:
            pays = f"{self.break_even:.2g}"
        else:
            pays = f"over {self.stress[-1].size:g}" if self.stress and not self.same else "-"
        return [price, pays, self.outcome]

    def finding(self, constrained: bool) -> str:
        """Say in one sentence how graphreg stands."""
        outcome, lost = self.outcome, "graphreg loses to plain training here"
        if outcome == "same":
            why = "No shift was worth removing" if constrained else "Nothing was constrained"
            return f"{why}, so graphreg and plain training are the same model."
        if outcome == "ruined":
            why = "is ruined" if self.gives_up_most else "no shift within its reach would repay that"
            return f"{lost}, and {why}."
        if outcome == "loses":
            return f"{lost}, and wins from {_shift(self.break_even)}." if self.break_even else f"{lost}."
        return f"graphreg {'beats' if outcome == 'wins' else 'is level with'} plain training here."

    def prospects(self) -> Iterator[str]:
        """Say at what price graphreg comes, from which shift it pays, and what to do if it is ruined."""
        outcome, price, pays = self.outcome, self.price, self.break_even
        if outcome in ("loses", "ruined"):
            if price is None or price >= 1:
                yield "It does no better than the base rate."
            else:
                yield f"It gives up {price:.0%} of what plain training gains over the base rate."
        if pays is None and self.stress and not self.same:
            yield f"Under {_shift(self.stress[-1].size)}, it would not be ahead."
        elif pays and outcome != "loses":
            yield f"It would be ahead from {_shift(pays)}."
        elif pays == 0 and outcome == "level":
            yield "It would be ahead under any further shift."
        if outcome == "ruined":
            yield _MEND


def _shift(size: float) -> str:
    return f"a shift {size:.2g} times as large as those seen"


def figure(value: float | None) -> str:
    """Spell a metric."""
    if value is None:
        return "-"
    return f"{value:.2e}" if 0 < abs(value) < 0.01 else f"{value:.3f}"
