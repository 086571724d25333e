"""A fit, from the graphs and the table to the model. `_Fitter.add` and `search` hold its nine steps."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import torch
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from graphreg.data.tables import Routing, Source
from graphreg.errors import Notice
from graphreg.graph import CausalGraph
from graphreg.model.learners import Job, Progress, Workers
from graphreg.model.learners.neural.stepped import SMALL_LAYER
from graphreg.model.model import Model, PartitionRecord
from graphreg.model.storage import packed, unpacked
from graphreg.model.summary import FitSummary, PartitionSummary
from graphreg.objective import Partition
from graphreg.objective.partitions import objective_key
from graphreg.settings import Settings
from graphreg.torch_state import isolated, one_thread
from graphreg.training.counts import uncounted
from graphreg.training.dataset import Dataset
from graphreg.training.encode import encode
from graphreg.training.finish import FittedPartition, finish
from graphreg.training.placement import NothingToCompareError
from graphreg.training.plan import BoundGraph, make_plan
from graphreg.training.sample import Sample, read_sample
from graphreg.training.select import FitResult, select
from graphreg.training.sharing import Pool, find_pools, serves_better
from graphreg.training.shifts import Shifts, find_shifts
from graphreg.training.split import Split, split_sample
from graphreg.training.target_encoding import TargetEncoder
from graphreg.training.train import train
from graphreg.training.weigh import weigh

FEW_ROWS = 30  # a partition this small that cannot be trained does not stop the others
SMALL_TABLE = 1_000_000  # cells


def fit_model(
    graphs: Mapping[str, CausalGraph],
    source: Source,
    routing: Routing,
    settings: Settings,
    *,
    sample_weight: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Model:
    """Train a model on a table: one predictor for each partition of the graphs."""
    with isolated():
        dataset = Dataset.read(graphs, source, routing, settings, sample_weight)
        if sample_weight is not None:
            dataset = uncounted(dataset, sample_weight, settings)
        return fit_dataset(dataset, settings, progress)


def fit_dataset(dataset: Dataset, settings: Settings, progress: Progress | None, finish_plain: bool = False) -> Model:
    """Train on the rows that have weight. Under torch.distributed, rank 0 does so and the others get its model."""
    workers = Workers.start(settings.device, settings.distributed)
    progress = progress or (lambda task, done, total: None)
    run = partial(_fit_partitions, dataset, Job(settings, workers, progress=progress), finish_plain)
    with workers.training():
        if workers.size == 1:
            return run()
        manifest, weights = workers.lead(lambda: packed(run()), held=(dataset, settings, progress))
    return unpacked(manifest, lambda name: weights, settings.encoder, "rank 0")


def _fit_partitions(dataset: Dataset, job: Job, finish_plain: bool) -> Model:
    """Fit each partition, and put the model together.

    A partition with fewer than `min_rows` rows is served by a model of all the users who share its objective.
    """
    settings, partitions = job.settings, dataset.partitions
    counts = torch.bincount(dataset.graph[dataset.weight > 0], minlength=len(dataset.graphs)).tolist()
    rows = {part.name: sum(counts[dataset.members[name].index] for name in part.graphs) for part in partitions}
    keys = {part.name: frozenset(map(objective_key, part.distinct_objectives)) for part in partitions}
    alike: dict[Hashable, list[Partition]] = defaultdict(list)
    plans = {}
    for part in (part for part in partitions if rows[part.name]):
        alike[keys[part.name]].append(part)
        # This refuses a graph before any training.
        plans[part.name] = make_plan([dataset.members[name] for name in part.graphs], settings.forced)
    pools = find_pools({name: plans[name] for name in plans if rows[name] >= settings.min_rows}, dataset, settings)
    fitter = _Fitter(dataset, job, finish_plain)

    fits = fitter.fits
    served_by: dict[tuple[str, ...], int] = {}  # by the partitions whose rows trained a fit
    records, summaries = [], list[PartitionSummary]()
    for part in partitions:
        small = rows[part.name] < max(1, settings.min_rows)
        donors = alike[keys[part.name]] if small else [part]
        names = tuple(other.name for other in donors)
        if names and names not in served_by:
            members = [dataset.members[name] for other in donors for name in other.graphs]
            title = names[0] if len(names) == 1 else f"{part.name} and those like it"
            try:
                served_by[names] = fitter.add(title, members, pools.get(title))
            except NothingToCompareError:
                if not small or not sum(rows[name] for name in names) < FEW_ROWS <= max(rows.values()):
                    raise
                names = ()
        at = served_by.get(names)
        summary = PartitionSummary(part.name, part.graphs, 0) if at is None else fits[at].summary
        summary = replace(summary, name=part.name, graphs=part.graphs, rows=rows[part.name])
        if not small and summary.trained_on > summary.rows:
            note = (
                f"it did no better alone than with the other partitions' rows, so its model saw {summary.trained_on:,}."
            )
            summary = replace(summary, notes=(note, *summary.notes))
        summaries.append(_with_small_rule(summary, names, settings.min_rows) if small else summary)
        objectives = tuple(each.to_dict() for each in part.distinct_objectives)
        records.append(PartitionRecord(part.name, part.graphs, objectives, at))
    return Model(
        dict(dataset.graphs),
        dataset.routing,
        dataset.encoding,
        *dataset.scaling,
        dataset.base_output,
        tuple(records),
        tuple(fit.predictor for fit in fits),
        FitSummary(tuple(summaries)),
        settings.to_dict(),
        tuple(fit.state for fit in fits),
        profiles=tuple(fit.profile for fit in fits),
        table_columns=dataset.source.columns,
    )


class _Fitter:
    """Collects the fits. That of a pool is made once, and serves each partition that does no better alone."""

    def __init__(self, dataset: Dataset, job: Job, finish_plain: bool) -> None:
        self._dataset, self._job, self._finish_plain = dataset, job, finish_plain
        self.fits: list[FittedPartition] = []
        self._pooled: dict[Pool, FitResult] = {}
        self._places: dict[Pool, int] = {}

    def add(self, name: str, members: Sequence[BoundGraph], pool: Pool | None) -> int:
        """Fit a model to the rows of some graphs, and return its place among the fits."""
        settings = self._job.settings
        sample = read_sample(name, make_plan(members, settings.forced), self._dataset, settings)
        with threads_for(sample, settings):
            sample = weigh(sample, settings)
            result = search(sample, split_sample(sample, settings), self._job, pool.encoder if pool else None)
            if pool and pool.alike:
                if pool not in self._pooled:
                    self._pooled[pool] = search(pool.sample, pool.split, self._job)
                if not serves_better(result, self._pooled[pool]):
                    if pool in self._places:
                        return self._places[pool]
                    result, self._places[pool] = self._pooled[pool], len(self.fits)
            self.fits.append(finish(result, self._job, self._finish_plain))
        return len(self.fits) - 1


def search(sample: Sample, split: Split, job: Job, shared: TargetEncoder | None = None) -> FitResult:
    """Take steps 5 to 8, from a split sample to the chosen blend. Each step is a module of this package."""
    settings = job.settings
    problem, plain_problem = encode(sample, split, settings, shared)
    shifts = find_shifts(problem.layout, problem.rows, split.group, settings, problem.constrained)
    candidates = train(problem, shifts, job)
    chosen, plain = select(problem, candidates, 0 if settings.schedule else settings.reach), None
    if plain_problem is not None:  # to say what the graph costs
        unconstrained = candidates[:2] if plain_problem is problem else train(plain_problem, Shifts(), job)
        plain = select(plain_problem, unconstrained, 0)
    return FitResult(sample, settings, shifts, chosen, plain)


def _with_small_rule(summary: PartitionSummary, donors: tuple[str, ...], least: int) -> PartitionSummary:
    others = [name for name in donors if name != summary.name]
    if others:
        listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if len(others) > 5 else "")
        told = f"so it borrows from {listed}, with the same objective: its model saw {summary.trained_on:,} rows."
    elif donors:
        told = "and no other users share its objective, so it was trained alone. Its figures are rough."
    else:
        told = "and it has no users to borrow from, so it has no model, and its rows will be refused."
    warning = Notice(f"it has {summary.rows} rows, too few to train alone (--min-rows is {least}), {told}", "few-rows")
    return replace(summary, warnings=(warning, *summary.warnings))


@contextmanager
def threads_for(sample: Sample, settings: Settings) -> Iterator[None]:
    """Keep a small table to one thread, unless a large network is to be trained on it."""
    width = sample.table.cells_per_row
    large_network = settings.encoder or max(a * b for a, b in pairwise([width, *settings.hidden])) > SMALL_LAYER
    small = len(sample.positions) * width <= SMALL_TABLE and not large_network
    with _thread_pools().limit(limits=1 if small else None), one_thread(small):
        yield


_thread_pools = cache(ThreadpoolController)
