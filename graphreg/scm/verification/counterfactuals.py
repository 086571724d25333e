"""Definition 1 of Feder et al.: how often a prediction changes between counterfactual twins.

A unit is a logged row of any environment. Its twin has the same noise and the same label, in one of the other
environments, each as likely as the next.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from graphreg.errors import GraphregError
from graphreg.scm.exact import Network
from graphreg.scm.mechanisms import Array, Columns
from graphreg.scm.model import SCM
from graphreg.scm.verification import estimates
from graphreg.scm.verification.estimates import Estimate
from graphreg.scm.verification.evidence import Evidence
from graphreg.scm.verification.predictors import MAX_PREDICTED, Rule

Predictor = Callable[[pd.DataFrame], ArrayLike]

_TWIN = " twin of "  # no user's name starts with a space


def as_rule(scm: SCM, predictor: Predictor) -> Rule:
    """Wrap a function of a table. It gets the logged columns, less the environment and the label."""
    inputs = tuple(name for name in scm._columns if name not in (scm.variables.environment, scm.variables.label))

    def predict(columns: Columns, rows: int) -> Array:
        table = pd.DataFrame({scm._columns[name]: columns[name] for name in inputs}, index=range(rows))
        output = np.asarray(predictor(table))
        if output.shape[:1] != (rows,):
            raise GraphregError(
                f"the predictor gave the shape {output.shape} for {rows} rows. Return one output a row."
            )
        return output

    return Rule(inputs, predict)


def change_rate(evidence: Evidence, rule: Rule) -> Estimate:
    """Return the probability that the output differs between a unit and its twin."""
    return evidence.either(lambda: _exact_rate(evidence, rule), lambda: _sampled_rate(evidence, rule))


def differs(a: Array, b: Array) -> Array:
    """Mark the rows in which two outputs differ by more than the rounding of single precision."""
    floats = a.dtype.kind == b.dtype.kind == "f"
    same = np.isclose(a, b, rtol=1e-5, atol=1e-7, equal_nan=True) if floats else a == b
    return np.asarray(~same.reshape(len(a), -1).all(axis=1))


def _sampled_rate(evidence: Evidence, rule: Rule) -> Estimate:
    scm, rows, seed = evidence.scm, evidence.rows, (*evidence.seed, 2)
    units, noise = scm._sampler.draw(rows, seed, None)
    levels = np.asarray(evidence.environments)
    steps = np.random.default_rng((*seed, 1)).integers(1, len(levels), rows)
    other = levels[((units[evidence.environment][:, None] == levels).argmax(axis=1) + steps) % len(levels)]
    twins = scm._sampler.replay(noise, {evidence.environment: other, evidence.label: units[evidence.label]})
    return estimates.mean(differs(rule.predict(units, rows), rule.predict(twins, rows)))


def _exact_rate(evidence: Evidence, rule: Rule) -> Estimate:
    """Query a twin network: the SCM, with a second copy of what the environment moves."""
    single, environment = evidence.network, evidence.environment
    moved = evidence.scm._dag.descendants([environment], lambda name: name != evidence.label)
    if not (changing := [name for name in rule.inputs if name in moved]):
        return Estimate(0.0)
    double = Network(dict(single.parents), dict(single.levels), dict(single.tables), single.selection)
    for name in sorted(moved.keys() & evidence.scm._dag.ancestors(changing).keys()):
        single.conditional(name)  # refuses what has no table
        twin, parents = _TWIN + name, single.parents[name]
        double.levels[twin] = single.levels[name]
        if name == environment:
            others = (1 - np.eye(len(single.levels[name]))) * evidence.compared
            double.parents[twin] = (name,)
            double.tables[twin] = partial(np.asarray, others / others.sum(axis=1, keepdims=True))
        else:
            double.parents[twin] = (*parents, *(_TWIN + parent for parent in parents if parent in moved), name)
            double.tables[twin] = partial(_coupling, single, name, [parent in moved for parent in parents])

    names = [*rule.inputs, *(_TWIN + name for name in changing)]
    units, chances = double.states(names, double.joint(names), MAX_PREDICTED)
    twins = units | {name: units[_TWIN + name] for name in changing}
    return Estimate(float(chances @ differs(rule.predict(units, len(chances)), rule.predict(twins, len(chances)))))


def _coupling(network: Network, name: str, moved: list[bool]) -> Array:
    """Return P(twin's value | parents, twin's moved parents, value): how two shares of the unit interval overlap."""
    table = network.conditional(name)[1]
    own = table.shape[:-1]
    other = tuple(size for size, moves in zip(own, moved, strict=True) if moves)
    index = np.indices(own + other, sparse=True)
    copies = iter(index[len(own) :])
    first = table[index[: len(own)]][..., :, None]
    second = table[tuple(next(copies) if moves else index[axis] for axis, moves in enumerate(moved))][..., None, :]
    first_end, second_end = first.cumsum(axis=-2), second.cumsum(axis=-1)
    overlap = np.minimum(first_end, second_end) - np.maximum(first_end - first, second_end - second)
    overlap = np.where(overlap > 1e-15, overlap, 0)
    total = overlap.sum(axis=-1, keepdims=True)
    return np.where(total > 0, overlap / np.where(total > 0, total, 1), second)
