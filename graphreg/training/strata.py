"""Turning what a constraint is given into strata and covariates."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from graphreg.encoding import FeatureEncoding
from graphreg.tables import Table
from graphreg.training.plan import Rule
from graphreg.training.rows import Cells

MAX_STRATA = 64
MAX_QUANTILES = 8
ROWS_PER_CELL = 40
FEW_VALUES = 10
MAX_CROSSED = 6  # up to this many continuous columns, the covariates hold their products too


@dataclass(frozen=True)
class _Cuts:
    """How one rule cuts its rows: by the label first, then by discrete columns, then at quantiles."""

    rule: Rule
    encoder: FeatureEncoding
    edges: dict[int, Tensor]
    continuous: tuple[int, ...]
    exact: bool

    @property
    def strata(self) -> int:
        return math.prod(len(edges) + 1 for edges in self.edges.values())

    @classmethod
    def fit(cls, rule: Rule, table: Table, label: Tensor, environments: int) -> "_Cuts":
        encoder = FeatureEncoding.fit(table, rule.columns)
        variables, _ = _given(rule, encoder, table, label)
        budget = min(MAX_STRATA, max(4, len(table) // (environments * ROWS_PER_CELL)))
        edges, continuous, strata = {}, [], 1
        for at, values in enumerate(variables):
            levels = values.unique().double()
            if values.is_floating_point() and len(levels) > FEW_VALUES:
                continuous.append(at)
            elif strata * len(levels) <= budget or (at == 0 and rule.label):
                edges[at] = (levels[1:] + levels[:-1]) / 2
                strata *= len(levels)
        exact = len(edges) == len(variables) and not any(kind == "array" for kind in encoder.kinds.values())
        for done, at in enumerate(continuous):
            room = budget // strata
            bins = min(MAX_QUANTILES, room, max(2, int(room ** (1 / (len(continuous) - done)))))
            if bins > 1:
                edges[at] = variables[at].double().quantile(torch.linspace(0, 1, bins + 1).double()[1:-1]).unique()
                strata *= len(edges[at]) + 1
        return cls(rule, encoder, edges, tuple(continuous), exact)

    def apply(self, table: Table, label: Tensor) -> tuple[Tensor, Tensor]:
        variables, matrix = _given(self.rule, self.encoder, table, label)
        stratum = torch.zeros(len(table), dtype=torch.int64)
        for at, edges in self.edges.items():
            stratum = stratum * (len(edges) + 1) + torch.bucketize(variables[at].double().contiguous(), edges)
        if self.exact:
            return stratum, matrix[:, :0]
        smooth = [variables[at].clamp(-5, 5) for at in self.continuous]
        crossed = len(smooth) <= MAX_CROSSED
        products = [a * b for at, a in enumerate(smooth) for b in smooth[at : None if crossed else at + 1]]
        return stratum, torch.column_stack([matrix, *products])


def _given(rule: Rule, encoder: FeatureEncoding, table: Table, label: Tensor) -> tuple[list[Tensor], Tensor]:
    """Return each given variable as one vector, and all but a discrete label as a matrix."""
    matrix = torch.from_numpy(encoder.transform(table))
    variables = [label] if rule.label else []
    for name, where in encoder.slices.items():
        if encoder.kinds[name] == "category":
            variables.append(matrix[:, where].argmax(1))
        elif encoder.kinds[name] == "number":
            variables += matrix[:, where].unbind(1)
    return variables, torch.column_stack([matrix, label]) if rule.label and label.is_floating_point() else matrix


@dataclass(frozen=True)
class Stratifier:
    """Places rows in the cells of one constraint. In a pooled model, each rule's rows get strata of their own."""

    cuts: tuple[_Cuts, ...]
    environments: int

    @classmethod
    def fit(cls, rules: tuple[Rule, ...], table: Table, label: Tensor, environments: int) -> "Stratifier":
        """Choose the cuts, so that a cell holds enough rows to compare."""
        return cls(tuple(_Cuts.fit(rule, table, label, environments) for rule in rules), environments)

    def cells(self, table: Table, label: Tensor, environment: Tensor, graph: Tensor) -> Cells:
        """Place rows, each of which follows the graph with the index in `graph`."""
        # A row that no rule covers stays in stratum 0 with environment 0, where nothing is compared.
        stratum, strata, covariates = torch.zeros_like(environment), 1, []
        for cuts in self.cuts:
            covered = torch.isin(graph, torch.tensor(cuts.rule.graphs))
            own, terms = cuts.apply(table, label)
            stratum = torch.where(covered, strata + own, stratum)
            covariates.append(terms * covered[:, None])
            strata += cuts.strata
        return Cells(environment * (stratum > 0), stratum, torch.cat(covariates, 1), self.environments, strata)
