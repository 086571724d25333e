"""What `verify` finds."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from graphreg.objective import Objective
from graphreg.scm.claims.terms import Metric
from graphreg.scm.mechanisms import Level
from graphreg.scm.verification.estimates import Estimate

Verdict = Literal["holds", "denied", "not implied", "not applicable"]


@dataclass(frozen=True)
class Claim:
    """A statement that some gap is 0: what the graph says of it, and what the numbers say.

    Attributes
    ----------
    statement : str
    implied : bool or None
        Whether the graph implies it; None where it is not applicable.
    estimate : Estimate or None
    reason : str
        Why it is not implied, or not applicable.
    sides : pair of Estimate, or None
        The two sides of a user's own claim, which counts as implied. Those of an independence are its gap and 0.
    holds : bool or None
        The verdict on a comparison, whose gap does not tell ``<`` from ``<=``.
    """

    statement: str
    implied: bool | None
    estimate: Estimate | None = None
    reason: str = ""
    sides: tuple[Estimate, Estimate] | None = None
    holds: bool | None = None

    @property
    def left(self) -> float | None:
        """The value of the left side."""
        return self.sides[0].value if self.sides else None

    @property
    def right(self) -> float | None:
        """The value of the right side."""
        return self.sides[1].value if self.sides else None

    @property
    def exact(self) -> bool:
        """Whether nothing was sampled."""
        return self.estimate is None or self.estimate.error is None

    @property
    def figures(self) -> str:
        """Both sides of a comparison, or else the gap."""
        if self.sides and self.holds is not None:
            return " against ".join(map(_shown, self.sides))
        return _shown(self.estimate)

    @property
    def gap(self) -> float | None:
        """How far the statement is from true, as a probability."""
        return self.estimate.value if self.estimate else None

    @property
    def verdict(self) -> Verdict:
        """``holds`` or ``denied`` for a claim that the graph implies; else ``not implied`` or ``not applicable``."""
        if self.estimate is None:
            return "not applicable"
        holds = self.estimate.zero if self.holds is None else self.holds
        return "not implied" if not self.implied else "holds" if holds else "denied"

    def to_dict(self) -> dict[str, Any]:
        """Return the claim as plain JSON values."""
        told = {"statement": self.statement, "verdict": self.verdict, "implied": self.implied}
        sides: dict[str, Any] = {"exact": self.exact} if self.sides else {}
        for name, side in zip(("left", "right"), self.sides or (), strict=False):
            sides |= {name: _plain(side.value), f"{name}_interval": list(map(_plain, side.interval))}
        return told | _figure("gap", self.estimate) | sides | {"reason": self.reason or None}


_UNCHECKED = Claim("", None, reason="the SCM has no objective")


@dataclass(frozen=True)
class Performance:
    """The scores of a predictor from `inputs`: in each environment, and pooled over each split.

    One that is `fitted` to a sample only stands in for the best, and may do far worse where a test leaves its range.
    """

    inputs: tuple[str, ...]
    metric: Metric
    environments: Mapping[Level, Estimate]
    train: Estimate
    test: Estimate | None
    fitted: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the scores as plain JSON values."""

        def score(estimate: Estimate) -> dict[str, float | None]:
            return {self.metric: estimate.value, "standard_error": estimate.error}

        return {
            "inputs": list(self.inputs),
            "method": self.train.method,
            "fitted": self.fitted,
            "environments": {str(level): score(estimate) for level, estimate in self.environments.items()},
            "train": score(self.train),
            "test": self.test and score(self.test),
        }


@dataclass(frozen=True)
class Comparison:
    """Whether a second SCM makes a pair as in proposition 2. No pair can deny it: it says that some exist."""

    other: str
    verdict: Verdict
    reason: str
    pooled_gap: Estimate | None = None
    disagreement: Estimate | None = None
    invariant: Performance | None = None
    predictors_differ: bool | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as plain JSON values."""
        return {
            "other": self.other,
            "verdict": self.verdict,
            "reason": self.reason,
            "pooled": {"equal": self.pooled_gap and self.pooled_gap.zero} | _figure("gap", self.pooled_gap),
            "predictors": {"differ": self.predictors_differ} | _figure("disagreement", self.disagreement),
            "other_invariant": self.invariant and self.invariant.to_dict(),
        }


@dataclass(frozen=True)
class Verification:
    """The claims of Feder et al., checked on one SCM. It prints as a report.

    Attributes
    ----------
    scm : str
    claims : tuple of Claim
        The user's own. If the SCM has no objective, since it lacks an environment or a label, they are all there is.
    objective : Objective or None
        Of the SCM's own graph, or of the graph that was believed.
    inputs : dict
        For each input of the objective, the variables that it may use: all of a kept feature, or a true core.
    independences : dict
        Proposition 1: the claims ``marginal`` and ``conditional``.
    constraints : tuple of Claim
        Each constraint, where the inputs have no independence in common.
    stability : Claim
        That the label's distribution given the inputs is the same in every environment.
    lemma_1 : Claim
        The same, once the label's prior is held fixed.
    definition_1 : dict
        For each predictor, the claim that its output is the same for counterfactual twins. `gap` is how often not.
    predictors : dict
        The best ``plain`` and ``invariant`` predictors, and a user's as ``given``. Beside a believed graph also
        ``true_invariant``; and in a small discrete SCM the best under the rejected ``marginal_penalty`` or
        ``conditional_penalty``.
    proposition_2 : Comparison or None
    adaptation : dict
        What adapting without labels rests on, as far as the objective speaks of it: ``base_rate``, ``anchor``,
        ``relearn`` and ``blocked``.
    cut : Claim or None
        That the objective's weights set what it cuts at random. The other claims are then of the weighed rows.
    impossible : tuple
        The values of the environment that have probability 0, which every figure leaves out.
    """

    scm: str
    rows: int
    sampled_because: tuple[str, ...]
    claims: tuple[Claim, ...] = ()
    objective: Objective | None = None
    inputs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    independences: Mapping[str, Claim] = field(default_factory=dict)
    constraints: tuple[Claim, ...] = ()
    stability: Claim = _UNCHECKED
    lemma_1: Claim = _UNCHECKED
    definition_1: Mapping[str, Claim] = field(default_factory=dict)
    predictors: Mapping[str, Performance] = field(default_factory=dict)
    proposition_2: Comparison | None = None
    test_environments: tuple[Level, ...] = ()
    adaptation: Mapping[str, Claim] = field(default_factory=dict)
    cut: Claim | None = None
    impossible: tuple[Level, ...] = ()

    @property
    def denied(self) -> tuple[Claim, ...]:
        """The claims that the numbers deny, of those that the user makes or the graph implies."""
        denied = (claim for _, claims in self._sections() for claim in claims if claim.verdict == "denied")
        return tuple(dict.fromkeys(denied))  # adapting may rest on a claim of another section

    @property
    def method(self) -> str:
        """``exact``, ``sampling``, or ``mixed`` where only some figures could be enumerated."""
        figures = [claim.estimate for _, claims in self._sections() for claim in claims]
        figures += [performance.train for performance in self.predictors.values()]
        figures += [self.proposition_2.pooled_gap, self.proposition_2.disagreement] if self.proposition_2 else []
        methods = {figure.method for figure in figures if figure}
        return "mixed" if len(methods) > 1 else max(methods, default="exact")

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain JSON values."""
        return {
            "scm": self.scm,
            "method": self.method,
            "rows": None if self.method == "exact" else self.rows,
            "sampled_because": list(self.sampled_because),
            "denied": [claim.statement for claim in self.denied],
            "claims": [claim.to_dict() for claim in self.claims],
            "objective": self.objective and self.objective.to_dict(),
            "inputs": {node: list(names) for node, names in self.inputs.items()},
            "test_environments": list(map(str, self.test_environments)),
            "impossible": list(map(str, self.impossible)),
            "cut": self.cut and self.cut.to_dict(),
            "independences": {name: claim.to_dict() for name, claim in self.independences.items()},
            "constraints": [claim.to_dict() for claim in self.constraints],
            "stability": self.stability.to_dict(),
            "lemma_1": self.lemma_1.to_dict(),
            "definition_1": {name: claim.to_dict() for name, claim in self.definition_1.items()},
            "predictors": {name: performance.to_dict() for name, performance in self.predictors.items()},
            "proposition_2": self.proposition_2 and self.proposition_2.to_dict(),
            "adaptation": {name: claim.to_dict() for name, claim in self.adaptation.items()},
        }

    def __str__(self) -> str:
        lines = [*self._heading()]
        for title, claims in self._sections():
            rows = [[c.verdict.replace("denied", "DENIED"), c.figures, c.statement, c.reason] for c in claims]
            lines += ["", title, *_aligned(rows)] if rows else []
        lines += ["", *_score_table(self.predictors, self.test_environments)] if self.predictors else []
        if pair := self.proposition_2:
            figures = {"pooled gap": pair.pooled_gap, "predictors disagree on": pair.disagreement}
            lines += ["", f"Proposition 2, with {pair.other}", f"  {pair.verdict}: {pair.reason}"]
            lines += _aligned([[name, _shown(figure)] for name, figure in figures.items() if figure])
            lines += [f"  its invariant predictor reads {_listed(pair.invariant.inputs)}"] if pair.invariant else []
        own = sum(claim.verdict == "denied" for claim in self.claims)
        endings = [f"The numbers deny {own or 'none'} of your claims."] if self.claims else []
        if self.objective and (count := sum(claim not in self.claims for claim in self.denied)):
            name = self.objective.graph.name
            endings.append(f"The graph {name} is wrong for this SCM: the numbers deny {count} of its claims.")
        elif self.objective:
            endings.append("No claim that the graph implies is denied.")
        return "\n".join([*lines, "", *endings])

    def _sections(self) -> list[tuple[str, list[Claim]]]:
        own = [("Your claims", list(self.claims))]
        if self.objective is None:
            return own
        return [
            *own,
            ("The cut: the largest gap in a probability", [self.cut] if self.cut else []),
            ("Proposition 1: the largest gap between two environments", [*self.independences.values()]),
            ("Each constraint", [*self.constraints]),
            ("Stability", [self.stability]),
            ("Lemma 1", [self.lemma_1]),
            ("Definition 1: how often the output differs between counterfactual twins", [*self.definition_1.values()]),
            ("What adapting without labels rests on", [*dict.fromkeys(self.adaptation.values())]),
        ]

    def _heading(self) -> Iterator[str]:
        sampled = f"sampled from {self.rows:,} rows an environment, ± a standard error"
        how = {"exact": "exact", "sampling": sampled, "mixed": f"exact where no ± stands, and otherwise {sampled}"}
        because = f", because {self.sampled_because[0]}" if self.sampled_because else ""
        yield f"{self.scm}: {how[self.method]}{because}."
        if (objective := self.objective) is None:
            return
        yield f"The graph {objective.graph.name} has the status {objective.status}."
        if self.impossible:
            yield f"Left out, as {objective.environment} never takes them: {', '.join(map(str, self.impossible))}."
        if objective.exposure:
            yield f"The graph's claims, and all scores, are for rows weighed by 1 / {' / '.join(objective.exposure)}."
        if objective.cuts:
            weights = " · ".join(map(str, objective.cuts))
            yield f"The graph's claims, and the invariant predictor's training, are for rows weighed by {weights}."
        if len(objective.environments) > 1:
            yield f"But for the constraints, every figure compares the values of {objective.environment}."
        rows = [["keep", _listed(objective.keep)]] if objective.keep else []
        rows += [
            ["penalize", f"{name}, whose true core is {_listed(self.inputs[name])}"] for name in objective.penalize
        ]
        yield from _aligned(rows + ([["drop", _listed(objective.drop)]] if objective.drop else []))


def _score_table(predictors: Mapping[str, Performance], tests: tuple[Level, ...]) -> Iterator[str]:
    columns = {name.replace("_", " ") + (" (fitted)" if each.fitted else ""): each for name, each in predictors.items()}
    first = predictors["plain"]
    best = "" if any(each.fitted for each in predictors.values()) else " that are best in training"
    yield f"{first.metric.replace('_', ' ').capitalize()} of the predictors{best}"
    rows = [["", *columns]]
    for level in first.environments:
        name = f"{level} (test)" if level in tests else str(level)
        rows.append([name, *(_shown(column.environments[level]) for column in columns.values())])
    rows.append(["all training", *(_shown(column.train) for column in columns.values())])
    if len(tests) > 1:
        rows.append(["all test", *(_shown(column.test) for column in columns.values())])
    yield from _aligned(rows)
    for name, column in columns.items():
        fitted = "; it is not the best, which may do far better outside the range of training" if column.fitted else ""
        wrong = ", and meets the constraint that the graph rejects" if name.endswith("penalty") else ""
        yield f"  {name} reads {_listed(column.inputs)}{wrong}{fitted}"


def _plain(number: float) -> float | str:
    """JSON has no infinity, which a log-loss can be."""
    return number if math.isfinite(number) else str(number)


def _figure(key: str, estimate: Estimate | None) -> dict[str, Any]:
    if estimate is None:
        return {key: None, "standard_error": None, "method": None}
    return {key: _plain(estimate.value), "standard_error": estimate.error, "method": estimate.method}


def _shown(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    if estimate.error is not None:
        return f"{estimate.value:.4f} ± {estimate.error:.4f}"
    size = abs(estimate.value)
    return "0" if size <= estimate.tolerance else f"{estimate.value:.4f}" if size >= 1e-4 else f"{estimate.value:.1e}"


def _listed(names: tuple[str, ...]) -> str:
    return (", ".join(names[:8]) or "nothing") + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  " + "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width).rstrip()
        for row in rows
    ]
