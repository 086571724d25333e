"""What is tried for a partition, and what is known of it once it is trained."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from graphreg.model.learners import Learner
from graphreg.model.predictor import Term
from graphreg.model.removal import Removal
from graphreg.settings import Schedule
from graphreg.stats import Rows


@dataclass(frozen=True, eq=False)
class Recipe:
    """What is done to the rows before any learner sees them, and the penalty on that learner.

    Attributes
    ----------
    removal : Removal
        The one part that a saved model keeps.
    reweigh : callable, optional
        Gives training rows, whose inputs are whole, their weights.
    schedule : Schedule, optional
        The penalty's weights.
    offset : bool
        Whether the nuisances' offset stands in for the weights that cut them.
    replaces : Recipe, optional
        An earlier one that is to be no candidate any more.
    required : bool
        Whether the user asked for just this. Then only the constant may be chosen in its place.
    """

    removal: Removal
    reweigh: Callable[[Rows], Rows] | None = None
    schedule: Schedule | None = None
    offset: bool = False
    replaces: "Recipe | None" = None
    required: bool = False

    @property
    def method(self) -> str:
        """The name of the way in which it meets the constraints."""
        parts = {"projection": any(self.removal.removed), "weights": self.reweigh, "penalty": self.schedule}
        parts = {"offset": self.offset} | parts
        used = [name for name, part in parts.items() if part]
        return " and ".join(used) or "none"

    @property
    def weights(self) -> str:
        """The penalty's weights, in words."""
        return " then ".join(f"{weight:g}" for _, weight in self.schedule or ())


@dataclass(frozen=True, eq=False)
class Trained:
    """One learner behind a recipe.

    Attributes
    ----------
    term : Term
        What the training side of the split gave.
    output : Tensor of shape (held-out rows, outputs)
    refitted : Term or None
        What the whole sample gave, if it had to be known to measure the shifts.
    """

    recipe: Recipe
    learner: type[Learner]
    term: Term
    output: Tensor
    refitted: Term | None = None


#: A weighted mean of learners, the largest share first. The weights add up to 1.
Blend = Mapping[Trained, float]


class OutputShift(NamedTuple):
    """What a probe found.

    Attributes
    ----------
    part : Tensor of shape (held-out rows, outputs)
        The columns' part in the output, less its mean in the stratum.
    means, spreads : Tensor of shape (environments, strata, outputs)
        How far that part's mean lies from the other environments', and by what share its spread exceeds theirs.
    """

    part: Tensor
    means: Tensor
    spreads: Tensor


@dataclass(frozen=True, eq=False)
class Candidate:
    """A blend of learners behind one recipe, with all that it is judged by.

    Attributes
    ----------
    output : Tensor of shape (held-out rows, outputs)
    parts : for each constraint, a Tensor of shape (rows, outputs)
        The part of the output that is owed to its columns, on the whole sample.
    shifts : for each constraint, a sequence of OutputShift
        Of its columns together, and then of some alone.
    loss, stressed_loss : float
        On the held-out rows: as they are, and under the worst shift within the reach.
    """

    recipe: Recipe
    blend: Blend
    output: Tensor
    parts: Sequence[Tensor]
    shifts: Sequence[Sequence[OutputShift]]
    loss: float
    stressed_loss: float
