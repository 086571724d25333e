"""Where rows stand in a constraint."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from graphreg.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class Cells:
    """A cell is an environment within a stratum. A constraint compares the cells of each stratum.

    Attributes
    ----------
    environment, stratum : Tensor of int64, shape (rows,)
        Codes below `environments` and `strata`. Each constraint has environments of its own.
    covariates : Tensor of shape (rows, terms)
        What the constraint is given and the strata hold only coarsely. It may have no columns.
    weight : Tensor of shape (rows,), optional
        How much each row counts, with a mean of about 1. Every mean here is weighted by it.
    """

    environment: Tensor
    stratum: Tensor
    covariates: Tensor
    environments: int
    strata: int
    weight: Tensor | None = None

    @classmethod
    def of(cls, environment: Tensor, stratum: Tensor | None = None) -> Self:
        """Make cells with no covariates or weights; by default, of one stratum."""
        stratum = environment * 0 if stratum is None else stratum
        return cls(
            environment, stratum, torch.zeros(len(stratum), 0), int(environment.max()) + 1, int(stratum.max()) + 1
        )

    @property
    def code(self) -> Tensor:
        """Each row's cell: an environment within a stratum."""
        return self.stratum * self.environments + self.environment

    @property
    def mass(self) -> Tensor:
        """Each row's weight, of shape (rows, 1), in float64."""
        return (torch.ones_like(self.stratum) if self.weight is None else self.weight).double()[:, None]

    def tensors(self) -> list[Tensor]:
        """Return every tensor, in the order that `with_tensors` takes them."""
        return [self.environment, self.stratum, self.covariates, *([] if self.weight is None else [self.weight])]

    def with_tensors(self, tensors: list[Tensor]) -> "Cells":
        """Return cells of the same layout that hold other tensors."""
        environment, stratum, covariates, *weight = tensors
        return replace(
            self, environment=environment, stratum=stratum, covariates=covariates, weight=next(iter(weight), None)
        )

    def take(self, rows: Tensor) -> "Cells":
        """Return some of the rows."""
        return self.with_tensors([tensor[rows] for tensor in self.tensors()])

    def totals(self, values: Tensor, group: Tensor, groups: int) -> Tensor:
        """Add up (rows, width) by weight, to (groups, width)."""
        weighted = values if self.weight is None else values * self.weight[:, None]
        return weighted.new_zeros(groups, values.shape[1]).index_add_(0, group, weighted)

    def means(self, values: Tensor) -> Tensor:
        """Give each row the mean of its cell."""
        return self._means(values, self.code, self.strata * self.environments)[self.code]

    def stratum_means(self, values: Tensor) -> Tensor:
        """Map (rows, width) to (strata, width)."""
        return self._means(values, self.stratum, self.strata)

    def unit_sums(self, values: Tensor, code: Tensor) -> Tensor:
        """Return the sum of each occupied code, scaled to have unit noise if `values` are white."""
        squares = torch.bincount(code, self.mass[:, 0].square())
        return self.totals(values, code, len(squares))[squares > 0] / squares[squares > 0, None].sqrt()

    def residuals(self, values: Tensor) -> Tensor:
        """Return `values`, of shape (rows, width), less all that the constraint is given, in float64.

        Quantile strata alone would leave a continuous label's trace in each stratum, and where the environment moves
        the label, that trace would pass for a shift. So the covariates are regressed out too, stratum by stratum.
        """
        left = values.double() - self.stratum_means(values.double())[self.stratum]
        terms, mass = self.covariates.shape[1], self.mass
        if not terms:
            return left
        covariates = self.covariates.double() - self.stratum_means(self.covariates.double())[self.stratum]
        left = _regressed(left, covariates, mass)
        for stratum in (torch.bincount(self.stratum) > 5 * terms).nonzero()[:, 0]:
            rows = self.stratum == stratum
            left[rows] = _regressed(left[rows], covariates[rows], mass[rows])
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

    def _means(self, values: Tensor, group: Tensor, groups: int) -> Tensor:
        return (
            self.totals(values, group, groups)
            / torch.bincount(group, self.mass[:, 0], groups).clamp_min(1e-300)[:, None]
        )


def _regressed(values: Tensor, covariates: Tensor, mass: Tensor) -> Tensor:
    inverse = torch.linalg.pinv((mass * covariates).T @ covariates, hermitian=True, rtol=1e-10)
    return values - covariates @ (inverse @ ((mass * covariates).T @ values))


def centered(values: NDArray[Any], group: Ints) -> Floats:
    """Subtract from each row the mean of its group.

    >>> centered(np.array([1, 3, 5]), np.array([0, 0, 1]))
    array([-1.,  1.,  0.])
    """
    if values.ndim > 1:
        return np.column_stack([centered(column, group) for column in values.T])
    return values - (np.bincount(group, values) / np.bincount(group).clip(1))[group]


def one_hot(codes: NDArray[Any], size: int | None = None) -> sparse.csr_array:
    """Return a matrix with a column for each code, and a one in each row."""
    shape = len(codes), int(codes.max()) + 1 if size is None else size
    places, starts = codes.astype(np.int32), np.arange(len(codes) + 1, dtype=np.int32)
    return sparse.csr_array((np.ones(len(codes), dtype=np.float32), places, starts), shape=shape)
