"""What a summary notes, and what it warns of."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from graphreg.data.tables.numeric import resembles_numbers
from graphreg.data.tables.spelling import listed, shown
from graphreg.errors import Notice
from graphreg.graph import CausalGraph
from graphreg.model.summary import ColumnSummary
from graphreg.stats import average
from graphreg.stats.leakage import label_copies
from graphreg.stats.task import clearly_below
from graphreg.training.assumptions import refuted_assumptions
from graphreg.training.dependence import ResidualDependence
from graphreg.training.plan import BoundGraph
from graphreg.training.select import Choice, FitResult
from graphreg.training.stressed_loss import reversed_loss
from graphreg.tuning import HIGH_PRICE

PLAIN_GAIN = 0.1  # of a constant's loss: one outlier can swamp a standard error, so a large gain needs no test


def fit_notes(result: FitResult, refit_rows: int) -> Iterator[str]:
    """Yield what is worth knowing, though nothing is wrong."""
    sample, problem, dataset = result.sample, result.chosen.problem, result.sample.dataset
    classes = dataset.encoding.classes
    if result.settings.task == "auto" and classes is not None and len(classes) > 2 and classes.dtype.kind in "iuf":
        yield f"the label's {len(classes)} numbers are taken as classes. For amounts, use --task regression."
    if len(sample.positions) > len(sample.table):
        told = f"the method was chosen on {len(sample.table):,} rows, and training then went on over all of them"
        yield told + (f"; trees see {refit_rows:,}." if refit_rows < len(sample.positions) else ".")
    yield from (*dataset.notes, *(sample.cutting.notes if sample.cutting else ()))
    for name, own in problem.layout.encoding.items():
        undeclared = own.known and not sample.table.kind(name) and sample.table.column(name).is_text
        if undeclared and resembles_numbers(sample.table, name):
            yield (
                f"the column {shown(name)} seems to hold amounts with text around them, and is read as categories, "
                f"so a new amount says nothing. Write plain numbers, or use --kind {shown(name + '=category')}."
            )
    if (weight := sample.weight.double()).min() < weight.max():
        worth = float(weight.sum() ** 2 / weight.square().sum())
        yield f"the rows' weights differ, so they are worth {worth:,.0f} of equal weight: the effective number."
    if sample.cutting and not sample.cutting.averaged and result.plain:
        ours, theirs = (
            dataset.reported(max(0, reversed_loss(each.output, problem.held_out, dataset.task)))
            for each in (result.chosen, result.plain)
        )
        yield f"were the tie that is cut reversed, the loss would be {ours:.3g}; plain training's {theirs:.3g}."
    if any(trained.recipe.offset for trained in result.chosen.blend):
        yield "the effect of what is cut was fitted as an offset, which predictions average out."
    if problem.drift:
        last = dataset.environments[int(sample.environments[-1])]
        used = f'that of the latest, "{last}"' if dataset.ordered else "that of all rows together"
        yield f"each environment had an intercept of its own. Predictions use {used}; adapt finds a new one."
    if problem.split.kind == "none":
        yield "there are too few rows to hold any out, so these figures come from the training rows."


def fit_warnings(
    result: FitResult,
    columns: Sequence[ColumnSummary],
    left: Sequence[ResidualDependence],
    unconstrained: Sequence[ResidualDependence] | None,
) -> Iterator[Notice]:
    """Yield each way in which the fit may not be what the user hopes.

    `left` is each constraint's dependence in the model, and `unconstrained` that in plain training, if there was any.
    """
    problem = result.chosen.problem
    for name in label_copies(
        problem.layout.simple_columns(problem.rows.inputs), problem.rows.label, problem.split.group
    ):
        yield Notice(
            f"the column {shown(name)} alone all but gives the label away. If it is a copy of the label, or is only "
            "known after the choice, leave it out of the graph: the figures here would not hold in use.",
            "label-copy",
        )
    yield from _of_constraints(result, left)
    yield from _of_price(result, columns, unconstrained)
    yield from _of_graphs(result)


def skill(output: Tensor, choice: Choice) -> float:
    """Return how far the held-out loss of an output is below the constant's, or 0 if that may be chance."""
    rows, constant, cutting = choice.problem.held_out, choice.candidates[0], choice.problem.encoder.sample.cutting
    # An offset says as much as the weights, with far less noise.
    rows = (
        replace(rows, weight=rows.logged)
        if cutting and cutting.averaged and rows.logged is not None
        else replace(rows, offset=None)
    )
    losses, base = (rows.losses(each, choice.problem.layout.task) for each in (output, constant.output))
    gain = float(average(base - losses, rows.weight))
    return gain if gain > PLAIN_GAIN * constant.loss or clearly_below(losses, base, rows.weight, 1.0) else 0.0


def _of_constraints(result: FitResult, left: Sequence[ResidualDependence]) -> Iterator[Notice]:
    settings = result.settings
    for block, dependence in zip(result.sample.plan.constraints, left, strict=True):
        if dependence.violated and not block.optional and (not settings.removes or settings.reach == torch.inf):
            mend = (
                "Raise the weight or use auto"
                if settings.schedule
                else "The block may have no core that escapes the shift"
            )
            yield Notice(
                f"the constraint {block.text} is still violated (p = {dependence.p_value:.3f}), so the model may fail "
                f"under shift. {mend}; graphreg evaluate shows whether it helps.",
                "violated",
            )
    if result.chosen.candidates[-1].recipe.required and not settings.schedule:
        yield Notice(
            f"no weight of the penalty withstands shifts {settings.reach:g} times as large as those seen, so a "
            "very large one is used. Leave out --method to try removing what shifts, or lower --reach.",
            "penalty-short",
        )


def _of_price(
    result: FitResult, columns: Sequence[ColumnSummary], unconstrained: Sequence[ResidualDependence] | None
) -> Iterator[Notice]:
    chosen = result.chosen
    reference = result.plain or (None if unconstrained is None else chosen.candidates[1])
    judge = result.plain if result.plain and chosen.problem.drift else chosen  # plain training has no intercepts
    ours, theirs = skill(chosen.output, chosen), skill(reference.output, judge) if reference else 0.0
    lasting = "If their tie to the label will last, say so in the graph, or lower --reach."
    culprits = _culprits(columns)
    mend = f"{culprits} Lower the weight." if result.settings.schedule else culprits and f"{culprits} {lasting}"
    if not ours:
        cause = "These inputs say little about the label, or there are too few rows."
        cause = f"All that predicts the label moves with the environment.{mend}" if theirs else cause
        told = "on held-out rows the model is not clearly better than a constant."
        if not any(trained.recipe.removal.mask.any() for trained in chosen.blend):
            told = "the model has collapsed to a constant: on held-out rows nothing does better."
        yield Notice(f"{told} {cause}", "collapsed")
    elif mend and ours < (1 - HIGH_PRICE) * theirs:
        yield Notice(
            f"robustness costs much here: before any shift, the model gives up {1 - ours / theirs:.0%} of what "
            f"plain training gains over the base rate.{mend}",
            "costly",
        )
    idle = all(trained.recipe.method == "none" for trained in chosen.blend)
    if (
        theirs
        and idle
        and chosen.problem.constrained
        and unconstrained
        and not any(dependence.violated for dependence in unconstrained)
    ):
        yield Notice(
            "the training environments are too alike, or too small, to reveal a shift: even plain training meets "
            "the constraint, which cannot guard against what it has not seen. Add environments that differ more. "
            "If these do differ, it is in a way that this constraint cannot see: run graphreg check on the graph.",
            "no-shift-seen",
        )


def _culprits(columns: Sequence[ColumnSummary]) -> str:
    """Name the columns that plain training gets the most from, and this model does not."""
    lost = {
        column.name: 1.0 if column.plain_worth is None else column.plain_worth - (column.worth or 0.0)
        for column in columns
        if column.fate != "kept"
    }
    names = [name for name in sorted(lost, key=lambda name: -lost[name]) if lost[name] >= max(lost.values()) / 10 > 0]
    return f" The columns that cost it are {listed(names)}." if names else ""


def _of_graphs(result: FitResult) -> Iterator[Notice]:
    """Warn of forgotten edges, and of data that denies what an objective rests on."""
    sample, group = result.sample, result.chosen.problem.split.group
    holders: dict[CausalGraph, list[BoundGraph]] = defaultdict(list)
    for member in sample.plan.members:
        holders[member.objective.graph].append(member)
    graph = sample.dataset.graph[sample.table.positions]
    for members in holders.values():
        objective = members[0].objective
        yield from (Notice(text, "forgotten-edge") for text in objective.warnings)
        own = torch.isin(graph, torch.tensor([member.index for member in members])).numpy()
        if result.settings.forced is None and own.any():
            groups = None if group is None else group.numpy()[own]
            table = sample.table.take(own)
            if cut := [name for name in members[0].columns(objective.cut) if name not in table.columns]:
                table = sample.dataset.source.take(table.positions, [*table.columns, *cut])
            refuted = refuted_assumptions(objective, table, groups=groups, seed=result.settings.seed)
            yield from (Notice(text, "refuted") for text in refuted)
