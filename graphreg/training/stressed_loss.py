"""The criterion for candidates and their blends: a pure function of held-out outputs, and of how those shift.

The one criterion is the *stressed loss*. Each shift that a candidate's output showed between the training environments
is multiplied by the reach, and added to the held-out outputs or taken from them. The worst loss that results is the
stressed loss. At a reach of 0 it is the held-out loss, which alone would reward exactly the signal that will shift.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations
from typing import Self

import torch
from torch import Tensor

from graphreg.model.predictor import Calibration
from graphreg.stats import Rows, Task, average, shuffled_rows
from graphreg.training.candidates import OutputShift
from graphreg.training.encode import Problem
from graphreg.tuning import EXACT_TOLERANCE

TENTHS = 10  # a blend's shares are coarse, so that a sliver of a shifting model cannot creep in
FARTHEST = 4  # environments, whose shifts are tried
STRESSED_ROWS, STRESSED_OF_A_CLASS = 3_000, 200
EXACT_REACH = 1_000.0  # stands in for an infinite one


class StressTest:
    """The stressed loss of any blend of some candidates.

    Parameters
    ----------
    outputs : for each candidate, a Tensor of shape (held-out rows, outputs)
    shifts : for each candidate and each constraint, a sequence of OutputShift
    rows : Rows
        The held-out ones.
    strata : for each constraint, a Tensor of shape (held-out rows,), or None if it adds no stress
    target : Tensor of shape (held-out rows, outputs), optional
        What stands in for the label's indicators.
    """

    def __init__(
        self,
        outputs: Sequence[Tensor],
        shifts: Sequence[Sequence[Sequence[OutputShift]]],
        rows: Rows,
        strata: Sequence[Tensor | None],
        task: Task,
        exact: bool = False,
        target: Tensor | None = None,
    ) -> None:
        self._target = task.indicators(rows.label).float() if target is None else target
        self._rows, self._task, self._outputs = rows, task, torch.stack(list(outputs))
        self._some, self._weight = _stressed_rows(rows, task)
        self._moves = []
        for at, stratum in enumerate(strata):
            if stratum is None:
                continue
            probes = zip(*(each[at] for each in shifts), strict=True)
            moves = torch.cat([self._moves_of(each, stratum[self._some]) for each in probes], 1)
            if exact:
                sizes = moves.square().mean((2, 3), keepdim=True).sqrt()
                moves *= sizes > EXACT_TOLERANCE * self._outputs.std(1).mean(1).view(-1, 1, 1, 1)
            if (moves := moves[:, moves.any(3).any(2).any(0)]).numel():
                self._moves.append(moves)

    @classmethod
    def of(
        cls,
        problem: Problem,
        outputs: Sequence[Tensor],
        shifts: Sequence[Sequence[Sequence[OutputShift]]],
        reach: float,
        modelled: Tensor | None = None,
    ) -> Self:
        """Set the test up on a problem's held-out rows. `modelled` is the output of a model with an offset, if any."""
        rows, task, target = problem.held_out, problem.layout.task, None
        if modelled is not None and rows.logged is not None and rows.offset is not None:
            # Where overlap is poor the weights are too even, and would flatter a model that shares their bias. So
            # they weigh only what the offset's model leaves: the doubly robust estimate (Robins et al., 1994).
            ratio, rows = (rows.weight / rows.logged)[:, None], replace(rows, weight=rows.logged)
            as_logged = task.expected(Calibration.fit(modelled, rows, task)(modelled) + rows.offset)
            target = (task.expected(modelled) + ratio * (task.indicators(rows.label) - as_logged)).float()
        strata = [None if each.optional else each.cells.stratum[problem.split.held_out] for each in problem.probes]
        return cls(outputs, shifts, rows, strata, task, reach == math.inf, target)

    def __call__(self, shares: Tensor, reach: float) -> float:
        """Return a blend's stressed loss. What the worst shift of each constraint costs is added up."""
        output = torch.tensordot(shares, self._outputs, 1)
        loss = float(average(self._task.expected_losses(output, self._target), self._rows.weight))
        for moves in self._moves if reach else ():
            move = min(reach, EXACT_REACH) * torch.tensordot(shares, moves, 1)
            losses = self._losses(output[self._some] + torch.cat([move[:1] * 0, move, -move]))
            loss += float(losses.max() - losses[0])
        return loss

    def _moves_of(self, shifts: Sequence[OutputShift], stratum: Tensor) -> Tensor:
        """Return how the farthest environments move each output, of shape (candidates, moves, rows, outputs)."""
        share, moves = torch.bincount(stratum, minlength=shifts[0].means.shape[1]).float(), []
        for field in ("means", "spreads"):
            gaps = torch.stack([getattr(shift, field) for shift in shifts])
            sizes = gaps.square().sum(3) @ share
            farthest = (
                (sizes / sizes.amax(1, keepdim=True).clamp_min(1e-20)).amax(0).argsort(descending=True, stable=True)
            )
            moves.append(gaps[:, farthest[:FARTHEST]][:, :, stratum])
        parts = torch.stack([shift.part[self._some] for shift in shifts])
        return torch.cat([moves[0], moves[1] * parts[:, None]], 1)

    def _losses(self, outputs: Tensor) -> Tensor:
        target, weight = self._target[self._some], self._weight
        losses = self._task.expected_losses(outputs.flatten(0, 1), target.repeat(len(outputs), 1))
        return losses.view(len(outputs), -1) @ weight / weight.sum()


def _stressed_rows(rows: Rows, task: Task) -> tuple[Tensor, Tensor]:
    """Draw the rows that are stressed, with their weights. A rare class gets more than its share, and lighter ones."""
    order = shuffled_rows(len(rows))
    some = order[:STRESSED_ROWS]
    if task.continuous or len(some) == len(rows):
        return some, rows.weight[some]
    totals, label = torch.bincount(rows.label), rows.label[order]
    wanted = (totals * STRESSED_ROWS // len(rows)).clamp_min(min(STRESSED_OF_A_CLASS, STRESSED_ROWS // len(totals)))
    some = torch.cat([order[label == at][:count] for at, count in enumerate(wanted.tolist())])
    return some, rows.weight[some] * (totals / wanted).clamp_min(1)[rows.label[some]]


def reversed_loss(output: Tensor, rows: Rows, task: Task) -> float:
    """Return the loss once the tie that the rows' weights cut has moved as far again, and so is reversed."""
    losses = task.losses(output, rows.label)
    return float(
        2 * average(losses, rows.weight) - average(losses, rows.weight if rows.logged is None else rows.logged)
    )


def best_shares(test: StressTest, handicaps: Sequence[float], reach: float, rows: int) -> list[float]:
    """Return each candidate's share in the blend of least stressed loss. The first candidate is the constant.

    Each also pays its handicap. To leave the one that is best alone, a blend must gain more than fitting `rows` rows by
    chance would.
    """
    alone = [test(shares, reach) for shares in torch.eye(len(handicaps))]
    best = min(range(1, len(alone)), key=lambda at: alone[at] + handicaps[at])
    paid = torch.tensor([handicaps[best] + handicaps[0], *handicaps[1:]]).float()  # none speaks for the constant
    start = [TENTHS * (at == (0 if alone[0] + handicaps[0] <= alone[best] else best)) for at in range(len(alone))]
    return _descend(lambda shares: test(shares, reach) + float(shares @ paid), start, 4 * min(alone) / rows)


def weigh_learners(
    outputs: Sequence[Tensor], priors: Sequence[float], pull: float, rows: Rows, task: Task
) -> list[float]:
    """Return the shares of some learners that read the same inputs, by their held-out loss.

    One split is a noisy judge, so a blend also pays `pull` times its squared distance from the prior shares.
    """
    test, prior = StressTest(outputs, (), rows, (), task), torch.tensor(priors) / sum(priors)
    unit = max(test(prior, 0), 1e-12)
    start = [TENTHS] + [0] * (len(outputs) - 1)
    return _descend(lambda shares: test(shares, 0) / unit + pull * float((shares - prior).square().sum()), start)


def _descend(cost: Callable[[Tensor], float], tenths: list[int], least_gain: float = 0.0) -> list[float]:
    """Move a tenth at a time from one candidate to another, always where it gains the most."""
    best, least = torch.tensor(tenths), cost(torch.tensor(tenths) / TENTHS)
    unit = torch.eye(len(tenths), dtype=torch.int64)
    while True:
        steps = [best - unit[giver] + unit[taker] for giver, taker in permutations(range(len(best)), 2) if best[giver]]
        costs = [cost(step / TENTHS) for step in steps]
        if not min(costs, default=math.inf) < least - least_gain:
            return [count / TENTHS for count in best.tolist()]
        best, least = steps[costs.index(min(costs))], min(costs)
