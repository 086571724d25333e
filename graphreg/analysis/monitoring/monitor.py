"""Comparing a source's rows with a model's training, as a whole or period by period."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graphreg.analysis.adaptation.reading import (
    MOST_ROWS,
    affordable_rows,
    by_predictor,
    present_columns,
    unselected,
    useful_columns,
)
from graphreg.analysis.adaptation.unlabelled import LEAST_ROWS
from graphreg.analysis.monitoring.advice import advise, outcomes
from graphreg.analysis.monitoring.feed import Feed, Moves, reversal
from graphreg.analysis.monitoring.report import ACTIONS, Batch, Change, Findings, MonitorReport
from graphreg.data.encoding import FeatureEncoding
from graphreg.data.tables import Source, Table, environment_codes, find_column
from graphreg.data.tables.spelling import shown
from graphreg.errors import DataError
from graphreg.model.model import Model

MOST_PERIODS = 400  # a year of days
KINDS = list(ACTIONS)  # the gravest first

Refusals = defaultdict[int, dict[str, str]]  # by predictor: why each column cannot be read


def monitor_model(model: Model, source: Source, by: str | None = None) -> MonitorReport:
    """Judge a sample of each period. Every row is checked for cells that the model would refuse."""
    if not source.rows:
        raise DataError(f"{source.name} has no rows. Give some that the model is to predict.")
    period, names = (np.zeros(source.rows, dtype=np.int64), (None,)) if by is None else _periods(source, by)
    columns = useful_columns(model, source, [model.label.column])
    size = max(LEAST_ROWS, min(MOST_ROWS, affordable_rows(model) // len(names)))
    order = np.lexsort([np.random.default_rng(0).random(source.rows), period])
    drawn = np.arange(source.rows) - np.searchsorted(period[order], period[order]) < size
    table, counts = source.take(np.sort(order[drawn]), columns), np.bincount(period)
    refusals = _refusals(model, source, columns, period)
    batches = []
    for code, name in enumerate(names):
        rows = table.take(period[table.positions] == code)
        changes, notes = _judged(model, rows, refusals[code])
        changes.sort(key=lambda each: (not each.matters, KINDS.index(each.kind), -(each.effect or each.size or 0)))
        batches.append(Batch(name, int(counts[code]), len(rows), tuple(changes), tuple(notes)))
    return MonitorReport(source.name, by, tuple(batches))


def _periods(source: Source, by: str) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    column = find_column(source, by, "it gives the periods")
    period, names, _ = environment_codes(source.take(np.arange(source.rows), [column]), [column], True)
    if len(names) > MOST_PERIODS:
        raise DataError(
            f"{source.name}: the column {shown(column)} has {len(names):,} periods, and the limit is {MOST_PERIODS}. "
            "Group them, as into weeks or months."
        )
    return period, names


def _refusals(model: Model, source: Source, columns: list[str], period: NDArray[np.int64]) -> dict[int, Refusals]:
    """Read every row as prediction would, by period. The predictor -1 stands for the column that routes the rows."""
    refusals: dict[int, Refusals] = defaultdict(lambda: defaultdict(dict))
    for chunk in source.chunks(columns):
        for code in np.unique(period[chunk.positions]).tolist():
            try:
                for at, rows in by_predictor(model, chunk.take(period[chunk.positions] == code)):
                    for name, why in _unreadable(model.serving[at].used, rows):
                        refusals[code][at].setdefault(name, why)
            except DataError as error:
                refusals[code][-1].setdefault(str(model.routing.by), str(error))
    return refusals


def _unreadable(encoding: FeatureEncoding, table: Table) -> Iterator[tuple[str, str]]:
    for name, column in present_columns(table, encoding.columns).items():
        try:
            if encoding[name].refuses:
                encoding.watched(table, name, column)
        except DataError as error:
            yield name, str(error)


def _judged(model: Model, table: Table, refusals: Refusals) -> Findings:
    if refusals[-1]:
        ((name, why),) = refusals[-1].items()
        return [Change(name, "broken", why, True, "it says which model a row gets")], []
    notes = []
    try:
        logged, table = len(table), unselected(model, table)
        if len(table) < logged:
            notes.append(f"by their chances of being logged, {len(table):,} of these rows were taken to stand for all.")
    except DataError as error:  # prediction does not read the chances, so this is no fault of the feed
        notes.append(f"the rows were taken as they are logged. {error}")
    routed = model.route(table)
    serving, changes = model.predictor_of(routed), []
    for at in np.unique(serving).tolist():
        rows = table.take(serving == at)
        names = ", ".join(model.partitions[part].name for part in np.unique(routed[serving == at]))
        found, told = _of_predictor(model, at, rows, refusals[at]) if at >= 0 else _unserved(len(rows) / len(table))
        several = len(model.partitions) > 1
        changes += [replace(change, partition=names * several) for change in found]
        notes += [(f"{names}: " if several else "") + note for note in told]
    if not all(profile.rows for profile in model.profiles):
        notes.append(
            "this model was saved in format 1, which kept no profile of training. So only gross faults of the feed "
            "can be seen, and no move. Fit it again to monitor it in full."
        )
    return changes, notes


def _unserved(share: float) -> Findings:
    told = f"{share:.0%} of the rows belong to a partition that had none in training"
    return [Change("(users)", "beyond reach", told, True, "they are refused")], []


def _of_predictor(model: Model, at: int, table: Table, refused: dict[str, str]) -> Findings:
    feed = Feed(model, at, table, refused)
    faults, moves = feed.faults(), Moves(feed)
    changes = faults + moves.columns() + reversal(feed)
    if not any(change.matters for change in faults):  # or else the predictions come from a stand-in
        changes += moves.predictions(changes)
    if len(table) < LEAST_ROWS:
        return changes, [f"fewer than {LEAST_ROWS} rows cannot show most changes."]
    # Adapting trusts what may just have been found wanting.
    more, notes = ([], []) if any(change.matters for change in changes) else advise(feed)
    worse, scores = ([], []) if any(change.matters for change in faults) else outcomes(feed, table)
    return changes + more + worse, notes + scores
