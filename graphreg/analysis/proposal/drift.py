"""Whether the label drifts, so that a fit should give each environment an intercept.

The rate differs between environments in nearly every table, and that alone is no reason. Two small additive models are
compared, one with intercepts and one without. Either of two findings counts:

- Some columns tell the rate between environments, and surely not within them. A plain fit would lean on those, and
  held-out environments cannot show the harm, since the columns follow the rate there too.
- In time, the latest intercept predicts the held-out environments that come next, every time.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from graphreg.analysis.proposal.sample import ProposalRows
from graphreg.stats import Floats, Ints
from graphreg.stats.cells import centered
from graphreg.stats.solvers import GroupedRegression
from graphreg.tuning import DRIFT_RIDGE, LEAST_DRIFT, OFFSET_SHARE, STAND_IN_SHARE, WORTH_A_TREND, standard_errors

_MOST_COLUMNS = 16  # of each sort; bounds the cost for a wide table
_TINY = 1e-9
_TRIALS, _LEAST_TRIALS = 4, 3  # fewer wins in a row come too often by chance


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
    place: Ints
    continuous: bool

    def take(self, mask: NDArray[np.bool_]) -> Self:
        return type(self)(self.terms[mask], self.label[mask], self.place[mask], self.continuous)

    def fitted(self, drifts: bool) -> GroupedRegression:
        """Fit one intercept, or one for each environment."""
        return GroupedRegression.fit(self.terms, self.label, self.place * drifts, self.continuous, DRIFT_RIDGE)

    def loss(self, output: Floats) -> float:
        losses = (output - self.label) ** 2 if self.continuous else np.logaddexp(0, output) - self.label * output
        return float(losses.mean())

    def between(self, values: Floats) -> float:
        """Return the variance of the environments' means."""
        return float((values - centered(values, self.place)).var())


def find_drift(columns: Sequence[str], quiet: Set[str], shifts: bool, sample: ProposalRows) -> DriftEvidence:
    """Judge the drift, given the steady columns, strongest first. The `quiet` ones say little within environments.

    `shifts` is whether any other column is shifting. Under a drift the steady columns cannot teach `adapt` its new tie.
    That is a fair price for safety from a stand-in, but not for some accuracy.
    """
    if sample.environments == 1:
        return DriftEvidence(False, "one environment cannot show a drift")
    if not columns:
        return DriftEvidence(False, "there is no steady column to judge a drift by")
    rows, followers = _rows(columns, quiet, sample)
    plain, drifting = rows.fitted(False), rows.fitted(True)
    spread = float(drifting.intercepts[rows.place].var())
    if spread < LEAST_DRIFT**2:
        return DriftEvidence(False, "its rate hardly moves, beyond what the columns explain")
    leaning = plain.weights * (np.arange(len(plain.weights)) < 2 * len(followers))
    if rows.between(rows.terms @ leaning) > STAND_IN_SHARE * spread and _refuted(leaning, drifting, rows):
        parts = (rows.terms * leaning)[:, : 2 * len(followers)].reshape(len(rows.label), -1, 2).sum(2)
        name = followers[int(parts.var(0).argmax())]
        return DriftEvidence(True, f"{name!r} follows its rate between environments, and not within them")
    gains = _gains(rows) if sample.ordered else []
    if len(gains) < _LEAST_TRIALS:
        return DriftEvidence(False, "its rate moves, but no column stands in for it, and no trend can be tested")
    record = f"the latest intercept won {sum(gain > 0 for gain in gains)} of {len(gains)} trials on later environments"
    if min(gains) <= 0 or np.median(gains) < WORTH_A_TREND:
        return DriftEvidence(False, record + (", by little" if min(gains) > 0 else ""))
    # Intercepts that offset the columns' own moves fail as soon as those columns move again.
    if rows.between(rows.terms @ (plain.weights - drifting.weights)) > OFFSET_SHARE * spread:
        return DriftEvidence(False, f"{record}, but it offsets columns that may move again")
    return DriftEvidence(
        not shifts, f"{record}, by {np.median(gains):.0%} of the loss" + (", but a column shifts" if shifts else "")
    )


def _rows(columns: Sequence[str], quiet: Set[str], sample: ProposalRows) -> tuple[_Rows, list[str]]:
    """Give each column two terms. The *followers* come first: quiet columns that vary mostly between environments."""
    place, continuous = sample.environment, sample.task.continuous
    label = sample.label.double().numpy() if continuous else sample.questions[0].answer
    pooled, within = ((target / label.std())[:, None] for target in (label - label.mean(), centered(label, place)))
    views = {name: sample.columns[name].scores(pooled, sample.fold) for name in columns if name in quiet}
    views = {name: view / (view.std(0) + _TINY) for name, view in views.items()}
    between = {name: (view - centered(view, place)).var(0).max() for name, view in views.items()}
    followers = sorted((name for name in views if between[name] > 0.5), key=lambda name: -between[name])[:_MOST_COLUMNS]
    others = [sample.columns[name] for name in columns if name not in followers][:_MOST_COLUMNS]
    terms = [*(views[name] for name in followers), *(column.scores(within, sample.fold) for column in others)]
    return _Rows(np.hstack(terms), label, place, continuous), followers


def _refuted(leaning: Floats, drifting: GroupedRegression, rows: _Rows) -> bool:
    """Tell whether, within environments, under half of some weights' effect is found, and surely not all of it."""
    used = leaning != 0
    pull = np.linalg.solve(drifting.covariance[np.ix_(used, used)], leaning[used])
    information = (pull - DRIFT_RIDGE * leaning[used]) @ leaning[used] + _TINY  # the ridge is no evidence
    share = pull @ drifting.weights[used] / information
    error = np.sqrt((np.var(rows.label - drifting.expected) if rows.continuous else 1) / information)
    return bool(share < min(0.5, 1 - standard_errors(int(used.sum())) * error))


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
        models = [past.fitted(drifts) for drifts in (False, True)]
        without, latest = (later.loss(later.terms @ model.weights + model.intercepts[-1]) for model in models)
        gains.append(float((without - latest) / constant))
    return gains
