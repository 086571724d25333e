"""Dropping the columns that shift. Trees prefer that to a mixture of columns."""

from collections.abc import Iterator, Sequence

from graphreg.model.removal import Removal
from graphreg.settings import Settings
from graphreg.training.candidates import Candidate, Recipe
from graphreg.training.encode import Problem
from graphreg.training.shifts import Shifts


def drop(problem: Problem, shifts: Shifts, tried: Sequence[Candidate], settings: Settings) -> Iterator[Recipe]:
    """For each size of shift that may matter, drop the columns that shift more. Last, drop all that are constrained."""
    if settings.removes and problem.constrained:
        layout, center = problem.layout, shifts.strictest.center
        for least in shifts.projections:
            yield Recipe(
                Removal.of_columns(layout, center, [name for name, size in shifts.sizes.items() if size > least])
            )
        yield Recipe(Removal.of_columns(layout, center, [name for block in layout.blocks for name in block]))
