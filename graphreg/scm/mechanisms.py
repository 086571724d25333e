"""Mechanisms: how each variable follows from its parents and a noise of its own.

Every mechanism works on whole columns. A discrete one turns a uniform noise into a value by its cumulative
probabilities, so the same noise under other parents gives the nearest value that those probabilities allow.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, ndtr

from graphreg.errors import GraphregError
from graphreg.graph import CausalGraph

Array = NDArray[Any]
Columns = Mapping[str, Array]
Level = str | int | float
Levels = tuple[Level, ...]

BINARY: Levels = (0, 1)
SUM_TOLERANCE = 1e-6
MAX_TABLE_CELLS = 1 << 20


def positions(column: Array, levels: Levels, name: str) -> Array:
    """Return the place in `levels` of each value of the variable `name`."""
    known = np.asarray(levels)
    order = np.argsort(known)
    found: Array = order[np.minimum(np.searchsorted(known[order], column), len(known) - 1)]
    if (strange := known[found] != column).any():
        raise GraphregError(f"{name} takes the value {column[strange][0]}, which a table lacks. Add a row for it.")
    return found


class Lookup:
    """Numbers that depend on some discrete variables: one axis of `entries` for each, in the order of `given`."""

    def __init__(self, entries: ArrayLike, given: Mapping[str, Iterable[Level]] | None = None) -> None:
        self.entries = np.array(entries, dtype=float)
        self.given = {name: tuple(levels) for name, levels in (given or {}).items()}

    def __call__(self, parents: Columns) -> Array:
        """Return the entry of each row; with nothing given, the one entry."""
        return self.entries[tuple(positions(parents[name], levels, name) for name, levels in self.given.items())]


@dataclass(frozen=True)
class Score:
    """A sum of terms. Each is a coefficient, times a numeric parent if it names one."""

    terms: tuple[tuple[Lookup, str | None], ...]

    @property
    def parents(self) -> tuple[str, ...]:
        """The variables that the sum reads."""
        return _distinct(*([*weight.given, *([parent] if parent else [])] for weight, parent in self.terms))

    def __call__(self, parents: Columns) -> Array:
        """Return the sum for each row."""
        return np.asarray(sum(weight(parents) * (parents[name] if name else 1) for weight, name in self.terms))


class Mechanism(ABC):
    """A variable as a function of its parents and its noise.

    Attributes
    ----------
    parents : tuple of str
        The variables that it reads.
    values : tuple or None
        What it can be; None where that is not a known, finite list.
    """

    parents: tuple[str, ...] = ()
    values: Levels | None = None
    uniform_noise = False

    @abstractmethod
    def __call__(self, parents: Columns, noise: Array) -> Array:
        """Return the variable's column."""


class Discrete(Mechanism):
    """A mechanism that knows the probability of each of its values, which exact inference needs."""

    values: Levels
    uniform_noise = True

    @abstractmethod
    def probabilities(self, parents: Columns) -> Array:
        """Return the probabilities of `values`, in an array that broadcasts to (rows, values)."""

    def __call__(self, parents: Columns, noise: Array) -> Array:
        """Return the value in whose share of the unit interval each noise falls."""
        bounds = np.cumsum(self.probabilities(parents), axis=-1)[..., :-1]
        return np.asarray(self.values)[(noise[:, None] >= bounds).sum(axis=-1)]


class Table(Discrete):
    """A probability table.

    Parameters
    ----------
    probabilities : array-like
        One axis for each of `given`, then one for `values` that sums to 1.
    given : mapping, optional
        Each parent, with its values in the order of its axis.
    values : sequence, default (0, 1)

    Examples
    --------
    >>> Table([[0.9, 0.1], [0.2, 0.8]], given={"y": [0, 1]}).parents
    ('y',)
    """

    def __init__(
        self,
        probabilities: ArrayLike,
        *,
        given: Mapping[str, Iterable[Level]] | None = None,
        values: Sequence[Level] = BINARY,
    ) -> None:
        self._rows = Lookup(probabilities, given)
        self.parents, self.values = tuple(self._rows.given), tuple(values)
        entries, shape = self._rows.entries, (*map(len, self._rows.given.values()), len(self.values))
        if entries.shape != shape:
            raise GraphregError(f"the table has the shape {entries.shape}, and its parents and values need {shape}.")
        sums = entries.sum(axis=-1, keepdims=True)
        if not (valid := (np.abs(sums - 1) <= SUM_TOLERANCE) & (entries >= 0)).all():
            row = tuple(np.argwhere(~valid)[0][:-1])
            case = ", ".join(
                f"{name} = {levels[i]}" for (name, levels), i in zip(self._rows.given.items(), row, strict=True)
            )
            raise GraphregError(
                f"the table{f' for {case}' if case else ''} has the probabilities {entries[row].tolist()}. "
                "Make them sum to 1, with none below 0."
            )
        entries /= sums

    def probabilities(self, parents: Columns) -> Array:
        """Return the row of the table for each row of `parents`."""
        return self._rows(parents)


class Linear(Mechanism):
    """A score plus Gaussian noise, whose standard deviation is `spread`."""

    def __init__(self, score: Score, spread: Lookup) -> None:
        self.score, self.spread = score, spread
        self.parents = _distinct(score.parents, spread.given)

    def __call__(self, parents: Columns, noise: Array) -> Array:
        """Return the noisy score."""
        return np.asarray(self.score(parents) + self.spread(parents) * noise)


class Logistic(Discrete):
    """The second of two values, with a score as its log-odds."""

    def __init__(self, score: Score, values: Levels = BINARY) -> None:
        self.score, self.values, self.parents = score, values, score.parents

    def probabilities(self, parents: Columns) -> Array:
        """Return the probabilities of the two values."""
        score = self.score(parents)
        return np.stack([expit(-score), expit(score)], axis=-1)


class Threshold(Discrete):
    """The value that counts how many of the rising `cuts` a score with Gaussian noise exceeds."""

    def __init__(self, score: Score, spread: Lookup, cuts: Sequence[float], values: Levels) -> None:
        self.score, self.spread, self.cuts, self.values = score, spread, cuts, values
        self.parents = _distinct(score.parents, spread.given)

    def probabilities(self, parents: Columns) -> Array:
        """Return the probability of each interval between the cuts."""
        return _intervals(self.score(parents), self.spread(parents), self.cuts)


class Choice(Discrete):
    """The choice of a boundedly rational user, by equation 1 of Feder et al.

    The user averages the item's value over her beliefs about what she cannot see, and takes the item if that
    average is above 0. So the choice reads what informs her beliefs, and never the unseen variables themselves.

    Parameters
    ----------
    value : callable
        From a mapping of columns, those of `sees` and of `beliefs`, to the value v(x, x̄, r) of each row.
    beliefs : mapping
        For each unseen variable, a `Table` of p(x̄ | x, r, e). It may be given unseen variables that come before it.
    believes : CausalGraph, optional
        The user's own graph, from which the SCM computes the beliefs if there are none.
    sees : iterable of str
        The variables that `value` reads beside the unseen ones.
    noise : float, default 0
        The standard deviation of a Gaussian whim that is added to the average.
    values : sequence, default (0, 1)
        The label's values for leaving and for taking the item.
    """

    def __init__(
        self,
        value: Callable[[Columns], ArrayLike],
        beliefs: Mapping[str, Discrete] | None = None,
        *,
        believes: CausalGraph | None = None,
        sees: Iterable[str] = (),
        noise: float = 0.0,
        values: Sequence[Level] = BINARY,
    ) -> None:
        self.value, self.beliefs, self.noise, self.values = value, dict(beliefs or {}), noise, tuple(values)
        self.believes, self.sees = believes, tuple(sees)
        read = _distinct(self.sees, *(belief.parents for belief in self.beliefs.values()))
        self.parents = tuple(name for name in read if name not in self.beliefs)
        if np.prod([float(len(belief.values)) for belief in self.beliefs.values()]) > 1024:
            raise GraphregError("the beliefs span over 1,024 cases, too many to average. Merge some unseen variables.")

    def perceived_value(self, parents: Columns) -> Array:
        """Return the value that the user expects of each row, ṽ(x, r | e)."""
        rows = max(map(len, parents.values()), default=1)
        expected = np.zeros(rows)
        for case in product(*(enumerate(belief.values) for belief in self.beliefs.values())):
            columns, chance = dict(parents), np.ones(rows)
            for (name, belief), (position, level) in zip(self.beliefs.items(), case, strict=True):
                chance *= belief.probabilities(columns)[..., position]
                columns[name] = np.full(rows, level)
            expected += chance * np.asarray(self.value(columns))
        return expected

    def probabilities(self, parents: Columns) -> Array:
        """Return the probabilities of leaving and of taking the item."""
        return _intervals(self.perceived_value(parents), np.asarray(self.noise), [0.0])


class Function(Mechanism):
    """A mechanism in Python. It can be sampled, and not enumerated.

    Parameters
    ----------
    function : callable
        ``function(parents, noise)`` gets a mapping from each parent to its column, and a column of noise. It returns
        the variable's column, and must draw no random numbers of its own, or twins will not share their noise.
    noise : {"normal", "uniform"}
        Standard normal, or uniform on [0, 1).
    """

    def __init__(
        self, function: Callable[[Columns, Array], ArrayLike], *, noise: Literal["normal", "uniform"] = "normal"
    ) -> None:
        if noise not in ("normal", "uniform"):
            raise GraphregError(f'there is no noise "{noise}". Choose normal or uniform, and transform it.')
        self.function, self.uniform_noise = function, noise == "uniform"

    def __call__(self, parents: Columns, noise: Array) -> Array:
        """Return the function's column, with truth values as 0 and 1."""
        column = np.asarray(self.function(parents, noise))
        if column.shape not in (noise.shape, ()):
            raise GraphregError(f"it returned the shape {column.shape} for {len(noise)} rows. Return one value a row.")
        return np.broadcast_to(column, noise.shape).astype({"b": int, "O": str}.get(column.dtype.kind, column.dtype))


def _intervals(score: Array, spread: Array, cuts: Sequence[float]) -> Array:
    # Rounding keeps a tie such as 0.1 + 0.2 - 0.3 from counting as above 0.
    margins, spread = np.round(np.asarray(cuts) - score[..., None], 12), np.asarray(spread)[..., None]
    below = np.where(spread > 0, ndtr(margins / np.where(spread > 0, spread, 1)), margins >= 0)
    return np.asarray(np.diff(below, prepend=0, append=1))


def _distinct(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for group in groups for name in group))
