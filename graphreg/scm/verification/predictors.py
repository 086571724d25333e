"""The best predictor that reads given variables, and how well it does in each environment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from graphreg.graph import Dag
from graphreg.scm.claims.terms import Metric
from graphreg.scm.exact import NotEnumerable, normalized
from graphreg.scm.gaussian import Mixture, distribution
from graphreg.scm.mechanisms import Array, Columns, Levels, positions
from graphreg.scm.verification import estimates
from graphreg.scm.verification.estimates import Estimate
from graphreg.scm.verification.evidence import Evidence, Measure
from graphreg.scm.verification.report import Performance

_POOL = " pool"  # no user's name starts with a space
_MAX_UNKNOWNS = 8192
MAX_PREDICTED = 200_000  # rows: a user's predictor may be slow
Scorer = Callable[[Levels], Estimate]


class _NoLabel(Exception):
    """A predictor's output is nothing that can be scored."""


@dataclass(frozen=True)
class Rule:
    """A predictor: the variables that it reads, and the function from their columns and their length to its output."""

    inputs: tuple[str, ...]
    predict: Measure


def best_predictor(
    evidence: Evidence, allowed: Sequence[str], trained_on: Evidence | None = None, metric: Metric | None = None
) -> tuple[Rule, Performance]:
    """Return the predictor from `allowed` that is best on the pooled training environments, with its scores.

    It may be `trained_on` the same SCM with other weights. Where no formula gives it, one is fitted to a sample.
    """
    source, chosen = trained_on or evidence, metric or _usual_metric(evidence)
    inputs = _informative(source, allowed)

    def exact() -> tuple[Rule, Scorer, bool]:
        known = distribution(source.scm.mechanisms, source.network, [evidence.environment, *inputs, evidence.label])
        if isinstance(known, Mixture):
            return *_normal(known, evidence, inputs, chosen), False
        return *_bayes(source, evidence, inputs, chosen), False

    rule, score, fitted = evidence.either(exact, lambda: (*_fitted(source, evidence, inputs, chosen), True))
    return rule, replace(_performance(evidence, allowed, score, chosen), fitted=fitted)


def performance_of(evidence: Evidence, rule: Rule) -> Performance | None:
    """Score a user's predictor. It has no score if it gives neither the label nor the chances of its classes."""
    metric, label = _usual_metric(evidence), evidence.label
    classes = np.asarray(evidence.network.levels.get(label) or np.unique(evidence.sample(())[label]))

    def predict(columns: Columns, rows: int) -> Array:
        output = rule.predict(columns, rows)
        output = output.reshape(rows) if output.size == rows else output
        numbers = output.dtype.kind in "fiub"
        if metric == "mean_squared_error" and numbers and output.ndim == 1:
            return output
        if metric == "accuracy" and output.ndim == 1:
            if np.isin(output, classes).all():
                return output
            if len(classes) == 2 and numbers and ((output >= 0) & (output <= 1)).all():
                return np.asarray(np.sort(classes)[(output > 0.5).astype(int)])
        if metric == "accuracy" and numbers and output.shape[1:] == classes.shape:
            return np.asarray(np.sort(classes)[output.argmax(axis=1)])
        raise _NoLabel

    def losses(columns: Columns, rows: int) -> Array:
        return _losses(predict(columns, rows), columns[label], metric)

    score = partial(evidence.mean, losses, [*rule.inputs, label], most=MAX_PREDICTED)
    try:
        return _performance(evidence, rule.inputs, score, metric)
    except _NoLabel:
        return None


def table_score(train: Array, test: Array, metric: Metric, classes: Levels, xp: Any = np) -> Array:
    """Score the predictor that is best on one distribution on another. Their last axes are (inputs, label)."""
    posterior = _posterior(train, xp)
    if metric == "accuracy":
        losses = xp.arange(len(classes)) == _likeliest(posterior)[..., None]
    elif metric == "log_loss":
        with np.errstate(divide="ignore"):
            losses = -xp.log(xp.where(test > 0, posterior, 1))
    else:
        values = xp.asarray(np.array(classes, dtype=float))
        losses = ((posterior @ values)[..., None] - values) ** 2
    score: Array = (test * losses).sum((-2, -1))
    return score


def best_under_penalty(evidence: Evidence, inputs: Sequence[str], *, conditional: bool) -> Performance | None:
    """Score the best predictor whose output is independent of the training environments, given the label or not.

    That is where an infinite penalty leads. The predictor may toss a coin, which makes this a linear program.
    Returns None where it cannot be enumerated.
    """
    from scipy.optimize import linprog
    from scipy.sparse import eye_array, kron, vstack

    try:
        table = evidence.joint([*inputs, evidence.label])
    except NotEnumerable:
        return None
    table = table.reshape(len(table), -1, table.shape[-1])  # (environment, input, label)
    _, cells, classes = table.shape
    if cells * classes > _MAX_UNKNOWNS:
        return None
    seen = table[[level in evidence.scm.train_environments for level in evidence.scm.environments]]
    differences = []
    for stratum in seen.transpose(2, 0, 1) if conditional else [seen.sum(axis=2)]:
        shares = [mass / mass.sum() for mass in stratum if mass.any()]
        differences += [share - shares[0] for share in shares]
    equalities = vstack(
        [kron(eye_array(cells), np.ones((1, classes))), kron(np.array(differences), eye_array(classes))]
    )
    train = evidence.pooled(table, evidence.scm.train_environments)
    gains = np.where(train.any(axis=1, keepdims=True), train, train.sum(axis=0))  # the prior, for inputs never seen
    solution = linprog(-gains.ravel(), A_eq=equalities, b_eq=np.arange(equalities.shape[0]) < cells)
    if not solution.success:
        return None
    return _performance(
        evidence, inputs, lambda pool: Estimate(float(evidence.pooled(table, pool).ravel() @ solution.x)), "accuracy"
    )


def _performance(evidence: Evidence, inputs: Sequence[str], score: Scorer, metric: Metric) -> Performance:
    scm = evidence.scm
    return Performance(
        inputs=tuple(inputs),
        metric=metric,
        environments={level: score((level,)) for level in evidence.environments},
        train=score(scm.train_environments),
        test=score(scm.test_environments) if scm.test_environments else None,
    )


def _informative(evidence: Evidence, allowed: Sequence[str]) -> tuple[str, ...]:
    """Leave out what the other inputs separate from the label. It changes no prediction, and keeps the joint small."""
    true = evidence.scm._dag
    dag = Dag([*true.parents, _POOL], [*true.edges, (evidence.environment, _POOL)])
    given = {*allowed, *evidence.network.selection, *([_POOL] if evidence.scm.test_environments else [])}
    connected = dag.connected([evidence.label], given)
    return tuple(name for name in allowed if name in connected)


def _usual_metric(evidence: Evidence) -> Metric:
    return "accuracy" if evidence.discrete_label else "mean_squared_error"


def _posterior(train: Array, xp: Any = np) -> Array:
    """Inputs that training never shows get the prior."""
    posterior: Array = xp.where(train.sum(-1)[..., None] > 0, normalized(train, xp), train.sum(-2)[..., None, :])
    return posterior


def _likeliest(posterior: Array) -> Array:
    """Rounding settles ties alike everywhere, for the first class."""
    places: Array = (posterior * 1e12).round().argmax(-1)
    return places


def _decided(belief: Array, metric: Metric, classes: Array) -> Array:
    """Turn each row's mean, or its chances of the classes, into the output that is best for a metric."""
    if belief.ndim == 1 or metric == "log_loss":
        return belief
    return np.asarray(classes[_likeliest(belief)] if metric == "accuracy" else belief @ classes)


def _losses(output: Array, truth: Array, metric: Metric, classes: Array | None = None) -> Array:
    if metric == "log_loss":
        return np.asarray(-np.log((output * (truth[:, None] == classes)).sum(axis=1).clip(1e-300)))
    return np.asarray(output == truth if metric == "accuracy" else (output - truth) ** 2)


def _sampled_score(evidence: Evidence, predict: Measure, metric: Metric, classes: Array) -> Scorer:
    def score(environments: Levels) -> Estimate:
        sample = evidence.sample(environments)
        return estimates.mean(_losses(predict(sample, evidence.rows), sample[evidence.label], metric, classes))

    return score


def _bayes(source: Evidence, evidence: Evidence, inputs: tuple[str, ...], metric: Metric) -> tuple[Rule, Scorer]:
    levels, label, others = evidence.network.levels, evidence.label, [n for n in inputs if n != evidence.environment]

    def by_environment(each: Evidence) -> Array:
        table = each.joint([*others, label])
        if len(others) < len(inputs):  # the environment is an input too, the first
            table = np.einsum("ef,e...->ef...", np.eye(len(table)), table)
        return table.reshape(len(table), -1, table.shape[-1])

    table = by_environment(evidence)
    train = evidence.pooled(by_environment(source), evidence.scm.train_environments)
    order = sorted(inputs, key=evidence.environment.__ne__)

    def predict(columns: Columns, rows: int) -> Array:
        cell = np.zeros(rows, dtype=int)
        for name in order:
            cell = cell * len(levels[name]) + positions(columns[name], levels[name], name)
        return _decided(_posterior(train)[cell], metric, np.asarray(levels[label]))

    def score(environments: Levels) -> Estimate:
        return Estimate(float(table_score(train, evidence.pooled(table, environments), metric, levels[label])))

    return Rule(inputs, predict), score


def _normal(mixture: Mixture, evidence: Evidence, inputs: tuple[str, ...], metric: Metric) -> tuple[Rule, Scorer]:
    """The best predictor is known by formula. So is its squared error, if it is affine; any other score is sampled."""
    label, environment = evidence.label, evidence.environment
    train = mixture.weighed(np.isin(mixture.cases[environment], evidence.scm.train_environments))
    classes = np.asarray(evidence.network.levels.get(label, ()))
    affine = label in train.names and train.is_affine(label, inputs)

    def predict(columns: Columns, rows: int) -> Array:
        weights, means, _ = train.given({name: columns[name] for name in inputs}, rows)
        known = weights.sum(axis=1) > 0
        if label in train.cases:
            chances = np.where(known[:, None], weights, train.weights) @ (train.cases[label][:, None] == classes)
            return _decided(chances, metric, classes)
        at = train.names.index(label)
        return np.asarray(np.where(known, (weights * means[..., at]).sum(axis=1), train.weights @ train.means[:, at]))

    def exact(environments: Levels) -> Estimate:
        if not affine:
            raise NotEnumerable(f"the best predictor of {label} from {', '.join(inputs)} is not linear")
        whole = Mixture.of(evidence.scm.mechanisms, evidence.network, [environment, *inputs, label])
        columns, weights = whole.weighed(np.isin(whole.cases[environment], environments)).sigma_points()
        return Estimate(float(weights @ _losses(predict(columns, len(weights)), columns[label], metric)))

    train._regression(inputs)  # refuses inputs without noise now, while a fitted predictor can still stand in
    sampled = _sampled_score(evidence, predict, metric, classes)
    return Rule(inputs, predict), lambda pool: evidence.either(partial(exact, pool), partial(sampled, pool))


def _fitted(source: Evidence, evidence: Evidence, inputs: tuple[str, ...], metric: Metric) -> tuple[Rule, Scorer]:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    train, classify = source.sample(evidence.scm.train_environments, stream=1), metric != "mean_squared_error"
    names = {name: np.unique(train[name]) for name in inputs if train[name].dtype.kind not in "fiu"}

    def matrix(columns: Columns, rows: int) -> Array:
        coded = {name: np.searchsorted(known, columns[name]) for name, known in names.items()}
        return estimates.design([coded.get(name, columns[name]) for name in inputs], rows)

    classes, codes = np.unique(train[evidence.label], return_inverse=True)
    features, target = matrix(train, evidence.rows), codes if classify else train[evidence.label]
    if estimates.cells([train[name] for name in inputs], evidence.rows) is None and len(classes) > 1:
        fitted = estimates.boosted(features, target, classify=classify)
    elif classify:  # a full tree over a few cells is their table of counts
        fitted = DecisionTreeClassifier(random_state=0).fit(features, target).predict_proba
    else:
        fitted = DecisionTreeRegressor(random_state=0).fit(features, target).predict

    def predict(columns: Columns, rows: int) -> Array:
        belief = fitted(matrix(columns, rows))
        return _decided(belief.clip(1 / evidence.rows) if classify else belief, metric, classes)

    return Rule(inputs, predict), _sampled_score(evidence, predict, metric, classes)
