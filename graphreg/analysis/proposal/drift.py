"""Whether the label drifts, so that a fit should give each environment an intercept.

The rate differs between environments in nearly every table, and that alone is no reason. Two small additive models are
compared, one with intercepts and one without. Either of two findings counts:

- Some columns tell the rate between environments, and surely not within them. A plain fit would lean on those, and
  held-out environments cannot show the harm, since the columns follow the rate there too.
- In time, the latest intercept predicts the held-out environments that come next, every time.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from graphreg.analysis.proposal.columns import Reading
from graphreg.analysis.proposal.groups import Codes, centered, indicators
from graphreg.analysis.proposal.sample import Sample
from graphreg.stats import Floats

_MOST_COLUMNS = 16  # of each sort; bounds the cost for a wide table
_RIDGE, _INTERCEPT_RIDGE = 10.0, 0.4  # as in a fit
_STEPS, _SETTLED = 15, 0.01  # of Newton's method
_LEAST_SPREAD = 0.15  # of the intercepts, in log-odds or the label's deviations; less is worth about 1% of the loss
_TINY = 1e-9
_LEANED = 1 / 3  # of the intercepts' variance; real columns that are worth keeping stand in for less
_OFFSET = 1 / 4  # of the intercepts' variance; beyond it the two models read the columns too differently
_ERRORS = 3  # standard errors
_TRIALS, _LEAST_TRIALS = 4, 3  # fewer wins in a row come too often by chance
_LEAST_GAIN = 0.02  # of a constant's loss; less is not worth the risk that the trend turns


@dataclass(frozen=True)
class DriftEvidence:
    """Whether the rows support an intercept for each environment, and why."""

    supported: bool
    reason: str


@dataclass(frozen=True)
class _Rows:
    """Terms of shape (rows, count), and a label that is a flag or a standardized number."""

    terms: Floats
    label: Floats
    place: Codes
    continuous: bool

    def take(self, mask: NDArray[np.bool_]) -> Self:
        return type(self)(self.terms[mask], self.label[mask], self.place[mask], self.continuous)

    def loss(self, output: Floats) -> float:
        losses = (output - self.label) ** 2 if self.continuous else np.logaddexp(0, output) - self.label * output
        return float(losses.mean())

    def between(self, values: Floats) -> float:
        """Return the variance of the environments' means."""
        return float((values - centered(values, self.place)).var())


@dataclass(frozen=True)
class _Model:
    """A linear model. `covariance` is that of its weights, in units of the `noise`."""

    weights: Floats
    intercepts: Floats
    covariance: Floats
    noise: float

    @classmethod
    def fit(cls, rows: _Rows, drifts: bool) -> Self:
        """Fit one intercept, or one for each environment. Those are solved apart, since there may be thousands."""
        place, count, rate = rows.place * drifts, rows.terms.shape[1], rows.label.mean()
        usual = rate if rows.continuous else np.log((rows.label.sum() + 0.5) / ((1 - rows.label).sum() + 0.5))
        members, weights, own = indicators(place).T, np.zeros(count), np.zeros(place.max() + 1)
        for _ in range(_STEPS):
            output = rows.terms @ weights + usual + own[place]
            expected = output if rows.continuous else special.expit(output)
            residual = rows.label - expected
            weight = np.ones(len(place)) if rows.continuous else expected * (1 - expected)
            weighted, total = rows.terms * weight[:, None], members @ weight + _INTERCEPT_RIDGE
            means, alone = members @ weighted / total[:, None], (members @ residual - _INTERCEPT_RIDGE * own) / total
            covariance = np.linalg.inv(weighted.T @ rows.terms - means.T * total @ means + _RIDGE * np.eye(count))
            step = covariance @ (residual @ rows.terms - _RIDGE * weights - (alone * total) @ means)
            steps = alone - means @ step
            size = max(np.abs(step).max(), np.abs(steps).max())
            damping = 1 if rows.continuous else max(size, 1)
            weights, own = weights + step / damping, own + steps / damping
            if size < _SETTLED:
                break
        return cls(weights, usual + own, covariance, residual.var() + _TINY if rows.continuous else 1.0)


def find_drift(
    columns: Mapping[str, Reading], quiet: Set[str], shifts: bool, sample: Sample, fold: Codes
) -> DriftEvidence:
    """Judge the drift, given the steady columns, strongest first. The `quiet` ones say little within environments.

    `shifts` is whether any other column is shifting. Under a drift the steady columns cannot teach `adapt` its new tie.
    That is a fair price for safety from a stand-in, but not for some accuracy.
    """
    if sample.environments == 1:
        return DriftEvidence(False, "one environment cannot show a drift")
    if not columns:
        return DriftEvidence(False, "there is no steady column to judge a drift by")
    rows, followers = _rows(columns, quiet, sample, fold)
    plain, drifting = _Model.fit(rows, False), _Model.fit(rows, True)
    spread = float(drifting.intercepts[rows.place].var())
    if spread < _LEAST_SPREAD**2:
        return DriftEvidence(False, "its rate hardly moves, beyond what the columns explain")
    leaning = plain.weights * (np.arange(len(plain.weights)) < 2 * len(followers))
    if rows.between(rows.terms @ leaning) > _LEANED * spread and _refuted(leaning, drifting, rows, sample):
        parts = (rows.terms * leaning)[:, : 2 * len(followers)].reshape(len(rows.label), -1, 2).sum(2)
        name = followers[int(parts.var(0).argmax())]
        return DriftEvidence(True, f"{name!r} follows its rate between environments, and not within them")
    gains = _gains(rows) if sample.ordered else []
    if len(gains) < _LEAST_TRIALS:
        return DriftEvidence(False, "its rate moves, but no column stands in for it, and no trend can be tested")
    record = f"the latest intercept won {sum(gain > 0 for gain in gains)} of {len(gains)} trials on later environments"
    if min(gains) <= 0 or np.median(gains) < _LEAST_GAIN:
        return DriftEvidence(False, record + ", by little" * (min(gains) > 0))
    # Intercepts that offset the columns' own moves fail as soon as those columns move again.
    if rows.between(rows.terms @ (plain.weights - drifting.weights)) > _OFFSET * spread:
        return DriftEvidence(False, f"{record}, but it offsets columns that may move again")
    return DriftEvidence(
        not shifts, f"{record}, by {np.median(gains):.0%} of the loss" + ", but a column shifts" * shifts
    )


def _rows(columns: Mapping[str, Reading], quiet: Set[str], sample: Sample, fold: Codes) -> tuple[_Rows, list[str]]:
    """Give each column two terms. The *followers* come first: quiet columns that vary mostly between environments."""
    place, label = sample.environment, sample.answers[:, 0].astype(float)
    if sample.continuous:
        label = sample.label / np.abs(sample.label).max()
        label = (label - label.mean()) / label.std()
    pooled, within = ((target / label.std())[:, None] for target in (label - label.mean(), centered(label, place)))
    views = {
        name: np.c_[columns[name].plain, columns[name].predictions(pooled, fold)] for name in columns if name in quiet
    }
    views = {name: view / (view.std(0) + _TINY) for name, view in views.items()}
    between = {name: (view - centered(view, place)).var(0).max() for name, view in views.items()}
    followers = sorted((name for name in views if between[name] > 0.5), key=lambda name: -between[name])[:_MOST_COLUMNS]
    others = [column for name, column in columns.items() if name not in followers][:_MOST_COLUMNS]
    terms = [views[name] for name in followers]
    terms += [np.c_[column.plain, column.predictions(within, fold)] for column in others]
    return _Rows(np.hstack(terms), label, place, sample.continuous), followers


def _refuted(leaning: Floats, drifting: _Model, rows: _Rows, sample: Sample) -> bool:
    """Tell whether, within environments, under half of some weights' effect is found, and surely not all of it."""
    used = leaning != 0
    pull = np.linalg.solve(drifting.covariance[np.ix_(used, used)], leaning[used])
    information = (pull - _RIDGE * leaning[used]) @ leaning[used] + _TINY  # the ridge is no evidence
    share = pull @ drifting.weights[used] / information
    error = np.sqrt(drifting.noise / information * len(rows.label) / sample.independent_rows)
    return bool(share < min(0.5, 1 - _ERRORS * error))


def _gains(rows: _Rows) -> list[float]:
    """Train up to several times, and return what the latest intercept gains on the quarter of environments after."""
    count, gains = int(rows.place.max()) + 1, []
    constant = rows.label.var() if rows.continuous else special.entr([rows.label.mean(), 1 - rows.label.mean()]).sum()
    starts = np.unique(np.linspace(max(2, count // 2), count - 1, _TRIALS).astype(int))
    for start in starts[(starts >= 2) & (starts < count)]:
        past, later = (
            rows.take(rows.place < start),
            rows.take((rows.place >= start) & (rows.place < start + max(1, count // 4))),
        )
        models = [_Model.fit(past, drifts) for drifts in (False, True)]
        without, latest = (later.loss(later.terms @ model.weights + model.intercepts[-1]) for model in models)
        gains.append(float((without - latest) / constant))
    return gains
