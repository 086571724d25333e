"""Reading a node's columns in the form that tests and likelihoods use."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.encoding.kinds.ids import read_ids
from graphreg.data.schema import infer_schema
from graphreg.data.tables import Table, environment_codes, numbers
from graphreg.data.tables.categories import categories, codes
from graphreg.data.tables.numeric import holds_numbers
from graphreg.graph import Role
from graphreg.stats import FEW_VALUES, Floats
from graphreg.stats.independence import Variable
from graphreg.stats.independence.variables import MAX_LEVELS, MAX_WIDTH, narrowed, ranks


def read_variable(
    table: Table, columns: Sequence[str], role: Role = Role.FEATURE, levels: int = MAX_LEVELS
) -> Variable:
    """Read a node's columns. An environment or a label may have no missing cell. Values beyond `levels` are merged."""
    if role is Role.ENVIRONMENT and not any(_is_measured(table, column) for column in columns):
        numbered, names, dated = environment_codes(table, columns, ordered=False)
        complete = np.ones(len(table), dtype=bool)
        if dated and _hardly_repeat(len(names), len(table)):
            moments = _standardized(ranks(numbered.astype(float))[:, None])
            return Variable(moments, np.empty((len(table), 0), np.int64), complete)
        return discrete_variable(numbered, complete)
    schema = infer_schema(table, columns)
    block = Variable.join([_read_column(table, name, kind, levels) for name, kind in schema.items()], len(table))
    if role in (Role.ENVIRONMENT, Role.LABEL) and not block.complete.all():
        codes(table.take(~block.complete), columns, role)  # raises, and names the line
    if block.continuous.shape[1] <= MAX_WIDTH:
        return block
    return Variable(_standardized(narrowed(block.continuous, MAX_WIDTH)), block.discrete, block.complete, False)


def _is_measured(table: Table, column: str) -> bool:
    return holds_numbers(table, column) and _hardly_repeat(len(np.unique(numbers(table, column))), len(table))


def _hardly_repeat(values: int, rows: int) -> bool:
    """Tell a quantity or a time from the name of an environment."""
    return values > max(FEW_VALUES, rows / 10)


def _read_column(table: Table, column: str, kind: str, levels: int) -> Variable:
    rows = len(table)
    none = np.empty((rows, 0), dtype=np.int64)
    if kind == "id":
        names, found = read_ids(table, column)
        return discrete_variable(found, np.array([bool(name) for name in names])[found], levels)
    if kind == "category":
        found = categories(table, column).codes
        return discrete_variable(found, found >= 0, levels)
    if kind != "number":
        flat = FeatureEncoding.fit(table, {column: kind}).transform(table)
        reduced = _standardized(narrowed(flat, MAX_WIDTH))
        return Variable(reduced, none, np.ones(rows, dtype=bool), flat.shape[1] <= MAX_WIDTH)
    values = numbers(table, column)
    present = ~np.isnan(values)
    if len(np.unique(values[present])) <= FEW_VALUES:
        return discrete_variable(values, present)
    scores = np.zeros((rows, 1))
    scores[present] = _standardized(values[present, None] / np.abs(values[present]).max())
    if np.mean(scores[present] ** 4) > 6:  # with heavy tails, a few rows would decide everything
        scores[present] = _standardized(ndtri(ranks(values[present]))[:, None])
    return Variable(scores, discrete_variable(present, present).discrete, present)


def discrete_variable(values: NDArray[np.generic], present: NDArray[np.bool_], levels: int = MAX_LEVELS) -> Variable:
    """Code some values, the commonest first. Those beyond `levels` are merged."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    code_of = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), levels - 1)
    varies = len(counts) > 1
    discrete = code_of[inverse][:, None][:, : int(varies)]
    return Variable(np.empty((len(values), 0)), discrete, present | (not varies), len(counts) <= levels)


def _standardized(values: Floats) -> Floats:
    varying = values[:, np.ptp(values, axis=0) > 0]
    return np.asarray((varying - varying.mean(axis=0)) / varying.std(axis=0))
