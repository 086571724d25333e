"""Which rows are held out. They should differ from the training rows as the rows of real use will."""

from dataclasses import dataclass

import torch
from torch import Tensor

from graphreg.errors import counted
from graphreg.stats import Rows, Task, seeded
from graphreg.stats.strata import Codes

ENVIRONMENT_SHARE, ROW_SHARE = 0.25, 0.2
LEAST_SHARE, MOST_SHARE = 0.1, 0.6  # whole environments are held out only if they make a share between these
FAMILIAR_SHARE = 0.12  # of the other rows go with them, so that one odd environment does not decide alone
LEAST_HELD_OUT = 4
HALF_LIFE = 0.3  # an environment's weight halves with each such share of the rows that came after it


@dataclass(frozen=True)
class Split:
    """Two masks over the rows. A row may be on neither side, if its group is on the other.

    Attributes
    ----------
    kind : {"latest environments", "environments", "rows", "none"}
        With "none" there are too few rows to hold any out, and both sides are all of them.
    environments : int
        How many are held out whole.
    group : Tensor of shape (rows,), or None
        Rows with the same code are not independent.
    recency : Tensor of shape (environments,), or None
        Where they are ordered, each environment's weight for the learners that follow drift.
    """

    training: Tensor
    held_out: Tensor
    kind: str
    environments: int = 0
    group: Tensor | None = None
    recency: Tensor | None = None

    @property
    def by_environment(self) -> bool:
        return self.environments > 0

    def __str__(self) -> str:
        if self.kind == "none":
            return "nothing"
        latest = ", the latest" if self.kind == "latest environments" else ""
        whole = f"{counted(self.environments, 'whole environment')}{latest}, and a few rows of the others"
        together = "" if self.group is None else "; rows that recur stay together"
        return (whole if self.by_environment else "rows of every environment") + together


def split_rows(rows: Rows, task: Task, group: Tensor | None, seed: int, ordered: bool, whole: bool = True) -> Split:
    """Hold out whole environments, the latest if they are `ordered`; or rows, where that cannot be done.

    No `group` has rows on both sides. Without `whole`, every environment keeps rows to train on.
    """
    generator, kind = seeded(seed), task.kinds_of_row(rows.label, rows.environment)
    if whole and len(rows.environment.unique()) > 1:
        unseen = _nearest(rows.environment, ENVIRONMENT_SHARE, ordered, generator)
        familiar = _rows(kind, group, FAMILIAR_SHARE, generator) & ~unseen
        training, held_out = apart(~(unseen | familiar), unseen | familiar, group, generator)
        share = int((held_out & unseen).sum()) / int((training | held_out).sum())
        if LEAST_SHARE <= share <= MOST_SHARE and _serves(rows, task, training, held_out):
            count = len(rows.environment[held_out & unseen].unique())
            return Split(training, held_out, "latest environments" if ordered else "environments", count)
    held_out = _rows(kind, group, ROW_SHARE, generator)
    if held_out.sum() < LEAST_HELD_OUT:
        everything = torch.ones_like(held_out)
        return Split(everything, everything, "none")
    return Split(~held_out, held_out, "rows")


def recency(environment: Tensor, environments: int) -> Tensor:
    """Weigh ordered environments, the later the more, so that the rows' mean weight is 1."""
    share = torch.bincount(environment, minlength=environments) / len(environment)
    weight = 0.5 ** ((1 - share.cumsum(0) + share / 2) / HALF_LIFE)
    return weight / (weight @ share)


def apart(
    training: Tensor, held_out: Tensor, group: Tensor | None, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Give each group that has rows on both sides to one of them, at random, and leave out its other rows."""
    if group is None:
        return training, held_out
    count = int(group.max()) + 1
    trains, judges = (torch.bincount(group[side], minlength=count) > 0 for side in (training, held_out))
    goes = judges & (~trains | (torch.rand(count, generator=generator) < 0.5))
    return training & ~goes[group], held_out & goes[group]


def _nearest(codes: Tensor, aim: float, ordered: bool, generator: torch.Generator) -> Tensor:
    """Take whole codes, from the last or in a random order, while that brings their share of rows nearer to `aim`."""
    shares = (torch.bincount(codes) / len(codes)).tolist()
    order = reversed(range(len(shares))) if ordered else torch.randperm(len(shares), generator=generator).tolist()
    taken, total = [], 0.0
    for code in order:
        if total + shares[code] / 2 < aim or (ordered and total < LEAST_SHARE):
            taken.append(code)
            total += shares[code]
        elif ordered:
            break
    return torch.isin(codes, torch.tensor(taken, dtype=torch.int64))


def _serves(rows: Rows, task: Task, training: Tensor, held_out: Tensor) -> bool:
    """Tell whether training has every class that is held out, and the held-out rows more than one label."""
    judged = rows.label[held_out].unique()
    known = task.continuous or bool(torch.isin(judged, rows.label[training]).all())
    return known and len(judged) > 1 and int(held_out.sum()) >= LEAST_HELD_OUT


def _rows(kind: Tensor, group: Tensor | None, share: float, generator: torch.Generator) -> Tensor:
    """Take a share of the groups, evenly from each kind, which is that of a group's first row; never a kind's first."""
    rows = torch.arange(len(kind))
    codes = Codes(rows, len(kind)) if group is None else Codes.of(group)
    kind = kind[rows.new_zeros(codes.bound).scatter_reduce_(0, codes.values, rows, "amin", include_self=False)]
    shuffled = torch.randperm(len(kind), generator=generator)
    order = shuffled[kind[shuffled].argsort(stable=True)]
    chosen = (torch.arange(len(kind) + 1, dtype=torch.float64) * share).floor().diff() > 0
    firsts = kind[order].diff(prepend=kind.new_full((1,), -1)) != 0
    if firsts.sum() <= len(kind) / 2:  # otherwise most kinds have one group, and sparing them would leave nothing
        chosen &= ~firsts
    held_out = torch.zeros_like(chosen).index_copy_(0, order, chosen)[codes.values]
    if group is None or codes.bound < 2 or share / 2 <= held_out.float().mean() <= 2 * share:
        return held_out
    # A few groups, or very unequal ones, must be counted by their rows.
    held_out = _nearest(codes.values, share, False, generator)
    return held_out if held_out.any() or share < ROW_SHARE else codes.values == torch.bincount(codes.values).argmin()
