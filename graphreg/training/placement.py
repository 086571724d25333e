"""Placing a partition's rows in the cells of a constraint."""

import torch
from torch import Tensor

from graphreg.encoding import Cells, FeatureEncoding
from graphreg.strata import Codes, is_continuous, stratify
from graphreg.tables import Table
from graphreg.training.dataset import Dataset
from graphreg.training.plan import Block, Rule

MAX_STRATA = 64
MAX_QUANTILES = 8  # of a label alone: its trace within each is regressed out
ROWS_PER_CELL = 40
MAX_CUT = 6  # columns: no more can each be cut in two within MAX_STRATA


def place(block: Block, dataset: Dataset, positions: Tensor, sample: Table) -> tuple[Cells, Tensor]:
    """Return the cells of the rows at `positions`, and the covariates of those that are in `sample`.

    In a pooled model each rule's rows get strata of their own. A row that no rule covers stays in stratum 0 with
    environment 0, where nothing is compared.
    """
    environment = Codes.of(dataset.node(block.against).codes[positions])
    most = min(MAX_STRATA, max(4, len(sample) // (environment.bound * ROWS_PER_CELL)))
    stratum, strata, covariates = torch.zeros_like(positions), 1, []
    for rule in block.rules:
        covered = torch.isin(dataset.graph, torch.tensor(rule.graphs))
        own, terms = _cut(rule, dataset, positions, sample, most)
        stratum = torch.where(covered[positions], strata + own.values, stratum)
        covariates.append(terms * covered[sample.positions, None])
        strata += own.bound
    nothing = torch.zeros(len(positions), 0)
    weight = dataset.weight[positions]
    uneven = weight / weight.mean() if weight.min() < weight.max() else None
    return Cells(environment.values * (stratum > 0), stratum, nothing, environment.bound, strata, uneven), torch.cat(
        covariates, 1
    )


def _cut(rule: Rule, dataset: Dataset, positions: Tensor, sample: Table, most: int) -> tuple[Codes, Tensor]:
    """Return the strata of one rule, and as covariates whatever it is given that they do not hold exactly."""
    encoding = FeatureEncoding.fit(sample, rule.columns)
    matrix = torch.from_numpy(encoding.transform(sample))
    scalars = [name for name in rule.columns if encoding.kinds[name] in ("number", "category")]
    cut = FeatureEncoding.fit(sample, scalars[:MAX_CUT], coded=True)
    values = torch.from_numpy(cut.transform(dataset.source.take(positions.numpy(), cut.columns)))
    columns = [
        values[:, at.start].long() if name in cut.levels else values[:, at.start] for name, at in cut.slices.items()
    ]
    given = [matrix[:, encoding.slices[name].start] for name in scalars if encoding.kinds[name] == "number"]
    within = Codes.single(len(positions))
    if rule.label and dataset.task.continuous:
        columns.insert(0, dataset.label[positions])
        given.insert(0, dataset.label[sample.positions])
        matrix = torch.column_stack([matrix, given[0]])
    elif rule.label:
        within = Codes.of(dataset.label[positions])
    strata, left_out = stratify(columns, within, min(most, within.bound * MAX_QUANTILES ** len(columns)))
    smooth = [column.clamp(-5, 5) for column in given if is_continuous(column)]
    if not (smooth or left_out or len(cut.columns) < len(rule.columns)):
        return strata, matrix[:, :0]
    crossed = len(smooth) <= MAX_CUT
    products = [a * b for at, a in enumerate(smooth) for b in smooth[at : None if crossed else at + 1]]
    return strata, torch.column_stack([matrix, *products])
