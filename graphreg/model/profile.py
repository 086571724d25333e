"""What a model remembers of training, so that new rows can be compared with it. It holds no row."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from graphreg.model.adaptation_state import AdaptationState, Views
from graphreg.model.sketch import DistributionSketch, best_mixture
from graphreg.stats import Floats, Task
from graphreg.stats.solvers import fit_offset
from graphreg.tuning import ALARM_LEVEL, standard_errors


@dataclass(frozen=True)
class Extremes:
    """The oddest that a column looked in any training environment. A fault must go beyond these.

    Attributes
    ----------
    filled, varied : float
        The least shares of cells that were not blank, and of those that differed from the commonest.
    novel : float
        The largest share that the other environments had not shown: new values, or numbers outside their range.
    narrowest, widest : float or None
        A number's scale.
    """

    filled: float
    varied: float
    novel: float
    narrowest: float | None
    widest: float | None


@dataclass(frozen=True)
class ColumnProfile:
    """One column, or one of the model's outputs, in training.

    Attributes
    ----------
    means, deviations : sequence of float
        Those of the sketch's features. Empty where a model of format 1 did not record them.
    by_label : sequence of sequences
        The means for each value of the label, if by the graph a new base rate moves the column.
    fixed : bool
        Whether the graph says that the environment leaves it alone, but for that.
    farthest, shown : float
        The largest move of a training environment, and the largest beyond what chance explains.
    """

    gauge: DistributionSketch
    extremes: Extremes
    means: Sequence[float] = ()
    deviations: Sequence[float] = ()
    by_label: Sequence[Sequence[float]] = ()
    fixed: bool = False
    farthest: float = 0.0
    shown: float = 0.0

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """Undo `asdict`."""
        gauge, extremes = DistributionSketch(**saved["gauge"]), Extremes(**saved["extremes"])
        return cls(**{**saved, "gauge": gauge, "extremes": extremes})

    def quantiles(self, ranks: Floats) -> Floats:
        """Return training's values at some ranks from 0 to 1. Of a category, the common ones stand in for the rare."""
        points = np.array(self.gauge.points)
        if self.gauge.deviation is None:
            shares = np.array(self.means[: len(points)] or np.ones(len(points)))[points.argsort()]
            return np.sort(points)[np.searchsorted(shares.cumsum() / shares.sum(), ranks)]
        filled = 1 - (self.means[-1] / 2 if self.means else 0)
        inner = points[1:-1]  # without the two extremes, which are rarer than the other percentiles
        return np.append(inner, np.nan)[(len(inner) * np.minimum(1, ranks / max(filled, 1e-9))).astype(int)]

    def move(self, means: Floats, mixture: Floats | None = None) -> float:
        """Return the distance from training; given the label's new shares, only what those leave unexplained."""
        distance = float(np.abs(means - self.means).sum())
        if mixture is None or not self.by_label:
            return distance
        return min(distance, float(np.abs(means - mixture @ np.array(self.by_label)).sum()))


def new_mixture(columns: Sequence[tuple[ColumnProfile, Floats]], outputs: int) -> Floats | None:
    """Estimate the label's shares from the means of the fixed columns, and of the `outputs`, which come last."""
    voters = [
        (np.array(column.by_label), means)
        for at, (column, means) in enumerate(columns, outputs - len(columns))
        if column.by_label and (column.fixed or at >= 0)
    ]
    return best_mixture(*zip(*voters, strict=True)) if voters else None


@dataclass(frozen=True)
class Situation:
    """What adapting responds to, in one environment.

    Attributes
    ----------
    rates : sequence of float
        The anchor's mean expectation of each output.
    ties : sequence of sequences
        The correlation of each feature that can be relearned with each of those expectations.
    levels : sequence of float
        Those features' means.
    """

    rows: float
    rates: Sequence[float]
    ties: Sequence[Sequence[float]]
    levels: Sequence[float]

    @classmethod
    def of(cls, state: AdaptationState, views: Views, rows: float) -> Self:
        """Measure it on some rows, which are worth `rows` independent ones."""
        expected, features = state.layout.task.expected(views.anchor), views.features - views.features.mean(0)
        for piece, span in zip(state.pieces.pieces, state.pieces.spans, strict=True):
            # A number's size is taken from its mean here, less what the number itself explains. Otherwise a move of
            # the whole column would pass for a new tie.
            own = features[:, span][:, : piece.numbers]
            slope = (own * own.abs()).sum(0) / own.square().sum(0).clamp_min(1e-12)
            features[:, span][:, piece.numbers : 2 * piece.numbers] = own.abs() - slope * own
        features, signal = (
            torch.nn.functional.normalize(each - each.mean(0), dim=0, eps=1e-6) for each in (features, expected)
        )
        measured = expected.mean(0), features.T @ signal, views.features.mean(0)
        return cls(rows, *(each.round(decimals=4).tolist() for each in measured))


@dataclass(frozen=True)
class Links:
    """The least and the largest rank correlation of each two of some numbers, in any training environment."""

    columns: Sequence[str]
    low: Sequence[Sequence[float]]
    high: Sequence[Sequence[float]]


@dataclass(frozen=True)
class Profile:
    """One predictor's training.

    Attributes
    ----------
    rows : int
        How many independent rows it was measured on; 0 for a model of format 1, which recorded none.
    outputs : sequence of ColumnProfile
        The invariant model's expectations of the label.
    situations : sequence of Situation
        Those of training's own batches: its environments, and the days of the week and the hours of its times.
    links : Links or None
    adapted_to : Situation or None
    excess_loss : float
        The largest `excess_loss` of one of training's own batches.
    """

    rows: int
    columns: Mapping[str, ColumnProfile]
    outputs: Sequence[ColumnProfile] = ()
    situations: Sequence[Situation] = ()
    links: Links | None = None
    adapted_to: Situation | None = None
    excess_loss: float = 0.0

    def to_dict(self) -> dict[str, Any]:
        """Describe it in plain JSON."""
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """Undo `to_dict`."""
        return cls(
            saved["rows"],
            {name: ColumnProfile.from_dict(each) for name, each in saved["columns"].items()},
            [ColumnProfile.from_dict(each) for each in saved["outputs"]],
            [Situation(**each) for each in saved["situations"]],
            saved["links"] and Links(**saved["links"]),
            saved["adapted_to"] and Situation(**saved["adapted_to"]),
            saved.get("excess_loss", 0.0),
        )


def excess_loss(task: Task, output: Tensor, label: Tensor, usual: float, rows: float) -> float:
    """Return how far a batch's loss surely lies above the `usual` one, or above its own at the right base rate.

    `rows` is how many independent rows it is worth.
    """
    losses, errors = task.losses(output, label), task.indicators(label) - (expected := task.expected(output))
    margin = standard_errors(level=ALARM_LEVEL) / rows**0.5
    bias = (errors.mean(0).abs() - margin * errors.std(0, correction=0)).clamp_min(0)
    curvature = 1 if task.continuous else (expected * (1 - expected)).mean(0) + bias  # for one step of Newton's
    return max(float(losses.mean() - margin * losses.std(correction=0)) - usual, float((bias**2 / curvature / 2).max()))


def recentred(task: Task, output: Tensor, label: Tensor) -> Tensor:
    """Return an output with the intercept that suits some labels best."""
    return output + fit_offset(task, output, task.indicators(label), 1 / len(label))
