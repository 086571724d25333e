"""The rows that a proposal rests on, with their environments and labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from graphreg.analysis.proposal.groups import Codes, centered
from graphreg.data.encoding import LabelEncoding
from graphreg.data.tables import Source, Table, environment_codes
from graphreg.data.tables.spelling import shown
from graphreg.errors import DataError
from graphreg.stats import Floats

_MOST_CELLS = 2_000_000  # a few seconds' work
_LEAST_ROWS, _MOST_ROWS = 5_000, 100_000
_MOST_CLASSES = 6  # each costs as much as a label of two classes, and rarer ones say little


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of a table.

    Attributes
    ----------
    label : ndarray of shape (rows,)
        Class codes, or numbers if `continuous`.
    environment : ndarray of shape (rows,)
        Codes, which follow time if `ordered`.
    copies : ndarray of shape (environments,)
        How many times each environment's rows were logged.
    """

    table: Table
    label: Floats
    continuous: bool
    environment: Codes
    ordered: bool
    copies: Floats

    @classmethod
    def draw(cls, source: Source, places: Sequence[str], choice: str, ordered: bool, seed: int) -> "Sample":
        """Read as many rows as the table's width allows. `places` and `choice` hold the environment and the label."""
        if not source.rows:
            raise DataError(f"{source.name} has no rows. A graph is proposed from logged choices: add some.")
        width = source.sample(1, seed).cells_per_row
        table = source.sample(min(max(_MOST_CELLS // width, _LEAST_ROWS), _MOST_ROWS), seed)
        encoding = LabelEncoding.fit(table, choice)
        label = encoding.transform(table)
        if label.min() == label.max():
            raise DataError(
                f"{source.name}: the label {shown(choice)} has one value in {len(table):,} rows, so nothing can "
                "predict it. Name another column, or add rows with other values."
            )
        environment, _, ordered = environment_codes(table, places, ordered)
        return cls(table, label, encoding.classes is None, environment, ordered, np.ones(environment.max() + 1))

    @property
    def environments(self) -> int:
        return int(self.environment.max()) + 1

    @property
    def independent_rows(self) -> float:
        return float((np.bincount(self.environment) / self.copies).sum())

    @cached_property
    def answers(self) -> Codes:
        """The label as answers of yes or no, in the shape (rows, questions), so that one measure suits every task.

        A class is set against the others. A number is set against its environment's median, which ignores each
        environment's scale, and against the median of all.
        """
        if self.continuous:
            label = pd.Series(self.label)
            ranks = [label.groupby(self.environment).rank(), label.rank()]
            middles = [(np.bincount(self.environment)[self.environment] + 1) / 2, (len(label) + 1) / 2]
            return np.column_stack([rank > middle for rank, middle in zip(ranks, middles, strict=True)]).astype(int)
        sizes = np.bincount(self.label.astype(int))
        classes = np.argsort(-sizes, kind="stable")[: 1 if len(sizes) == 2 else _MOST_CLASSES]
        return (self.label[:, None] == classes).astype(int)

    @cached_property
    def surprises(self) -> Floats:
        """The answers, less their rate in each environment."""
        return centered(self.answers, self.environment)

    @cached_property
    def cell(self) -> Codes:
        """A code for each combination of environment and answers."""
        bits = np.c_[self.answers, self.environment]
        return np.unique(bits @ 2 ** np.arange(bits.shape[1]), return_inverse=True)[1]
