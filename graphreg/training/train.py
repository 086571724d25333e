"""Step 7, train: the constant, plain training, and then what each remedy proposes."""

from collections.abc import Sequence
from dataclasses import replace

from graphreg.model.learners import Constant, Job, Linear
from graphreg.model.removal import Removal
from graphreg.training.candidates import Candidate, Recipe
from graphreg.training.encode import Problem
from graphreg.training.learner_selection import LearnerSelection
from graphreg.training.measure import ShiftMeter
from graphreg.training.remedies import REMEDIES
from graphreg.training.remedies.offset import offset
from graphreg.training.shifts import Shifts
from graphreg.tuning import HOPELESS


def train(problem: Problem, shifts: Shifts, job: Job) -> list[Candidate]:
    """Return the candidates, each trained and measured.

    The constant comes first. Plain training follows, unless the user fixed the penalty's weight and wants no baseline.
    """
    layout, settings = problem.layout, job.settings
    learners, measure = LearnerSelection(problem, job), ShiftMeter(problem, shifts, job)
    nothing = Removal(layout.encoding.width)
    nothing.mask[:] = False
    tried = [measure({learners.trained(Constant, Recipe(nothing)): 1.0})]
    if settings.baseline or not (layout.blocks and settings.schedule and settings.penalized):
        tried.append(measure(learners.blend(Recipe(Removal(layout.encoding.width)))))
    for remedy in REMEDIES if layout.blocks else [offset]:
        for recipe in remedy(problem, shifts, tried, settings):
            if _is_new(recipe, tried):
                tried[:] = [each for each in tried if each.recipe is not recipe.replaces]
                if problem.constrained or learners.named or recipe.schedule:
                    tried += _candidates(recipe, learners, measure, tried[0])
                else:
                    tried += _optional_candidates(recipe, problem, learners, measure, tried[1])
    return tried


def _is_new(recipe: Recipe, tried: Sequence[Candidate]) -> bool:
    """Tell whether a recipe differs from the constant, from plain training, and from every other removal."""
    removal = recipe.removal
    if recipe.schedule or recipe.reweigh or recipe.offset:
        return True
    known = [each.recipe.removal.removed for each in tried]
    return any(removal.removed) and bool(removal.mask.any()) and removal.removed not in known


def _candidates(
    recipe: Recipe, learners: LearnerSelection, measure: ShiftMeter, constant: Candidate
) -> list[Candidate]:
    if learners.named or recipe.schedule or recipe.reweigh:
        return [measure(learners.blend(recipe))]
    # The line goes first: it is quick, and it cannot read what a removal leaves of a shift in curves.
    line = measure({learners.trained(Linear, recipe): 1.0})
    if line.stressed_loss > HOPELESS * constant.loss:
        return [line]
    blend = measure(learners.blend(recipe))
    exposed = blend.stressed_loss > blend.loss or len(recipe.removal.writes)
    return [blend, line] if exposed and blend.blend != line.blend else [blend]


def _optional_candidates(
    recipe: Recipe, problem: Problem, learners: LearnerSelection, measure: ShiftMeter, weighed: Candidate
) -> list[Candidate]:
    """The weights are enough, so another remedy has to earn its time: only a line is trained, unless that gains."""
    cutting = problem.encoder.sample.cutting
    averaged = recipe.offset and cutting is not None and cutting.averaged
    recipe = replace(recipe, offset=problem.rows.offset is not None)
    if any(recipe.removal.removed):
        return [measure(learners.blend(recipe))] if learners.line_gains(recipe, weighed.recipe) else []
    if averaged:
        return [measure(learners.blend(recipe))]
    return [measure({learners.trained(Linear, recipe): 1.0})]
