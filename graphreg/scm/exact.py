"""Exact distributions of a few variables, by pgmpy's variable elimination. The full joint is never built."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from graphreg.graph import Dag, Role
from graphreg.scm.mechanisms import MAX_TABLE_CELLS, Array, Discrete, Levels
from graphreg.scm.model import SCM

MAX_CELLS = 1 << 22  # of any one array during elimination: 32 MB, and a fraction of a second
_MAX_AXES = 32


@cache
def pgmpy(module: str) -> Any:
    """Import a module of pgmpy, which takes seconds and warns about its own deprecations."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return import_module(f"pgmpy.{module}")


class NotEnumerable(Exception):
    """An exact answer is out of reach; the message says why."""


@dataclass
class Network:
    """The tables of an SCM, each built when a query first needs it.

    Attributes
    ----------
    parents : dict
        For each variable, its parents in the order of its table's axes.
    levels : dict
        The values of each discrete variable.
    tables : dict
        For each discrete variable, what builds its table.
    selection : tuple of str
        The variables that every query takes to be 1.
    """

    parents: dict[str, tuple[str, ...]]
    levels: dict[str, Levels]
    tables: dict[str, Callable[[], Array]]
    selection: tuple[str, ...]
    _known: list[tuple[list[str], Array]] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, scm: SCM) -> "Network":
        """Return the network of an SCM."""
        discrete = {name: mechanism for name, mechanism in scm.mechanisms.items() if isinstance(mechanism, Discrete)}
        levels = {name: mechanism.values for name, mechanism in discrete.items()}
        return cls(
            {name: mechanism.parents for name, mechanism in scm.mechanisms.items()},
            levels,
            {name: partial(_tabulate, mechanism, levels) for name, mechanism in discrete.items()},
            scm.variables.with_role(Role.SELECTION),
        )

    def conditional(self, name: str) -> tuple[tuple[str, ...], Array]:
        """Return the parents of a variable, and its table: an axis for each parent, then its own."""
        self._check([*self.parents[name], name], MAX_TABLE_CELLS, f"the table of {name}")
        return self.parents[name], self.tables[name]()

    def joint(self, names: Sequence[str]) -> Array:
        """Return P(names, the row is logged), with an axis for each name."""
        for known, table in self._known:
            if set(names) <= set(known):
                others = [axis for axis, name in enumerate(known) if name not in names]
                return np.asarray(table.transpose([*others, *map(known.index, names)]).sum(tuple(range(len(others)))))
        table = self._query([*self.selection, *names])
        for name in self.selection:
            table = table[np.asarray(self.levels[name]) == 1].sum(axis=0)
        self._known.append((list(names), table))
        return table

    def grid(self, names: Sequence[str], cells: Array) -> dict[str, Array]:
        """Return the columns of some cells of a joint, which are given by their flat positions."""
        return _grid({name: self.levels[name] for name in names}, cells)

    def _query(self, names: list[str]) -> Array:
        dag = Dag(self.parents, ((parent, name) for name, parents in self.parents.items() for parent in parents))
        needed = dag.ancestors(names)
        self._check(names, MAX_CELLS, f"the joint of {len(names)} variables")
        for name in needed:
            self._check([*self.parents[name], name], MAX_TABLE_CELLS, f"the table of {name}")
        order = self._elimination_order(needed, names)

        model = pgmpy("models").DiscreteBayesianNetwork()
        model.add_nodes_from(needed)
        model.add_edges_from(edge for edge in dag.edges if edge[1] in needed)
        for name in needed:
            parents, table = self.conditional(name)
            size = table.shape[-1]
            cpd = pgmpy("factors.discrete").TabularCPD(name, size, table.reshape(-1, size).T, parents, table.shape[:-1])
            model.add_cpds(cpd)
        factor = (
            pgmpy("inference").VariableElimination(model).query(names, elimination_order=order, show_progress=False)
        )
        return np.asarray(factor.values, dtype=float).transpose([factor.variables.index(name) for name in names])

    def _elimination_order(self, needed: Iterable[str], kept: Sequence[str]) -> list[str]:
        """Always sum out the variable whose factor is smallest. This also finds a blow-up before it happens."""
        neighbours: dict[str, set[str]] = {name: set() for name in needed}
        for name in neighbours:
            family = {name, *self.parents[name]}
            for member in family:
                neighbours[member] |= family
        costs = {name: self._cells(neighbours[name]) for name in neighbours if name not in kept}
        order = []
        while costs:
            order.append(name := min(costs, key=costs.__getitem__))
            self._check(neighbours[name], MAX_CELLS, f"summing out {name}")
            del costs[name]
            for other in neighbours[name] - {name}:
                neighbours[other] = (neighbours[other] | neighbours[name]) - {name}
                if other in costs:
                    costs[other] = self._cells(neighbours[other])
        return order

    def _cells(self, names: Iterable[str]) -> int:
        return math.prod(len(self.levels[name]) for name in names)

    def _check(self, names: Iterable[str], limit: int, what: str) -> None:
        names = sorted(names)
        for name in names:
            if name not in self.levels:
                raise NotEnumerable(f"{name} is continuous or a Python function")
        if self._cells(names) > limit or len(names) > _MAX_AXES:
            size = f"about 10^{math.log10(self._cells(names)):.0f}"
            raise NotEnumerable(f"{what} takes {size} states, too many to enumerate (the limit is {limit:,})")


def _grid(levels: Mapping[str, Levels], cells: Array) -> dict[str, Array]:
    index = np.unravel_index(cells, tuple(map(len, levels.values()))) if levels else ()
    return {name: np.asarray(values)[at] for (name, values), at in zip(levels.items(), index, strict=True)}


def _tabulate(mechanism: Discrete, levels: Mapping[str, Levels]) -> Array:
    given = {parent: levels[parent] for parent in mechanism.parents}
    shape, size = tuple(map(len, given.values())), len(mechanism.values)
    rows = mechanism.probabilities(_grid(given, np.arange(math.prod(shape))))
    return np.broadcast_to(rows, (math.prod(shape), size)).reshape(*shape, size)
