"""Which learners are worth their time behind a recipe, and their shares in its blend."""

import math
from dataclasses import replace

import torch

from graphreg.model.learners import Constant, EncoderNetwork, Job, Learner, Linear, Network, SmallTrees, Trees
from graphreg.model.removal import Removal
from graphreg.stats import Task
from graphreg.stats.task import clearly_below
from graphreg.training.candidates import Blend, Recipe, Trained
from graphreg.training.encode import Problem
from graphreg.training.learning import train_learner
from graphreg.training.stressed_loss import weigh_learners
from graphreg.tuning import NEGLIGIBLE, PRIOR_PULL

NAMED: dict[str, tuple[type[Learner], ...]] = {"linear": (Linear,), "trees": (SmallTrees, Trees), "mlp": (Network,)}
LEAST_ROWS_FOR_TREES, LEAST_ROWS_FOR_NETWORK = 100, 400
LARGE_TABLE = 1_000_000  # cells: trees are slow here, so they are grown only if a line leaves them something
SCOUTED_ROWS = 25_000
ROWS_PER_CLASS = 25  # that trees need: each round grows one for every class
WIDE_ARRAYS = 64  # inputs: in an image or an embedding no single one means much, and trees split on single ones
FEW_JUDGES, ROWS_PER_JUDGE = 4, 25


class LearnerSelection:
    """Trains the learners behind each recipe, each once."""

    def __init__(self, problem: Problem, job: Job) -> None:
        self._problem, self._job, self._rows = problem, job, int(problem.split.training.sum())
        self._trained: dict[tuple[type[Learner], Recipe], Trained] = {}
        self.named = (EncoderNetwork,) if job.settings.encoder else NAMED.get(job.settings.model, ())

    def trained(self, learner: type[Learner], recipe: Recipe) -> Trained:
        """Train one learner, unless that was done."""
        if (learner, recipe) not in self._trained:
            self._trained[learner, recipe] = train_learner(self._problem, recipe, learner, self._job)
        return self._trained[learner, recipe]

    def blend(self, recipe: Recipe) -> Blend:
        """Train the learners that suit a recipe, and weigh them by their held-out loss."""
        if recipe.schedule:
            return {self.trained(self._to_penalize(recipe.removal), recipe): 1.0}
        members = [self.trained(learner, recipe) for learner in self._suited(recipe)]
        outputs, priors = [each.output for each in members], [each.learner.prior for each in members]
        split, rows = self._problem.split, self._problem.held_out
        judges = len(split.environments) if split.by_environment else len(rows) / ROWS_PER_JUDGE
        shares = weigh_learners(
            outputs, priors, PRIOR_PULL * min(1, FEW_JUDGES / judges), rows, self._problem.layout.task
        )
        return {member: share for member, share in zip(members, shares, strict=True) if share}

    def line_gains(self, recipe: Recipe, other: Recipe) -> bool:
        """Tell whether the linear model does clearly better behind one recipe than behind another."""
        rows, task = self._problem.held_out, self._problem.layout.task
        ours, theirs = (task.losses(self.trained(Linear, each).output, rows.label) for each in (recipe, other))
        return clearly_below(ours, theirs, rows.weight, 1.0)

    def _to_penalize(self, removal: Removal) -> type[Learner]:
        """Choose the network only if, without the penalty, it clearly beats the linear model."""
        if self.named:
            return self.named[0]
        free = next(
            (each for _, each in self._trained if each.removal is removal and not each.schedule), Recipe(removal)
        )
        return Network if self._rows >= LEAST_ROWS_FOR_NETWORK and self._beats(Network, Linear, free) else Linear

    def _suited(self, recipe: Recipe) -> list[type[Learner]]:
        problem, layout = self._problem, self._problem.layout
        if problem.rows.label[problem.split.training].unique().numel() < 2:
            return [Linear]
        if self.named:
            return list(self.named)
        if self._rows < max(LEAST_ROWS_FOR_TREES, ROWS_PER_CLASS * layout.task.classes):
            return [Linear]
        encodings = [each for _, each in layout.encoding.items()]
        if all(each.kind == "text" for each in encodings) or [each.kind for each in encodings] == ["id"]:
            return [Linear]  # the label has taught these all that it can, and trees would only cut that into steps
        wide = layout.array_width > WIDE_ARRAYS
        network: list[type[Learner]] = [Network] if self._rows >= LEAST_ROWS_FOR_NETWORK else []
        # How far to trust an id's effect depends on its count, which no line can learn.
        large = problem.rows.inputs.numel() > LARGE_TABLE and not any(
            each.identifies for _, each in layout.encoding.items()
        )
        if (wide and problem.continuous) or (large and not self._line_leaves_curves(recipe)):
            # Trees can miss a curve that runs across many inputs, so a line that finds nothing is not the last word.
            return [Linear, *network * (wide or (problem.continuous and not self._beats(Linear, Constant, recipe)))]
        # Where the trees find no more than a line does, there is no curve for a network to find either.
        curved = problem.continuous and any(self._beats(each, Linear, recipe) for each in NAMED["trees"])
        return [Linear, *NAMED["trees"], *network * (wide or curved)]

    def _line_leaves_curves(self, recipe: Recipe) -> bool:
        """Tell whether small trees find anything in the linear model's residuals. If not, they soon stop."""
        problem, line = self._problem, torch.no_grad()(self.trained(Linear, recipe).term)
        task, sides = problem.layout.task, []
        commonest = task.indicators(problem.rows.label).sum(0).argmax()
        for side in (problem.split.training, problem.split.held_out):
            rows = problem.rows.take(side.nonzero()[:: math.ceil(int(side.sum()) / SCOUTED_ROWS), 0])
            errors = (task.indicators(rows.label) - task.expected(line(rows.inputs)))[:, commonest]
            sides.append(replace(rows, inputs=recipe.removal(rows.inputs), label=errors.float()))
        training, held_out = sides
        found = SmallTrees.fit(replace(problem.layout, task=Task(0)), training, held_out, self._job)(held_out.inputs)
        return bool((held_out.label - found[:, 0]).var() < (1 - NEGLIGIBLE) * held_out.label.var())

    def _beats(self, learner: type[Learner], other: type[Learner], recipe: Recipe) -> bool:
        rows, task = self._problem.held_out, self._problem.layout.task
        ours, theirs = (task.losses(self.trained(each, recipe).output, rows.label) for each in (learner, other))
        return clearly_below(ours, theirs, rows.weight)
