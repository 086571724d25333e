"""Looking for tables that deny a claim, by gradient steps on their logits from many starts at once."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch

from graphreg.scm.claims.checking import Checker
from graphreg.scm.claims.terms import (
    Conditions,
    Independence,
    Inequality,
    Score,
    Statement,
    Term,
    as_float,
    cases,
    settings,
    value_of,
)
from graphreg.scm.exact import Network, normalized
from graphreg.scm.mechanisms import Level, Table
from graphreg.scm.model import SCM
from graphreg.scm.verification.predictors import table_score

# Probabilities are multiples of one over each of these in turn, so that the roundest counterexample is found first.
DENOMINATORS = (10, 100, 1000)
STEPS, _LOOK_EVERY, _STEP_SIZE = 40, 10, 0.4
_WORK = 1 << 19  # cells of all starts together
_FEWEST_STARTS, _MOST_STARTS = 4, 64
_VISIBLE = 1e-3  # a smaller gap is offered only once no larger one is found

Factors = dict[str, list[torch.Tensor]]  # a variable's table is the product of these, normalized


class _Grid(NamedTuple):
    """Probabilities of `least` steps or more. With a step at least, every term of a claim stays defined."""

    steps: int
    least: int

    def chances(self, logits: torch.Tensor) -> torch.Tensor:
        return (logits.softmax(-1) * (self.steps - self.least * logits.shape[-1]) + self.least) / self.steps

    def rounded(self, logits: torch.Tensor) -> torch.Tensor:
        bounds = (self.chances(logits).cumsum(-1) * self.steps + 0.5 + 1e-9).floor()
        return bounds.diff(prepend=torch.zeros_like(bounds[..., :1])) / self.steps


def candidates(checker: Checker, statement: Statement, cells: int, seed: int) -> Iterator[SCM]:
    """Yield SCMs like the checker's, with round numbers, that seem to deny a claim. The last is the nearest miss.

    `cells` is the size of the largest array that one start needs.
    """
    scm, network = checker.scm, replace(checker.everything.network, xp=torch)
    starts, random = int(np.clip(_WORK // cells, _FEWEST_STARTS, _MOST_STARTS)), np.random.default_rng(seed)

    def excess(factors: Factors) -> torch.Tensor:
        tables = {name: partial(_table, each) for name, each in factors.items()}
        found = _excess(checker, statement, replace(network, tables={**tables}))
        return torch.nan_to_num(found, nan=-math.inf, posinf=1e6).expand(starts)

    largest = max(map(len, network.levels.values()))
    nearest: tuple[float, Factors] = -math.inf, {}
    grids = [_Grid(denominator, 1) for denominator in DENOMINATORS if denominator > largest]
    # Last come tables with zeros, unless those could empty an environment, or a row that is a product of two factors.
    plain = isinstance(statement, Inequality) and not any(isinstance(term, Score) for term in statement.terms)
    grids += [_Grid(DENOMINATORS[0], 0)] if plain and not scm.variables.drifts else []
    for grid in grids:
        logits = {
            name: [
                torch.tensor(random.normal(0, 1.5, (starts, *shape)), requires_grad=True)
                for shape in _shapes(scm, name)
            ]
            for name in scm.mechanisms
        }
        for step in range(1, STEPS + 1):
            with torch.enable_grad():
                total = excess({name: [grid.chances(x) for x in each] for name, each in logits.items()}).sum()
            every = [each for group in logits.values() for each in group]
            slopes = torch.autograd.grad(total, every, materialize_grads=True) if total.requires_grad else ()
            with torch.no_grad():
                for each, slope in zip(every, map(torch.nan_to_num, slopes), strict=False):
                    each += _STEP_SIZE * (1 - step / (STEPS + 10)) * slope / (slope.abs() + 1e-12)
                if step % _LOOK_EVERY:
                    continue
                rounded = {name: [grid.rounded(x) for x in each] for name, each in logits.items()}
                gap, start = excess(rounded).max(0)
            found = {name: [factor[start] for factor in each] for name, each in rounded.items()}
            if gap > nearest[0] + 1e-9 or not nearest[1]:
                nearest = float(gap), found
                if gap > _VISIBLE:
                    yield _with_tables(scm, found)
    if nearest[1]:
        yield _with_tables(scm, nearest[1])


def _shapes(scm: SCM, name: str) -> list[list[int]]:
    """A label that drifts has two factors, so that the environment moves only its intercept."""
    family = [*scm.mechanisms[name].parents, name]
    groups = [family]
    if scm.variables.node(name).drifts:
        drivers = set(family) - set(scm.variables.features) - {name}
        groups = [[*drivers, name], [each for each in family if each not in drivers]]
    return [[len(scm.mechanisms[each].values or ()) if each in group else 1 for each in family] for group in groups]


def _table(factors: list[Any]) -> Any:
    return factors[0] if len(factors) == 1 else normalized(factors[0] * factors[1], torch)


def _with_tables(scm: SCM, factors: Mapping[str, list[torch.Tensor]]) -> SCM:
    levels = {name: mechanism.values or () for name, mechanism in scm.mechanisms.items()}
    tables = {
        name: Table(_table(factors[name]).numpy(), given={p: levels[p] for p in mechanism.parents}, values=levels[name])
        for name, mechanism in scm.mechanisms.items()
    }
    return scm._with(scm.variables, tables)


def _excess(checker: Checker, statement: Statement, network: Network) -> torch.Tensor:
    """Return, for each start, how false the claim is in its worst case."""

    @cache
    def world(do: Conditions) -> Network:
        return network.drawing({name: network.marks(name, value) for name, value in settings(do).items()})

    @cache
    def measure(term: Term) -> Any:
        return _score(checker, network, term) if isinstance(term, Score) else world(term.do).expectation(term)

    found: list[Any] = []
    for values in cases(statement, network.levels.__getitem__):
        claim = statement.at(values)
        if isinstance(claim, Independence):
            found.append(world(claim.do).where(settings(claim.given)).gap(claim.left, claim.right, claim.strata))
        else:
            sides = (value_of(side, measure, _tensor) for side in (claim.left, claim.right))
            found.append(claim.excess(*sides))
    return torch.stack(torch.broadcast_tensors(*found)).amax(0)


def _tensor(number: Fraction) -> torch.Tensor:
    return torch.tensor(as_float(number))


def _score(checker: Checker, network: Network, score: Score) -> Any:
    logged, scm = network.where(checker.logged.network.selection), checker.logged.scm
    environment, label = checker.logged.environment, checker.logged.label
    cut = checker.binding.cut if score.predictor == "invariant" else []
    source = logged.drawing({name: normalized(logged.joint([name]), torch) for name in cut}) if cut else logged

    def pooled(rows: Network, levels: Any) -> Any:
        parts = (rows.where({environment: level}).grouped(score.inputs, [label]) for level in levels)
        table: Any = sum(parts)
        return table / table.sum((-2, -1), keepdim=True)

    splits: dict[str | None, Sequence[Sequence[Level | None]]] = {
        None: [[score.environment]],
        "train": [scm.train_environments],
        "test": [scm.test_environments],
        "worst": [[level] for level in scm.environments],
    }
    pools = splits[score.split]
    train = pooled(source, scm.train_environments)
    scores: Any = [
        table_score(train, pooled(logged, pool), score.metric, network.levels[label], torch) for pool in pools
    ]
    return torch.stack(scores).amin(0) if score.metric == "accuracy" else torch.stack(scores).amax(0)
