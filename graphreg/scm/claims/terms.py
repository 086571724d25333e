"""What a claim is made of."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from itertools import product
from typing import Any, Literal, Self

import numpy as np

from graphreg.scm.mechanisms import Array, Columns, Level, Levels

Metric = Literal["accuracy", "log_loss", "mean_squared_error"]
SPLITS = ("train", "test", "worst")
SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


@dataclass(frozen=True)
class Condition:
    """A variable against a value. Without one, it stands for each of its values in turn."""

    name: str
    value: Level | None = None
    sign: str = "="

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}{self.sign}{self.value}"


Conditions = tuple[Condition, ...]


def met(conditions: Conditions, columns: Columns, rows: int) -> Array:
    """Mark the rows that meet all conditions."""
    marks = (SIGNS[each.sign](columns[each.name], each.value) for each in conditions)
    return np.asarray(np.all([np.ones(rows, dtype=bool), *marks], axis=0))


def settings(conditions: Conditions) -> dict[str, Level]:
    """Return the values of the conditions that have one."""
    return {each.name: each.value for each in conditions if each.value is not None}


def _filled(conditions: Conditions, values: Mapping[str, Level]) -> Conditions:
    return tuple(replace(each, value=values[each.name]) if each.value is None else each for each in conditions)


def _after_bar(given: Conditions, do: Conditions) -> str:
    parts = [*map(str, given), *(f"do({each})" for each in do)]
    return f" | {', '.join(parts)}" if parts else ""


@dataclass(frozen=True)
class Expectation:
    """The probability of an `event`, or the mean of the variable `mean_of`."""

    event: Conditions = ()
    given: Conditions = ()
    do: Conditions = ()
    mean_of: str | None = None

    def __str__(self) -> str:
        subject = f"E({self.mean_of}" if self.mean_of else f"P({', '.join(map(str, self.event))}"
        return f"{subject}{_after_bar(self.given, self.do)})"

    @property
    def names(self) -> list[str]:
        """The variables that are looked at."""
        looked_at = [*(each.name for each in self.event + self.given), *filter(None, [self.mean_of])]
        return list(dict.fromkeys(looked_at))

    def averaged(self, columns: Columns, rows: int) -> Array:
        """Return what is averaged, for each row."""
        return np.asarray(columns[self.mean_of] if self.mean_of else met(self.event, columns, rows), dtype=float)


@dataclass(frozen=True)
class Score:
    """How well the predictor does that is best in training on some `inputs`.

    Attributes
    ----------
    predictor : str
        ``plain``, ``invariant``, or empty for a list of variables.
    split, environment
        Where it is scored: in one of `SPLITS`, or else in that environment.
    """

    metric: Metric
    predictor: str
    inputs: tuple[str, ...]
    split: str | None
    environment: Level | None = None


Term = Expectation | Score
Side = tuple[Fraction | Term | str, ...]  # a sum in postfix order


def as_float(number: Fraction) -> np.float64:
    """Return a claim's number as one that NumPy and torch compute with. One that is too large is infinite."""
    return np.float64(float(Decimal(number.numerator) / number.denominator))


def value_of(side: Side, measure: Callable[[Term], Any], number: Callable[[Fraction], Any]) -> Any:
    """Work out a sum, in whatever arithmetic `measure` and `number` give their results."""
    stack: list[Any] = []
    for item in side:
        if isinstance(item, str):
            stack[-2:] = [_ARITHMETIC[item](*stack[-2:])]
        else:
            stack.append(number(item) if isinstance(item, Fraction) else measure(item))
    return stack[0]


@dataclass(frozen=True)
class Inequality:
    """Two sums and one of `SIGNS`, which may be the equals sign."""

    left: Side
    sign: str
    right: Side

    @property
    def terms(self) -> list[Term]:
        """Each probability, mean and score, once."""
        return list(dict.fromkeys(item for item in self.left + self.right if isinstance(item, Term)))

    @property
    def conditions(self) -> Conditions:
        """Every condition of every term."""
        expectations = (term for term in self.terms if isinstance(term, Expectation))
        return tuple(each for term in expectations for each in term.event + term.given + term.do)

    @property
    def unset(self) -> list[str]:
        """The variables that lack a value."""
        return list(dict.fromkeys(each.name for each in self.conditions if each.value is None))

    def mapped(self, change: Callable[[Term], Term]) -> Self:
        """Return the claim with each term changed."""
        left, right = (
            tuple(change(item) if isinstance(item, Term) else item for item in side) for side in (self.left, self.right)
        )
        return replace(self, left=left, right=right)

    def at(self, values: Mapping[str, Level]) -> Self:
        """Return the claim with values for the `unset` variables."""

        def fill(term: Term) -> Term:
            if isinstance(term, Score):
                return term
            event, given, do = (_filled(part, values) for part in (term.event, term.given, term.do))
            return Expectation(event, given, do, term.mean_of)

        return self.mapped(fill)

    def excess(self, left: Any, right: Any) -> Any:
        """Return how far two values are on the wrong side of the sign."""
        return abs(left - right) if self.sign == "=" else left - right if "<" in self.sign else right - left


@dataclass(frozen=True)
class Independence:
    """That `left` is independent of `right`. Those of `given` that have a value narrow the rows to it."""

    left: tuple[str, ...]
    right: tuple[str, ...]
    given: Conditions = ()
    do: Conditions = ()

    def __str__(self) -> str:
        given = self.given if len(self.strata) <= 4 or self.do else (Condition(named(self.strata)),)
        return f"{named(self.left)} ⊥ {named(self.right)}{_after_bar(given, self.do)}"

    @property
    def strata(self) -> list[str]:
        """The given variables that have no value."""
        return [each.name for each in self.given if each.value is None]

    @property
    def conditions(self) -> Conditions:
        """All that stands after the bar."""
        return self.given + self.do

    @property
    def unset(self) -> list[str]:
        """The variables of `do` that lack a value."""
        return [each.name for each in self.do if each.value is None]

    def at(self, values: Mapping[str, Level]) -> Self:
        """Return the claim with values for the `unset` variables."""
        return replace(self, do=_filled(self.do, values))


Statement = Independence | Inequality


def cases(statement: Statement, levels: Callable[[str], Levels]) -> Iterator[dict[str, Level]]:
    """Yield each way to give the `unset` variables of a claim their values."""
    names = statement.unset
    return (dict(zip(names, values, strict=True)) for values in product(*map(levels, names)))


def named(names: Sequence[str]) -> str:
    """List a few variables, or count many."""
    return ", ".join(names) if 0 < len(names) <= 4 else f"{len(names)} inputs" if names else "inputs"
