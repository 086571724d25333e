"""Exact distributions of a few variables, by variable elimination. The full joint is never built."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from graphreg.graph import Dag
from graphreg.scm.claims.terms import Expectation, met
from graphreg.scm.mechanisms import MAX_TABLE_CELLS, Array, Discrete, Level, Levels, Mechanism

MAX_CELLS = 1 << 22  # of any one array during elimination: 32 MB, and a fraction of a second
_MAX_AXES = 31
_WEIGHT = " weight"  # no user's name starts with a space
Factor = tuple[Sequence[str], Array]  # a table, after the names of its last axes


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
    selection : dict
        The values that every query takes some variables to have.
    xp : module
        NumPy or torch, whichever the tables are of. Leading axes of the tables hold several SCMs at once.
    """

    parents: dict[str, tuple[str, ...]]
    levels: dict[str, Levels]
    tables: dict[str, Callable[[], Array]]
    selection: Mapping[str, Level]
    xp: Any = np
    _known: list[Factor] = field(default_factory=list, init=False)

    @classmethod
    def of(cls, mechanisms: Mapping[str, Mechanism]) -> "Network":
        """Return the network of all rows, logged or not."""
        discrete = {name: mechanism for name, mechanism in mechanisms.items() if isinstance(mechanism, Discrete)}
        levels = {name: mechanism.values for name, mechanism in discrete.items()}
        tables: dict[str, Callable[[], Array]] = {
            name: partial(_tabulate, each, levels) for name, each in discrete.items()
        }
        return cls({name: mechanism.parents for name, mechanism in mechanisms.items()}, levels, tables, {})

    @property
    def dag(self) -> Dag:
        """Which variable reads which."""
        return Dag(self.parents, ((parent, name) for name, parents in self.parents.items() for parent in parents))

    def where(self, values: Mapping[str, Level]) -> "Network":
        """Return the network of the rows that also have some values."""
        return replace(self, selection={**self.selection, **values}) if values else self

    def weighed(self, names: Sequence[str], weights: Array) -> "Network":
        """Return the network of weighed rows. A weight acts as a selection, with an axis for each of `names`."""
        parents, levels = self.parents | {_WEIGHT: tuple(names)}, self.levels | {_WEIGHT: (1,)}
        tables = self.tables | {_WEIGHT: lambda: weights[..., None]}
        return Network(parents, levels, tables, {**self.selection, _WEIGHT: 1}, self.xp)

    def drawing(self, chances: Mapping[str, Array]) -> "Network":
        """Return the network in which some variables are cut from their parents, and drawn with these chances."""
        tables = {name: partial(self.xp.add, each, 0) for name, each in chances.items()}
        return replace(self, parents=self.parents | dict.fromkeys(chances, ()), tables={**self.tables, **tables})

    def marks(self, name: str, value: Level) -> Array:
        """Return 1 for one value of a variable, and 0 for its others."""
        marked: Array = self.xp.asarray(np.array([level == value for level in self.levels[name]], dtype=float))
        return marked

    def conditional(self, name: str) -> tuple[tuple[str, ...], Array]:
        """Return the parents of a variable, and its table: an axis for each parent, then its own."""
        self._check([*self.parents[name], name], MAX_TABLE_CELLS, f"the table of {name}")
        return self.parents[name], self.tables[name]()

    def joint(self, names: Sequence[str]) -> Array:
        """Return P(names, the row is logged), with an axis for each name."""
        for known in self._known:
            if set(names) <= set(known[0]):
                return self._product([known], names)
        self._known.append((names, table := self._query(names)))
        return table

    def grouped(self, *groups: Sequence[str]) -> Array:
        """Return a `joint` with one axis for each group of names."""
        table = self.joint(names := [name for group in groups for name in group])
        return table.reshape(*table.shape[: table.ndim - len(names)], *map(self._cells, groups))

    def expectation(self, term: Expectation) -> Array:
        """Return a probability or a mean, with no regard to its `do`; NaN if what it is given has no chance."""
        table = self.grouped(term.names)
        rows = table.shape[-1]
        cells = _grid(self.levels, term.names, np.arange(rows))
        given = met(term.given, cells, rows).astype(float)
        with np.errstate(invalid="ignore"):
            mean: Array = table @ self.xp.asarray(given * term.averaged(cells, rows)) / (table @ self.xp.asarray(given))
        return mean

    def gap(self, targets: Sequence[str], against: Sequence[str], given: Sequence[str]) -> Array:
        """Return the most that `against` changes the probability of a value of `targets`, at any value of `given`."""
        table, xp = self.grouped(against, given, targets), self.xp
        chances = normalized(table, xp)
        # A value of `against` that never occurs with one of `given` has nothing to compare there.
        spread = xp.amax(chances, -3) - xp.amin(xp.where(table.sum(-1)[..., None] > 0, chances, 1), -3)
        largest: Array = xp.amax(spread, (-2, -1)).clip(0)
        return largest

    def largest_step(self, names: Sequence[str]) -> int:
        """Return the most cells that a `joint` could need at once."""
        return max(map(self._cells, [names, *(family for _, family in self._eliminations(self.parents, names))]))

    def states(self, names: Sequence[str], joint: Array, most: int = MAX_CELLS) -> tuple[dict[str, Array], Array]:
        """Return the cells of a joint that can occur, as a column for each of its `names`, and their probabilities."""
        if len(possible := np.flatnonzero(joint)) > most:
            raise NotEnumerable(f"{len(possible):,} states are too many to enumerate (the limit is {most:,})")
        return _grid(self.levels, names, possible), normalized(joint.ravel()[possible])

    def _query(self, names: Sequence[str]) -> Array:
        dag = self.dag
        needed = dag.ancestors([*names, *self.selection])
        self._check(names, MAX_CELLS, f"the joint of {len(names)} variables")
        for name in needed:
            self._check([*self.parents[name], name], MAX_TABLE_CELLS, f"the table of {name}")
        order = []
        for name, family in self._eliminations(needed, names):
            self._check(family, MAX_CELLS, f"summing out {name}")
            order.append(name)

        factors: list[Factor] = [([*self.parents[name], name], self.tables[name]()) for name in needed]
        factors += [([name], self.marks(name, value)) for name, value in self.selection.items()]
        for name in order:
            near = [factor for factor in factors if name in factor[0]]
            kept = sorted({other for factor in near for other in factor[0]} - {name})
            factors = [*(factor for factor in factors if name not in factor[0]), (kept, self._product(near, kept))]
        return self._product(factors, names)

    def _product(self, factors: Sequence[Factor], kept: Sequence[str]) -> Array:
        """Multiply tables, and sum out what is not `kept`."""
        every = sorted({name for names, _ in factors for name in names})

        def axes(names: Iterable[str]) -> list[Any]:
            return [..., *map(every.index, names)]

        own, table = factors[0] if factors else ([], self.xp.asarray(np.ones(())))
        for names, other in factors[1:]:
            union = sorted({*own, *names})
            own, table = union, self.xp.einsum(table, axes(own), other, axes(names), axes(union))
        summed: Array = self.xp.einsum(table, axes(own), axes(kept))
        return summed

    def _eliminations(self, needed: Iterable[str], kept: Sequence[str]) -> Iterator[tuple[str, set[str]]]:
        """Yield each variable to sum out, with those of its factor, always the smallest next."""
        neighbours: dict[str, set[str]] = {name: set() for name in needed}
        for name in neighbours:
            family = {name, *self.parents[name]}
            for member in family:
                neighbours[member] |= family
        costs = {name: self._cells(neighbours[name]) for name in neighbours if name not in kept}
        while costs:
            name = min(costs, key=costs.__getitem__)
            yield name, neighbours[name]
            del costs[name]
            for other in neighbours[name] - {name}:
                neighbours[other] = (neighbours[other] | neighbours[name]) - {name}
                if other in costs:
                    costs[other] = self._cells(neighbours[other])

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


def normalized(table: Array, xp: Any = np) -> Array:
    """Scale the last axis to a sum of 1, where it holds anything."""
    mass = table.sum(-1)[..., None]
    scaled: Array = table / xp.where(mass > 0, mass, 1)
    return scaled


def _grid(levels: Mapping[str, Levels], names: Sequence[str], cells: Array) -> dict[str, Array]:
    """Return the columns of some cells of a joint, which are given by their flat positions."""
    index = np.unravel_index(cells, [len(levels[name]) for name in names]) if names else ()
    return {name: np.asarray(levels[name])[at] for name, at in zip(names, index, strict=True)}


def _tabulate(mechanism: Discrete, levels: Mapping[str, Levels]) -> Array:
    shape, size = [len(levels[parent]) for parent in mechanism.parents], len(mechanism.values)
    rows = mechanism.probabilities(_grid(levels, mechanism.parents, np.arange(math.prod(shape))))
    return np.broadcast_to(rows, (math.prod(shape), size)).reshape(*shape, size)
