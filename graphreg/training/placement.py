"""Placing a partition's rows in the cells of a constraint."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from graphreg.data.encoding import FeatureEncoding
from graphreg.data.tables import Table
from graphreg.errors import DataError
from graphreg.stats import Cells
from graphreg.stats.strata import Codes, is_continuous, stratify
from graphreg.training.plan import BoundConstraint, Conditioning
from graphreg.training.sample import Sample

MAX_STRATA = 64
MAX_QUANTILES = 8  # of a label alone: its trace within each is regressed out
ROWS_PER_CELL = 40
MAX_CUT = 6  # columns: no more can each be cut in two within MAX_STRATA


class NothingToCompareError(DataError):
    """A partition's rows give its constraint nothing to compare."""


class Placement(NamedTuple):
    """The cells of all of a partition's rows, and the covariates of those in its sample."""

    cells: Cells
    covariates: Tensor

    def of(self, table: Table, sample: Sample) -> Cells:
        """Return the cells of some rows. Only the sample's own have covariates."""
        cells = self.cells.take(sample.places(table))
        return replace(cells, covariates=self.covariates) if table is sample.table else cells


def place(block: BoundConstraint, sample: Sample) -> Placement:
    """Place a partition's rows in a constraint's cells.

    In a pooled model each rule's rows get strata of their own. A row that no rule covers stays in stratum 0 with
    environment 0, where nothing is compared.
    """
    dataset, positions, table = sample.dataset, sample.positions, sample.table
    environment = sample.codes_of(block.against)
    most = min(MAX_STRATA, max(4, len(table) // (environment.bound * ROWS_PER_CELL)))
    stratum, strata, covariates = torch.zeros_like(positions), 1, []
    for rule in block.rules:
        covered = torch.isin(dataset.graph, torch.tensor(rule.graphs))
        own, terms = _cut(rule, sample, most)
        stratum = torch.where(covered[positions], strata + own.values, stratum)
        covariates.append(terms * covered[table.positions, None])
        strata += own.bound
    nothing, weight = torch.zeros(len(positions), 0), sample.weight
    if block.optional and sample.cutting and sample.cutting.offset is not None and block.rules[0].label:
        weight = sample.cutting.logged  # given the label the cut changes nothing, and equal weights say more
    uneven = weight / weight.mean() if weight.min() < weight.max() else None
    cells = Cells(environment.values * (stratum > 0), stratum, nothing, environment.bound, strata, uneven)
    return Placement(cells, torch.cat(covariates, 1))


def check_comparable(sample: Sample, placements: Sequence[Placement]) -> None:
    """Refuse a partition in which a constraint has nothing to compare."""
    dataset, where = sample.dataset, f"{sample.dataset.source.name}: partition {sample.name}"
    label, plainly = dataset.label[sample.positions], "or train plainly with --constraint none"
    for block, (cells, _) in zip(sample.plan.constraints, placements, strict=True):
        if block.optional:
            continue
        node = dataset.node(block.against)
        if len(codes := node.codes[sample.positions].unique()) < 2:
            raise NothingToCompareError(
                f'{where} has rows of one environment, "{node.names[int(codes[0])]}", and its constraint compares '
                f"environments. Add rows of another, {plainly}."
            )
        if label.min() == label.max():
            classes = dataset.encoding.classes
            only = "one value" if classes is None else f"one class, {classes[int(label[0])]}"
            raise NothingToCompareError(
                f"{where} has {only}, so no constraint can help. Add rows of another choice, {plainly}."
            )
        code, sizes = cells.code.unique(return_counts=True)
        if not (torch.bincount(code[sizes > 1] // cells.environments) > 1).any():
            raise NothingToCompareError(
                f"{where} cannot be held to {block.text}: no two environments have two rows each that are alike "
                f"in what is given. Group the environment into fewer values, add rows, {plainly}."
            )


def _cut(rule: Conditioning, sample: Sample, most: int) -> tuple[Codes, Tensor]:
    """Return the strata of one rule, and as covariates whatever it is given that they do not hold exactly."""
    dataset, positions, table = sample.dataset, sample.positions, sample.table
    nodes = [node.columns for node in dataset.nodes if node.columns and set(node.columns) <= set(rule.columns)]
    rule = replace(rule, columns=tuple(name for name in rule.columns if name in sample.schema))
    encoding = FeatureEncoding.fit(table, sample.kinds_of(rule.columns))
    matrix = torch.from_numpy(encoding.transform(table))
    scalars = [name for name, each in encoding.items() if each.scale or each.known]
    cut = FeatureEncoding.fit(table, sample.kinds_of(scalars[:MAX_CUT]), coded=True)
    values = torch.from_numpy(cut.transform(dataset.source.take(positions.numpy(), cut.columns)))
    columns = [
        values[:, at.start].long() if name in cut.levels else values[:, at.start] for name, at in cut.slices.items()
    ]
    given = [matrix[:, encoding.slices[name].start] for name in scalars if encoding[name].scale]
    within = Codes.single(len(positions))
    if rule.label and dataset.task.continuous:
        columns.insert(0, dataset.label[positions])
        given.insert(0, dataset.label[table.positions])
        matrix = torch.column_stack([matrix, given[0]])
    elif rule.label:
        within = Codes.of(dataset.label[positions])
    for own in nodes:  # another environment node is held exactly
        within = within.cross(sample.codes_of(own)).compact()
    strata, left_out = stratify(columns, within, min(most, within.bound * MAX_QUANTILES ** len(columns)))
    smooth = [column.clamp(-5, 5) for column in given if is_continuous(column)]
    if not (smooth or left_out or len(cut.columns) < len(rule.columns)):
        return strata, matrix[:, :0]
    crossed = len(smooth) <= MAX_CUT
    products = [a * b for at, a in enumerate(smooth) for b in smooth[at : None if crossed else at + 1]]
    return strata, torch.column_stack([matrix, *products])


def given_label(columns: tuple[str, ...], sample: Sample) -> Cells:
    """Return the sample's cells for some columns that no constraint covers: the environments, given the label."""
    everyone = Conditioning(tuple(member.index for member in sample.plan.members), True)
    return place(BoundConstraint(columns, (everyone,), ""), sample).of(sample.table, sample)
