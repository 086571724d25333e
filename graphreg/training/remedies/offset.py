"""An offset for the nuisances, which is averaged out afterwards.

Weights need every value of a nuisance to occur with every cause of it, such as each item in each slot. An offset takes
its effect on the output to be the same in all rows, and then needs no such overlap.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from graphreg.settings import Settings
from graphreg.training.candidates import Candidate, Recipe
from graphreg.training.encode import Problem
from graphreg.training.shifts import Shifts


def offset(problem: Problem, shifts: Shifts, tried: Sequence[Candidate], settings: Settings) -> Iterator[Recipe]:
    """Where the graph allows an offset, try it in place of the weights, behind the recipe that did best with those."""
    if problem.rows.offset is not None and (weighed := [each for each in tried[1:] if not each.recipe.offset]):
        required = [each for each in weighed if each.recipe.required]
        yield replace(min(required or weighed, key=lambda each: each.stressed_loss).recipe, offset=True, replaces=None)
