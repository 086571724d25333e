"""Reading new rows for a fitted model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from graphreg.analysis.adaptation.identifiability import Identifiability
from graphreg.analysis.adaptation.unlabelled import NewRows, Unlabelled
from graphreg.data.tables import Source, Table, find_column
from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.numeric import GAP_MARKERS
from graphreg.data.tables.spelling import fold
from graphreg.data.weights import exposure_weights, thinned
from graphreg.errors import DataError
from graphreg.model.faults import Seen, stray_numbers
from graphreg.model.model import Model
from graphreg.model.predictor import encoded
from graphreg.stats.repeats import copies

MOST_ROWS, MOST_CELLS = 50_000, 10_000_000  # a few dozen coefficients gain nothing from more
WILD = 10.0  # deviations: a column whose typical value lies this far out is in other units


def sampled(model: Model, source: Source, first: NDArray[np.bool_] | None = None) -> Table:
    """Draw as many rows as are of use, from all over the source. The rows marked `first` are taken before others."""
    if not source.rows:
        raise DataError(f"{source.name} has no rows. Give some from the new environment.")
    width = max((state.layout.encoding.width for state in model.adaptation_states), default=1)
    size = min(MOST_ROWS * max(1, len(model.predictors)), MOST_CELLS // width)
    order = np.random.default_rng(0).permutation(source.rows)
    chosen = order[:size] if first is None else np.union1d(order[:size], order[first[order]][:size])
    wanted = [name for state in model.adaptation_states for name in state.layout.encoding.columns]
    wanted += [name for graph in model.graphs.values() for name in graph.exposure]
    present = present_columns(source, [*wanted, *filter(None, [model.routing.by])])
    return source.take(np.sort(chosen), list(dict.fromkeys(present.values())) or list(source.columns[:1]))


def unselected(model: Model, table: Table) -> Table:
    """Where rows come with their chance of being logged, thin them until they stand for all rows alike."""
    exposure = [list(present_columns(table, model.graphs[name].exposure).values()) for name in model.routing.graphs]
    if not any(exposure):
        return table
    return table.take(thinned(exposure_weights(table, None, model.routing.assign(table), exposure)[0]).numpy())


def by_predictor(model: Model, table: Table) -> Iterator[tuple[int, Table]]:
    """Yield each predictor's index with its rows, if it has any."""
    serving = model.predictor_of(model.route(table))
    for at in np.unique(serving[serving >= 0]).tolist():
        yield at, table.take(serving == at)


@torch.no_grad()
def evidence(model: Model, predictor: int, table: Table) -> Unlabelled:
    """Run a predictor's adaptation state on its new rows. They may lack the columns that the fit set aside."""
    state, identifiability = model.adaptation_states[predictor], Identifiability.of(model, predictor)
    encoding, needed = state.layout.encoding, state.invariant.used.columns
    absent = frozenset(encoding.columns) - {*needed, *present_columns(table, encoding.columns)}
    inputs = encoded(table, encoding, encoding.select([name for name in encoding.columns if name not in absent]))
    independent = copies(inputs.float(), state.layout.coded).bound
    worth = {column.name: column.plain_worth for column in model.summary_of(predictor).columns}
    # Plain training's weight on a column that is blank here would go untested, and act once the column is back.
    aside = (name for name in encoding.columns if name not in needed and encoding[name].varies)
    whole = all((column := inputs[:, encoding.slices[name]]).ne(column[0]).any() for name in aside)
    numbers = (name for name in needed if encoding[name].scale and (worth.get(name) is None or worth[name]))
    wild = next((name for name in numbers if inputs[:, encoding.slices[name].start].abs().median() > WILD), None)
    unusable = {name: f"the new rows have no column {name}" for name in absent}
    doubted = {name for piece in state.pieces.pieces for name in piece.columns} | {*encoding.columns} - {*needed}
    for name, profile in model.profiles[predictor].columns.items():
        if name in doubted - absent and (
            told := stray_numbers(Seen.of(profile, encoding.watched(table, name), independent))
        ):
            unusable[name], whole = f"the column {name} seems broken: {told}", False
    rows = NewRows(inputs, state(inputs, plain=whole), independent, unusable, whole, wild)
    return Unlabelled(state, identifiability, rows, torch.tensor(model.base_output, dtype=torch.float64), worth)


def present_columns(table: Table | Source, columns: Sequence[str]) -> dict[str, str]:
    """Map those of some columns that a table has to its spelling of them."""
    found = {}
    for name in columns:
        with suppress(DataError):
            found[name] = name if name in table.columns else find_column(table, name, "")
    return found


def known_labels(model: Model, labels: Table) -> NDArray[np.float64]:
    """Return each row's class or standardized number, and NaN where it has none."""
    labels, classes = labels.renumbered().following(model.label.conventions), model.label.classes
    rows, cells = distinct_cells(labels.scalars(labels.columns[0]))
    gaps = {"", *GAP_MARKERS, *map(fold, labels.options.missing)} - {
        fold(str(each)) for each in (() if classes is None else classes)
    }
    known = np.array([fold(cell.strip()) not in gaps for cell in cells.to_pylist()])[rows]
    label = np.full(len(labels), np.nan)
    if known.any():
        named = replace(model.label, column=labels.columns[0])
        label[known] = (named.transform(labels.take(known)) - model.center) / model.scale
    return label
