"""The best predictor that reads given variables, and how well it does in each environment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from graphreg.graph import Dag
from graphreg.scm import estimates
from graphreg.scm.estimates import Estimate
from graphreg.scm.evidence import Evidence
from graphreg.scm.mechanisms import Array, Columns, Levels, positions
from graphreg.scm.report import Performance

_POOL = " pool"  # no user's name starts with a space


@dataclass(frozen=True)
class Rule:
    """A predictor: the variables that it reads, and the function from their columns and their length to its output."""

    inputs: tuple[str, ...]
    predict: Callable[[Columns, int], Array]


def best_predictor(evidence: Evidence, allowed: Sequence[str]) -> tuple[Rule, Performance]:
    """Return the predictor from `allowed` that is best on the pooled training environments, with its scores."""
    inputs = _informative(evidence, allowed)
    rule, score = evidence.either(lambda: _bayes(evidence, inputs), lambda: _fitted(evidence, inputs))
    scm = evidence.scm
    return rule, Performance(
        inputs=tuple(allowed),
        metric="accuracy" if evidence.discrete_label else "mean_squared_error",
        environments={level: score((level,)) for level in scm.environments},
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


def _bayes(evidence: Evidence, inputs: tuple[str, ...]) -> tuple[Rule, Callable[[Levels], Estimate]]:
    table, levels = evidence.joint([*inputs, evidence.label]), evidence.network.levels
    train = evidence.pooled(table, evidence.scm.train_environments)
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


def _fitted(evidence: Evidence, inputs: tuple[str, ...]) -> tuple[Rule, Callable[[Levels], Estimate]]:
    from sklearn.preprocessing import OrdinalEncoder
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    train, classify = evidence.sample(evidence.scm.train_environments, stream=1), evidence.discrete_label
    coders = {
        name: OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1).fit(train[name][:, None])
        for name in inputs
        if train[name].dtype.kind not in "fiu"
    }

    def matrix(columns: Columns, rows: int) -> Array:
        coded = {name: coder.transform(columns[name][:, None])[:, 0] for name, coder in coders.items()}
        return estimates.design([coded.get(name, columns[name]) for name in inputs], rows)

    classes, codes = np.unique(train[evidence.label], return_inverse=True)
    features, target = matrix(train, evidence.rows), codes if classify else train[evidence.label]
    if estimates.cells([train[name] for name in inputs], evidence.rows) is None and len(classes) > 1:
        model = estimates.boosted(features, target, classify=classify)
    else:  # a full tree over a few cells is their table of counts
        model = (DecisionTreeClassifier if classify else DecisionTreeRegressor)(random_state=0).fit(features, target)

    def predict(columns: Columns, rows: int) -> Array:
        output = model.predict(matrix(columns, rows))
        return np.asarray(classes[output] if classify else output)

    def score(environments: Levels) -> Estimate:
        sample = evidence.sample(environments)
        output, truth = predict(sample, evidence.rows), sample[evidence.label]
        return estimates.mean(output == truth if classify else (output - truth) ** 2)

    return Rule(inputs, predict), score
