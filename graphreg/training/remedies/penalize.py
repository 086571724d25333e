"""Penalizing the distance between environments, as Feder et al. do. It is slow, so it is the last resort."""

from collections.abc import Iterator, Sequence

from graphreg.model.removal import Removal
from graphreg.settings import Settings
from graphreg.training.candidates import Candidate, Recipe
from graphreg.training.encode import Problem
from graphreg.training.learner_selection import LEAST_ROWS_FOR_NETWORK
from graphreg.training.shifts import Shifts
from graphreg.tuning import HARMLESS, LAST_WEIGHT, LEAST_USE, PENALTY_WEIGHTS


def penalize(problem: Problem, shifts: Shifts, tried: Sequence[Candidate], settings: Settings) -> Iterator[Recipe]:
    """Use the weight that was given, or search for one: if asked to, or if no useful candidate withstands the reach."""
    loose = _without_loose_categories(problem, shifts, settings)
    if settings.schedule:
        if settings.penalized:
            yield Recipe(loose or Removal(problem.layout.encoding.width), schedule=settings.schedule, required=True)
    elif settings.method == "penalty":
        yield from _raising_weights(removal := loose or tried[1].recipe.removal, tried)
        constant, *others = (each.stressed_loss for each in tried)
        if min(others) > constant:  # the constant would win, and is not what was asked for
            yield Recipe(removal, schedule=((0.0, LAST_WEIGHT),), required=True)
    elif settings.method == "auto" and settings.model != "trees" and _suits_network(problem, settings):
        base, plain = (each.loss for each in tried[:2])
        useful = [each for each in tried if base - each.loss > LEAST_USE * abs(base - plain)]
        if useful and all(base - each.stressed_loss < (base - each.loss) / 2 for each in useful):
            deepest = max((each.recipe.removal for each in useful), key=lambda removal: len(removal.writes))
            yield from _raising_weights(deepest, tried)


def _without_loose_categories(problem: Problem, shifts: Shifts, settings: Settings) -> Removal | None:
    """Drop the shifting columns that have more categories than there are environments, if any.

    No penalty holds those: a model can give them effects that cancel in training's environments, and in no other.
    """
    encoding, environments = problem.layout.encoding, len(problem.encoder.sample.environments)
    shifting = (name for name, size in shifts.sizes.items() if size * (settings.reach or 1) > HARMLESS)
    loose = [name for name in shifting if len(encoding[name].known) > environments and not encoding[name].taught]
    return Removal.of_columns(problem.layout, shifts.strictest.center, loose) if loose else None


def _suits_network(problem: Problem, settings: Settings) -> bool:
    large = problem.continuous and len(problem.rows) >= LEAST_ROWS_FOR_NETWORK
    return problem.constrained and (bool(settings.encoder) or large)


def _raising_weights(removal: Removal, tried: Sequence[Candidate]) -> Iterator[Recipe]:
    """Raise the weight until no shift is left, and once more; or until the loss alone rules the model out."""
    still = 0
    for weight in PENALTY_WEIGHTS:
        best = min(each.stressed_loss for each in tried)
        yield Recipe(removal, schedule=((0.0, weight),))
        still += tried[-1].stressed_loss <= tried[-1].loss
        if still == 2 or tried[-1].loss > best:
            break
