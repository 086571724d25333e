"""Training one learner behind one recipe, and going on to all the rows. Nothing here knows how it will be judged."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from graphreg.model.learners import Job, Learner
from graphreg.model.predictor import Calibration, ColdStart, Term
from graphreg.stats import Rows, seeded, shuffled_rows
from graphreg.stats.task import clearly_below
from graphreg.training.candidates import Recipe, Trained
from graphreg.training.drift import less_offset
from graphreg.training.encode import Problem

BUCKET_CELLS = 16_000_000
BATCH = 2_048
LEAST_STEPS = 200
AVERAGED = 256  # rows, each under as many offsets


def train_learner(problem: Problem, recipe: Recipe, kind: type[Learner], job: Job) -> Trained:
    """Train on the training side of the split."""
    job = _job(problem, recipe, kind, job)
    job.report()
    training = prepared(problem, recipe, kind, problem.rows.take(problem.split.training))
    held_out = _cleaned(problem, recipe, kind, problem.as_logged())
    learner = kind.fit(problem.layout, training, held_out, job)
    # The gain needs rows that the learner has not seen. The base rate of a held-out environment is its own, though.
    term = _term(problem, recipe, learner, training, _calibration(learner, held_out, None).gain)
    with torch.no_grad():
        base = problem.layout.task.constant(training.label, training.weight) + (
            problem.drift.in_use(training) if problem.drift else 0
        )
        term.cold_start = ColdStart.fit(
            term(problem.held_out.inputs), problem.held_out, problem.layout, recipe.removal.mask, base
        )
        return Trained(recipe, kind, term, term(problem.held_out.inputs))


def refit(problem: Problem, trained: Trained, rows: Rows, job: Job) -> Term:
    """Give a trained learner `rows`, which include the held-out ones.

    A network is not trained again, since a rerun could differ. It goes on, if it missed whole environments, or ids.
    """
    recipe, term, job = trained.recipe, trained.term, _job(problem, trained.recipe, trained.learner, job)
    rows = prepared(problem, recipe, trained.learner, rows)
    learner, gain = term.learner.refit(rows, job), term.calibration.gain
    embeds_ids = any(each.identifies and each.levels for _, each in problem.layout.encoding.items())
    if learner is None and (problem.split.by_environment or embeds_ids):
        learner = term.learner.resume(partial(batches_in_memory, rows, job), job)
        if learner is not None:  # more passes make it surer, and no rows are left to say that it may be
            before, after = (torch.no_grad()(each)(rows.inputs).std(0).norm() for each in (term.learner, learner))
            gain = gain * (before / after.clamp_min(1e-12)).clamp_max(1)
    return term if learner is None else _term(problem, recipe, learner, rows, gain, term.cold_start)


def stream(problem: Problem, trained: Trained, term: Term, job: Job) -> Term:
    """Go on from `term` over all of a partition's rows, if its learner can, and unless that is clearly worse."""
    recipe, kind, job = trained.recipe, trained.learner, _job(problem, trained.recipe, trained.learner, job)
    prepare = partial(prepared, problem, recipe, kind)
    learner = term.learner.resume(partial(batches_from_disk, problem, prepare, job), job)
    if learner is None:
        return term
    resumed, judges = _term(problem, recipe, learner, prepare(problem.rows), None, term.cold_start), problem.held_out
    with torch.no_grad():
        before, after = (problem.layout.task.losses(each(judges.inputs), judges.label) for each in (term, resumed))
    return term if clearly_below(before, after, judges.weight) else resumed


def prepared(problem: Problem, recipe: Recipe, kind: type[Learner], rows: Rows) -> Rows:
    """Return rows as a learner behind a recipe trains on them."""
    rows, recency = _cleaned(problem, recipe, kind, rows), problem.split.recency
    if recency is not None and kind.follows_drift:
        return replace(rows, weight=rows.weight * recency[rows.environment])
    return rows


def _cleaned(problem: Problem, recipe: Recipe, kind: type[Learner], rows: Rows) -> Rows:
    if recipe.offset and (offset := rows.offset) is not None and rows.logged is not None:
        rows, task = replace(rows, weight=rows.logged), problem.layout.task
        if not kind.takes_offset:
            rows = less_offset(rows, offset, task.constant(problem.rows.label, problem.rows.weight), task)
    rows = rows if recipe.offset and kind.takes_offset else replace(rows, offset=None)
    rows = recipe.reweigh(rows) if recipe.reweigh else rows
    rows = replace(rows, inputs=recipe.removal(rows.inputs))
    return problem.drift.undone(rows) if problem.drift else rows


def _term(
    problem: Problem,
    recipe: Recipe,
    learner: Learner,
    rows: Rows,
    gain: Tensor | None,
    cold_start: ColdStart | None = None,
) -> Term:
    calibration = _calibration(learner, rows, gain)
    if problem.drift:
        calibration.offset = calibration.offset + problem.drift.in_use(rows)
    cutting = problem.encoder.sample.cutting
    if recipe.offset and cutting and cutting.averaged and (offsets := problem.rows.offset) is not None:
        output = torch.no_grad()(learner)(rows.inputs[shuffled_rows(len(rows))[:AVERAGED]])
        order, logged = offsets[:, 0].argsort(), problem.rows.logged
        assert logged is not None
        mass = logged[order].double().cumsum(0)
        quantiles = order[torch.searchsorted(mass, (torch.arange(AVERAGED) + 0.5) * mass[-1] / AVERAGED)]
        calibration.average_over(output, offsets[quantiles], learner.layout.task)
    return Term(recipe.removal, learner, calibration, cold_start)


def _calibration(learner: Learner, rows: Rows, gain: Tensor | None) -> Calibration:
    task = learner.layout.task
    if learner.calibrated:
        return Calibration(task.outputs)
    return Calibration.fit(torch.no_grad()(learner)(rows.inputs), rows, task, gain)


def _job(problem: Problem, recipe: Recipe, kind: type[Learner], job: Job) -> Job:
    words = [kind.kind]
    if any(recipe.removal.removed):
        words.append("projected")
    if recipe.schedule:
        words.append(f"weight {recipe.weights}")
    return replace(job, schedule=recipe.schedule, task=f"{problem.name}: {', '.join(words)}")


def batches_in_memory(rows: Rows, job: Job) -> Iterator[tuple[Rows, float]]:
    """Yield this rank's share of each batch, for a short pass over rows that every rank holds."""
    settings, workers = job.settings, job.workers
    generator, size = seeded(settings.seed), settings.batch_size or BATCH
    hands = max(1, len(rows) // size)
    steps, epochs = max(LEAST_STEPS, hands), (_dealt(len(rows), hands, generator) for _ in count())
    for step, batch in enumerate(islice(chain.from_iterable(epochs), steps)):
        yield rows.take(batch[workers.rank :: workers.size]), step / steps


def batches_from_disk(problem: Problem, prepare: Callable[[Rows], Rows], job: Job) -> Iterator[tuple[Rows, float]]:
    """Yield this rank's share of each batch of all the rows of a partition, each made ready by `prepare`.

    Files are usually sorted, often by environment, and a batch must mix environments. So each row is first dealt
    at random to one of several scratch files, each small enough to shuffle in memory.
    """
    settings, workers, like, rows = job.settings, job.workers, problem.rows, len(problem.encoder.sample.positions)
    generator = seeded(settings.seed + workers.rank)
    buckets = math.ceil(rows * like.inputs.shape[1] / BUCKET_CELLS)
    steps = math.ceil(rows / buckets / (settings.batch_size or BATCH))
    visits = buckets * math.ceil(settings.epochs or 1)
    empty = prepare(like.take(torch.arange(1))).take(torch.arange(0))
    empty = replace(empty, cells=tuple(replace(cells, covariates=torch.zeros(0, 0)) for cells in empty.cells))
    with TemporaryDirectory(prefix="graphreg-") as folder:
        files = [Path(folder, str(bucket)) for bucket in range(buckets)]
        dealt = pieces = 0
        for chunk in map(prepare, problem.encoder.chunks((workers.rank, workers.size))):
            for file, chosen in zip(files, _dealt(len(chunk), buckets, generator), strict=True):
                with file.open("ab") as stream:
                    for tensor in chunk.take(chosen).tensors():
                        np.save(stream, tensor.numpy())
            dealt, pieces = dealt + len(chunk), pieces + 1
            replace(job, task=f"{problem.name}: shuffling all rows").report(dealt * workers.size, rows)
        for visit in range(visits):
            bucket = _read(files[visit % buckets], pieces, empty)
            for step, batch in enumerate(_dealt(len(bucket), steps, generator)):
                yield bucket.take(batch), (visit * steps + step) / (visits * steps)
            replace(job, task=f"{problem.name}: training on all rows").report(visit + 1, visits)


def _dealt(rows: int, hands: int, generator: torch.Generator) -> tuple[torch.Tensor, ...]:
    return torch.randperm(rows, generator=generator).tensor_split(hands)


def _read(file: Path, pieces: int, empty: Rows) -> Rows:
    parts = [[tensor] for tensor in empty.tensors()]
    with file.open("a+b") as stream:  # a rank that was given no rows wrote no file
        stream.seek(0)
        for _ in range(pieces):
            for part in parts:
                part.append(torch.from_numpy(np.load(stream)))
    return empty.with_tensors([torch.cat(part) for part in parts])
