"""One predictor's new rows, read column by column: what is broken is reported, and what it costs."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graphreg.analysis.adaptation.reading import present_columns
from graphreg.analysis.monitoring.report import Change
from graphreg.data.encoding.kinds.base import ColumnEncoding
from graphreg.data.tables import Table
from graphreg.errors import DataError
from graphreg.model.faults import Seen, fault, swaps
from graphreg.model.model import Model
from graphreg.model.predictor import encoded
from graphreg.model.profile import ColumnProfile
from graphreg.stats import Floats
from graphreg.stats.repeats import copies
from graphreg.tuning import MATTERS

EFFECT_ROWS = 2_000  # a mean over so many is within a few percent


def put_back(
    table: Table, own: ColumnEncoding, name: str, profile: ColumnProfile | None, values: Floats | None
) -> Table:
    """Give a column training's distribution, and keep the order of its `values`. Without those, the order is random."""
    order = np.lexsort([np.random.default_rng(0).random(len(table))] + ([] if values is None else [values]))
    restored = np.zeros(len(table)) if profile is None else profile.quantiles((np.argsort(order) + 0.5) / len(table))
    return table.with_column(name, own.cells_like(restored, None if values is None else table, name))


def cost(model: Model, right: Tensor, served: Tensor) -> float:
    """Return how much is lost by serving one output where another is right, as a share of a constant's loss."""
    task = model.label.task
    if task.continuous:
        return float((right - served).square().mean())
    base, true, given = map(task.probabilities, (torch.tensor([model.base_output]), right, served))
    lost = (torch.xlogy(true, true) - true * given.clamp_min(1e-9).log()).sum(1).mean()
    return max(0.0, float(lost / -torch.xlogy(base, base).sum()))


class Feed:
    """One predictor's new rows.

    Parameters
    ----------
    refused : mapping
        Why the model cannot read some columns, in rows of the source that need not be among these.

    Attributes
    ----------
    rows : float
        How many independent rows a comparison with training is worth.
    told : dict
        What the fit said of each column.
    sound : dict
        The columns that are not broken.
    """

    def __init__(self, model: Model, predictor: int, table: Table, refused: Mapping[str, str]) -> None:
        self.model, self.predictor, self.profile = model, predictor, model.profiles[predictor]
        self._layout, self._served = model.adaptation_states[predictor].layout, model.serving[predictor]
        self.encoding, known = self._layout.encoding, self.profile.columns
        self.told = {each.name: each for each in model.summary_of(predictor).columns}
        spelled = present_columns(table, self.encoding.columns)
        self._refused = {name: "it is missing" for name in self.encoding.columns if name not in spelled} | dict(refused)
        self._table, values = table.select([]), {}
        for name, column in spelled.items():
            try:
                # Adapting may have learned more ids.
                adapted = self.encoding[name].identifies and name in self._served.used.columns
                values[name] = (self._served.used if adapted else self.encoding).watched(table, name, column)
                self._table = self._table.with_column(name, table.column(column))
            except DataError as error:
                self._refused[name] = str(error)
        self.rows = 1 / (1 / self._independent() + 1 / (self.profile.rows or np.inf))
        self._seen = {name: Seen.of(known[name], values[name], self.rows) for name in known if name in values}
        self._partners = swaps(self.encoding, self.profile, table, spelled, self._seen, self.rows)
        faults = {name: fault(seen, self.encoding[name].identifies) for name, seen in self._seen.items()}
        self._broken = {name: told for name, told in faults.items() if told} | self._refused
        self._broken |= {name: f"it seems to be swapped with {other}" for name, other in self._partners.items()}
        self.sound = {name: seen for name, seen in self._seen.items() if name not in self._broken}

    @cached_property
    def mended(self) -> Table:
        """The rows with a stand-in for each broken column that the model reads, and without the other broken ones."""
        table = self._table.select(name for name in self._table.columns if name not in self._broken)
        for name in self._served.used.columns:
            if name in self._broken:
                table = put_back(table, self.encoding[name], name, self.profile.columns.get(name), None)
        return table

    def faults(self) -> list[Change]:
        """Return the broken columns."""
        return [self._fault(name, told) for name, told in self._broken.items()]

    def known(self, name: str) -> tuple[str, ...]:
        """Return the values that a column had in training. Of sealed ones, those among these rows are revealed."""
        return self.encoding[name].revealed(self._table.following(self.encoding.conventions), name).known

    def worth(self, name: str) -> float | None:
        """Return what a column was worth to the invariant model."""
        return self.told[name].worth if name in self.told else None

    def effect(self, name: str) -> float:
        """Return what it costs that a column is as it is, and not as training had it."""
        rows = np.arange(0, len(self._table), max(1, len(self._table) // EFFECT_ROWS))
        table = self.mended.with_column(name, self._table.column(name)).take(rows)
        restored = put_back(table, self.encoding[name], name, self.profile.columns[name], self._seen[name].values[rows])
        return cost(self.model, self._served.predict(restored), self._served.predict(table))

    def _fault(self, name: str, told: str) -> Change:
        worth = self.worth(name)
        if name not in self._served.used.columns:
            return Change(name, "broken", told, False, "the model does not read it", worth=worth)
        if name in self._refused:
            return Change(name, "broken", told, True, "the model cannot predict without it", worth=worth)
        effect = self.effect(name)
        matters = max(effect, worth or 0) > MATTERS
        why = "the model relies on it" if matters else "the model hardly uses it"
        # A swapped column that is put back by its ranks is still the wrong one, so its cost is not known.
        known = name not in self._partners
        return Change(name, "broken", told, matters, why, worth=worth, effect=effect if known else None)

    def _independent(self) -> int:
        inputs = encoded(self._table, self.encoding, self.encoding.select(self._table.columns)).float()
        return copies(inputs, self._layout.coded).bound
