"""Which rows are held out, to judge the candidates that the others train."""

import torch
from torch import Tensor

from graphreg.encoding import Rows, Task

HELD_OUT_SHARE = 0.2
LEAST_HELD_OUT = 4


def held_out_rows(rows: Rows, task: Task, seed: int) -> Tensor:
    """Mark a fifth of each class in each environment, but never its first row; or none, if that makes too few."""
    kind = task.kinds_of_row(rows.label, rows.environment)
    shuffled = torch.randperm(len(kind), generator=torch.Generator().manual_seed(seed))
    order = shuffled[kind[shuffled].argsort(stable=True)]
    chosen = (torch.arange(len(kind) + 1, dtype=torch.float64) * HELD_OUT_SHARE).floor().diff() > 0
    chosen &= kind[order].diff(prepend=kind.new_full((1,), -1)) == 0
    return torch.zeros_like(chosen).index_copy_(0, order, chosen) & (chosen.sum() >= LEAST_HELD_OUT)
