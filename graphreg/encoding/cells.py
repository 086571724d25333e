"""Where rows stand in a constraint."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class Cells:
    """A cell is an environment within a stratum. A constraint compares the cells of each stratum.

    Attributes
    ----------
    environment, stratum : Tensor of int64, shape (rows,)
        Codes below `environments` and `strata`. Each constraint has environments of its own.
    covariates : Tensor of shape (rows, terms)
        What the constraint is given and the strata hold only coarsely. It may have no columns.
    """

    environment: Tensor
    stratum: Tensor
    covariates: Tensor
    environments: int
    strata: int

    @property
    def code(self) -> Tensor:
        """Each row's cell: an environment within a stratum."""
        return self.stratum * self.environments + self.environment

    def take(self, rows: Tensor) -> "Cells":
        """Return some of the rows."""
        return replace(
            self, environment=self.environment[rows], stratum=self.stratum[rows], covariates=self.covariates[rows]
        )

    def means(self, values: Tensor) -> Tensor:
        """Give each row the mean of its cell."""
        return _means(values, self.code, self.strata * self.environments)[self.code]

    def stratum_means(self, values: Tensor) -> Tensor:
        """Map (rows, width) to (strata, width)."""
        return _means(values, self.stratum, self.strata)

    def residuals(self, values: Tensor) -> Tensor:
        """Return `values`, of shape (rows, width), less all that the constraint is given, in float64.

        Quantile strata alone would leave a continuous label's trace in each stratum, and where the environment moves
        the label, that trace would pass for a shift. So the covariates are regressed out too, stratum by stratum.
        """
        left = values.double() - self.stratum_means(values.double())[self.stratum]
        terms = self.covariates.shape[1]
        if not terms:
            return left
        covariates = self.covariates.double() - self.stratum_means(self.covariates.double())[self.stratum]
        left = _regressed(left, covariates)
        for stratum in (torch.bincount(self.stratum) > 5 * terms).nonzero()[:, 0]:
            rows = self.stratum == stratum
            left[rows] = _regressed(left[rows], covariates[rows])
        return left

    def shuffled(self, count: int, generator: torch.Generator) -> "list[Tensor]":
        """Return `count` draws of the rows' cells, with the environments shuffled within each stratum."""
        members = self.stratum.argsort(stable=True).split(torch.bincount(self.stratum).tolist())
        order, code = torch.cat(members), self.code
        draws = []
        for _ in range(count):
            mixed = torch.cat([rows[torch.randperm(len(rows), generator=generator)] for rows in members])
            draws.append(torch.empty_like(code).index_copy_(0, order, code[mixed]))
        return draws


def cell_sums(values: Tensor, code: Tensor) -> Tensor:
    """Return each occupied cell's sum over the root of its size, which has unit noise if `values` are white."""
    sizes = torch.bincount(code)
    sums = values.new_zeros(len(sizes), values.shape[1]).index_add_(0, code, values)
    return sums[sizes > 0] / sizes[sizes > 0, None].to(values.dtype).sqrt()


def _means(values: Tensor, group: Tensor, groups: int) -> Tensor:
    sums = values.new_zeros(groups, values.shape[1]).index_add_(0, group, values)
    return sums / torch.bincount(group, minlength=groups).clamp_min(1)[:, None]


def _regressed(values: Tensor, covariates: Tensor) -> Tensor:
    inverse = torch.linalg.pinv(covariates.T @ covariates, hermitian=True, rtol=1e-10)
    return values - covariates @ (inverse @ (covariates.T @ values))
