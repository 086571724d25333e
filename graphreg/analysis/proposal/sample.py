"""The rows that a proposal rests on, read as a fit would read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphreg.analysis.proposal.columns import Reading
from graphreg.data.tables import Routing, Source, Table, open_source
from graphreg.data.tables.spelling import shown
from graphreg.errors import DataError
from graphreg.graph import CausalGraph, Node
from graphreg.settings import Settings
from graphreg.stats import Cells, Codes, Floats, Ints, Task
from graphreg.stats.splits import folds
from graphreg.training.dataset import Dataset
from graphreg.training.placement import given_label
from graphreg.training.plan import make_plan
from graphreg.training.sample import Sample
from graphreg.training.split import recurring

_MOST_CELLS = 2_000_000  # a few seconds' work
_LEAST_ROWS, _MOST_ROWS = 5_000, 100_000
_MOST_CLASSES = 6  # each costs as much as a label of two classes, and rarer ones say little


class Question(NamedTuple):
    """A question of yes or no about the label: the rows that it is put to, and their answers as 0 and 1."""

    rows: NDArray[np.bool_]
    answer: Floats


@dataclass(frozen=True, eq=False)
class ProposalRows:
    """Some rows without their copies.

    Attributes
    ----------
    label : Tensor of shape (rows,)
        Class codes, or standardized numbers.
    environment : ndarray of shape (rows,)
        Codes, which follow time if `ordered`.
    cells : Cells
        The environments, given the label.
    group : Tensor of shape (rows,), or None
        Rows with the same code are not independent.
    questions : sequence of Question
        So that one measure suits every task, each common class is set against the commonest, and a number against its
        environment's median and against the median of all.
    """

    columns: Mapping[str, Reading]
    task: Task
    label: Tensor
    environment: Ints
    ordered: bool
    cells: Cells
    group: Tensor | None
    fold: Tensor
    questions: Sequence[Question]

    @property
    def environments(self) -> int:
        return int(self.environment.max()) + 1


def read_dataset(source: Source, nodes: Sequence[Node], seed: int) -> Dataset:
    """Draw as many rows as the table's width allows, and read their label and environment. The nodes are e, x and y."""
    if not source.rows:
        raise DataError(f"{source.name} has no rows. A graph is proposed from logged choices: add some.")
    width = source.sample(1, seed).cells_per_row
    table = source.sample(min(max(_MOST_CELLS // width, _LEAST_ROWS), _MOST_ROWS), seed)
    graph = CausalGraph([("e", "x"), ("x", "y")], nodes=nodes)
    dataset = Dataset.read({"graph": graph}, open_source(table), Routing(("graph",)), Settings())
    if dataset.values.min() == dataset.values.max():
        raise DataError(
            f"{source.name}: the label {shown(dataset.encoding.column)} has one value in {len(table):,} rows, so "
            "nothing can predict it. Name another column, or add rows with other values."
        )
    return dataset


def distinct_rows(dataset: Dataset, table: Table, columns: Mapping[str, Reading], seed: int) -> ProposalRows:
    """Find what recurs, as a fit does, and keep one of each set of copies."""
    schema, plan = {name: each.kind for name, each in columns.items()}, make_plan([*dataset.members.values()], None)
    sample = Sample(
        "graph", plan, dataset, torch.arange(len(table)), dataset.environment.unique(), table, schema, dataset.weight
    )
    copy, _, groups = recurring(sample, seed)
    places = copy.cross(Codes.of(dataset.environment))  # a row that two environments share tells of both
    kept = torch.from_numpy(np.sort(np.unique(places.values, return_index=True)[1]))
    label, environment, group = dataset.label[kept], dataset.environment[kept].numpy(), Codes.of(groups.values[kept])
    if dataset.task.continuous:
        values = pd.Series(label)
        ranks = values.groupby(environment).rank(pct=True), values.rank(pct=True)
        questions = [Question(np.ones(len(kept), dtype=bool), (each > 0.5).to_numpy(float)) for each in ranks]
    else:
        first, *others = torch.bincount(label).argsort(descending=True, stable=True)[:_MOST_CLASSES]
        questions = [
            Question(((label == first) | (label == each)).numpy(), (label == first).double().numpy()) for each in others
        ]
    return ProposalRows(
        {name: replace(each, inputs=each.inputs[kept]) for name, each in columns.items()},
        dataset.task,
        label,
        environment,
        dataset.ordered,
        given_label((), sample).take(kept),
        group.values if group.bound < len(kept) else None,
        folds(
            Codes.of(copy.values[kept]), seed + 1
        ),  # a made-up table's column may be the first draw from the same seed
        questions,
    )
