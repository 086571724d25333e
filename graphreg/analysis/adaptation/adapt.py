"""A new model for a new environment."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphreg.analysis.adaptation.labelled import BASE_RATE, corrected, id_offsets
from graphreg.analysis.adaptation.reading import (
    MOST_ROWS,
    affordable_rows,
    by_predictor,
    known_labels,
    present_columns,
    unselected,
    useful_columns,
)
from graphreg.analysis.adaptation.unlabelled import Finding, Unlabelled
from graphreg.data.tables import Source, Table, find_column
from graphreg.errors import DataError
from graphreg.model.adaptation_state import AdaptedPredictor, Adjustment
from graphreg.model.model import Model
from graphreg.model.profile import Situation
from graphreg.model.summary import AdaptationSummary, FitSummary
from graphreg.stats.repeats import copies

NOTICEABLE = 0.1  # of a logit, or of the label's deviation: a piece that moves the output less was as good as left


def adapt_model(model: Model, source: Source, labels: Table | None = None) -> Model:
    """Adapt each partition to its rows of `source`, always starting from the invariant model.

    `labels` holds the label's column for the same rows. A blank cell is a row without one.
    """
    if not source.rows:
        raise DataError(f"{source.name} has no rows. Give some from the new environment.")
    label = np.full(source.rows, np.nan) if labels is None else known_labels(model, labels)
    table, adjustments, told = _sampled(model, source, ~np.isnan(label)), {}, {}
    profiles = [replace(profile, adapted_to=None) for profile in model.profiles]
    for at, rows in by_predictor(model, unselected(model, table)):
        new = Unlabelled(model, at, rows)
        adjustments[at], told[at] = _adapted(model, new, rows, torch.from_numpy(label[rows.positions]))
        profiles[at] = replace(profiles[at], adapted_to=Situation.of(new.state, new.views, new.independent))
    idle = AdaptationSummary(0, 0, {}, {}, {}, "left as it was", ("none of the new rows belongs to this partition.",))
    summaries = (
        replace(summary, adaptation=idle if part.predictor is None else told.get(part.predictor, idle))
        for summary, part in zip(model.summary.partitions, model.partitions, strict=True)
    )
    changed = {at: each for at, each in adjustments.items() if each.encodings or not _is_idle(each)}
    return replace(model, adjustments=changed, summary=FitSummary(tuple(summaries)), profiles=tuple(profiles))


def _sampled(model: Model, source: Source, labelled: NDArray[np.bool_]) -> Table:
    """Draw as many rows as are of use, from all over the source, and as many of the `labelled` ones."""
    size = min(MOST_ROWS * max(1, len(model.predictors)), affordable_rows(model))
    order = np.random.default_rng(0).permutation(source.rows)
    return source.take(np.union1d(order[:size], order[labelled[order]][:size]), useful_columns(model, source))


def _adapted(model: Model, new: Unlabelled, table: Table, label: Tensor) -> tuple[Adjustment, AdaptationSummary]:
    finding, known, notes = new.finding(), ~label.isnan(), list(_notes(new, labelled=not label.isnan().all()))
    by_labels, task = False, model.label.task
    for name in sorted({name for graph in model.graphs.values() for name in graph.exposure}):
        if not present_columns(table, [name]):
            notes.append(f"without the column {name}, the rows are taken to be a random sample, and not a log.")
    labels = label[known] if task.continuous else label[known].long()
    if new.wild:
        notes.append(f"{new.wild} is far from anything in training, so nothing was changed. See graphreg monitor.")
    elif known.any() and new.identifiability.averaged:
        notes.append(
            f"the labels were not used, since they hold the effect of {', '.join(new.identifiability.averaged)}, which "
            "the model is rid of. Fit again, on the old and the new rows."
        )
    elif known.any() and labels.min() == labels.max():
        notes.append("the labels are all the same, so they were not used. Label rows at random, whatever the choice.")
    elif known.any():
        copy = copies(new.inputs[known].float(), new.state.layout.coded, labels)
        firsts = torch.from_numpy(np.unique(copy.values, return_index=True)[1])  # a copy is no further label
        rows, labels = known.nonzero()[firsts, 0], labels[firsts]
        finding, by_labels = _with_labels(new, finding, rows, labels, notes)
        output, read = finding.adjustment(new.views.take(rows)), new.state.invariant.used
        finding.adjustment.encodings = id_offsets(task, output, labels, read, table.take(rows.numpy()))
        for name in finding.adjustment.encodings:
            finding.fates[name] = "relearned", "the labels gave each id an offset"
        if by_labels and not known.all():
            notes.append("the rows with labels are taken to be a random sample of all.")
    for name, own in AdaptedPredictor(new.state, finding.adjustment).used.items():
        if own.known and name not in new.unusable:  # a saved model has sealed the values of what it did not read
            column = find_column(table, name, "a feature of the model")
            if (revealed := own.revealed(table.following(new.state.layout.encoding.conventions), column)) is not own:
                finding.adjustment.encodings[name] = revealed
    fates = {
        fate: {name: reason for name, (own, reason) in finding.fates.items() if own == fate}
        for fate in ("restored", "relearned", "left")
    }
    base_rate = _base_rate(model, new, finding.adjustment, by_labels)
    summary = AdaptationSummary(len(label), int(known.sum()), base_rate=base_rate, notes=tuple(notes), **fates)
    return finding.adjustment, summary


def _with_labels(
    new: Unlabelled, finding: Finding, known: Tensor, label: Tensor, notes: list[str]
) -> tuple[Finding, bool]:
    state, views, pieces = new.state, new.views, new.state.pieces
    task, usable = state.layout.task, torch.ones(views.features.shape[1], dtype=torch.bool)
    for piece, span in zip(pieces.pieces, pieces.spans, strict=True):
        usable[span] = new.unusable.keys().isdisjoint(piece.columns)
    starts = [finding.adjustment]
    if not _is_idle(finding.adjustment):
        starts.append(Adjustment(*state.ties.shape))
    adjustment, start, freedom = corrected(task, starts, views.take(known), label, usable)
    fates = dict(finding.fates)
    if start is not finding.adjustment:
        notes.append(
            "the labels speak against what the unlabelled rows suggested, so that was undone. Check the graph."
        )
        fates = dict.fromkeys(fates, ("left", "the labels speak against using it"))
    if freedom is None:
        notes.append(f"the {len(label):,} labels show no clear way to a better base rate, or better weights.")
    elif freedom != BASE_RATE:
        change = adjustment.weights - start.weights
        for piece, span in zip(pieces.pieces, pieces.spans, strict=True):
            moved = (views.features[:, span] @ change[span]).std(0).max() > NOTICEABLE
            if usable[span].all() and (moved or abs(adjustment.mix[2] - start.mix[2]) > NOTICEABLE):
                fates[piece.name] = "relearned", "from the labels"
    return Finding(adjustment, fates), freedom is not None


def _base_rate(model: Model, new: Unlabelled, adjustment: Adjustment, by_labels: bool) -> str:
    if by_labels or (new.base_rate.status == "moved" and not _is_idle(adjustment)):
        before, after = _mean(model, new.views.invariant), _mean(model, adjustment(new.views))
        source = "labels" if by_labels else "unlabelled rows"
        return f"taken from the {source}: the mean prediction goes from {before} to {after}"
    if new.base_rate.status == "not fit":
        return "left as it was: the trusted inputs have moved in a way that no base rate explains, against the graph"
    if new.identifiability.carries == "posterior":
        return "left as it was: by the graph, the model follows it by itself"
    if new.base_rate.status == "no move" or new.identifiability.base_rate:
        return "left as it was: these rows do not show that it moved"
    return "left as it was: by the graph, only labels can correct it"


def _mean(model: Model, output: Tensor) -> str:
    means = model.center + model.scale * model.label.task.expected(output).mean(0)
    return ", ".join(f"{mean:.3g}" for mean in means.tolist())


def _notes(new: Unlabelled, labelled: bool) -> Iterator[str]:
    if not new.state.rows:
        yield (
            "this model was saved in format 1, which kept neither plain training nor the columns' old ties. So nothing "
            "can be restored, and the graph's assumptions go unchecked. Fit it again to get both."
        )
    if not (new.identifiability.carries or labelled):
        yield from new.identifiability.reasons


def _is_idle(adjustment: Adjustment) -> bool:
    return adjustment.mix.tolist() == [1, 0, 0] and not (adjustment.weights.any() or adjustment.offset.any())
