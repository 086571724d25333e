"""Step 2, read: a partition's rows, and the sample of them that is held in memory."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from graphreg.data.schema import infer_schema
from graphreg.data.tables import Table, numbers
from graphreg.data.tables.column import as_arrays
from graphreg.settings import Settings
from graphreg.stats import Codes, is_continuous, shuffled_rows
from graphreg.training.dataset import Dataset
from graphreg.training.plan import Plan
from graphreg.tuning import CONTINUOUS_SHARE

# Candidates are compared on this many rows, or on fewer of a wide table.
SEARCH_ROWS, LEAST_SEARCH_ROWS, SEARCH_CELLS = 100_000, 20_000, 30_000_000
WIDE_KIND = 25  # about so many numbers come of an id, a time, tags or a text


@dataclass(frozen=True)
class Cutting:
    """What is known of each of a partition's rows, beside its weight, where mechanisms are cut.

    Attributes
    ----------
    logged : Tensor of shape (rows,)
        The weight before any cut.
    offset : Tensor of shape (rows, outputs), or None
        What the nuisances add to the output. Beside it, a model may be trained with the `logged` weights.
    averaged : bool
        Whether the nuisances cause the label, so that a prediction is the mean over their offsets.
    strata : mapping
        The values, or ranges, of each node that is cut, by its columns.
    """

    logged: Tensor
    offset: Tensor | None
    averaged: bool
    strata: Mapping[frozenset[str], Codes]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Sample:
    """The rows of one partition.

    Attributes
    ----------
    positions : Tensor of int64
        Where all its rows lie in the source.
    environments : Tensor of int64
        The dataset's codes of the environments that they come from.
    table : Table
        Those of them that are in memory, with their features, label and environment.
    schema : mapping
        The kind of each feature.
    weight : Tensor
        That of each row of `positions`.
    """

    name: str
    plan: Plan
    dataset: Dataset
    positions: Tensor
    environments: Tensor
    table: Table
    schema: Mapping[str, str]
    weight: Tensor
    cutting: Cutting | None = None

    def codes_of(self, columns: Sequence[str]) -> Codes:
        """Number all the rows by the values of the environment node, or the nuisance, that has these columns."""
        known = self.cutting.strata if self.cutting else {}
        return known.get(frozenset(columns)) or Codes.of(self.dataset.node(columns).codes[self.positions])

    def kinds_of(self, columns: Sequence[str]) -> dict[str, str]:
        """Return a part of the schema."""
        return {name: self.schema[name] for name in columns}

    def is_continuous(self, columns: Sequence[str]) -> bool:
        """Tell whether nearly all that some columns hold is arrays or measurements, which a network mixes well."""
        some, measured, others = self.table.take(np.arange(min(len(self.table), 2_000))), 0, 0
        for name, kind in self.kinds_of(columns).items():
            if kind == "array":
                measured += math.prod(as_arrays(some.column(name)).shape)
            elif kind == "number" and is_continuous(torch.tensor(numbers(some, name)).nan_to_num(0.5)):
                measured += 1
            else:
                others += 1 if kind in ("number", "category") else WIDE_KIND
        return measured >= CONTINUOUS_SHARE * (measured + others)

    def places(self, table: Table) -> Tensor:
        """Return where a table's rows lie among `positions`."""
        return torch.searchsorted(self.positions, torch.tensor(table.positions))


def read_sample(name: str, plan: Plan, dataset: Dataset, settings: Settings) -> Sample:
    """Draw as many of a partition's rows as their width allows."""
    first, positions = plan.members[0], dataset.positions(plan.members)
    keys = (first.binding.get(node, ()) for node in (first.objective.label, *first.objective.environments))
    columns, size = list(dict.fromkeys(chain(plan.features, *keys))), len(positions)
    if size > LEAST_SEARCH_ROWS:
        width = dataset.source.take(positions[:1].numpy(), columns).cells_per_row
        size = min(SEARCH_ROWS, max(LEAST_SEARCH_ROWS, SEARCH_CELLS // width))
    table = draw_rows(dataset, positions, columns, size, settings.seed)
    schema = infer_schema(table, plan.features, dataset.label[table.positions].numpy())
    if settings.encoder:  # the user's module expects integers only of the ids that were declared
        schema |= {name: "category" for name, kind in schema.items() if kind == "id" and not table.kind(name)}
    environments = dataset.environment[positions].unique()
    return Sample(name, plan, dataset, positions, environments, table, schema, dataset.weight[positions])


def draw_rows(dataset: Dataset, positions: Tensor, columns: Sequence[str], size: int, seed: int) -> Table:
    """Read some of the rows at `positions`, in their order. A larger draw holds every row of a smaller one."""
    order = shuffled_rows(len(positions), seed)
    return dataset.source.take(positions[order[:size]].sort().values.numpy(), columns).with_kinds(dataset.kinds)
