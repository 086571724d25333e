"""A mixture over users, in which each component follows one of the candidate graphs.

All rows of a user come from one component. EM fits the components' parameters, and between its steps each component
takes the graph that fits its users best. Components are split for as long as that pays, so groups of users who
differ in their mechanisms alone become components of one graph, where their rows show it clearly.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from graphreg.independence import MIN_EFFECT, Variable
from graphreg.independence.variables import Floats, Ints
from graphreg.inference.equivalence import Family
from graphreg.inference.families import Conditional, conditionals

_STARTS = 3
_MAX_COMPONENTS = 16
_MAX_STEPS = 40
_FOLDS = 5
#: With fewer rows than this, the fits' differences are mostly overfitting, and are discounted.
_ROWS_PER_PARAMETER = 10
#: No single row may count for more than this in the log-odds, since an outlier fits no model.
_ROW_LIMIT = 6.0
_FIT_ROWS = 40_000
_SCORE_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Candidates:
    """The models to choose among.

    Attributes
    ----------
    families : sequence of frozenset
        For each model, the conditionals in which the models differ.
    nested : ndarray of bool
        At ``[g, h]``, whether g implies all that h does, and more.
    """

    families: Sequence[frozenset[Family]]
    nested: NDArray[np.bool_]


def posterior(
    candidates: Candidates,
    variables: Mapping[str, Variable],
    users: Ints,
    *,
    seed: int,
    progress: Callable[[str, int, int], None],
) -> Floats:
    """Return each user's probability of each model, as (users, models). `users` numbers the rows' users from 0."""
    rng = np.random.default_rng(seed)
    sizes = np.bincount(users)
    # The model is fitted on the rows of some users, and on no more than a share of any one user's.
    shuffled = rng.permutation(len(users))
    cap = max(200, _FIT_ROWS // len(sizes))
    by_user = shuffled[np.argsort(users[shuffled], kind="stable")]
    capped = by_user[np.arange(len(users)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < cap]
    order = rng.permutation(len(sizes))
    fitting = np.zeros(len(sizes), dtype=bool)
    fitting[order[np.cumsum(np.minimum(sizes, cap)[order]) <= _FIT_ROWS]] = True
    rows = np.sort(capped[fitting[users[capped]]])
    members = np.unique(users[rows], return_inverse=True)[1]

    mixture = _Mixture(candidates, variables, rows, members)
    fits = []
    for start in range(_STARTS):
        progress("fitting the mixture", start, _STARTS)
        even = np.full((mixture.users, mixture.models), 1 / mixture.models)
        shares = even if start == 0 else softmax(rng.normal(size=even.shape), axis=1)
        fits.append(mixture.fit(shares, np.arange(mixture.models)))
    best = max(fits, key=lambda fit: fit.score)
    while 2 * len(best.models) <= _MAX_COMPONENTS:
        halves = rng.random(best.shares.shape)
        split = mixture.fit(np.hstack([best.shares * halves, best.shares * (1 - halves)]), np.tile(best.models, 2))
        if split.score <= best.score:
            break
        best = split

    scores = np.zeros((len(sizes), len(best.models)))
    np.add.at(scores, users[rows], mixture.held_out_scores(best, rng))
    rest = np.setdiff1d(np.arange(len(users)), rows)
    for start in range(0, len(rest), _SCORE_ROWS):
        progress("scoring users", start, len(rest))
        more = rest[start : start + _SCORE_ROWS]
        wider = _Mixture(candidates, variables, np.r_[rows, more], np.r_[members, np.zeros(len(more), dtype=np.int64)])
        weights = np.vstack([best.shares[members], np.zeros((len(more), len(best.models)))])
        np.add.at(scores, users[more], _bounded(wider.row_scores(best.models, weights)[len(rows) :]))
    return np.asarray(softmax(scores + np.log(_prior(best.shares)), axis=1) @ mixture.model_chances(best.shares))


@dataclass(frozen=True, eq=False)
class _Fit:
    shares: Floats  # (users, components)
    models: Ints  # (components,)
    score: float


class _Mixture:
    """The conditionals of every model, over some rows."""

    def __init__(self, candidates: Candidates, variables: Mapping[str, Variable], rows: Ints, members: Ints) -> None:
        taken = {node: variable.take(rows) for node, variable in variables.items()}
        built = {
            (node, given): conditionals(taken[node], Variable.join([taken[other] for other in given], len(rows)))
            for node, given in frozenset().union(*candidates.families)
        }
        self._factors: list[list[Conditional]] = [
            [factor for family in sorted(families) for factor in built[family]] for families in candidates.families
        ]
        self._parameters = np.array([sum(factor.parameters for factor in factors) for factors in self._factors])
        self._nested, self._members = candidates.nested, members
        self.users, self.models = int(members.max()) + 1, len(self._factors)

    def row_scores(self, models: Ints, weights: Floats) -> Floats:
        """Fit each component to its column of weights, and return the log-likelihoods as (rows, components)."""
        return np.stack([self._scores(model, weights[:, index]) for index, model in enumerate(models)], axis=1)

    def fit(self, shares: Floats, models: Ints) -> _Fit:
        """Run EM from given responsibilities and models, moving a component off a model that its users refute."""
        for _ in range(3):
            fit = self._converge(shares, models)
            chances = self.model_chances(fit.shares)
            refuted = chances[np.arange(len(models)), models] < 0.1 * chances.max(axis=1)
            if not refuted.any():
                break
            shares, models = fit.shares, np.where(refuted, chances.argmax(axis=1), models)
        return fit

    def held_out_scores(self, fit: _Fit, rng: np.random.Generator) -> Floats:
        """Score each row with parameters that its user had no part in, or where users are few, that it had none in."""
        few = fit.shares.sum(axis=0).min() < 2 * _FOLDS and self.users < 10 * _FOLDS
        folds = rng.permutation(len(self._members)) if few else rng.permutation(self.users)[self._members]
        scores = np.empty((len(self._members), len(fit.models)))
        for fold in range(_FOLDS):
            held = folds % _FOLDS == fold
            scores[held] = self.row_scores(fit.models, fit.shares[self._members] * ~held[:, None])[held]
        return _bounded(scores)

    def model_chances(self, shares: Floats) -> Floats:
        """Weigh the models for each component, as (components, models).

        A model loses only by the misfit that neither noise nor a trifle explains, so two that both fit stay level. The
        exception is a model that fits only because it allows all that a fitting one does and more.
        """
        chances = []
        for weights in shares[self._members].T:
            rows = weights.sum()
            fits = np.array([weights @ self._scores(model, weights) for model in range(self.models)])
            fits -= self._parameters / 2
            noise = 2 * np.sqrt(self._parameters + self._parameters[fits.argmax()])
            misfit = np.maximum(fits.max() - fits - noise - rows * MIN_EFFECT**2 / 2, 0)
            # Finding no dependence speaks for the sparser model only as far as there were rows to find one with.
            thrift = np.minimum(rows / (_ROWS_PER_PARAMETER * self._parameters), np.log1p(rows))
            surplus = thrift * (self._nested & (misfit == 0)[:, None]).any(axis=0)
            trust = min(1.0, rows / (_ROWS_PER_PARAMETER * self._parameters.max())) ** 2
            chances.append(softmax(-trust * (misfit + surplus)))
        return np.array(chances)

    def _scores(self, model: int, weights: Floats) -> Floats:
        return np.asarray(np.sum([factor.log_likelihood(weights) for factor in self._factors[model]], axis=0))

    def _converge(self, shares: Floats, models: Ints) -> _Fit:
        total = -np.inf
        for step in range(_MAX_STEPS):
            by_row = self.row_scores(models, shares[self._members])
            joint = np.stack([np.bincount(self._members, column) for column in by_row.T], axis=1)
            if step == 0:  # one model may fit the pooled rows far better, and must not take every user at once
                joint -= np.outer(np.bincount(self._members), by_row.mean(axis=0))
            joint += np.log(_prior(shares))
            shares, previous = softmax(joint, axis=1), total
            if step:
                total = float(logsumexp(joint, axis=1).sum())
            if step > 4 and total - previous < 0.05:
                break
        # What overfitting gains is taken back, and each component pays a BIC that is the same for every model.
        charge = self._parameters[models].sum() + len(models) * self._parameters.mean() * np.log(self.users + 2)
        return _Fit(shares, models, total - float(charge) / 2)


def _prior(shares: Floats) -> Floats:
    return np.asarray((shares.sum(axis=0) + 1) / (len(shares) + shares.shape[1]))


def _bounded(scores: Floats) -> Floats:
    return np.asarray(np.maximum(scores - scores.max(axis=1, keepdims=True), -_ROW_LIMIT))
