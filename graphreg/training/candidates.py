"""Training candidate models. Nothing here knows how they will be judged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from graphreg.encoding import Layout, Rows
from graphreg.learners import LEARNERS, Job, Learner, Workers
from graphreg.model.calibration import Calibration
from graphreg.model.predictor import Predictor
from graphreg.removal import Removal
from graphreg.settings import Schedule, Settings

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Recipe:
    """One way to meet the constraints: a kind of learner, what is removed before it, and the penalty on it."""

    kind: str
    removal: Removal
    schedule: Schedule | None = None

    @property
    def method(self) -> str:
        """The name of the way."""
        used = [name for name, on in (("projection", any(self.removal.removed)), ("penalty", self.schedule)) if on]
        return " and ".join(used) or "none"

    def cleaned(self, rows: Rows) -> Rows:
        """Return rows as the learner reads them."""
        return replace(rows, inputs=self.removal(rows.inputs))

    def __str__(self) -> str:
        weights = " then ".join(f"{weight:g}" for _, weight in self.schedule or ())
        return self.kind + ", projected" * any(self.removal.removed) + f", weight {weights}" * bool(weights)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A recipe, trained."""

    recipe: Recipe
    learner: Learner
    calibration: Calibration

    @torch.no_grad()
    def output(self, rows: Rows) -> Tensor:
        """Return the calibrated output."""
        return self.calibration(self.learner(self.recipe.removal(rows.inputs)))

    @torch.no_grad()
    def codes(self, rows: Rows) -> list[Tensor]:
        """Return what each constraint is asked of."""
        return self.learner.codes(self.recipe.removal(rows.inputs))

    def predictor(self) -> Predictor:
        """Return the module to keep."""
        return Predictor(self.recipe.removal, self.learner, self.calibration)

    def calibrated(self, rows: Rows, workers: Workers) -> Self:
        """Calibrate on `rows`, if the learner needs that."""
        raw = replace(self, calibration=Calibration(self.learner.layout.task.outputs))
        if self.learner.calibrated:
            return raw
        task = self.learner.layout.task
        return replace(self, calibration=workers.agree(lambda: Calibration.fit(raw.output(rows), rows, task)))


@dataclass(frozen=True)
class Trainer:
    """Trains recipes on one split of a partition's rows."""

    name: str
    layout: Layout
    training: Rows
    held_out: Rows
    settings: Settings
    workers: Workers
    progress: Progress

    def job(self, recipe: Recipe) -> Job:
        """Say how a recipe's learner is to be trained."""
        task = f"{self.name}: {recipe}"
        return Job(self.settings, self.workers, recipe.schedule, lambda done, total: self.progress(task, done, total))

    def train(self, recipe: Recipe) -> Candidate:
        """Train a recipe on the training rows."""
        job = self.job(recipe)
        job.report(0, 1)
        sides = map(recipe.cleaned, (self.training, self.held_out))
        learner = LEARNERS[recipe.kind].fit(self.layout, next(sides), next(sides), job)
        return Candidate(recipe, learner, Calibration(self.layout.task.outputs)).calibrated(self.held_out, self.workers)
