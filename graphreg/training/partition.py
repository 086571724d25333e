"""Fitting the model of one partition."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import torch
from threadpoolctl import ThreadpoolController

from graphreg.encoding.task import clearly_below
from graphreg.errors import DataError
from graphreg.learners import Workers
from graphreg.model.predictor import Predictor, Term
from graphreg.model.profile import Profile
from graphreg.model.reserve import Reserve
from graphreg.model.summary import PartitionSummary
from graphreg.training.candidates import Blend, Progress, Trained, Trainer
from graphreg.training.copies import copies, row_groups
from graphreg.training.drift import Drift
from graphreg.training.lineup import LEAST_ROWS_FOR_TREES, suits_network
from graphreg.training.plan import Block, Rule
from graphreg.training.profiling import make_profile
from graphreg.training.reserving import make_reserve
from graphreg.training.sample import PartitionRows
from graphreg.training.search import Search
from graphreg.training.streaming import batches_from_disk
from graphreg.training.stress import Probe
from graphreg.training.validation import recency, split_rows
from graphreg.training.verdict import Verdict

FEW_ENVIRONMENTS = 4
SMALL_LAYER, SMALL_TABLE = 64 * 256, 1_000_000  # weights, and cells


@dataclass(frozen=True)
class Outcome:
    """A partition's predictor, reserve, profile and summary, and plain training's predictor if that was asked for."""

    predictor: Predictor
    reserve: Reserve
    profile: Profile
    summary: PartitionSummary
    plain: Predictor | None


def fit_partition(rows: PartitionRows, workers: Workers, progress: Progress, keep_plain: bool) -> Outcome:
    """Search, compare with plain training, and give the chosen model every row."""
    with _threads_for(rows):
        rows.check()
        search = plain = _search(rows, workers, progress)
        if rows.plan.differs_from_plain and (rows.settings.baseline or keep_plain):
            plain = _plain_search(rows, search)
        baseline = plain if rows.settings.baseline else None
        summary = Verdict(rows, search, baseline).summary()
        predictor = theirs = _finished(rows, search.trainer, search.chosen)
        worth = {column.name: column.plain_worth or 0.0 for column in summary.columns}
        reserve = make_reserve(rows, search, baseline, predictor, worth)
        if keep_plain and plain.baseline != search.chosen:
            theirs = _finished(rows, plain.trainer, plain.baseline)
        return Outcome(predictor, reserve, make_profile(rows, reserve, worth), summary, theirs if keep_plain else None)


def _search(rows: PartitionRows, workers: Workers, progress: Progress) -> Search:
    dataset, settings, layout = rows.dataset, rows.settings, rows.layout(rows.plan)
    encoded = rows.encoded(rows.sample, layout)
    copy = copies(layout, encoded)
    # Copies are no new evidence, so they must not outweigh the learners' regularization.
    encoded = replace(encoded, weight=encoded.weight * (copy.bound / len(encoded)))
    group = row_groups(copy, None if dataset.group is None else dataset.group[rows.sample.positions])
    # A penalty has to see every environment. A network is not trained twice, so it cannot spare one of a few.
    penalized = layout.blocks and (settings.schedule or settings.method == "penalty")
    few = len(rows.environments) < FEW_ENVIRONMENTS and not dataset.ordered
    whole = not (penalized or (few and (settings.encoder or settings.model == "mlp" or suits_network(layout, encoded))))
    split = split_rows(encoded, dataset.task, group, settings.seed, dataset.ordered, whole)
    if split.kind == "none" and dataset.group is not None and len(encoded) >= LEAST_ROWS_FOR_TREES:
        raise DataError(
            f"{dataset.source.name}: nearly all rows of partition {rows.name} are in one group, so none can be held "
            "out to judge a model. Name a column with more values as the groups, or leave the option out."
        )
    weights = recency(encoded.environment, len(rows.environments)) if dataset.ordered else None
    drift = (
        workers.agree(lambda: Drift.fit(layout, encoded, rows.node_sizes, dataset.ordered))
        if rows.plan.drifts
        else None
    )
    trainer = Trainer(rows.name, layout, encoded, split, weights, settings, workers, progress, drift)
    probes = [
        Probe(block if layout.kept or not layout.joint else None, cells)
        for block, cells in zip(layout.constrained, encoded.cells, strict=True)
    ]
    return Search(trainer, probes, group)


def _plain_search(rows: PartitionRows, search: Search) -> Search:
    """Set up plain training on every feature, with the same split. Its shifts include those of the dropped columns."""
    layout, other, probes = rows.layout(rows.plan.plain), search.trainer, list(search.probes)
    dropped = tuple(column for column in rows.plan.features if column not in rows.plan.inputs)
    if dropped and not any(probe.columns is None for probe in probes):
        given_label = Rule(tuple(member.index for member in rows.members), True)
        probes.append(Probe(dropped, rows.cells(Block(dropped, (given_label,), ""))))
    encoded = replace(rows.encoded(rows.sample, layout), weight=other.rows.weight)
    return Search(
        replace(other, name=f"{rows.name}, plain", layout=layout, rows=encoded, drift=None), probes, search.group
    )


def _finished(rows: PartitionRows, trainer: Trainer, blend: Blend) -> Predictor:
    """Give each term of a blend the rows that it has not seen, as far as its learner can take them."""
    if (table := rows.larger_sample()) is None:
        terms, seen = [trained.final for trained in blend], len(rows.sample)
    else:
        larger, seen = rows.encoded(table, trainer.layout), len(table)
        del table
        terms = [trainer.refit(trained, larger) for trained in blend]
        del larger
    if len(rows.positions) > len(rows.sample):
        terms = [_streamed(rows, trained, term, seen) for trained, term in zip(blend, terms, strict=True)]
    return Predictor(terms, list(blend.values()))


def _streamed(rows: PartitionRows, trained: Trained, term: Term, seen: int) -> Term:
    """Go on over all the rows, unless the term was solved on them. Keep the result unless it is clearly worse."""
    trainer, recipe, workers = trained.trainer, trained.recipe, trained.trainer.workers
    if term.learner.calibrated and seen == len(rows.positions):
        return term
    chunks = (trainer.prepared(recipe, chunk) for chunk in rows.chunks(trainer.layout, (workers.rank, workers.size)))
    stream = batches_from_disk(chunks, len(rows.positions), trainer.rows, trainer.settings, workers, trainer.report)
    resumed, judges = trainer.resume(recipe, term, stream), trainer.held_out
    with torch.no_grad():
        before, after = (trainer.layout.task.losses(each(judges.inputs), judges.label) for each in (term, resumed))
    return term if workers.agree(lambda: clearly_below(before, after, judges.weight)) else resumed


@contextmanager
def _threads_for(rows: PartitionRows) -> Iterator[None]:
    """Keep small work to one thread: it gains nothing from more, and crawls if their cores are busy."""
    threads, settings, width = torch.get_num_threads(), rows.settings, rows.sample.cells_per_row
    small_network = (
        settings.encoder is None and max(a * b for a, b in pairwise([width, *settings.hidden])) <= SMALL_LAYER
    )
    with _thread_pools().limit(limits=1 if small_network and len(rows.sample) * width <= SMALL_TABLE else None):
        torch.set_num_threads(1 if small_network else threads)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


_thread_pools = cache(ThreadpoolController)
