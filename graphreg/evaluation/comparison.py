"""graphreg beside plain training on environments that neither saw."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreg.evaluation.metrics import LOWER_IS_BETTER, resampled_errors
from graphreg.model.metrics import Metrics, Scores, measure
from graphreg.model.summary import FitSummary
from graphreg.objective import Partitions

MODELS = ("graphreg", "plain")
Interval = tuple[float, float]


@dataclass(frozen=True)
class Fold:
    """The environments that one pair of fits was tested on, and the summary of graphreg's fit.

    With `past_only`, the fits saw no later environment either.
    """

    environments: tuple[str, ...]
    summary: FitSummary
    past_only: bool = False


@dataclass(frozen=True)
class Comparison:
    """Both models' metrics on the test rows of an environment, a partition, or both."""

    environment: str | None
    partition: str | None
    rows: int
    graphreg: Metrics
    plain: Metrics


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` found. It prints as a table with a verdict.

    Attributes
    ----------
    design : str
        How rows were held out.
    partitions : Partitions
    folds : tuple of Fold
    classes : tuple of str or None
        None for a continuous label.
    environment_names : tuple of str
    environment, partition, truth : ndarray of shape (test rows,)
        Indices into `environment_names`, `partitions` and `classes`; a continuous label's own values.
    scores : dict
        For "graphreg" and "plain": probabilities of shape (test rows, classes), or predicted numbers.
    """

    design: str
    partitions: Partitions = field(repr=False)
    folds: tuple[Fold, ...] = field(repr=False)
    classes: tuple[str, ...] | None
    environment_names: tuple[str, ...]
    environment: NDArray[np.int64] = field(repr=False)
    partition: NDArray[np.int64] = field(repr=False)
    truth: NDArray[Any] = field(repr=False)
    scores: dict[str, Scores] = field(repr=False)
    seed: int = 0

    @property
    def headline(self) -> str:
        """The metric that the verdict goes by."""
        return "rmse" if self.classes is None else "accuracy"

    def _compare(self, environment: int | None, partition: int | None) -> Comparison | None:
        rows = np.ones(len(self.truth), dtype=bool)
        for codes, wanted in ((self.environment, environment), (self.partition, partition)):
            rows &= True if wanted is None else codes == wanted
        if not rows.any():
            return None
        return Comparison(
            None if environment is None else self.environment_names[environment],
            None if partition is None else self.partitions[partition].name,
            int(rows.sum()),
            *(measure(self.truth[rows], self.scores[model][rows]) for model in MODELS),
        )

    @cached_property
    def by_environment(self) -> tuple[Comparison, ...]:
        """The metrics in each test environment."""
        return tuple(filter(None, (self._compare(at, None) for at in np.unique(self.environment))))

    @cached_property
    def by_partition(self) -> tuple[Comparison, ...]:
        """The metrics of each partition, over all its test rows."""
        return tuple(filter(None, (self._compare(None, at) for at in np.unique(self.partition))))

    @cached_property
    def by_both(self) -> tuple[Comparison, ...]:
        """The metrics of each partition in each test environment."""
        pairs = np.unique(np.column_stack([self.partition, self.environment]), axis=0)
        return tuple(filter(None, (self._compare(environment, partition) for partition, environment in pairs)))

    def _over_environments(self, worst: bool) -> dict[str, Metrics]:
        def reduce(model: str, name: str) -> float | None:
            values = [value for row in self.by_environment if (value := getattr(row, model)[name]) is not None]
            if not values:
                return None
            return (max if name in LOWER_IS_BETTER else min)(values) if worst else float(np.mean(values))

        return {model: {name: reduce(model, name) for name in self.by_environment[0].plain} for model in MODELS}

    @cached_property
    def mean(self) -> dict[str, Metrics]:
        """Each model's metrics, averaged over the test environments with equal weight."""
        return self._over_environments(worst=False)

    @cached_property
    def worst(self) -> dict[str, Metrics]:
        """Each model's worst value of each metric among the test environments."""
        return self._over_environments(worst=True)

    @cached_property
    def interval(self) -> dict[str, dict[str, Interval]]:
        """95% intervals of `mean`, and of the "difference" graphreg - plain, from resampling the test rows.

        They say how well these environments were measured, and nothing about the next one.
        """
        generator, errors = np.random.default_rng(self.seed), []
        for at in np.unique(self.environment):
            rows = self.environment == at
            errors.append(resampled_errors(self.truth[rows], {m: self.scores[m][rows] for m in MODELS}, generator))
        found: dict[str, dict[str, Interval]] = {name: {} for name in (*MODELS, "difference")}
        for name in self.mean["plain"]:
            if (ours := self.mean["graphreg"][name]) is None or (theirs := self.mean["plain"][name]) is None:
                continue
            a, b = (np.mean([each[model][name] for each in errors if name in each[model]], 0) for model in MODELS)
            for key, value, draws in (
                ("graphreg", ours, a),
                ("plain", theirs, b),
                ("difference", ours - theirs, a - b),
            ):
                low, high = value + np.quantile(draws, [0.025, 0.975])
                found[key][name] = round(float(low), 12), round(float(high), 12)
        return found

    @property
    def verdict(self) -> tuple[str, ...]:
        """Whether graphreg helped, in sentences."""
        return tuple(self._verdict())

    def _gain(self, ours: Metrics, theirs: Metrics, name: str) -> float:
        difference = (ours[name] or 0.0) - (theirs[name] or 0.0)
        return -difference if name in LOWER_IS_BETTER else difference

    def _verdict(self) -> Iterator[str]:
        name, mean = self.headline, self.mean
        gain, (low, high) = self._gain(mean["graphreg"], mean["plain"], name), self.interval["difference"][name]
        trifle = 5e-4 * (mean["plain"][name] or 0.0)
        figures = (
            f"mean {name} {_figure(mean['graphreg'][name])} against {_figure(mean['plain'][name])} "
            f"(difference {low:+.3g} to {high:+.3g})"
        )
        if not low <= 0 <= high:
            yield f"graphreg {'beats' if gain > 0 else 'loses to'} plain training here: {figures}."
        elif gain < -trifle:
            yield f"graphreg did not help here. It loses to plain training, though within the noise: {figures}."
        else:
            yield f"graphreg is not clearly better than plain training here: {figures}."
        for other, (low, high) in self.interval["difference"].items():
            if other != name and not low <= 0 <= high and self._gain(mean["graphreg"], mean["plain"], other) < 0:
                yield f"It loses on mean {other}: {' against '.join(_figure(mean[model][other]) for model in MODELS)}."
        groups = {"environment": self.by_environment, "partition": self.by_partition}
        for kind, rows in groups.items():
            lost = [getattr(row, kind) for row in rows if self._gain(row.graphreg, row.plain, name) < -trifle]
            if lost and len(rows) > 1:
                named = ", ".join(lost[:8]) + ", ..." * (len(lost) > 8)
                yield f"Its {name} is worse than plain training's in {len(lost)} of {len(rows)} {kind}s: {named}."

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings of graphreg's fits, each with the environments that its fit did not see."""
        unseen: dict[str, list[str]] = {}
        for fold in self.folds:
            for warning in fold.summary.warnings:
                unseen.setdefault(warning, []).extend(fold.environments)
        if len(self.folds) == 1:
            return tuple(unseen)
        if self.folds[0].past_only:
            return tuple(f"from the past of {', '.join(names[:8])}: {warning}" for warning, names in unseen.items())
        return tuple(f"without {', '.join(names[:8])}: {warning}" for warning, names in unseen.items())

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain JSON values."""

        def told(row: Comparison) -> dict[str, Any]:
            return {"rows": row.rows, "graphreg": row.graphreg, "plain": row.plain}

        def within(partition: str | None) -> dict[str | None, Any]:
            return {row.environment: told(row) for row in self.by_both if row.partition == partition}

        return {
            "design": self.design,
            "mean": self.mean,
            "worst": self.worst,
            "interval": {key: {name: list(pair) for name, pair in each.items()} for key, each in self.interval.items()},
            "environments": {row.environment: told(row) for row in self.by_environment},
            "partitions": {
                row.partition: told(row) | {"environments": within(row.partition)} for row in self.by_partition
            },
            "verdict": list(self.verdict),
            "warnings": list(self.warnings),
            "fits": [{"held_out": list(fold.environments), **fold.summary.to_dict()} for fold in self.folds],
        }

    def __str__(self) -> str:
        names = list(self.mean["plain"])

        def line(title: str, rows: str, figures: dict[str, Metrics]) -> list[str]:
            values = (figures[model][name] for name in names for model in MODELS)
            return [title, rows, *map(_figure, values)]

        def of(title: str, row: Comparison) -> list[str]:
            return line(title, f"{row.rows:,}", {"graphreg": row.graphreg, "plain": row.plain})

        table = [
            ["", "", *(cell for name in names for cell in (name, ""))],
            ["environment", "rows", *MODELS * len(names)],
            *(of(str(row.environment), row) for row in self.by_environment),
            line("mean", "", self.mean),
            line("worst", "", self.worst),
        ]
        if len(self.by_partition) > 1:
            table += [of(f"{row.partition} in {row.environment}", row) for row in self.by_both]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in table]
        spans = (f"{model} {' to '.join(map(_figure, self.interval[model][self.headline]))}" for model in MODELS)
        interval = f"95% interval of the mean {self.headline}: {', '.join(spans)}."
        warnings = (f"WARNING {warning}" for warning in self.warnings)
        return "\n".join([self.design, "", *lines, "", interval, *self.verdict, *warnings])


def _figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.2e}" if 0 < abs(value) < 0.01 else f"{value:.3f}"
