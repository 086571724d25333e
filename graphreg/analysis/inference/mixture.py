"""A mixture over users, in which each component follows one of the candidate graphs.

All rows of a user come from one component. EM fits the components' parameters, and between its steps each component
takes the graph that fits its users best. Components are split for as long as that pays, so groups of users who
differ in their mechanisms alone become components of one graph, where their rows show it clearly.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from graphreg.analysis.inference.equivalence import Candidates, Family
from graphreg.analysis.inference.families import Conditional, conditionals, own_levels
from graphreg.stats import Floats, Ints
from graphreg.stats.independence import MIN_EFFECT, Variable
from graphreg.stats.independence.variables import crossed, draw_groups
from graphreg.stats.splits import FOLDS

_STARTS = 3
#: A component finds its own graph, so the search needs no component for each of many candidates.
_FIRST_COMPONENTS = 6
_MAX_COMPONENTS = 16
_MAX_STEPS = 40
#: With fewer rows than this, the fits' differences are mostly overfitting, and are discounted.
_ROWS_PER_PARAMETER = 10
#: No single row may count for more than this in the log-odds, since an outlier fits no model.
_ROW_LIMIT = 6.0
_FIT_ROWS = 40_000
_SCORE_ROWS = 100_000

Progress = Callable[[str, int, int], None]


class Posterior(NamedTuple):
    """What the mixture makes of each user.

    Attributes
    ----------
    chances : ndarray of shape (users, models)
    component : ndarray of shape (users,)
        The likeliest one.
    guess : ndarray of shape (users, models)
        The chances by the user's `guessing` rows alone, so that the others can test them.
    guessing : ndarray of bool, shape (rows,)
    counted : ndarray of shape (users,)
        How many of each user's rows were complete.
    """

    chances: Floats
    component: Ints
    guess: Floats
    guessing: NDArray[np.bool_]
    counted: Ints


def posterior(
    candidates: Candidates, variables: Mapping[str, Variable], users: Ints, habits: bool, seed: int, progress: Progress
) -> Posterior:
    """Weigh the models for each user. With `habits`, only what varies within a user counts.

    `users` numbers the rows' users from 0. One who has no complete row gets the mean of the others' chances.
    """
    needed = {name for own in candidates.families for node, given in own for name in (node, *given)}
    complete = np.flatnonzero(np.all([np.ones(len(users), bool), *(variables[name].complete for name in needed)], 0))
    counted, models = np.bincount(users[complete], minlength=users.max() + 1), len(candidates.graphs)
    chances, guess = np.full((2, len(counted), models), 1 / models)
    component, guessing = np.zeros_like(counted), np.random.default_rng(seed).random(len(users)) < 0.5
    if models == 1 or not len(complete):
        return Posterior(chances, component, guess, guessing, counted)

    # The model is fitted on the rows of some users, and on no more than a share of any one user's.
    rng = np.random.default_rng(seed)
    rows = complete[draw_groups(crossed(users[complete]), _FIT_ROWS, rng)]
    variables = {name: variables[name] for name in needed}
    mixture = _Mixture(candidates, variables, rows, users, habits)
    best = _best_fit(mixture, rng, progress)

    scores, side = np.zeros((2, len(counted), len(best.models))), guessing.astype(int)
    np.add.at(scores, (side[rows], users[rows]), mixture.held_out_scores(best, rng))
    rest = np.setdiff1d(complete, rows)
    rest = rest[np.argsort(users[rest], kind="stable")]  # a user's habits show only where their rows are together
    for start in range(0, len(rest), _SCORE_ROWS):
        progress("scoring users", start, len(rest))
        more = rest[start : start + _SCORE_ROWS]
        wider = _Mixture(candidates, variables, np.r_[rows, more], users, habits)
        weights = np.vstack([best.shares[crossed(users[rows])], np.zeros((len(more), len(best.models)))])
        np.add.at(scores, (side[more], users[more]), _bounded(wider.row_scores(best.models, weights)[len(rows) :]))
    present, prior = counted > 0, np.log(_prior(best.shares))
    whole, half = (softmax(each[present] + prior, axis=1) for each in (scores.sum(0), scores[1]))
    held = mixture.model_chances(best.shares)
    chances[present], component[present], guess[present] = whole @ held, whole.argmax(1), half @ held
    chances[~present] = chances[present].mean(axis=0)
    return Posterior(chances, component, guess, guessing, counted)


def _best_fit(mixture: "_Mixture", rng: np.random.Generator, progress: Progress) -> "_Fit":
    """Take the best of a few starts. Then join its components, and split them, for as long as that pays."""
    fits, count = [], min(mixture.models, _FIRST_COMPONENTS)
    for start in range(_STARTS):
        progress("fitting the mixture", start, _STARTS)
        even = np.full((mixture.users, count), 1 / count)
        shares = even if start == 0 else softmax(rng.normal(size=even.shape), axis=1)
        models = np.arange(count) if count == mixture.models else rng.choice(mixture.models, count, replace=False)
        fits.append(mixture.fit(shares, models))
    best = max(fits, key=lambda fit: fit.score)
    while (joined := mixture.joined(best)).score > best.score:
        best = joined
    while 2 * len(best.models) <= _MAX_COMPONENTS:
        halves = rng.random(best.shares.shape)
        split = mixture.fit(np.hstack([best.shares * halves, best.shares * (1 - halves)]), np.tile(best.models, 2))
        if split.score <= best.score:
            break
        best = split
    return best


@dataclass(frozen=True, eq=False)
class _Fit:
    shares: Floats  # (users, components)
    models: Ints  # (components,)
    score: float


class _Mixture:
    """The conditionals of every model, over some rows."""

    def __init__(
        self, candidates: Candidates, variables: Mapping[str, Variable], rows: Ints, users: Ints, habits: bool
    ) -> None:
        taken = {node: variable.take(rows) for node, variable in variables.items()}

        def block(nodes: Iterable[str]) -> Variable:
            return Variable.join([taken[node] for node in sorted(nodes)], len(rows))

        self._families, self._members = [sorted(families) for families in candidates.families], crossed(users[rows])
        self._factors: dict[Family, list[Conditional]] = {}
        for node, own in groupby(sorted(frozenset().union(*candidates.families)), key=lambda family: family[0]):
            givens = [given for _, given in own]
            # A user may respond in their own way to the causes on which the candidates agree.
            agreed = set(givens[0]).intersection(*givens)
            levels = own_levels(self._members, block(agreed)) if habits else None
            self._factors |= {(node, given): conditionals(taken[node], block(given), levels) for given in givens}
        sizes = {family: sum(factor.parameters for factor in factors) for family, factors in self._factors.items()}
        self._parameters = np.array([sum(sizes[family] for family in families) for families in self._families])
        self._nested, self.users, self.models = candidates.nested, int(self._members.max()) + 1, len(self._families)

    def row_scores(self, models: Ints, weights: Floats) -> Floats:
        """Fit each component to its column of weights, and return the log-likelihoods as (rows, components)."""
        scores = [self._scores(self._families[model], own) for model, own in zip(models, weights.T, strict=True)]
        return np.stack(scores, axis=1)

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

    def joined(self, fit: _Fit) -> _Fit:
        """Fit again without the component whose users the others explain best."""
        if len(fit.models) == 1:
            return fit
        joint = self._by_user(self.row_scores(fit.models, fit.shares[self._members])) + np.log(_prior(fit.shares))
        rests = [np.delete(np.arange(len(fit.models)), at) for at in range(len(fit.models))]
        rest = max(rests, key=lambda rest: float(logsumexp(joint[:, rest], axis=1).sum()))
        return self.fit(softmax(joint[:, rest], axis=1), fit.models[rest])

    def held_out_scores(self, fit: _Fit, rng: np.random.Generator) -> Floats:
        """Score each row with parameters that its user had no part in, or where users are few, that it had none in."""
        few = fit.shares.sum(axis=0).min() < 2 * FOLDS and self.users < 10 * FOLDS
        folds = rng.permutation(len(self._members)) if few else rng.permutation(self.users)[self._members]
        scores = np.empty((len(self._members), len(fit.models)))
        for fold in range(FOLDS):
            held = folds % FOLDS == fold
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
            each = {family: weights @ self._scores([family], weights) for family in self._factors}
            fits = np.array([sum(each[family] for family in families) for families in self._families])
            fits -= self._parameters / 2
            noise = 2 * np.sqrt(self._parameters + self._parameters[fits.argmax()])
            misfit = np.maximum(fits.max() - fits - noise - rows * MIN_EFFECT**2 / 2, 0)
            # Finding no dependence speaks for the sparser model only as far as there were rows to find one with.
            thrift = np.minimum(rows / (_ROWS_PER_PARAMETER * self._parameters), np.log1p(rows))
            surplus = thrift * (self._nested & (misfit == 0)[:, None]).sum(axis=0)
            trust = min(1.0, rows / (_ROWS_PER_PARAMETER * self._parameters.max())) ** 2
            chances.append(softmax(-trust * (misfit + surplus)))
        return np.array(chances)

    def _scores(self, families: Iterable[Family], weights: Floats) -> Floats:
        factors = (factor for family in families for factor in self._factors[family])
        return np.sum([factor.log_likelihood(weights) for factor in factors], axis=0)

    def _by_user(self, by_row: Floats) -> Floats:
        return np.stack([np.bincount(self._members, column) for column in by_row.T], axis=1)

    def _converge(self, shares: Floats, models: Ints) -> _Fit:
        total = -np.inf
        for step in range(_MAX_STEPS):
            by_row = self.row_scores(models, shares[self._members])
            joint = self._by_user(by_row)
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
    return (shares.sum(axis=0) + 1) / (len(shares) + shares.shape[1])


def _bounded(scores: Floats) -> Floats:
    return np.maximum(scores - scores.max(axis=1, keepdims=True), -_ROW_LIMIT)
