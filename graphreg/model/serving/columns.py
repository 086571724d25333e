"""A column's encoding as plain arithmetic or as a table to look up, for code that runs without a `Table`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.encoding.kinds.base import Matrix
from graphreg.data.encoding.kinds.category import Category, Codes
from graphreg.data.encoding.kinds.ids import Id, IdCodes, Vocabulary
from graphreg.data.tables import ReadOptions, Table, as_table, find_column
from graphreg.data.tables.categories import categories
from graphreg.data.tables.numeric import parse

#: The kinds that know a list of values, and treat all others alike.
LISTED_KINDS = tuple(each.kind for each in (Category, Codes, Id, IdCodes))


class Scale(NamedTuple):
    """A number is clipped to `low` and `high`, loses `mean`, and is divided by `deviation`. A missing one gives 0.

    Attributes
    ----------
    flagged : bool
        Whether a second input says that it is missing.
    markers : tuple of float
        The numbers that mean missing, beside NaN.
    """

    low: float
    high: float
    mean: float
    deviation: float
    flagged: bool
    markers: tuple[float, ...]


def scale_of(encoding: FeatureEncoding, column: str, options: ReadOptions) -> Scale:
    """Describe the encoding of a column of numbers."""
    saved = encoding.select([column]).to_dict()
    (told,), spelled = saved["columns"], pa.array([*saved["missing"], *options.missing], pa.string())
    markers = parse(spelled, ReadOptions(decimal=options.decimal or encoding.conventions.decimal or None))[0]
    low, high = (told["bounds"] or (-np.inf, np.inf)) if told["deviation"] else (told["mean"], told["mean"])
    return Scale(low, high, told["mean"], told["deviation"] or 1.0, told["indicator"], (*markers[~np.isnan(markers)],))


def values_of(encoding: FeatureEncoding, column: str, options: ReadOptions) -> list[str]:
    """List what a column of one of `LISTED_KINDS` knows: its values, and then the spellings of a missing cell."""
    saved = encoding.select([column]).to_dict()
    return list(dict.fromkeys([*saved["columns"][0]["values"], "", *saved["missing"], *options.missing]))


def places_of(encoding: FeatureEncoding, column: str, table: Table) -> NDArray[np.int64]:
    """Return each row's index into `values_of`, or -1, with spellings matched as the column's kind matches them."""
    own, name = encoding[column], find_column(table, column, "a feature of the model")
    if isinstance(own, Vocabulary):
        return own.codes(table, name)
    assert isinstance(own, Category | Codes)
    return categories(table, name, verbatim=True, limit=None).among(own.values, missing=len(own.values))


def encoded_cells(encoding: FeatureEncoding, column: str, cells: Sequence[Any], options: ReadOptions) -> Matrix:
    """Encode some cells of one column, as (cells, the column's width)."""
    return encoding.select([column]).transform(as_table({column: cells}, options=options))
