"""The best predictor that reads given variables, and how well it does in each environment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from graphreg.graph import Dag
from graphreg.scm.exact import NotEnumerable
from graphreg.scm.mechanisms import Array, Columns, Levels, positions
from graphreg.scm.verification import estimates
from graphreg.scm.verification.estimates import Estimate
from graphreg.scm.verification.evidence import Evidence
from graphreg.scm.verification.report import Performance

_POOL = " pool"  # no user's name starts with a space
_MAX_UNKNOWNS = 8192


@dataclass(frozen=True)
class Rule:
    """A predictor: the variables that it reads, and the function from their columns and their length to its output."""

    inputs: tuple[str, ...]
    predict: Callable[[Columns, int], Array]


def best_predictor(
    evidence: Evidence, allowed: Sequence[str], trained_on: Evidence | None = None
) -> tuple[Rule, Performance]:
    """Return the predictor from `allowed` that is best on the pooled training environments, with its scores.

    It may be `trained_on` the same SCM with other weights.
    """
    teacher = trained_on or evidence
    inputs = _informative(teacher, allowed)
    rule, score = evidence.either(lambda: _bayes(teacher, evidence, inputs), lambda: _fitted(teacher, evidence, inputs))
    return rule, _performance(evidence, allowed, score)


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
        evidence, inputs, lambda pool: Estimate(float(evidence.pooled(table, pool).ravel() @ solution.x))
    )


def _performance(evidence: Evidence, inputs: Sequence[str], score: Callable[[Levels], Estimate]) -> Performance:
    scm = evidence.scm
    return Performance(
        inputs=tuple(inputs),
        metric="accuracy" if evidence.discrete_label else "mean_squared_error",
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


def _bayes(teacher: Evidence, evidence: Evidence, inputs: tuple[str, ...]) -> tuple[Rule, Callable[[Levels], Estimate]]:
    table, levels = evidence.joint([*inputs, evidence.label]), evidence.network.levels
    train = evidence.pooled(teacher.joint([*inputs, evidence.label]), evidence.scm.train_environments)
    mass = train.sum(axis=-1, keepdims=True)
    prior = train.reshape(-1, train.shape[-1]).sum(axis=0)
    # Inputs that training never shows get the prior. Rounding settles ties alike everywhere, for the first class.
    chosen = np.where(mass > 0, train / np.where(mass > 0, mass, 1), prior).round(12).argmax(axis=-1)

    def predict(columns: Columns, rows: int) -> Array:
        index = tuple(positions(columns[name], levels[name], name) for name in inputs)
        return np.broadcast_to(np.asarray(levels[evidence.label])[chosen[index]], rows)

    def accuracy(environments: Levels) -> Estimate:
        return Estimate(float(np.take_along_axis(evidence.pooled(table, environments), chosen[..., None], -1).sum()))

    return Rule(inputs, predict), accuracy


def _fitted(
    teacher: Evidence, evidence: Evidence, inputs: tuple[str, ...]
) -> tuple[Rule, Callable[[Levels], Estimate]]:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    train, classify = teacher.sample(evidence.scm.train_environments, stream=1), evidence.discrete_label
    names = {name: np.unique(train[name]) for name in inputs if train[name].dtype.kind not in "fiu"}

    def matrix(columns: Columns, rows: int) -> Array:
        coded = {name: np.searchsorted(known, columns[name]) for name, known in names.items()}
        return estimates.design([coded.get(name, columns[name]) for name in inputs], rows)

    classes, codes = np.unique(train[evidence.label], return_inverse=True)
    features, target = matrix(train, evidence.rows), codes if classify else train[evidence.label]
    if estimates.cells([train[name] for name in inputs], evidence.rows) is None and len(classes) > 1:
        fitted = estimates.boosted(features, target, classify=classify)
    else:  # a full tree over a few cells is their table of counts
        tree = (DecisionTreeClassifier if classify else DecisionTreeRegressor)(random_state=0)
        fitted = tree.fit(features, target).predict

    def predict(columns: Columns, rows: int) -> Array:
        output = fitted(matrix(columns, rows))
        return np.asarray(classes[output] if classify else output)

    def score(environments: Levels) -> Estimate:
        sample = evidence.sample(environments)
        output, truth = predict(sample, evidence.rows), sample[evidence.label]
        return estimates.mean(output == truth if classify else (output - truth) ** 2)

    return Rule(inputs, predict), score
