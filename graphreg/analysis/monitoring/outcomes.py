"""Judging a model by the labels, where new rows have them."""

import numpy as np
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray

from graphreg.analysis.adaptation.reading import known_labels, present_columns
from graphreg.analysis.adaptation.unlabelled import LEAST_ROWS
from graphreg.analysis.monitoring.feed import Feed
from graphreg.analysis.monitoring.report import LABELS, Change
from graphreg.data.encoding.labels import LabelEncoding
from graphreg.data.tables import Table
from graphreg.data.tables.categories import categories
from graphreg.errors import DataError
from graphreg.model.profile import excess_loss
from graphreg.tuning import WORSE


def outcomes(feed: Feed, table: Table) -> tuple[list[Change], list[str]]:
    """Set the loss and the calibration beside training's: as a change if they are worse, and otherwise as a note."""
    model, task = feed.model, feed.model.label.task
    if not (columns := list(present_columns(table, [model.label.column]).values())):
        return [], []
    label = torch.full([len(table)], torch.nan, dtype=torch.float64)
    try:
        readable = _readable(model.label, table, columns[0])
        label[torch.from_numpy(readable.copy())] = torch.from_numpy(
            known_labels(model, table.select(columns).take(readable))
        )
    except DataError as error:  # prediction does not read the label, so this is no fault of the feed
        return [], [f"the labels were not used. {error}"]
    notes = [f"{len(table) - readable.sum():,} labels are not like training's, and were not used."] * (
        not readable.all()
    )
    if (known := ~label.isnan()).sum() < LEAST_ROWS:
        return [], notes
    output = model.serving[feed.predictor].predict(feed.mended.take(known.numpy()))
    label, summary = label[known] if task.continuous else label[known].long(), model.summary_of(feed.predictor)
    base = task.probabilities(torch.tensor([model.base_output]))
    constant = 0.5 if task.continuous else float(-torch.xlogy(base, base).sum())
    usual = summary.log_loss or (summary.rmse and (summary.rmse / model.scale) ** 2 / 2) or constant

    def reported(loss: float) -> str:
        return f"{(2 * loss) ** 0.5 * model.scale if task.continuous else loss:.3g}"

    means = model.center + model.scale * torch.stack([task.expected(output).mean(0), task.indicators(label).mean(0)])
    at = int((means[0] - means[1]).abs().argmax())
    of = "" if model.label.classes is None else f' of "{model.label.classes[at - task.outputs]}"'
    told = (
        f"on {len(label):,} labels the {'RMSE' if task.continuous else 'log-loss'} is "
        f"{reported(float(task.losses(output, label).mean()))}, against {reported(usual)} in training; the mean{of} is "
        f"{means[1, at]:.3g}, and was predicted as {means[0, at]:.3g}"
    )
    excess = excess_loss(task, output, label, usual, feed.rows * float(known.double().mean()))
    if (effect := (excess - max(feed.profile.excess_loss, 0)) / constant) <= WORSE:
        return [], [f"{told}.", *notes]
    return [Change(LABELS, "worse", told, True, "no batch of training did so badly", effect=effect)], notes


def _readable(label: LabelEncoding, table: Table, name: str) -> NDArray[np.bool_]:
    """Mark the cells that are blank or like training's, so that one stray word does not silence the others."""
    column = table.scalars(name)
    if label.classes is not None:
        return categories(table, name, verbatim=True, limit=None).among(list(map(str, label.classes)), missing=0) >= 0
    if not column.is_text:
        return np.ones(len(table), dtype=bool)
    return pc.match_substring_regex(column.cells.fill_null(""), "[0-9]|^$").to_numpy(zero_copy_only=False)
