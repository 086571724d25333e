"""A claim on one SCM: both of its sides, exact where they can be, and the verdict."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from graphreg.graph import CausalGraph
from graphreg.scm.claims.reading import QUARTILES, Reader, claim_error
from graphreg.scm.claims.terms import (
    Conditions,
    Expectation,
    Independence,
    Inequality,
    Metric,
    Score,
    Side,
    Statement,
    Term,
    as_float,
    cases,
    settings,
    value_of,
)
from graphreg.scm.mechanisms import Levels
from graphreg.scm.model import DEFAULT_ROWS, SCM
from graphreg.scm.sampling import Seed
from graphreg.scm.verification.cores import Binding, bind
from graphreg.scm.verification.estimates import EXACT_TOLERANCE, STANDARD_ERRORS, Estimate
from graphreg.scm.verification.evidence import Evidence, Method, weighed, with_environment
from graphreg.scm.verification.predictors import Rule, best_predictor
from graphreg.scm.verification.report import Claim, Performance


class Checker:
    """Checks claims on an SCM. The invariant predictor is that of `graph`, by default the SCM's own."""

    def __init__(
        self,
        scm: SCM,
        graph: CausalGraph | None = None,
        method: Method = "auto",
        rows: int = DEFAULT_ROWS,
        seed: Seed = 0,
    ) -> None:
        self.scm, self.graph = scm, graph or scm.graph
        self.everything = Evidence(scm._unselected(), method, rows, seed)
        self._worlds: dict[Conditions, Evidence] = {(): self.everything}
        self._predictors: dict[tuple[tuple[str, ...], bool, Metric | None], tuple[Rule, Performance]] = {}

    @cached_property
    def logged(self) -> Evidence:
        """The rows that predictors meet: those that are logged, weighed by any known exposure."""
        return self.everything.of(
            weighed(self.scm if self.graph.environments else with_environment(self.scm), self.graph)
        )

    @cached_property
    def binding(self) -> Binding:
        """The graph's objective, in the SCM's variables."""
        return bind(self.logged.scm, self.graph)

    @cached_property
    def cut(self) -> Evidence:
        """The logged rows, weighed by the objective's cuts."""
        return self.logged.set_at_random(self.binding.cut)

    def predictor(self, inputs: tuple[str, ...], cut: bool, metric: Metric | None = None) -> tuple[Rule, Performance]:
        """Return the best predictor from some inputs, which may be trained on the `cut` rows."""
        if (key := (inputs, cut, metric)) not in self._predictors:
            self._predictors[key] = best_predictor(self.logged, inputs, self.cut if cut else None, metric)
        return self._predictors[key]

    def read(self, text: str) -> Statement:
        """Read a claim against this SCM."""
        return Reader(text, self.scm, lambda: self.binding.inputs).statement()

    def check(self, text: str) -> Claim:
        """Return the verdict on a claim. One that stands for several cases is shown at its worst."""
        statement, found = self.read(text), []
        for values in cases(statement, self._levels):
            case = statement.at(values)
            claim = self._independence(text, case) if isinstance(case, Independence) else self._inequality(text, case)
            at = ", ".join(f"{name}={value}" for name, value in values.items())
            notes = [at and f"at {at}", claim.reason]
            if isinstance(case, Independence) and (self.graph.exposure or self.graph.nuisances):
                notes.append("in the rows as they are logged, without the objective's weights")
            found.append(replace(claim, reason="; ".join(filter(None, notes))))
        return max(found, key=lambda claim: (claim.verdict == "denied", -1 if claim.gap is None else claim.gap))

    def _levels(self, name: str) -> Levels:
        if levels := self.scm.mechanisms[name].values:
            return levels
        column = np.sort(self.everything.sample(())[name])
        return tuple(dict.fromkeys(column[(np.array(QUARTILES) * len(column)).astype(int)].tolist()))

    def _world(self, do: Conditions) -> Evidence:
        if do not in self._worlds:
            self._worlds[do] = self.everything.of(self.everything.scm.do(settings(do)))
        return self._worlds[do]

    def _independence(self, text: str, claim: Independence) -> Claim:
        world = self._world(claim.do)
        fixed = tuple(each for each in claim.given if each.value is not None)
        if fixed and not (chance := world.expectation(Expectation(fixed))).value:
            return Claim(text, None, reason=_undefined(Expectation((), fixed), chance))
        gap = world.gap(claim)
        return Claim(text, True, gap, sides=(gap, Estimate(0.0)))

    def _inequality(self, text: str, claim: Inequality) -> Claim:
        terms = {term: self._measure(text, term) for term in claim.terms}
        for term, estimate in terms.items():
            if math.isnan(estimate.value):
                return Claim(text, None, reason=_undefined(term, estimate))
        left, right, difference = (
            _worked_out(side, terms) for side in (claim.left, claim.right, (*claim.left, *claim.right, "-"))
        )
        if math.isnan(difference.value):
            return Claim(text, None, reason="it divides by 0, or both sides are infinite")
        excess, notes = claim.excess(left.value, right.value), []
        # Rounding errs in proportion. A mean or a score may be what is left of larger numbers, and a probability not.
        sizes = [
            left.value,
            right.value,
            *(as_float(item) for item in claim.left + claim.right if isinstance(item, Fraction)),
        ]
        sizes += [
            each.value if isinstance(term, Expectation) and term.event else 1 + abs(each.value)
            for term, each in terms.items()
        ]
        slack = EXACT_TOLERANCE * max((abs(size) for size in sizes if math.isfinite(size)), default=1)
        left, right = (replace(side, tolerance=slack) for side in (left, right))
        if not difference.error:
            holds = excess < -slack if claim.sign in "<>" else excess <= slack
        else:
            holds = excess <= (slack := slack + STANDARD_ERRORS * difference.error)
            if abs(excess) <= slack:
                notes.append("the sample cannot tell the two sides apart")
        if any(isinstance(term, Score) and self._performance(text, term).fitted for term in terms):
            notes.append("of predictors fitted to a sample, which may fall short of the best")
        gap = Estimate(max(0.0, excess), difference.error)
        return Claim(text, True, gap, "; ".join(notes), sides=(left, right), holds=bool(holds))

    def _measure(self, text: str, term: Term) -> Estimate:
        if isinstance(term, Expectation):
            return self._world(term.do).expectation(term)
        scores = self._performance(text, term)
        if term.split == "worst":
            worst = min if term.metric == "accuracy" else max
            return worst(scores.environments.values(), key=lambda estimate: estimate.value)
        found = {"train": scores.train, "test": scores.test}[term.split] if term.split else None
        return found or scores.environments.get(term.environment or 0) or Estimate(math.nan)

    def _performance(self, text: str, score: Score) -> Performance:
        if score.metric != "mean_squared_error" and not self.logged.discrete_label:
            cause = f"{self.logged.label} is continuous, so it has no {score.metric}. Use mse."
            raise claim_error(text, text.find(score.metric), cause)
        return self.predictor(score.inputs, score.predictor == "invariant", score.metric)[1]


def _worked_out(side: Side, terms: Mapping[Term, Estimate]) -> Estimate:
    """Add up what an error of each term would do. That bounds the error of the sum, however the terms are related."""

    def value(moved: Term | None) -> float:
        def measure(term: Term) -> np.float64:
            return np.float64(terms[term].value + (terms[term].error or 0) * (term == moved))

        try:
            with np.errstate(all="ignore", divide="raise"):
                return float(value_of(side, measure, as_float))
        except FloatingPointError:
            return math.nan

    sampled = [term for term, estimate in terms.items() if term in side and estimate.error is not None]
    return Estimate(value(None), sum(abs(value(term) - value(None)) for term in sampled) if sampled else None)


def _undefined(term: Term, estimate: Estimate) -> str:
    given = ", ".join(map(str, term.given)) if isinstance(term, Expectation) else f"the environment {term.environment}"
    return f"{given} has probability 0" if estimate.error is None else f"next to no sampled row has {given}"
