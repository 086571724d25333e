"""Finding rows that were logged more than once."""

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from graphreg.data.encoding import Layout
from graphreg.stats import Rows, seeded
from graphreg.stats.strata import FEW_VALUES, Codes


def copies(layout: Layout, rows: Rows) -> Codes:
    """Give the copies of a row one code, and every other row its own.

    Rows are copies if they are identical, and chance does not explain that. In a table of a few flags every row has
    its like, and holding out all of those would leave the model nothing to go on.
    """
    pattern = Codes.of(_hashed(rows.inputs))
    alike = torch.bincount(pattern.values)[pattern.values]
    with_label = pattern.cross(Codes.of(rows.label)).values
    copied = (alike > 1) & (torch.bincount(with_label)[with_label] == alike)
    expected, coded = torch.full((len(rows),), float(len(rows)), dtype=torch.float64), set(layout.coded)
    for place, column in enumerate(rows.inputs.unbind(1)):
        if not (copied & (expected >= 1)).any():
            break
        values = Codes.of(column)
        own = alike * (values.bound > FEW_VALUES and place not in coded)  # a measurement does not recur by chance
        expected *= (torch.bincount(values.values)[values.values] - own) / len(rows)
    copied &= expected < 1
    return Codes.of(torch.where(copied, pattern.values, pattern.bound + torch.arange(len(rows))))


def row_groups(copy: Codes, declared: Tensor | None) -> Tensor | None:
    """Number the sets of rows that must stay together: copies, and those of one `declared` group; or return None."""
    if copy.bound == len(copy.values):
        return None if declared is None else Codes.of(declared).values
    return copy.values if declared is None else _joined(copy.values, Codes.of(declared).values)


def _hashed(inputs: Tensor) -> Tensor:
    factors = torch.randint(2**62, (inputs.shape[1],), generator=seeded())
    return torch.cat([(part.view(torch.int32) * factors).sum(1) >> 2 for part in inputs.split(4_096)])


def _joined(first: Tensor, second: Tensor) -> Tensor:
    """Give rows one code wherever a chain of either code links them."""
    ends = first.numpy(), second.numpy() + int(first.max()) + 1
    links = coo_array((np.ones(len(first), dtype=bool), ends), shape=(int(ends[1].max()) + 1,) * 2)
    return torch.from_numpy(connected_components(links, directed=False)[1][ends[0]]).long()
