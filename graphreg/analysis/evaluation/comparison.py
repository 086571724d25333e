"""graphreg beside plain training on environments that neither saw."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphreg.analysis.evaluation.groups import Groups, WorstGroup
from graphreg.analysis.evaluation.standing import MODELS, Contestant, Fold, VersusPlain, figure
from graphreg.analysis.evaluation.within_users import WithinUsers
from graphreg.errors import Notice
from graphreg.model.summary import StressPoint, shortened
from graphreg.objective import Partitions
from graphreg.render.pages.text import aligned
from graphreg.stats.metrics import LOWER_IS_BETTER, Metrics, Scores, measure, resampled_errors

RARE = 0.4  # of an even share: accuracy hardly sees a class this small, such as one row in five of two classes
Interval = tuple[float, float]
PRINTED_SIZES = (0, 1, 2, 3, 5, 10, 20)


@dataclass(frozen=True)
class Comparison:
    """Each model's metrics on the test rows of an environment, a partition, or both."""

    environment: str | None
    partition: str | None
    rows: int
    graphreg: Metrics
    plain: Metrics
    others: Mapping[str, Metrics] = field(default_factory=dict)

    @property
    def models(self) -> dict[str, Metrics]:
        """The metrics of graphreg, plain training and the `others`, by name."""
        return {"graphreg": self.graphreg, "plain": self.plain, **self.others}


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
        For "graphreg", "plain" and the `others`: probabilities of shape (test rows, classes), or predicted numbers.
    base : ndarray
        The scores of the training rows' base rate.
    others : dict
        Further contestants, by name.
    within_users : WithinUsers or None
        NDCG and AUC within users, if their column was given.
    weight : ndarray of shape (test rows,), or None
        What undoes a known exposure, and cuts the nuisances. The metrics go by it.
    groups : Groups or None
        Each test row's value of the nuisances, or else its environment.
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
    base: Scores = field(repr=False)
    seed: int = 0
    reach: float = 10.0
    others: Mapping[str, Contestant] = field(default_factory=dict, repr=False)
    within_users: WithinUsers | None = field(default=None, repr=False)
    weight: Scores | None = field(default=None, repr=False)
    groups: Groups | None = field(default=None, repr=False)

    @property
    def loss(self) -> str:
        """The metric that decides the verdict."""
        return "rmse" if self.classes is None else "log_loss"

    @property
    def headline(self) -> str:
        """The metric that the verdict quotes first: RMSE or accuracy, or AUC where a class is rare."""
        if self.classes is None:
            return "rmse"
        counts = np.unique(self.truth, return_counts=True)[1]
        return "auc" if counts.min() < RARE * counts.mean() and self.mean["plain"]["auc"] is not None else "accuracy"

    @property
    def contestants(self) -> dict[str, Contestant]:
        """Every model that is set against plain training."""
        return {"graphreg": Contestant(self.partitions, self.partition, self.folds), **self.others}

    @cached_property
    def _weight(self) -> Scores:
        return np.ones(len(self.truth)) if self.weight is None else self.weight

    def _measure(self, scores: Scores, rows: NDArray[np.bool_]) -> Metrics:
        return measure(self.truth[rows], scores[rows], self._weight[rows])

    def _compare(self, environment: int | None, partition: int | None) -> Comparison:
        rows = np.ones(len(self.truth), dtype=bool)
        for codes, wanted in ((self.environment, environment), (self.partition, partition)):
            rows &= True if wanted is None else codes == wanted
        found = {model: self._measure(scores, rows) for model, scores in self.scores.items()}
        place = None if environment is None else self.environment_names[environment]
        part = None if partition is None else self.partitions[partition].name
        return Comparison(place, part, int(rows.sum()), found.pop("graphreg"), found.pop("plain"), found)

    @cached_property
    def by_environment(self) -> tuple[Comparison, ...]:
        """The metrics in each test environment."""
        return tuple(self._compare(at, None) for at in np.unique(self.environment))

    @cached_property
    def by_partition(self) -> tuple[Comparison, ...]:
        """The metrics of each partition, over all its test rows."""
        return tuple(self._compare(None, at) for at in np.unique(self.partition))

    @cached_property
    def by_both(self) -> tuple[Comparison, ...]:
        """The metrics of each partition in each test environment."""
        pairs = np.unique(np.column_stack([self.partition, self.environment]), axis=0)
        return tuple(self._compare(environment, partition) for partition, environment in pairs)

    def _over_environments(self, worst: bool) -> dict[str, Metrics]:
        def reduce(model: str, name: str) -> float | None:
            values = [value for row in self.by_environment if (value := row.models[model][name]) is not None]
            if not values:
                return None
            return (max if name in LOWER_IS_BETTER else min)(values) if worst else float(np.mean(values))

        return {model: {name: reduce(model, name) for name in self.by_environment[0].plain} for model in self.scores}

    @cached_property
    def mean(self) -> dict[str, Metrics]:
        """Each model's metrics, averaged over the test environments with equal weight."""
        return self._over_environments(worst=False)

    @cached_property
    def worst(self) -> dict[str, Metrics]:
        """Each model's worst value of each metric among the test environments."""
        return self._over_environments(worst=True)

    @cached_property
    def worst_group(self) -> dict[str, WorstGroup]:
        """Each model's least accuracy for any class with any value of the nuisances, or else in any environment.

        For a number, it is the largest RMSE.
        """
        groups = self.groups or Groups.of_environments(self.environment, self.environment_names)
        return {model: groups.worst(self.truth, scores, self.classes) for model, scores in self.scores.items()}

    @cached_property
    def interval(self) -> dict[str, dict[str, Interval]]:
        """95% intervals of `mean`, and of the "difference" graphreg - plain, from resampling the test rows.

        They say how well these environments were measured, and nothing about the next one.
        """
        found = {model: {name: self._interval(name, model) for name in self._errors[model]} for model in self.scores}
        return found | {"difference": {name: self._interval(name, *MODELS) for name in found["plain"]}}

    @cached_property
    def _errors(self) -> dict[str, dict[str, NDArray[np.float64]]]:
        """Draws of the sampling error of each figure of `mean` that is defined."""
        generator, errors = np.random.default_rng(self.seed), []
        for rows in self._environments.values():
            scores = {model: each[rows] for model, each in self.scores.items()}
            errors.append(resampled_errors(self.truth[rows], scores, self._weight[rows], generator))
        return {
            model: {
                name: np.mean([each[model][name] for each in errors if name in each[model]], 0)
                for name, value in metrics.items()
                if value is not None
            }
            for model, metrics in self.mean.items()
        }

    def _interval(self, name: str, model: str, less: str | None = None) -> Interval:
        draws = {each: self._errors[each][name] + (self.mean[each][name] or 0.0) for each in self.scores}
        low, high = np.quantile(draws[model] - (0.0 if less is None else draws[less]), [0.025, 0.975])
        return round(float(low), 12), round(float(high), 12)

    @property
    def _environments(self) -> dict[str, NDArray[np.bool_]]:
        return {self.environment_names[at]: self.environment == at for at in np.unique(self.environment)}

    @cached_property
    def standings(self) -> dict[str, VersusPlain]:
        """How graphreg, and each of the `others`, stands against plain training: its loss, price and break-even."""
        return {name: self._standing(name, contestant) for name, contestant in self.contestants.items()}

    @property
    def stress(self) -> tuple[StressPoint, ...]:
        """The mean loss of graphreg and of plain training on the test rows, as a further shift grows."""
        return self.standings["graphreg"].stress

    @property
    def break_even(self) -> float | None:
        """The size of shift from which graphreg wins, in multiples of those seen; None if none up to 20 does that."""
        return self.standings["graphreg"].break_even

    def _standing(self, name: str, contestant: Contestant) -> VersusPlain:
        """Start each environment's curve from its test loss, add what its own fit found, and average the curves."""
        power, places = 1 + (self.classes is None), self._environments  # squared errors add up, and RMSEs do not
        models = self.scores[name], self.scores["plain"], self.base
        losses = np.array([[self._measure(each, rows)[self.loss] for each in models] for rows in places.values()])
        stress: tuple[StressPoint, ...] = ()
        if contestant.sizes:
            rises = np.array([contestant.rises(place, rows * self._weight, power) for place, rows in places.items()])
            curves = ((losses[:, None, :2] ** power + rises) ** (1 / power)).mean(0)
            stress = tuple(map(StressPoint, contestant.sizes, *curves.T.tolist()))
        ours, plain, base = losses.mean(0).tolist()
        price = (ours**power - plain**power) / (base**power - plain**power) if plain < base else None
        same = bool(np.abs(self.scores[name] - self.scores["plain"]).max() <= 1e-6 * plain)
        return VersusPlain(ours, plain, self._interval(self.loss, name, "plain"), price, stress, same, self.reach)

    @property
    def verdict(self) -> tuple[str, ...]:
        """Whether graphreg helped, in sentences."""
        return tuple(self._verdict())

    def _verdict(self) -> Iterator[str]:
        standing, quoted = self.standings["graphreg"], dict.fromkeys([self.headline, self.loss])
        fits = (fit for fold in self.folds for fit in fold.summary.partitions)
        yield standing.finding(constrained=any(fit.constraints for fit in fits))
        difference = "" if standing.same else " (difference {:+.3g} to {:+.3g})".format(*standing.difference)
        yield f"Mean {', '.join(f'{name} {self._pair(name)}' for name in quoted)}{difference}."
        worst = (f"{figure(each.value)} ({each.group})" for each in map(self.worst_group.__getitem__, MODELS))
        yield f"In its worst group, the {'accuracy' if self.classes else 'rmse'} is {' against '.join(worst)}."
        yield from standing.prospects()
        if standing.outcome in ("wins", "level"):
            for name, (low, high) in self.interval["difference"].items():
                if name != self.loss and (low > 0 if name in LOWER_IS_BETTER else high < 0):
                    yield f"It loses on mean {name}: {self._pair(name)}."
        for kind, rows in {"environment": self.by_environment, "partition": self.by_partition}.items():
            lost = [getattr(row, kind) for row in rows if _worse(row, self.loss)]
            if lost and len(rows) > 1:
                named = shortened(lost, 8)
                yield f"Its {self.loss} is worse than plain training's in {len(lost)} of {len(rows)} {kind}s: {named}."
        if "adapted" in self.others:
            figures = ", ".join(f"{name} {figure(self.mean['adapted'][name])}" for name in quoted)
            change = " to ".join(f"{end:+.3g}" for end in self._interval(self.loss, "adapted", "graphreg"))
            yield f"Adapted to each environment without labels, it has mean {figures} (change {change})."

    def _pair(self, name: str) -> str:
        return " against ".join(figure(self.mean[model][name]) for model in MODELS)

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """The warnings of graphreg's fits, each with the environments that its fit did not see."""
        return self.contestants["graphreg"].warnings

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain JSON values."""

        def told(row: Comparison) -> dict[str, Any]:
            return {"rows": row.rows, **row.models}

        def within(partition: str | None) -> dict[str | None, Any]:
            return {row.environment: told(row) for row in self.by_both if row.partition == partition}

        def record(name: str) -> dict[str, Any]:
            contestant = self.contestants[name]
            fits = [{"held_out": list(fold.environments), **fold.summary.to_dict()} for fold in contestant.folds]
            return self.standings[name].to_dict() | {"warnings": list(contestant.warnings), "fits": fits}

        return {
            "design": self.design,
            "mean": self.mean,
            "worst": self.worst,
            "worst_group": {model: each._asdict() for model, each in self.worst_group.items()},
            "interval": {key: {name: list(pair) for name, pair in each.items()} for key, each in self.interval.items()},
            "environments": {row.environment: told(row) for row in self.by_environment},
            "partitions": {
                row.partition: told(row) | {"environments": within(row.partition)} for row in self.by_partition
            },
            "verdict": list(self.verdict),
            **record("graphreg"),
            "others": {name: record(name) for name in self.others},
            **({"within_users": self.within_users.to_dict()} if self.within_users else {}),
        }

    def __str__(self) -> str:
        spans = (f"{model} {' to '.join(map(figure, self.interval[model][self.headline]))}" for model in MODELS)
        interval = f"95% interval of the mean {self.headline}: {', '.join(spans)}."
        words = [interval, *self.verdict, *(f"WARNING {warning}" for warning in self.warnings)]
        ranked = [str(self.within_users)] if self.within_users else []
        blocks = [self.design], _metrics_table(self), ranked, _stress_table(self), words, _contestants_table(self)
        return "\n\n".join("\n".join(lines) for lines in blocks if lines)

    @property
    def ranking(self) -> list[str]:
        """Every model's name, from the least mean loss to the greatest."""
        return sorted(self.scores, key=lambda model: self.mean[model][self.loss] or 0.0)

    def title(self, model: str) -> str:
        """Return a model's name for a table in which several come from graphreg."""
        return f"graphreg ({self.partitions[0].name})" if model == "graphreg" and len(self.partitions) == 1 else model


def _worse(row: Comparison, loss: str) -> bool:
    """Tell whether graphreg's loss is the higher, by enough to show in three digits."""
    return (row.graphreg[loss] or 0.0) > 1.002 * (row.plain[loss] or 0.0)


def _metrics_table(found: Evaluation) -> list[str]:
    names, models = list(found.mean["plain"]), [*MODELS, *found.others.keys() & {"adapted"}]

    def line(title: str, rows: str, figures: dict[str, Metrics]) -> list[str]:
        return [title, rows, *(figure(figures[model][name]) for name in names for model in models)]

    table = [
        ["", "", *(cell for name in names for cell in (name, *[""] * (len(models) - 1)))],
        ["environment", "rows", *models * len(names)],
        *(line(str(row.environment), f"{row.rows:,}", row.models) for row in found.by_environment),
        line("mean", "", found.mean),
        line("worst", "", found.worst),
    ]
    if len(found.by_partition) > 1:
        table += [line(f"{row.partition} in {row.environment}", f"{row.rows:,}", row.models) for row in found.by_both]
    return aligned(table)


def _stress_table(found: Evaluation) -> list[str]:
    points = [point for point in found.stress if point.size in PRINTED_SIZES]
    if not points or found.standings["graphreg"].same:
        return []
    table = [["size", *(f"{point.size:g}" for point in points)]]
    table += [[model, *(figure(getattr(point, model)) for point in points)] for model in MODELS]
    return [f"Mean {found.loss} under a further shift, in multiples of those seen in training:", *aligned(table)]


def _contestants_table(found: Evaluation) -> list[str]:
    if not found.others:
        return []
    names = list(dict.fromkeys([found.headline, found.loss]))
    table = [["model", *names, f"worst {found.loss}", "worst group", "price", "break-even", "outcome"]]
    for model in found.ranking:
        figures = [found.mean[model][name] for name in names]
        figures += [found.worst[model][found.loss], found.worst_group[model].value]
        told = found.standings[model].cells() if model != "plain" else ["", "", ""]
        table.append([found.title(model), *map(figure, figures), *told])
    legend = "Price is the share of plain training's gain over the base rate that a model gives up."
    return ["Side by side, on the same test rows:", *aligned(table, left=(0, len(table[0]) - 1)), legend]
