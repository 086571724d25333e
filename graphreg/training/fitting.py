"""Fitting one model for each partition."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import torch
from numpy.typing import ArrayLike

from graphreg.graph import CausalGraph
from graphreg.learners import Workers
from graphreg.model.model import Model, PartitionRecord
from graphreg.model.summary import FitSummary, PartitionSummary
from graphreg.objective import Partition, Partitions, partition_graphs
from graphreg.objective.partitions import objective_key
from graphreg.settings import Settings
from graphreg.tables import ReadOptions, Routing, Source, expected_columns, open_source, read_users
from graphreg.torch_state import isolated
from graphreg.training.candidates import Progress
from graphreg.training.dataset import Dataset
from graphreg.training.partition import Outcome, fit_partition
from graphreg.training.plan import make_plan
from graphreg.training.sample import NothingToCompareError, PartitionRows

FEW_ROWS = 30  # a partition this small that cannot be trained does not stop the others


def make_routing(
    graphs: Mapping[str, CausalGraph], by: str | None, users: Any, default: str | None, options: ReadOptions | None
) -> Routing:
    """Build the rule that sends a row to its graph. `users` is a path, a table, a mapping or None."""
    return Routing(tuple(graphs), by, None if users is None else read_users(users, options=options), default)


def open_data(
    data: Any, graphs: Mapping[str, CausalGraph], options: ReadOptions | None, feature_names: Any = None
) -> Source:
    """Open a table whose header is known by the columns that the graphs name."""
    return open_source(data, feature_names=feature_names, expected=expected_columns(graphs), options=options)


@isolated()
def fit_model(
    graphs: Mapping[str, CausalGraph],
    source: Source,
    routing: Routing,
    settings: Settings,
    *,
    sample_weight: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Model:
    """Partition the graphs, and train each partition's model on its rows."""
    partitions = partition_graphs(graphs, grouping=settings.grouping)
    dataset = Dataset.read(source, partitions, routing, settings, sample_weight)
    return fit_dataset(graphs, partitions, dataset, settings, progress)[0]


def fit_dataset(
    graphs: Mapping[str, CausalGraph],
    partitions: Partitions,
    dataset: Dataset,
    settings: Settings,
    progress: Progress | None,
    keep_plain: bool = False,
) -> tuple[Model, Model]:
    """Train on the rows of `dataset` that have weight. With `keep_plain`, the second model is plain training's.

    A partition with fewer than `min_rows` rows is served by a model of all the users who share its objective.
    """
    workers = Workers.start(settings.device, settings.distributed)
    counts = torch.bincount(dataset.graph[dataset.weight > 0], minlength=len(graphs)).tolist()
    rows = {part.name: sum(counts[dataset.members[name].index] for name in part.graphs) for part in partitions}
    keys = {part.name: frozenset(map(objective_key, part.distinct_objectives)) for part in partitions}
    alike: dict[Hashable, list[Partition]] = {}
    for part in partitions:
        alike.setdefault(keys[part.name], []).append(part)
        if rows[part.name]:  # a refusal should come before any training
            make_plan([dataset.members[name] for name in part.graphs], settings.forced)

    outcomes: list[Outcome] = []
    fitted: dict[tuple[str, ...], tuple[int | None, PartitionSummary]] = {}
    records, summaries, doubts = [], [], dataset.doubts
    for part in partitions:
        small = rows[part.name] < max(1, settings.min_rows)
        donors = [other for other in alike[keys[part.name]] if rows[other.name]] if small else [part]
        names = tuple(other.name for other in donors)
        if names and names not in fitted:
            members = [dataset.members[name] for other in donors for name in other.graphs]
            title = names[0] if len(names) == 1 else f"{part.name} and those like it"
            try:
                with workers.training():
                    own = PartitionRows(title, members, dataset, settings)
                    outcome = fit_partition(own, workers, progress or _quiet, keep_plain)
            except NothingToCompareError:
                if not small or not sum(map(rows.__getitem__, names)) < FEW_ROWS <= max(rows.values()):
                    raise
                names = ()
            else:
                fitted[names] = len(outcomes), outcome.summary
                outcomes.append(outcome)
        at, summary = fitted.get(names, (None, PartitionSummary(part.name, part.graphs, 0)))
        summary = replace(summary, name=part.name, graphs=part.graphs, rows=rows[part.name])
        summary, doubts = replace(summary, warnings=(*doubts, *summary.warnings)), ()  # they are told once
        summaries.append(_with_small_rule(summary, names, settings.min_rows) if small else summary)
        records.append(
            PartitionRecord(part.name, part.graphs, tuple(each.to_dict() for each in part.distinct_objectives), at)
        )
    model = Model(
        dict(graphs),
        dataset.routing,
        dataset.encoding,
        *dataset.scaling,
        dataset.base_output,
        tuple(records),
        tuple(outcome.predictor for outcome in outcomes),
        FitSummary(tuple(summaries)),
        settings.to_dict(),
        tuple(outcome.reserve for outcome in outcomes),
        profiles=tuple(outcome.profile for outcome in outcomes),
        table_columns=dataset.source.columns,
    )
    return model, replace(model, predictors=tuple(outcome.plain or outcome.predictor for outcome in outcomes))


def _with_small_rule(summary: PartitionSummary, donors: tuple[str, ...], least: int) -> PartitionSummary:
    others = [name for name in donors if name != summary.name]
    if others:
        listed = ", ".join(others[:5]) + f" and {len(others) - 5} more" * (len(others) > 5)
        told = f"so it borrows from {listed}, with the same objective: its model saw {summary.trained_on:,} rows."
    elif donors:
        told = "and no other users share its objective, so it was trained alone. Its figures are rough."
    else:
        told = "and it has no users to borrow from, so its rows will be given the base rate."
    warning = f"it has {summary.rows} rows, too few to train alone (--min-rows is {least}), {told}"
    return replace(summary, warnings=(warning, *summary.warnings))


def _quiet(task: str, done: int, total: int) -> None:
    """Report no progress."""
