"""What `verify` finds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from graphreg.objective import Objective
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
    """

    statement: str
    implied: bool | None
    estimate: Estimate | None = None
    reason: str = ""

    @property
    def gap(self) -> float | None:
        """How far the statement is from true, as a probability."""
        return self.estimate.value if self.estimate else None

    @property
    def verdict(self) -> Verdict:
        """``holds`` or ``denied`` for a claim that the graph implies; else ``not implied`` or ``not applicable``."""
        if self.estimate is None:
            return "not applicable"
        return "not implied" if not self.implied else "holds" if self.estimate.zero else "denied"

    def to_dict(self) -> dict[str, Any]:
        """Return the claim as plain JSON values."""
        told = {"statement": self.statement, "verdict": self.verdict, "implied": self.implied}
        return told | _figure("gap", self.estimate) | {"reason": self.reason or None}


@dataclass(frozen=True)
class Performance:
    """The scores of the best predictor from `inputs`: in each environment, and pooled over each split."""

    inputs: tuple[str, ...]
    metric: Literal["accuracy", "mean_squared_error"]
    environments: Mapping[Level, Estimate]
    train: Estimate
    test: Estimate | None

    def to_dict(self) -> dict[str, Any]:
        """Return the scores as plain JSON values."""

        def score(estimate: Estimate) -> dict[str, float | None]:
            return {self.metric: estimate.value, "standard_error": estimate.error}

        return {
            "inputs": list(self.inputs),
            "method": self.train.method,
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
    objective : Objective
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
        The best ``plain`` and ``invariant`` predictors; beside a believed graph also ``true_invariant``; and in a
        small discrete SCM the best under the rejected ``marginal_penalty`` or ``conditional_penalty``.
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
    objective: Objective
    inputs: Mapping[str, tuple[str, ...]]
    independences: Mapping[str, Claim]
    constraints: tuple[Claim, ...]
    stability: Claim
    lemma_1: Claim
    definition_1: Mapping[str, Claim]
    predictors: Mapping[str, Performance]
    proposition_2: Comparison | None
    test_environments: tuple[Level, ...]
    rows: int
    sampled_because: tuple[str, ...]
    adaptation: Mapping[str, Claim] = field(default_factory=dict)
    cut: Claim | None = None
    impossible: tuple[Level, ...] = ()

    @property
    def denied(self) -> tuple[Claim, ...]:
        """The claims that the graph implies and the numbers deny."""
        denied = (claim for _, claims in self._sections() for claim in claims if claim.verdict == "denied")
        return tuple(dict.fromkeys(denied))  # adapting may rest on a claim of another section

    @property
    def method(self) -> str:
        """``exact``, ``sampling``, or ``mixed`` where only some figures could be enumerated."""
        figures = [claim.estimate for _, claims in self._sections() for claim in claims]
        figures += [performance.train for performance in self.predictors.values()]
        figures += [self.proposition_2.pooled_gap, self.proposition_2.disagreement] if self.proposition_2 else []
        methods = {figure.method for figure in figures if figure}
        return methods.pop() if len(methods) == 1 else "mixed"

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain JSON values."""
        return {
            "scm": self.scm,
            "method": self.method,
            "rows": None if self.method == "exact" else self.rows,
            "sampled_because": list(self.sampled_because),
            "denied": [claim.statement for claim in self.denied],
            "objective": self.objective.to_dict(),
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
            rows = [[c.verdict.replace("denied", "DENIED"), _shown(c.estimate), c.statement, c.reason] for c in claims]
            lines += ["", title, *_aligned(rows)] if rows else []
        lines += ["", *_score_table(self.predictors, self.test_environments)]
        if pair := self.proposition_2:
            figures = {"pooled gap": pair.pooled_gap, "predictors disagree on": pair.disagreement}
            lines += ["", f"Proposition 2, with {pair.other}", f"  {pair.verdict}: {pair.reason}"]
            lines += _aligned([[name, _shown(figure)] for name, figure in figures.items() if figure])
            lines += [f"  its invariant predictor reads {_listed(pair.invariant.inputs)}"] if pair.invariant else []
        ending = "No claim that the graph implies is denied."
        if count := len(self.denied):
            ending = (
                f"The graph {self.objective.graph.name} is wrong for this SCM: the numbers deny {count} of its claims."
            )
        return "\n".join([*lines, "", ending])

    def _sections(self) -> list[tuple[str, list[Claim]]]:
        return [
            ("The cut: the largest gap in a probability", [self.cut] if self.cut else []),
            ("Proposition 1: the largest gap between two environments", list(self.independences.values())),
            ("Each constraint", list(self.constraints)),
            ("Stability", [self.stability]),
            ("Lemma 1", [self.lemma_1]),
            ("Definition 1: how often the output differs between counterfactual twins", [*self.definition_1.values()]),
            ("What adapting without labels rests on", list(dict.fromkeys(self.adaptation.values()))),
        ]

    def _heading(self) -> Iterator[str]:
        sampled = f"sampled from {self.rows:,} rows an environment, ± a standard error"
        how = {"exact": "exact, by variable elimination", "sampling": sampled}
        because = f", because {self.sampled_because[0]}" if self.sampled_because else ""
        yield (
            f"{self.scm}: " + how.get(self.method, f"exact where no ± stands, and otherwise {sampled}") + f"{because}."
        )
        objective = self.objective
        yield f"The graph {objective.graph.name} has the status {objective.status}."
        if self.impossible:
            yield f"Left out, as {objective.environment} never takes them: {', '.join(map(str, self.impossible))}."
        if objective.exposure:
            yield f"Every figure is for rows weighed by 1 / {' / '.join(objective.exposure)}."
        if objective.cuts:
            weights = " · ".join(map(str, objective.cuts))
            yield f"The claims, and the invariant predictor's training, are for rows weighed by {weights}."
        if len(objective.environments) > 1:
            yield f"But for the constraints, every figure compares the values of {objective.environment}."
        rows = [["keep", _listed(objective.keep)]] if objective.keep else []
        rows += [
            ["penalize", f"{name}, whose true core is {_listed(self.inputs[name])}"] for name in objective.penalize
        ]
        yield from _aligned(rows + ([["drop", _listed(objective.drop)]] if objective.drop else []))


def _score_table(predictors: Mapping[str, Performance], tests: tuple[Level, ...]) -> Iterator[str]:
    columns = {name.replace("_", " "): performance for name, performance in predictors.items()}
    first = columns["plain"]
    yield f"{first.metric.replace('_', ' ').capitalize()} of the predictors that are best in training"
    rows = [["", *columns]]
    for level in first.environments:
        name = f"{level} (test)" if level in tests else str(level)
        rows.append([name, *(_shown(column.environments[level]) for column in columns.values())])
    rows.append(["all training", *(_shown(column.train) for column in columns.values())])
    if len(tests) > 1:
        rows.append(["all test", *(_shown(column.test) for column in columns.values())])
    yield from _aligned(rows)
    for name, column in columns.items():
        fitted = "; fitted to a sample, so the true best may do better" if column.train.error is not None else ""
        wrong = ", and meets the constraint that the graph rejects" if name.endswith("penalty") else ""
        yield f"  {name} reads {_listed(column.inputs)}{wrong}{fitted}"


def _figure(key: str, estimate: Estimate | None) -> dict[str, Any]:
    if estimate is None:
        return {key: None, "standard_error": None, "method": None}
    return {key: estimate.value, "standard_error": estimate.error, "method": estimate.method}


def _shown(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    if estimate.error is not None:
        return f"{estimate.value:.4f} ± {estimate.error:.4f}"
    return "0" if estimate.zero else f"{estimate.value:.4f}" if estimate.value >= 1e-4 else f"{estimate.value:.1e}"


def _listed(names: tuple[str, ...]) -> str:
    return (", ".join(names[:8]) or "nothing") + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  " + "   ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width).rstrip()
        for row in rows
    ]
