"""Training candidate models. Nothing here knows how they will be judged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch
from torch import Tensor

from graphreg.encoding import Layout, Rows
from graphreg.learners import Job, Learner, Workers
from graphreg.learners.learner import Stream
from graphreg.model.calibration import Calibration
from graphreg.model.predictor import Term
from graphreg.removal import Removal
from graphreg.settings import Schedule, Settings
from graphreg.training.drift import Drift
from graphreg.training.streaming import batches_in_memory
from graphreg.training.validation import Split

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Recipe:
    """A learner, what is removed before it, and the penalty on it."""

    learner: type[Learner]
    removal: Removal
    schedule: Schedule | None = None

    @property
    def method(self) -> str:
        """The name of the way in which it meets the constraints."""
        used = [name for name, on in (("projection", any(self.removal.removed)), ("penalty", self.schedule)) if on]
        return " and ".join(used) or "none"

    def __str__(self) -> str:
        weights = " then ".join(f"{weight:g}" for _, weight in self.schedule or ())
        return self.learner.kind + ", projected" * any(self.removal.removed) + f", weight {weights}" * bool(weights)


@dataclass(frozen=True, eq=False)
class Trainer:
    """Trains recipes on one split of a partition's rows.

    Attributes
    ----------
    recency : Tensor of shape (environments,), or None
        Each environment's weight for the learners that follow drift.
    drift : Drift or None
        The environments' intercepts, where the label drifts.
    """

    name: str
    layout: Layout
    rows: Rows
    split: Split
    recency: Tensor | None
    settings: Settings
    workers: Workers
    progress: Progress
    drift: Drift | None = None

    @cached_property
    def held_out(self) -> Rows:
        return self.rows.take(self.split.held_out)

    def train(self, recipe: Recipe) -> "Trained":
        """Train a recipe on the training side."""
        job, training = self._job(recipe), self.prepared(recipe, self.rows.take(self.split.training))
        job.report(0, 1)
        held_out = self._cleaned(recipe, self.held_out)
        learner = recipe.learner.fit(self.layout, training, held_out, job)
        # The gain needs rows that the learner has not seen. The base rate of a held-out environment is its own, though.
        gain = self._calibration(learner, held_out, None).gain
        return Trained(self, recipe, self._term(recipe, learner, training, gain))

    def refit(self, trained: "Trained", rows: Rows) -> Term:
        """Give a trained recipe `rows`, which include the held-out ones.

        A network is not trained again, since a rerun could differ. It goes on, if it has missed whole environments.
        """
        job, term, rows = self._job(trained.recipe), trained.term, self.prepared(trained.recipe, rows)
        learner, gain = term.learner.refit(rows, job), term.calibration.gain
        if learner is None and self.split.by_environment:
            learner = term.learner.resume(batches_in_memory(rows, self.settings, self.workers), job)
            if learner is not None:  # more passes make it surer, and no rows are left to say that it may be
                before, after = (torch.no_grad()(each)(rows.inputs).std(0).norm() for each in (term.learner, learner))
                gain = gain * self.workers.agree(lambda: (before / after.clamp_min(1e-12)).clamp_max(1))
        return term if learner is None else self._term(trained.recipe, learner, rows, gain)

    def resume(self, recipe: Recipe, term: Term, stream: Stream) -> Term:
        """Go on over a stream of prepared rows, if the learner can."""
        learner = term.learner.resume(stream, self._job(recipe))
        if learner is None:
            return term
        return self._term(recipe, learner, self.prepared(recipe, self.rows), None)

    def prepared(self, recipe: Recipe, rows: Rows) -> Rows:
        """Return rows as a recipe's learner trains on them."""
        rows = self._cleaned(recipe, rows)
        if self.recency is not None and recipe.learner.follows_drift:
            return replace(rows, weight=rows.weight * self.recency[rows.environment])
        return rows

    def report(self, task: str, done: int = 0, total: int = 1) -> None:
        """Tell the progress, after the partition's name."""
        self.progress(f"{self.name}: {task}", done, total)

    def _cleaned(self, recipe: Recipe, rows: Rows) -> Rows:
        rows = recipe.removal.for_training(rows)
        return self.drift.undone(rows) if self.drift else rows

    def _term(self, recipe: Recipe, learner: Learner, rows: Rows, gain: Tensor | None) -> Term:
        calibration = self._calibration(learner, rows, gain)
        if self.drift:
            calibration.offset = calibration.offset + self.drift.in_use(rows)
        return Term(recipe.removal, learner, calibration)

    def _job(self, recipe: Recipe) -> Job:
        return Job(self.settings, self.workers, recipe.schedule, partial(self.report, str(recipe)))

    def _calibration(self, learner: Learner, rows: Rows, gain: Tensor | None) -> Calibration:
        if learner.calibrated:
            return Calibration(self.layout.task.outputs)
        output = torch.no_grad()(learner)(rows.inputs)
        return self.workers.agree(lambda: Calibration.fit(output, rows, self.layout.task, gain))


@dataclass(frozen=True, eq=False)
class Trained:
    """A recipe, with the term that the training side gave it."""

    trainer: Trainer
    recipe: Recipe
    term: Term

    @cached_property
    def output(self) -> Tensor:
        """Its output on the held-out rows."""
        return self.trainer.workers.agree(lambda: torch.no_grad()(self.term)(self.trainer.held_out.inputs))

    @cached_property
    def final(self) -> Term:
        """The term that all the trainer's rows give it."""
        return self.trainer.refit(self, self.trainer.rows)


#: A weighted mean of trained recipes. The weights add up to 1.
Blend = Mapping[Trained, float]


def held_out_output(blend: Blend) -> Tensor:
    """Return a blend's output on the held-out rows."""
    return torch.stack([share * trained.output for trained, share in blend.items()]).sum(0)
