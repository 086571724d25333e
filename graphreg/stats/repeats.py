"""Finding rows that are not independent: copies of one row, and rows that share a user or a text."""

from collections.abc import Collection, Iterable

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from graphreg.stats.arrays import seeded, shuffled_rows
from graphreg.stats.strata import FEW_VALUES, Codes
from graphreg.tuning import AGREEING, LARGEST_GROUP


def copies(cells: Tensor, coded: Collection[int], label: Tensor | None = None) -> Codes:
    """Give the copies of a row one code, and every other row its own.

    Rows are copies if they are identical, and chance does not explain that. In a table of a few flags every row has
    its like, and holding out all of those would leave the model nothing to go on. `cells` has the shape (rows, width)
    and four bytes to a cell. Its `coded` places hold categories.
    """
    rows, factors = len(cells), torch.randint(2**62, (cells.shape[1],), generator=seeded())
    pattern = Codes.of(torch.cat([(part.view(torch.int32) * factors).sum(1) >> 2 for part in cells.split(4_096)]))
    alike = torch.bincount(pattern.values)[pattern.values]
    copied = (alike > 1) if label is None else (alike > 1) & _constant_within(pattern, label)[pattern.values]
    expected = torch.full((rows,), float(rows), dtype=torch.float64)
    for place, column in enumerate(cells.unbind(1)):
        if not (copied & (expected >= 1)).any():
            break
        values = Codes.of(column)
        own = alike * (values.bound > FEW_VALUES and place not in coded)  # a measurement does not recur by chance
        expected *= (torch.bincount(values.values)[values.values] - own) / rows
    return _grouped(pattern, copied & (expected < 1))


def same_event(values: Codes, label: Tensor, environment: Tensor) -> Codes:
    """Group the rows of each text or image that is one event, logged again.

    It is if the label goes with such values, as with a review that stands under three products. It also is if one
    environment alone has it, since the next will then have others.
    """
    recurs = torch.bincount(values.values) > 1
    real, chance = (_constant_within(values, each) for each in (label, label[shuffled_rows(len(label))]))
    agree = (recurs & ~real).sum() < AGREEING * (recurs & ~chance).sum()
    return _grouped(values, ((real & agree) | confined(values, environment))[values.values])


def unseen_ids(ids: Codes, environment: Tensor, least: float, seed: int) -> Codes:
    """Group the rows of each id that a new environment would not know.

    Those are the ids that one environment alone has. Any model meets some new ids, so a share `least` of the others
    are taken too.
    """
    drawn = (torch.rand(ids.bound, generator=seeded(seed)) < least) & _rare(ids)
    return _grouped(ids, (drawn | confined(ids, environment))[ids.values])


def joined(first: Codes, second: Codes) -> Codes:
    """Give rows one code wherever a chain of either code links them."""
    if first.bound == len(first.values) or second.bound == len(second.values):
        return min(first, second, key=lambda codes: codes.bound)
    ends = first.values.numpy(), second.values.numpy() + first.bound
    links = coo_array((np.ones(len(ends[0]), dtype=bool), ends), shape=(first.bound + second.bound,) * 2)
    return Codes.of(torch.from_numpy(connected_components(links, directed=False)[1][ends[0]]).long())


def widened(groups: Codes, others: Iterable[Codes]) -> Codes:
    """Join further groupings in, the coarsest first, but none that would chain too many rows together."""
    for other in sorted(others, key=lambda codes: codes.bound):
        wider, before = joined(groups, other), int(torch.bincount(groups.values).max())
        if torch.bincount(wider.values).max() <= max(before, LARGEST_GROUP * len(wider.values)):
            groups = wider
    return groups


def confined(values: Codes, environment: Tensor) -> Tensor:
    """Mark the values that have all their rows in one of several environments, and are not common."""
    several = environment.min() < environment.max()
    return _constant_within(values, environment) & several & _rare(values)


def _rare(values: Codes) -> Tensor:
    return torch.bincount(values.values) <= LARGEST_GROUP * len(values.values)


def _constant_within(groups: Codes, values: Tensor) -> Tensor:
    """Mark the groups whose rows all have one value."""
    low, high = (
        values.new_zeros(groups.bound).scatter_reduce_(0, groups.values, values, end, include_self=False)
        for end in ("amin", "amax")
    )
    return low == high


def _grouped(values: Codes, together: Tensor) -> Codes:
    """Leave the marked rows their code, and give every other row one of its own."""
    return Codes.of(torch.where(together, values.values, values.bound + torch.arange(len(together))))
