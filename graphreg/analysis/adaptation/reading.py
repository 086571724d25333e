"""Reading new rows for a fitted model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from graphreg.data.tables import Source, Table, find_column
from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.numeric import GAP_MARKERS
from graphreg.data.tables.spelling import fold
from graphreg.data.weights import exposure_weights, thinned
from graphreg.errors import DataError
from graphreg.model.model import Model

MOST_ROWS, MOST_CELLS = 50_000, 10_000_000  # a few dozen coefficients gain nothing from more


def useful_columns(model: Model, source: Source, more: Sequence[str] = ()) -> list[str]:
    """Name the source's columns that the fit read, whether or not it kept them, and any of `more`."""
    wanted = [name for state in model.adaptation_states for name in state.layout.encoding.columns]
    wanted += [name for graph in model.graphs.values() for name in graph.exposure]
    present = present_columns(source, [*wanted, *more, *filter(None, [model.routing.by])])
    return list(dict.fromkeys(present.values())) or list(source.columns[:1])


def affordable_rows(model: Model) -> int:
    """Return how many rows make `MOST_CELLS`, once they are encoded."""
    return MOST_CELLS // max((state.layout.encoding.width for state in model.adaptation_states), default=1)


def unselected(model: Model, table: Table) -> Table:
    """Where rows come with their chance of being logged, thin them until they stand for all rows alike."""
    exposure = [list(present_columns(table, model.graphs[name].exposure).values()) for name in model.routing.graphs]
    if not any(exposure):
        return table
    return table.take(thinned(exposure_weights(table, None, model.routing.assign(table), exposure)[0]).numpy())


def by_predictor(model: Model, table: Table) -> list[tuple[int, Table]]:
    """Return each predictor's index with its rows, if it has any."""
    serving = model.predictor_of(model.route(table))
    return [(at, table.take(serving == at)) for at in np.unique(serving[serving >= 0]).tolist()]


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
    gaps = {"", *GAP_MARKERS, *map(fold, labels.options.missing)}
    if classes is not None:
        gaps -= {fold(str(each)) for each in classes}
    known = np.array([fold(cell.strip()) not in gaps for cell in cells.to_pylist()])[rows]
    label = np.full(len(labels), np.nan)
    if known.any():
        named = replace(model.label, column=labels.columns[0])
        label[known] = (named.transform(labels.take(known)) - model.center) / model.scale
    return label
