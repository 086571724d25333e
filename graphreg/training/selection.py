"""Choosing among candidates, from their figures on held-out rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from graphreg.encoding import Rows, Task, average
from graphreg.encoding.task import clearly_below
from graphreg.training.dependence import Leak

PLAIN_GAIN = 0.1  # of a constant's loss: one outlier can swamp a standard error, so a large gain needs no test
LEAST_SKILL_KEPT = 0.5  # a candidate that keeps less of another's skill has begun to collapse
MOST_LEAK = 0.5  # a model that passes is taken to keep no more of the shifting signal than this


@dataclass(frozen=True, eq=False)
class Figures:
    """How a candidate did on the held-out rows.

    Attributes
    ----------
    losses : Tensor of shape (held-out rows,)
    leaks : tuple of Leak
        One for each constraint.
    skill : float
        How far its loss is below that of a constant.
    """

    losses: Tensor
    loss: float
    score: float
    leaks: tuple[Leak, ...]
    skill: float
    collapsed: bool
    penalized: bool

    @classmethod
    def of(
        cls, output: Tensor, constant: Tensor, leaks: tuple[Leak, ...], rows: Rows, task: Task, penalized: bool
    ) -> "Figures":
        """Score an output against that of a constant."""
        losses, base = (task.losses(each, rows.label) for each in (output, constant.expand_as(output)))
        loss, skill = (float(average(values, rows.weight)) for values in (losses, base - losses))
        collapsed = skill < PLAIN_GAIN * (loss + skill) and not clearly_below(losses, base, rows.weight, 1.0)
        return cls(losses, loss, task.score(output, rows.label, rows.weight), leaks, skill, collapsed, penalized)

    @property
    def violated(self) -> bool:
        """Whether any constraint is still violated."""
        return any(leak.violated for leak in self.leaks)

    @property
    def share(self) -> float:
        """The largest share of dependence among the constraints."""
        return max((leak.share for leak in self.leaks), default=0.0)


def select(candidates: Sequence[Figures], plain: Figures, held_out: Rows) -> Figures:
    """Take the earliest sound candidate that no later one clearly beats; failing that, the least dependent."""
    useful = [each for each in candidates if not each.collapsed]
    sound = [each for each in useful if not each.violated]
    if not sound:
        # A constant is independent of everything, so the least dependent must still be worth having.
        bar = LEAST_SKILL_KEPT * max((each.skill for each in useful), default=0.0)
        return min((each for each in useful if each.skill >= bar), key=lambda each: each.share, default=candidates[0])
    chosen = sound[0]
    for each in sound[1:]:
        leak = _unseen_leak(each, plain, held_out) if each.penalized and not chosen.penalized else 0.0
        leaky = chosen.losses + leak * (plain.losses - chosen.losses)
        if all(clearly_below(each.losses, losses, held_out.weight, 3.0) for losses in (chosen.losses, leaky)):
            chosen = each
    return chosen


def _unseen_leak(penalized: Figures, plain: Figures, held_out: Rows) -> float:
    """Return the share of plain training's gain that a penalized model could owe to the shift, and still pass.

    A penalty trades dependence for loss, so it keeps what the test is too blunt to see, which is much where the
    environments differ little. Dependence grows as the square of the signal kept, and the loss is a parabola in it.
    """
    if not plain.violated:
        return 0.0
    freedom = max(len(cells.code.unique()) - len(cells.stratum.unique()) for cells in held_out.cells)
    resolution = 2 * freedom**0.5 / len(held_out)  # about the least share that the test finds
    kept = min(MOST_LEAK, float(((penalized.share + resolution) / plain.share) ** 0.5))
    return kept * (2 - kept)
