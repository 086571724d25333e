"""Cross-fitted regressions on whole variables, and the weights that make two variables independent."""

from dataclasses import replace
from functools import reduce

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from graphreg.stats.arrays import Ints, shuffled_rows
from graphreg.stats.cells import centered, one_hot
from graphreg.stats.independence.variables import MAX_LEVELS, Variable
from graphreg.stats.mixed_model import RandomEffects
from graphreg.stats.rows import Rows
from graphreg.stats.solvers import ridge_solution
from graphreg.stats.splits import folds, out_of_fold
from graphreg.stats.strata import Codes, stratify
from graphreg.stats.task import Task, average
from graphreg.tuning import PROPENSITY_RIDGES, QUANTILES

MOST_CLASSES = 32  # of a column that is predicted; the rarer values share the last
MOST_CROSSED, ROWS_PER_CELL = 6, 100  # columns, whose joint strata give a regression its interactions
MOST_BENT, KNOTS = 16, (-1.0, 0.0, 1.0)  # numbers that may each bend, and where, in deviations
FITTED_ROWS = 100_000  # different ones


def classes_of(variable: Variable) -> list[Codes]:
    """Return each column of a variable as a few classes: a number by its quantiles."""
    one = Codes.single(len(variable.complete))
    found = [Codes.of(column.clamp_max(MOST_CLASSES - 1)) for column in torch.from_numpy(variable.discrete).unbind(1)]
    return found + [stratify([each], one, QUANTILES).codes for each in torch.from_numpy(variable.continuous).unbind(1)]


def strata_of(variable: Variable, most: float) -> Codes:
    """Cross the first columns of a variable into some strata."""
    codes = torch.from_numpy(variable.discrete[:, :MOST_CROSSED]).clamp_max(int(most) - 1).unbind(1)
    numbers = torch.from_numpy(variable.continuous[:, :MOST_CROSSED]).unbind(1)
    return stratify([*codes, *numbers], Codes.single(len(variable.complete)), most).codes


def independence_weights(first: Variable, second: Variable, weight: Tensor, seed: int) -> tuple[Tensor, float]:
    """Return each row's P(first) P(second) / P(first, second), and the share of one's entropy that the other leaves.

    That is P(first) / P(first | second), or the same the other way round. The side with fewer classes is predicted,
    one column after another.
    """
    predicted, given = sorted((first, second), key=_cost)
    known, alone, beside = Variable.join([], len(weight)), torch.zeros(len(weight)), torch.zeros(len(weight))
    for classes in classes_of(predicted) if not given.constant else ():
        task = Task(classes.bound)
        for losses, read in ((alone, known), (beside, Variable.join([given, known], len(weight)))):
            losses += task.losses(cross_fitted(read, classes.values, task, weight, seed), classes.values)
        known = Variable.join([known, _variable(classes)], len(weight))
    ratio = (beside - alone).exp()
    for strata in 2 * [
        strata_of(each, min(MOST_CLASSES, max(2, len(weight) / ROWS_PER_CELL))).values for each in (first, second)
    ]:
        # Raking: each side keeps its own distribution, which the folds' noise would move.
        ratio *= (torch.bincount(strata, weight) / torch.bincount(strata, weight * ratio)).float()[strata]
    return ratio, float(average(beside, weight) / average(alone, weight)) if alone.any() else 1.0


def _cost(variable: Variable) -> float:
    """Cutting a number into classes loses a little, and merging rare values may lose much."""
    return float(sum(variable.discrete.max(0, initial=0) + 1) + 2 * MOST_CLASSES * variable.continuous.shape[1])


def _variable(codes: Codes) -> Variable:
    return Variable(np.empty((len(codes.values), 0)), codes.values[:, None].numpy(), np.ones(len(codes.values), bool))


def cross_fitted(
    read: Variable, label: Tensor, task: Task, weight: Tensor, seed: int, beside: Variable | None = None
) -> Tensor:
    """Return each row's output, of shape (rows, outputs), by a ridge regression on the rows of the other folds.

    The effect of a variable `beside` is fitted too, and is left out of the output.
    """
    rows = len(label)
    output = task.constant(label, weight).expand(rows, -1).clone()
    if read.constant:
        return output
    beside = beside and _without_ids(beside, read)
    parts = [_with_interactions(each) for each in (read, beside) if each and not each.constant]
    whole, fold = Variable.join(parts, rows), folds(Codes(torch.arange(rows), rows), seed)
    lone = whole.discrete.shape[1] == 1 and not (whole.continuous.size or task.continuous)
    if len(parts) == 1 and not lone and _ids(read).any():
        # Ids would give a regression too many weights. They get random effects, after the numbers.
        start = cross_fitted(replace(read, discrete=read.discrete[:, :0]), label, task, weight, seed)
        codes = torch.from_numpy(whole.discrete.T.copy()).unbind()
        return sum(RandomEffects(codes, label, weight, task, start).cross_fitted(fold)[1], start)
    # Equal rows count as one of their summed weight, so that a log of any length costs no more than its cells.
    mixed = np.einsum("ij,j->i", whole.continuous, np.random.default_rng(0).random(whole.continuous.shape[1]))
    columns = *torch.from_numpy(whole.discrete).unbind(1), torch.from_numpy(mixed), label
    case = reduce(Codes.cross, map(Codes.of, columns)).compact()
    example = torch.zeros(case.bound, dtype=torch.int64).index_copy_(0, case.values, torch.arange(rows))
    some = shuffled_rows(case.bound, seed)[:FITTED_ROWS]
    if len(some) < case.bound:  # with rows to spare, more folds would only cost time
        fold %= 2
    design = sparse.hstack([_design(each, example[some].numpy()) for each in parts], format="csr")
    solve = _counted if lone else ridge_solution

    def cases(among: Tensor) -> tuple[sparse.csr_array, Rows]:
        mass = torch.bincount(case.values, weight * among, case.bound)[some].float()
        used = mass > 0
        return design[used.numpy()], Rows(mass[used], label[example[some]][used], mass[used], mass[used])

    def held_out_loss(ridge: float) -> float:
        (weights, bias), (matrix, judges) = solve(*cases(fold > 0), task, ridge), cases(fold == 0)
        return float(
            average(task.losses(torch.from_numpy(matrix @ weights.T.numpy()) + bias, judges.label), judges.weight)
        )

    wide = design.shape[1] * ROWS_PER_CELL > rows / 4 and len(fold.unique()) > 1
    ridge = min(PROPENSITY_RIDGES, key=held_out_loss) if wide else PROPENSITY_RIDGES[0]
    for own, others in out_of_fold(fold):
        weights, bias = solve(*cases(others), task, ridge)
        for chunk in own.nonzero()[:, 0].split(FITTED_ROWS):
            matrix = _design(parts[0], chunk.numpy())
            output[chunk] = torch.from_numpy(matrix @ weights.T[: matrix.shape[1]].numpy()) + bias
    return output


def _ids(variable: Variable) -> NDArray[np.bool_]:
    """Mark the categories of very many values."""
    return np.asarray(variable.discrete.max(0, initial=0) >= MAX_LEVELS)


def _without_ids(beside: Variable, read: Variable) -> Variable:
    """Replace each id by its rows' means of `read`, which is then compared within ids (Mundlak, 1978).

    Shrunk effects of the ids would leave part of theirs to it. They are used only where too few rows vary within ids.
    """
    if not (ids := _ids(beside)).any():
        return beside
    values = replace(read, discrete=read.discrete.clip(max=MOST_CLASSES - 1)).columns
    values, numbers = values - values.mean(0), [beside.continuous]
    for at in np.flatnonzero(ids):
        within = centered(values, beside.discrete[:, at])
        ids[at] = np.square(within).sum() > ROWS_PER_CELL
        numbers += [values - within] if ids[at] else []
    return Variable(np.hstack(numbers), beside.discrete[:, ~ids], beside.complete)


def _counted(design: sparse.csr_array, rows: Rows, task: Task, ridge: float) -> tuple[Tensor, Tensor]:
    """For one category, count its classes, after `ridge` rows of each in the usual shares."""
    counts = torch.from_numpy(
        (design.T @ (one_hot(rows.label.numpy(), task.classes) * rows.weight.numpy()[:, None])).toarray()
    )
    logits = (counts + ridge * task.classes * (counts.sum(0) + 0.5) / counts.sum()).log().float()
    return (logits.diff() if task.outputs == 1 else logits).T, torch.zeros(task.outputs)


def _with_interactions(variable: Variable) -> Variable:
    rows = len(variable.complete)
    if variable.width < 2:
        return variable
    return Variable.join([variable, _variable(strata_of(variable, max(4, rows / ROWS_PER_CELL)))], rows)


def _design(variable: Variable, rows: Ints) -> sparse.csr_array:
    numbers = variable.continuous[rows]
    bent = [np.maximum(numbers - knot, 0) for knot in KNOTS if numbers.shape[1] <= MOST_BENT]
    flags = [one_hot(column[rows], int(column.max()) + 1) for column in variable.discrete.T]
    return sparse.hstack([sparse.csr_array(np.hstack([numbers, *bent]).astype(np.float32)), *flags], format="csr")
