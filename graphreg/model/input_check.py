"""Noticing, while predicting, that a column has gone blank or holds values that training never saw.

The model takes either in its stride, and so would lose the column without a word. `monitor` looks for much more.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import bdtrc

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.tables import Table, find_columns
from graphreg.data.tables.categories import distinct_cells
from graphreg.data.tables.column import as_lists
from graphreg.data.tables.spelling import shown
from graphreg.errors import warn
from graphreg.model.profile import Profile
from graphreg.tuning import ALARM_LEVEL

LEAST_ROWS = 3  # in fewer, a blank or a new value is ordinary
EXCESS = 0.1  # of the cells that training could use: losing fewer changes few predictions
_LEAST_SHARE = 0.01  # of its cells, that any column may lose
_SAMPLED_ROWS = 1_000  # of each chunk, which gives a share to within a few percent


def _too_many(lost: float, rows: int, usual: float) -> bool:
    """Tell whether so many cells of some rows are clearly more than the `usual` share."""
    if lost < LEAST_ROWS or lost <= rows * (usual + EXCESS * (1 - usual)):
        return False
    return bool(bdtrc(round(lost) - 1, rows, max(usual, _LEAST_SHARE)) < ALARM_LEVEL)


class InputCheck:
    """Counts the blank and the new cells in the columns of an encoding, over the chunks of a source."""

    def __init__(self, encoding: FeatureEncoding, profile: Profile) -> None:
        self._encoding, self._profile = _checked(encoding, profile), profile
        self._rows, self._examples = 0, dict[str, str]()
        self._blank, self._new = Counter[str](), Counter[str]()

    def add(self, table: Table) -> None:
        """Count in some more rows."""
        names, rows = self._encoding.columns, len(table)
        columns = find_columns(table, names, "a feature of the model")
        table = table.select(columns).take(np.random.default_rng(0).permutation(rows)[:_SAMPLED_ROWS])
        alike = [len(distinct_cells(as_lists(table.column(column)))[1]) == 1 for column in columns]
        # One user's request repeats that user's cells in every row, and they are one cell each.
        request = any(same and self._encoding[name].identifies for name, same in zip(names, alike, strict=True))
        self._rows += rows
        for name, column, same in zip(names, columns, alike, strict=True):
            if same and request:
                continue
            values = self._encoding.watched(table, name, column)
            self._blank[name] += round(np.isnan(values).mean() * rows)
            if self._encoding[name].known and (new := values < 0).any():
                self._new[name] += round(new.mean() * rows)
                self._examples.setdefault(name, table.scalars(column).text()[int(new.argmax())].as_py())

    def warn(self, where: str) -> None:
        """Warn of each column that has lost clearly more than it did in any training environment."""
        for name, own in self._encoding.items():
            usual, blank, new = self._profile.columns[name].extremes, self._blank[name], self._new[name]
            mend = "Those rows are predicted without it. Check how the table was written, or see graphreg monitor"
            if _too_many(blank, self._rows, 1 - usual.filled):
                told = f"is blank in {blank / self._rows:.0%} of the rows, against {1 - usual.filled:.0%} in training"
            elif _too_many(new, self._rows - blank, usual.novel):
                told = (
                    f"has values that training never saw in {new / self._rows:.0%} of the rows, such as "
                    f"{shown(self._examples[name])} where it had {shown(own.known[0])}"
                )
            else:
                continue
            warn("unlike-training", f"{where}: the column {shown(name)} {told}. {mend}.", stacklevel=2)


class RecordCheck:
    """Tells at a glance that `InputCheck` would have nothing to say of a few rows of Python values."""

    def __init__(self, encoding: FeatureEncoding, profile: Profile) -> None:
        self._encoding, self._profile = encoding, profile
        self._known = {name: frozenset(each.known) for name, each in _checked(encoding, profile).items()}

    def passes(self, columns: Mapping[str, Sequence[Any]], rows: int) -> bool:
        """A value that is not spelled exactly as in training counts as new here."""
        gaps = {"", "None", "nan", "NaT", "<NA>", *self._encoding.conventions.missing}
        for name, known in self._known.items():
            usual, cells = self._profile.columns[name].extremes, list(map(str, columns[name]))
            filled = [cell for cell in cells if cell.strip() not in gaps]
            new = sum(cell not in known for cell in filled) if known else 0
            if _too_many(rows - len(filled), rows, 1 - usual.filled) or _too_many(new, len(filled), usual.novel):
                return False
        return True


def _checked(encoding: FeatureEncoding, profile: Profile) -> FeatureEncoding:
    return encoding.select([name for name, each in encoding.items() if name in profile.columns and not each.opaque])
