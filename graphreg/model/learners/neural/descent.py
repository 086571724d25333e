"""Gradient steps on the risk plus the penalties, over stratified batches."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from graphreg.data.encoding import Layout
from graphreg.errors import GraphregError
from graphreg.model.learners.learner import Job, Stream
from graphreg.model.learners.workers import Workers
from graphreg.penalties.batch import Batch
from graphreg.penalties.inputs import as_features
from graphreg.penalties.measure import Measure
from graphreg.penalties.restraint import FORCE, FREE_STEPS, recording, restraint
from graphreg.settings import Schedule
from graphreg.stats import Rows, Task, average, seeded
from graphreg.stats.strata import Codes, sent

PLAIN_BATCH, PLAIN_STEPS, PATIENCE, CHECK_EVERY = 512, 4_000, 8, 50
PENALTY_BATCH, PENALTY_STEPS = 2_048, 600
RESUMED_RATE = 0.2  # of the learning rate: the network is trained already
SMOOTHING = 0.97  # of the running average of weights that early stopping judges


def stratified_batches(
    rows: Rows, task: Task, size: int, generator: torch.Generator, even: bool
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield row indices without end, each batch with the weights that keep its risk unbiased.

    Every batch holds each class of each environment in proportion. With `even`, small environments and strata get
    more than their share, since a penalty is only as sharp as its smallest group. Classes within a cell keep their
    proportions even then: changing those would change what a marginal constraint asks.
    """
    count = len(rows)
    while size >= count:
        yield torch.arange(count), torch.ones(count)
    cell = rows.cells[0].code if len(rows.cells) == 1 else rows.environment
    kind = task.kinds_of_row(rows.label, rows.environment)
    _, group, sizes = (cell * (int(kind.max()) + 1) + kind).unique(return_inverse=True, return_counts=True)
    rate = torch.full((len(sizes),), size / count, dtype=torch.float64)
    if even:
        rate.index_copy_(0, group, torch.bincount(cell)[cell].double().rsqrt())
        rate = (rate * size / (rate * sizes).sum()).clamp_max(1)
    bounds, starts = (rate * sizes).cumsum(0), sizes.cumsum(0) - sizes
    importance = (size / count / rate).float()
    while True:
        shuffled = torch.randperm(count, generator=generator)
        order = shuffled[group[shuffled].argsort(stable=True)]
        used = torch.zeros_like(sizes)
        for _ in range(count // size):
            ends = (bounds + torch.rand((), generator=generator, dtype=torch.float64)).floor().long()
            quota = ends.diff(prepend=ends.new_zeros(1))
            drawn = torch.repeat_interleave(quota)
            place = used[drawn] + torch.arange(len(drawn)) - (ends - quota)[drawn]
            yield order[starts[drawn] + place % sizes[drawn]], importance[drawn]
            used += quota


class Parts(NamedTuple):
    """A network's output and, for each block, the last hidden layer and the code that it could be asked of."""

    output: Tensor
    hidden: list[Tensor]
    codes: list[Tensor]


class Differentiable(nn.Module):
    """What descent needs of a network, with its own learning rate and weight decay."""

    layout: Layout
    rate: ClassVar[float]
    decay: ClassVar[float]

    @abstractmethod
    def parts(self, inputs: Tensor) -> Parts:
        """Run the network on one batch."""

    def encoders(self) -> list[list[nn.Module]]:
        """List, for each block, the modules that lead to its code. A linear model has no layers to hide a shift in."""
        return [[] for _ in self.layout.blocks]

    @property
    @abstractmethod
    def bias(self) -> Tensor:
        """The last bias that is added to the output."""


class Descent:
    """Trains one network, alone or with other ranks, and leaves it on the CPU."""

    def __init__(self, network: Differentiable, job: Job) -> None:
        self.network, self.job, self.task = network.to(job.workers.device), job, network.layout.task
        self.settings, self.workers, self.schedule = job.settings, job.workers, job.schedule
        self.parameters = _trained(network)
        plain = self.settings.plain_penalty
        self.measure = Measure(self.settings.distance, standardize=not plain, plain=plain)
        self.rate = self.settings.learning_rate or network.rate
        self.optimizer = torch.optim.AdamW(self.parameters, self.rate, weight_decay=network.decay, fused=True)

    def objective(self, batch: Rows, weight: float, force: float = FORCE) -> Tensor:
        """Return this rank's term: averaged over ranks, its gradient is that of the global batch."""
        settings, workers, plain = self.settings, self.workers, self.settings.plain_penalty
        watched = bool(weight) and not plain
        with torch.autocast(workers.device.type, torch.bfloat16, enabled=settings.autocast), ExitStack() as stack:
            layers = [stack.enter_context(recording(*modules * watched)) for modules in self.network.encoders()]
            output, hidden, codes = self.network.parts(batch.inputs)
        share = workers.size / workers.total(batch.weight.sum()).clamp_min(1e-12)
        value = (batch.losses(output.to(batch.weight.dtype), self.task) * batch.weight).sum() * share
        if not weight:
            return value
        penalized = codes if settings.penalize == "output" else hidden
        for owner, cells in zip(self.network.layout.owners, batch.cells, strict=True):
            features = as_features("representation", penalized[owner])
            environment, strata = Codes(cells.environment, cells.environments), Codes(cells.stratum, cells.strata)
            # Equation 4 has no weights for rows.
            placed = Batch.coded(features, environment, strata, None if plain else cells.weight, workers.group)
            if plain:
                value = value + weight * placed.measured(self.measure, features)
            else:
                value = value + restraint(self.measure, placed, features, layers[owner], weight, force).term
        return value

    def step(self, batch: Rows, progress: float, rate: float, free: bool = False) -> None:
        """Take one step on this rank's rows, at `rate` times the learning rate. Nothing here waits for the device.

        Shorter steps can bear a harder pull. So however large the weight is, it is reached as the rate falls.
        """
        self.optimizer.param_groups[0]["lr"] = self.rate * rate
        self.network.train()
        self.optimizer.zero_grad()
        self.objective(batch, 0.0 if free else weight_at(self.schedule, progress), FORCE / max(rate, 1e-9)).backward()
        self.workers.average_gradients(self.parameters)
        torch.nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.optimizer.step()

    def fit(self, training: Rows, held_out: Rows) -> None:
        """Train from a cold start. Without a penalty or a number of epochs, the held-out loss says when to stop.

        A penalized network is never stopped early: a lower loss is just what the spurious signal buys.
        """
        # The penalty on several logits costs the square of the batch.
        penalized = PENALTY_BATCH if self.task.outputs == 1 else PENALTY_BATCH // 2
        size = self.settings.batch_size or (penalized if self.schedule else PLAIN_BATCH)
        generator, device = seeded(self.settings.seed), self.workers.device
        batches = stratified_batches(training, self.task, size, generator, even=bool(self.schedule))
        rows, epochs = training.to(device), self.settings.epochs
        stopping = None if self.schedule or epochs else _EarlyStopping(self.network, held_out.to(device))
        steps = PLAIN_STEPS if stopping else PENALTY_STEPS
        if epochs:
            steps = math.ceil(epochs * max(1, len(rows) / size))
        for step in range(steps):
            mine = slice(self.workers.rank, None, self.workers.size)
            indices, importance = (sent(part[mine], device) for part in next(batches))
            batch = rows.take(indices)
            free = step < min(FREE_STEPS, steps // 10) and not self.settings.plain_penalty
            self.step(replace(batch, weight=batch.weight * importance), step / steps, annealed(step / steps), free)
            if step % 10 == 0:
                self.job.report(step, steps)
            if stopping and stopping.should_stop(step, self.workers):
                break
        if stopping:
            self.network.load_state_dict(stopping.best)
        self.finish()

    def resume(self, stream: Stream) -> None:
        """Go on from trained weights, at the schedule's last weight."""
        for batch, done in stream():
            self.step(batch.to(self.workers.device), 1.0, RESUMED_RATE * annealed(done))
        self.finish()

    def finish(self) -> None:
        """Leave the network ready to predict."""
        self.network.cpu().eval()
        if not all(parameter.isfinite().all() for parameter in _trained(self.network)):
            raise GraphregError("training diverged. Lower the learning rate or the weight, or scale array columns.")


def weight_at(schedule: Schedule | None, progress: float) -> float:
    """Return the penalty's weight once `progress` of the training is done."""
    return next((weight for start, weight in reversed(schedule or ()) if start <= progress), 0.0)


def annealed(progress: float) -> float:
    """Return the share of the learning rate to use: a half cosine from 1 to 0."""
    return (1 + math.cos(math.pi * progress)) / 2


def _trained(network: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


class _EarlyStopping:
    """Keeps the best running average of a network's weights, by its loss on held-out rows."""

    def __init__(self, network: Differentiable, held_out: Rows) -> None:
        self.network, self.smoothed, self.held_out = network, deepcopy(network).eval(), held_out
        self.pairs = _trained(self.smoothed), _trained(network)
        self.best, self.least, self.waited = deepcopy(network.state_dict()), math.inf, 0

    @torch.no_grad()
    def should_stop(self, step: int, workers: Workers) -> bool:
        torch._foreach_lerp_(*self.pairs, max(1 - SMOOTHING, 2 / (step + 2)))  # type: ignore[arg-type]
        if (step + 1) % CHECK_EVERY:
            return False
        averaged = dict(self.smoothed.named_parameters(remove_duplicate=False))
        self.smoothed.load_state_dict(self.network.state_dict() | averaged)  # buffers and extra state are the live ones
        loss = float(workers.total(self._loss())) / workers.size  # so that every rank stops at the same step
        self.waited = 0 if loss < self.least * (1 - 1e-3) else self.waited + 1
        if loss < self.least:
            self.best, self.least = deepcopy(self.smoothed.state_dict()), loss
        return self.waited == PATIENCE

    def _loss(self) -> Tensor:
        rows = self.held_out
        return average(rows.losses(self.smoothed(rows.inputs), self.network.layout.task), rows.weight)
