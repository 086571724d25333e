"""Projecting out the directions that shift, so that what is steady in the same columns can stay."""

from collections.abc import Iterator, Sequence

from graphreg.settings import Settings
from graphreg.training.candidates import Candidate, Recipe
from graphreg.training.encode import Problem
from graphreg.training.shifts import Shifts


def project(problem: Problem, shifts: Shifts, tried: Sequence[Candidate], settings: Settings) -> Iterator[Recipe]:
    """For each size of shift that may matter, take out the shifting means, and then the shifting spreads as well."""
    if settings.removes:
        for removals in shifts.projections.values():
            yield from map(Recipe, removals)
