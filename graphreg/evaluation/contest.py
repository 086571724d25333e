"""Testing graphreg, beside plain training, on environments that the fit did not see."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from graphreg.errors import DataError
from graphreg.evaluation.comparison import MODELS, Evaluation, Fold
from graphreg.evaluation.designs import forward, leave_out
from graphreg.formats import GraphSource, load_graphs
from graphreg.graph import CausalGraph
from graphreg.model.metrics import Scores
from graphreg.model.model import Model
from graphreg.objective import Partitions, partition_graphs
from graphreg.settings import Settings
from graphreg.tables import ReadOptions, Source, bind, bind_optional, environment_codes
from graphreg.training.candidates import Progress
from graphreg.training.dataset import Dataset
from graphreg.training.fitting import fit_dataset, make_routing, open_data

_Part = tuple[NDArray[np.int64], NDArray[np.int64], Scores, Scores]  # positions, partitions, graphreg, plain


def evaluate(
    graphs: GraphSource,
    data: Any,
    *,
    test: Any = None,
    folds: int = 10,
    by: str | None = None,
    users: Any = None,
    default_graph: str | None = None,
    feature_names: Sequence[str] | None = None,
    read_options: ReadOptions | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Leave each environment out in turn, and compare graphreg there with plain training on every feature.

    Where the environments are ordered it goes forward in time: each is predicted from those before it alone.

    Parameters
    ----------
    graphs : CausalGraph, path, or a mapping or list of them
    data : DataFrame, mapping of names to arrays, or path
        With the label and the environment among its columns.
    test : the same kinds, optional
        Train once on all of `data`, and test on this instead.
    folds : int
        With more environments than this, several are tested at a time.
    by, users, default_graph, feature_names, read_options, progress, **options
        As for `GraphRegClassifier`; `task` may also say "classification" or "regression".

    Returns
    -------
    Evaluation
        It prints, and has `mean`, `worst`, `verdict` and `to_dict`.
    """
    loaded, settings = load_graphs(graphs), Settings(**options)
    routing = make_routing(loaded, by, users, default_graph, read_options)
    partitions = partition_graphs(loaded, grouping=settings.grouping)
    dataset = Dataset.read(open_data(data, loaded, read_options, feature_names), partitions, routing, settings)
    contest = _Contest(loaded, partitions, dataset, settings, progress)
    if test is None:
        return contest.across_environments(folds)
    return contest.test_on(open_data(test, loaded, read_options, feature_names))


@dataclass(frozen=True)
class _Contest:
    graphs: Mapping[str, CausalGraph]
    partitions: Partitions
    dataset: Dataset
    settings: Settings
    progress: Progress | None

    def across_environments(self, folds: int) -> Evaluation:
        dataset, count = self.dataset, len(self.dataset.environments)
        if count < 2:
            raise DataError(f"{dataset.source.name} has one environment, so none can be left out. Pass --test FILE.")
        design, splits = forward(dataset, folds, self._least_past) if dataset.ordered else leave_out(dataset, folds)
        environment, fits, parts = dataset.environment.numpy(), [], list[_Part]()
        for trained, tested in splits:
            names = tuple(dataset.environments[at] for at in tested)
            without = f"without {names[0]}" + f" and {len(names) - 1} more" * (len(names) > 1)
            which = f"before {names[0]}" if dataset.ordered else without
            weight = torch.from_numpy(np.isin(environment, trained)).float()
            try:
                models = self._fit(replace(dataset, weight=weight), f"{which}, ")
            except DataError as error:
                raise DataError(f"{which}: {error} To train on every environment, pass --test FILE.") from None
            fits.append(Fold(names, models["graphreg"].summary, past_only=dataset.ordered))
            parts += _predictions(models, dataset.source, np.isin(environment, tested))
        return self._evaluation(design, fits, dataset.environments, environment, dataset.values, parts)

    @property
    def _least_past(self) -> int:
        """The fewest environments to train on: a constraint compares two."""
        if self.settings.constraint is not None:
            return 1 + (self.settings.constraint != "none")
        return 1 + any(objective.constraints for part in self.partitions for objective in part.objectives)

    def test_on(self, source: Source) -> Evaluation:
        objective = self.partitions[0].objectives[0]
        columns = list(bind(objective.graph, source, [objective.label])[objective.label])
        places = bind_optional(objective.graph, source, objective.environment)  # one new environment needs no column
        if not source.rows:
            raise DataError(f"{source.name} has no rows to test on.")
        keys = source.take(np.arange(source.rows), [*columns, *places])
        environment, names, _ = environment_codes(keys, places, self.dataset.ordered)
        truth, names = self.dataset.encoding.transform(keys), names if places else ("test",)
        models = self._fit(self.dataset, "")
        parts = list(_predictions(models, source, np.ones(source.rows, dtype=bool)))
        design = f"Trained on {self.dataset.source.rows:,} rows, and tested on {source.rows:,} others."
        return self._evaluation(design, [Fold(names, models["graphreg"].summary)], names, environment, truth, parts)

    def _fit(self, dataset: Dataset, prefix: str) -> dict[str, Model]:
        def report(task: str, done: int, total: int) -> None:
            if self.progress:
                self.progress(f"{prefix}{task}", done, total)

        models = fit_dataset(self.graphs, self.partitions, dataset, self.settings, report, keep_plain=True)
        return dict(zip(MODELS, models, strict=True))

    def _evaluation(
        self,
        design: str,
        folds: list[Fold],
        names: tuple[str, ...],
        environment: NDArray[np.int64],
        truth: NDArray[Any],
        parts: list[_Part],
    ) -> Evaluation:
        positions, routed, ours, theirs = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
        classes = self.dataset.encoding.classes
        return Evaluation(
            design,
            self.partitions,
            tuple(folds),
            None if classes is None else tuple(map(str, classes)),
            names,
            environment[positions],
            routed,
            truth[positions],
            {"graphreg": ours, "plain": theirs},
            self.settings.seed,
        )


def _predictions(models: Mapping[str, Model], source: Source, wanted: NDArray[np.bool_]) -> Iterator[_Part]:
    for chunk in source.chunks(models["plain"].needed(source)):
        if (mine := wanted[chunk.positions]).any():
            rows = chunk.take(mine)
            routed = models["plain"].route(rows)
            yield rows.positions, routed, models["graphreg"].scores(rows, routed), models["plain"].scores(rows, routed)
