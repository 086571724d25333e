"""The numbers of an SCM file: single ones, lists of values, and tables with a row for each case."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from graphreg.errors import did_you_mean
from graphreg.graph import clean_name
from graphreg.graph.formats.yaml_tree import Value
from graphreg.scm.mechanisms import MAX_TABLE_CELLS, SUM_TOLERANCE, Array, Level, Levels


def read_number(entry: Value, what: str) -> float:
    """Read a finite number, which may be a fraction such as ``1/3``."""
    text = entry.text(what)
    numerator, slash, denominator = text.partition("/")
    try:
        number = float(numerator) / (float(denominator) if slash else 1)
    except (ValueError, ZeroDivisionError):
        number = math.nan
    if not math.isfinite(number):
        raise entry.error(f'{what} is "{text}", which is no number. Write one as 0.25, 1/4 or 2.5e-1.')
    return number


def read_levels(texts: Sequence[str], entry: Value, what: str) -> Levels:
    """Return values as numbers if all are written as Python writes numbers, so that ``007`` stays text."""
    names = [clean_name(text) for text in texts]
    if not names or not all(names) or len(set(names)) < len(names):
        raise entry.error(f"{what} must list one or more different values, such as [low, high].")
    try:
        numbers = [int(name) if name.lstrip("-").isdigit() else float(name) for name in names]
    except ValueError:
        return tuple(names)
    plain = list(map(str, numbers)) == names and len(set(numbers)) == len(names) and all(map(math.isfinite, numbers))
    return tuple(numbers) if plain else tuple(names)


def position(key: str, name: str, levels: Sequence[Level], entry: Value) -> int:
    """Return the place among `levels` of the value that `key` spells."""
    known = list(map(str, levels))
    if key not in known:
        raise entry.error(f'{name} has no value "{key}".{did_you_mean(key, known)} It has {", ".join(known)}.')
    return known.index(key)


def read_probabilities(entry: Value, name: str, levels: Levels) -> list[float]:
    """Read one row: a list, a mapping from values, or for two values the probability of the second."""
    what = f"a probability of {name}"
    if entry.empty:
        raise entry.error(f"a row of {name} is empty. Give its probabilities.")
    if isinstance(entry.content, dict):
        row = [0.0] * len(levels)
        for key, cell in entry.content.items():
            row[position(key, name, levels, cell)] = read_number(cell, what)
    else:
        row = [read_number(cell, what) for cell in entry.items(what)]
    if outside := [number for number in row if not 0 <= number <= 1]:
        raise entry.error(f"{what} is {outside[0]:g}. Keep it between 0 and 1.")
    if isinstance(entry.content, str) and len(levels) == 2:
        return [1 - row[0], row[0]]
    if len(row) != len(levels):
        raise entry.error(
            f"{name} has the {len(levels)} values {', '.join(map(str, levels))}, and this row has {len(row)} "
            "probabilities. Give one for each value, or change `values`."
        )
    if abs(sum(row) - 1) > SUM_TOLERANCE:
        raise entry.error(f"the probabilities of {name} sum to {sum(row):.7g}. Make them sum to 1; a third is 1/3.")
    return row


def read_rows(
    entry: Value, what: str, given: Mapping[str, Levels], width: int, read_row: Callable[[Value], list[float]]
) -> Array:
    """Read a table into an array with an axis for each of `given`, and a last one of `width`.

    A key is a value of the next parent, or values of the next few joined by commas. A row that stands before all
    parents are named holds for every value of the others.
    """
    names, shape = list(given), tuple(map(len, given.values()))
    if math.prod(shape) * width > MAX_TABLE_CELLS:
        raise entry.error(f"{what} would have over {MAX_TABLE_CELLS:,} cells. Use logistic or threshold for it.")
    table = np.full((*shape, width), np.nan)

    def case(index: Sequence[int]) -> str:
        return ", ".join(f"{name} = {given[name][i]}" for name, i in zip(names, index, strict=False))

    def fill(part: Value, index: tuple[int, ...]) -> None:
        if len(index) == len(names) or not isinstance(part.content, dict):
            if not np.isnan(table[index]).all():
                raise part.error(f"{what} has two rows for {case(index)}. Keep one.")
            table[index] = read_row(part)
            return
        left = names[len(index) :]
        for key, inner in part.content.items():
            keys = [key] if key in map(str, given[left[0]]) else [word.strip() for word in key.split(",")]
            if len(keys) > len(left):
                raise inner.error(f'the row "{key}" of {what} has too many values. It is given {", ".join(names)}.')
            fill(inner, (*index, *(position(k, name, given[name], inner) for k, name in zip(keys, left, strict=False))))

    fill(entry, ())
    if np.isnan(table).any():
        raise entry.error(f"{what} has no row for {case(np.argwhere(np.isnan(table))[0])}. Add it.")
    return table
