"""Going on to all the rows, where a partition has more than the search holds in memory."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from graphreg.model.learners import Job
from graphreg.stats import Rows, seeded
from graphreg.training.encode import Problem

BUCKET_CELLS = 16_000_000
BATCH = 2_048
LEAST_STEPS = 200


def batches_in_memory(rows: Rows, job: Job) -> Iterator[tuple[Rows, float]]:
    """Yield this rank's share of each batch, for a short pass over rows that every rank holds."""
    settings, workers = job.settings, job.workers
    generator, size = seeded(settings.seed), settings.batch_size or BATCH
    steps = max(LEAST_STEPS, len(rows) // size)
    for step in range(steps):
        batch = torch.randperm(len(rows), generator=generator)[:size]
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
    empty = like.take(torch.arange(0))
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


def _dealt(count: int, hands: int, generator: torch.Generator) -> tuple[torch.Tensor, ...]:
    return torch.randperm(count, generator=generator).tensor_split(hands)


def _read(file: Path, pieces: int, empty: Rows) -> Rows:
    parts = [[tensor] for tensor in empty.tensors()]
    with file.open("a+b") as stream:  # a rank that was given no rows wrote no file
        stream.seek(0)
        for _ in range(pieces):
            for part in parts:
                part.append(torch.from_numpy(np.load(stream)))
    return empty.with_tensors([torch.cat(part) for part in parts])
