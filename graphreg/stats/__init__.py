"""Statistics on arrays. Nothing here knows of a table, a graph or a model."""

from graphreg.stats.arrays import Floats, Ints, seeded, shuffled_rows, weighted_sum, whitened, whitening
from graphreg.stats.cells import Cells
from graphreg.stats.rows import Rows
from graphreg.stats.strata import FEW_VALUES, Codes, is_continuous, stratify
from graphreg.stats.task import Task, average, clearly_below
