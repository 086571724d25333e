"""Step 8, select: the blend of candidates that has the least stressed loss."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from graphreg.settings import Settings
from graphreg.stats import average, weighted_sum
from graphreg.training.candidates import Blend, Candidate, Trained
from graphreg.training.encode import Problem
from graphreg.training.sample import Sample
from graphreg.training.shifts import Shifts
from graphreg.training.stressed_loss import StressTest, best_shares, reversed_loss


@dataclass(frozen=True, eq=False)
class Choice:
    """Some candidates, and each one's share in the model.

    Attributes
    ----------
    blend : Blend
        The learners of all that have a share.
    output, parts
        The model's, as for a `Candidate`.
    """

    problem: Problem
    candidates: Sequence[Candidate]
    shares: Sequence[float]
    blend: Blend
    output: Tensor
    parts: Sequence[Tensor]
    test: StressTest

    def stressed_loss(self, reach: float) -> float:
        """Return the model's loss under the worst shift within a reach."""
        return self.test(torch.tensor([share for share in self.shares if share]), reach)


def select(problem: Problem, candidates: Sequence[Candidate], reach: float) -> Choice:
    """Blend candidates for the least stressed loss. Where a recipe is required, the held-out loss alone decides."""
    required = [each for each in candidates if each.recipe.required]
    eligible = [candidates[0], *required] if required else candidates

    cutting = problem.encoder.sample.cutting
    averaged = cutting is not None and cutting.averaged
    modelled = next((each.output for each in candidates if averaged and each.recipe.offset), None)

    def test_of(some: Sequence[Candidate], on: Problem) -> StressTest:
        return StressTest.of(on, [each.output for each in some], [each.shifts for each in some], reach, modelled)

    handicaps = [_handicap(each.output, problem, modelled) for each in eligible]
    if modelled is None:  # the constant then has nothing to prove
        handicaps[0] = 0.0
    found = best_shares(test_of(eligible, problem), handicaps, 0 if required else reach, len(problem.held_out))
    chosen = {each: share for each, share in zip(eligible, found, strict=True) if share}
    blend: dict[Trained, float] = defaultdict(float)
    for candidate, share in chosen.items():
        for trained, own in candidate.blend.items():
            blend[trained] += share * own
    return Choice(
        problem,
        candidates,
        [chosen.get(each, 0.0) for each in candidates],
        dict(sorted(blend.items(), key=lambda pair: -pair[1])),
        weighted_sum((share, each.output) for each, share in chosen.items()),
        [weighted_sum((share, each.parts[at]) for each, share in chosen.items()) for at in range(len(problem.probes))],
        test_of(list(chosen), replace(problem, held_out=problem.as_logged())),
    )


def _handicap(output: Tensor, problem: Problem, modelled: Tensor | None) -> float:
    """Return what a candidate may lose beyond what the weighed rows show. `modelled` is as for `StressTest.of`."""
    rows, task = problem.held_out, problem.layout.task
    if modelled is not None:  # a few heavy rows can flatter it, so it has to beat the offset beyond their noise
        differences = task.losses(output, rows.label) - task.losses(modelled, rows.label)
        return 2 * float((differences * rows.weight).norm() / rows.weight.sum())
    # A tie that was cut may yet move, as far as reversed.
    return abs(reversed_loss(output, rows, task) - float(average(task.losses(output, rows.label), rows.weight)))


@dataclass(frozen=True)
class FitResult:
    """All that the first eight steps found. `plain` is None where plain training was not asked for."""

    sample: Sample
    settings: Settings
    shifts: Shifts
    chosen: Choice
    plain: Choice | None
