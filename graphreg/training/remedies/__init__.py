"""The ways to withstand a shift. A new one is a file with a function that fits `Remedy`, and an entry in `REMEDIES`."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from graphreg.settings import Settings
from graphreg.training.candidates import Candidate, Recipe
from graphreg.training.encode import Problem
from graphreg.training.remedies.balance import balance
from graphreg.training.remedies.drop import drop
from graphreg.training.remedies.offset import offset
from graphreg.training.remedies.penalize import penalize
from graphreg.training.remedies.project import project
from graphreg.training.shifts import Shifts


class Remedy(Protocol):
    """Proposes recipes. It trains nothing, and chooses nothing."""

    def __call__(
        self, problem: Problem, shifts: Shifts, tried: Sequence[Candidate], settings: Settings
    ) -> Iterable[Recipe]:
        """Yield the recipes that are worth trying.

        `tried` starts as `train` describes. Each recipe's candidates are added to it before the next recipe is asked
        for, so a remedy can build on the others' results, and on its own.
        """


#: In the order in which they are asked.
REMEDIES: tuple[Remedy, ...] = (project, drop, balance, penalize, offset)
