"""Whether the model still suits a feed: by what adapting would gain, and by the labels, where the rows have them."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray

from graphreg.analysis.adaptation.reading import known_labels, present_columns
from graphreg.analysis.adaptation.unlabelled import LEAST_ROWS, Identifiability, Unlabelled
from graphreg.analysis.monitoring.feed import Feed, cost
from graphreg.analysis.monitoring.report import BASE_RATE, LABELS, Change, Findings
from graphreg.data.encoding.labels import LabelEncoding
from graphreg.data.tables import Table
from graphreg.data.tables.categories import categories
from graphreg.errors import DataError
from graphreg.model.adaptation_state import Adjustment
from graphreg.model.model import Model
from graphreg.model.profile import Profile, Situation, excess_loss, recentred
from graphreg.stats import Floats
from graphreg.tuning import WORSE, WORTH_ADAPTING, standard_errors

# A correlation, or a mean in deviations, has changed if it leaves its known range by a trifle and some standard errors.
TRIFLE = 0.02
FLATTERED = 0.25  # of a correlation in training, which was measured on the rows that the model learned from


@torch.no_grad()
def advise(feed: Feed) -> Findings:
    """Find what adapting responds to. It matters only if the situation has changed, and adapting would then gain."""
    model, new = feed.model, Unlabelled(feed.model, feed.predictor, feed.mended)
    views, finding, current = new.views, new.finding(), model.adjustments.get(feed.predictor)
    gain = cost(model, finding.adjustment(views), views.invariant if current is None else current(views))
    helps, changes = gain > WORTH_ADAPTING, []
    for name, told, used in _differences(model, new, feed.profile, current):
        fate, reason = finding.fates.get(name, ("relearned", ""))
        if helps and (used or fate != "left"):
            why = "the model was adapted to other rows, and is wrong for these" if used else "adapting can use that"
            changes.append(Change(name, "adaptable", told, True, why, effect=gain))
        else:
            why = f"adapting would leave it: {reason}" if fate == "left" else "adapting would gain little"
            changes.append(Change(name, "withstood", told, False, why))
    if helps and not any(change.matters for change in changes):
        note = f"no change calls for it, but adapting to these rows may gain {gain:.0%} of a constant's loss."
        return changes, [note]
    return changes, []


def _differences(
    model: Model, new: Unlabelled, profile: Profile, current: Adjustment | None
) -> Iterator[tuple[str, str, bool]]:
    """Yield what is unlike every known situation: its name, how, and whether an adapted model relies on it."""
    if not (known := [profile.adapted_to] if profile.adapted_to else profile.situations):
        return
    rows = np.array([each.rows for each in known])
    task, views, pieces = model.label.task, new.views, new.state.pieces
    now = Situation.of(new.state, views, new.independent)
    was = "in training" if profile.adapted_to is None else "when it was adapted"

    def outside(field: str, unit: Floats, slack: float = 0.0) -> tuple[Floats, Floats, Floats]:
        """Return by how much each figure lies outside the known range, its value, and the nearest known one."""
        before, variance = _settled(np.array([getattr(each, field) for each in known]) / unit, rows)
        value, trifle = np.array(getattr(now, field)) / unit, TRIFLE + slack * np.abs(before)
        errors = standard_errors(2 * max(4, value.size))
        margin = trifle + errors * np.sqrt(variance + 1 / now.rows)
        excess = np.maximum(value - (before + margin).max(0), (before - margin).min(0) - value)
        if field == "ties":  # those to a rare label are so small that the margin would swallow a change of sign
            sign = np.sign(before).sum(0) / len(before)
            excess = np.maximum(excess, -np.trunc(sign) * value - errors / now.rows**0.5)
        return excess, value * unit, value.clip(before.min(0), before.max(0)) * unit

    excess, value, nearest = outside("rates", task.expected(views.anchor).std(0, correction=0).numpy() + 1e-3)
    responds = new.identifiability.carries == "likelihood" and (new.base_rate.status == "moved" or current)
    if responds and excess.max() > 0:
        at = excess.argmax()
        after, before = (model.center + model.scale * each[at] for each in (value, nearest))
        yield BASE_RATE, f"the trusted inputs predict a mean of {after:.3g}, against {before:.3g} {was}", bool(current)
    excess, value, nearest = outside("ties", np.ones(1), FLATTERED)
    shifted = outside("levels", views.features.std(0, correction=0).numpy() + 1e-3)[0]
    for piece, span in zip(pieces.pieces, pieces.spans, strict=True):
        if not new.unusable.keys().isdisjoint(piece.columns):
            continue
        used = current is not None and bool(current.mix[2] or current.weights[span].any())
        if excess[span].max() > 0:
            after, before = (each[span].flat[excess[span].argmax()] for each in (value, nearest))
            told = f"its correlation with the trusted inputs is {after:.2f}, against {before:.2f} {was}"
            yield piece.name, told, used
        elif used and shifted[span].max() > 0:
            yield piece.name, "its mean has moved since the model was adapted", used


def _settled(figures: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """Pull each environment's figures to the mean by their noise, so that a small one does not stretch the range.

    Return them with their variances. One row's figure has a variance of about 1.
    """
    center, noise = np.average(figures, 0, rows), 1 / rows.reshape(-1, *[1] * (figures.ndim - 1))
    between = np.maximum(np.average((figures - center) ** 2, 0, rows), noise.min())
    kept = between / (between + noise)
    return center + kept * (figures - center), kept * noise


def outcomes(feed: Feed, table: Table) -> Findings:
    """Set the loss and the calibration beside training's: as a change if they are worse, and otherwise as a note."""
    model, task = feed.model, feed.model.label.task
    if not (columns := list(present_columns(table, [model.label.column]).values())):
        return [], []
    cells = np.full(len(table), np.nan)
    try:
        readable = _readable(model.label, table, columns[0])
        cells[readable] = known_labels(model, table.select(columns).take(readable))
    except DataError as error:  # prediction does not read the label, so this is no fault of the feed
        return [], [f"the labels were not used. {error}"]
    known, unread = ~np.isnan(cells), (~readable).sum()
    notes = [f"{unread:,} labels are not like training's, and were not used."] if unread else []
    if known.sum() < LEAST_ROWS:
        return [], notes
    output = model.serving[feed.predictor].predict(feed.mended.take(known))
    label = torch.tensor(cells[known], dtype=torch.float64 if task.continuous else torch.int64)
    summary = model.summary_of(feed.predictor)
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

    def effect_of(output: torch.Tensor) -> float:
        excess = excess_loss(task, output, label, usual, feed.rows * float(known.mean()))
        return (excess - max(feed.profile.excess_loss, 0)) / constant

    if (effect := effect_of(output)) <= WORSE:
        return [], [f"{told}.", *notes]
    if Identifiability.of(model, feed.predictor).drifts and effect_of(recentred(task, output, label)) <= effect / 2:
        return [Change(LABELS, "drifted", told, True, "a new intercept would mend most of that", effect=effect)], notes
    return [Change(LABELS, "worse", told, True, "no batch of training did so badly", effect=effect)], notes


def _readable(label: LabelEncoding, table: Table, name: str) -> NDArray[np.bool_]:
    """Mark the cells that are blank or like training's, so that one stray word does not silence the others."""
    column = table.scalars(name)
    if label.classes is not None:
        return categories(table, name, verbatim=True, limit=None).among(list(map(str, label.classes)), missing=0) >= 0
    if not column.is_text:
        return np.ones(len(table), dtype=bool)
    return pc.match_substring_regex(column.cells.fill_null(""), "[0-9]|^$").to_numpy(zero_copy_only=False)
