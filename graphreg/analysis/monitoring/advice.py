"""Whether to adapt: only if the situation has changed, and adapting would then gain something."""

from collections.abc import Iterator

import numpy as np
import torch

from graphreg.analysis.adaptation.reading import evidence
from graphreg.analysis.adaptation.unlabelled import Unlabelled
from graphreg.analysis.monitoring.feed import cost
from graphreg.analysis.monitoring.report import BASE_RATE, Change
from graphreg.data.tables import Table
from graphreg.model.adaptation_state import Adjustment
from graphreg.model.model import Model
from graphreg.model.profile import Profile, Situation
from graphreg.stats import Floats
from graphreg.tuning import WORTH_ADAPTING, standard_errors

# A correlation, or a mean in deviations, has changed if it leaves its known range by a trifle and some standard errors.
TRIFLE = 0.02
FLATTERED = 0.25  # of a correlation in training, which was measured on the rows that the model learned from


@torch.no_grad()
def advise(model: Model, predictor: int, table: Table) -> tuple[list[Change], list[str]]:
    """Return the changes that adapting responds to, and some notes."""
    new, profile = evidence(model, predictor, table), model.profiles[predictor]
    views, finding, current = new.rows.views, new.finding(), model.adjustments.get(predictor)
    gain = cost(model, finding.adjustment(views), views.invariant if current is None else current(views))
    helps, changes = gain > WORTH_ADAPTING, []
    for name, told, used in _differences(model, new, profile, current):
        fate, reason = finding.fates.get(name, ("relearned", ""))
        if helps and (used or fate != "left"):
            why = "the model was adapted to other rows, and is wrong for these" if used else "adapting can use that"
            changes.append(Change(name, "adaptable", told, True, why, effect=gain))
        else:
            why = f"adapting would leave it: {reason}" if fate == "left" else "adapting would gain little"
            changes.append(Change(name, "withstood", told, False, why))
    if helps and not any(change.matters for change in changes):
        return changes, [
            f"no change calls for it, but adapting to these rows may gain {gain:.0%} of a constant's loss."
        ]
    return changes, []


def _differences(
    model: Model, new: Unlabelled, profile: Profile, current: Adjustment | None
) -> Iterator[tuple[str, str, bool]]:
    """Yield what is unlike every known situation: its name, how, and whether an adapted model relies on it."""
    if not (known := [profile.adapted_to] if profile.adapted_to else profile.situations):
        return
    rows = np.array([each.rows for each in known])
    task, views, pieces = model.label.task, new.rows.views, new.state.pieces
    now = Situation.of(new.state, views, new.rows.independent)
    was = "in training" if profile.adapted_to is None else "when it was adapted"

    def outside(field: str, unit: Floats, slack: float = 0.0) -> tuple[Floats, Floats, Floats]:
        """Return by how much each figure lies outside the known range, its value, and the nearest known one."""
        before, variance = _settled(np.array([getattr(each, field) for each in known]) / unit, rows)
        value, trifle = np.array(getattr(now, field)) / unit, TRIFLE + slack * np.abs(before)
        margin = trifle + standard_errors(2 * max(4, value.size)) * np.sqrt(variance + 1 / now.rows)
        excess = np.maximum(value - (before + margin).max(0), (before - margin).min(0) - value)
        return excess, value * unit, value.clip(before.min(0), before.max(0)) * unit

    excess, value, nearest = outside("rates", task.expected(views.anchor).std(0, correction=0).numpy() + 1e-3)
    if (
        new.identifiability.carries == "likelihood"
        and excess.max() > 0
        and (new.base_rate.status == "moved" or current)
    ):
        at = excess.argmax()
        after, before = (model.center + model.scale * each[at] for each in (value, nearest))
        yield BASE_RATE, f"the trusted inputs predict a mean of {after:.3g}, against {before:.3g} {was}", bool(current)
    excess, value, nearest = outside("ties", np.ones(1), FLATTERED)
    shifted = outside("levels", views.features.std(0, correction=0).numpy() + 1e-3)[0]
    for piece, span in zip(pieces.pieces, pieces.spans, strict=True):
        if not new.rows.unusable.keys().isdisjoint(piece.columns):
            continue
        used = current is not None and bool(current.mix[2] or current.weights[span].any())
        if excess[span].max() > 0:
            after, before = (each[span].flat[excess[span].argmax()] for each in (value, nearest))
            yield (
                piece.name,
                f"its correlation with the trusted inputs is {after:.2f}, against {before:.2f} {was}",
                used,
            )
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
