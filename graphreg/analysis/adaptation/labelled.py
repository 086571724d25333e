"""Correcting an adjustment by some labelled rows, no further than they can vouch for."""

from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.encoding.kinds.base import ColumnEncoding
from graphreg.data.encoding.kinds.ids import Id, read_ids
from graphreg.data.tables import Table, find_column
from graphreg.model.adaptation_state import Adjustment, Views
from graphreg.stats import Task, shuffled_rows
from graphreg.stats.arrays import whitening
from graphreg.stats.mixed_model import RandomEffects
from graphreg.stats.solvers import fit_head
from graphreg.stats.splits import FOLDS, out_of_fold
from graphreg.stats.task import clearly_below
from graphreg.tuning import SIMPLER_BY

LEAST_ROWS, MOST_ROWS = 10, 10_000


class Freedom(NamedTuple):
    """What a correction may change beside the base rate, and the deviation of its prior on each coefficient."""

    outputs: bool
    features: bool
    deviation: float = 1.0


BASE_RATE = Freedom(False, False)
FREEDOMS = (BASE_RATE, Freedom(True, False), Freedom(True, True, 0.3), Freedom(True, True, 2.0))


def corrected(
    task: Task, starts: list[Adjustment], views: Views, label: Tensor, usable: Tensor
) -> tuple[Adjustment, Adjustment, Freedom | None]:
    """Return the best correction of one of `starts`, that start, and what was free; None if it is best left alone.

    The first start is preferred. `usable` marks the features that the rows have.
    """
    order = shuffled_rows(len(label))[:MOST_ROWS]
    views, label = views.take(order), label[order]
    chosen: tuple[Adjustment, Freedom | None] = starts[0], None
    least, fold = task.losses(starts[0](views), label), torch.arange(len(label)) % FOLDS  # the rows are shuffled
    for freedom in (None, *FREEDOMS) if len(label) >= LEAST_ROWS else ():
        for start in starts:
            output = start(views)
            for own, rest in out_of_fold(fold) if freedom else ():
                output[own] = _fitted(task, start, views.take(rest), label[rest], usable, freedom)(views.take(own))
            if clearly_below(losses := task.losses(output, label), least, torch.ones_like(least), SIMPLER_BY):
                chosen, least = (start, freedom), losses
    start, freedom = chosen
    return _fitted(task, start, views, label, usable, freedom), start, freedom


def id_offsets(
    task: Task, output: Tensor, label: Tensor, encoding: FeatureEncoding, table: Table
) -> dict[str, ColumnEncoding]:
    """Fit random effects of the ids to what an output leaves of the labels, and return the ids' encodings with them.

    There are none unless cross-validation shows a clear gain.
    """
    owns = {name: each for name, each in encoding.items() if isinstance(each, Id)}
    table = table.following(encoding.conventions)
    if not owns or len(label) < LEAST_ROWS:
        return {}
    ids = [read_ids(table, find_column(table, name, "an id")) for name in owns]
    weight, fold = torch.ones(len(label)), shuffled_rows(len(label)) % FOLDS
    model = RandomEffects([torch.from_numpy(codes) for _, codes in ids], label, weight, task, output)
    effects, crossed = model.cross_fitted(fold)
    if not clearly_below(task.losses(output + sum(crossed), label), task.losses(output, label), weight, SIMPLER_BY):
        return {}
    return {
        name: owns[name].with_offsets(values, own.numpy())
        for name, (values, _), own in zip(owns, ids, effects, strict=True)
    }


def _fitted(
    task: Task, start: Adjustment, views: Views, label: Tensor, usable: Tensor, freedom: Freedom | None
) -> Adjustment:
    if freedom is None:
        return start
    output, fitted = start(views), deepcopy(start)
    # Two gains: of the start's own output, and of what plain training adds to the invariant model.
    outputs = torch.stack([output, views.plain - views.invariant])[: 2 * freedom.outputs]
    features = views.features * (usable & freedom.features)
    white = whitening(features - (center := features.mean(0)))
    ridge = 1 / (len(label) * freedom.deviation**2)
    gains, weights, offset = fit_head(task, output, outputs, (features - center) @ white, task.indicators(label), ridge)
    own, plain = gains if freedom.outputs else (0, 0)
    fitted.mix = (1 + own) * start.mix + plain * torch.tensor([-1, 0, 1])
    fitted.weights = (1 + own) * start.weights + white @ weights
    fitted.offset = (1 + own) * start.offset + offset - center @ white @ weights
    return fitted
