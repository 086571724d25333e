"""The mechanisms of an SCM file. Nothing in one is ever run as code."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path

import numpy as np

from graphreg.errors import GraphregError, did_you_mean
from graphreg.graph import CausalGraph, Role, clean_name
from graphreg.graph.formats.graph_files import SUFFIXES, load_graph, read_text
from graphreg.graph.formats.yaml_graph import GRAPH_KEYS, SCM_KEYS, graph_from_sections, read_sections
from graphreg.graph.formats.yaml_tree import Value
from graphreg.objective import data_graph
from graphreg.scm.mechanisms import (
    BINARY,
    MAX_TABLE_CELLS,
    SUM_TOLERANCE,
    Array,
    Choice,
    Discrete,
    Levels,
    Linear,
    Logistic,
    Lookup,
    Mechanism,
    Score,
    Table,
    Threshold,
)
from graphreg.scm.model import foreign_parent

KINDS = ("table", "linear", "logistic", "threshold", "choice")
_SCORE_KEYS = ("intercept", "weights")


class MechanismReader:
    """Reads mechanisms in two passes, because a table needs the values of its parents."""

    def __init__(self, variables: CausalGraph, entries: Mapping[str, Value], environments: Levels | None) -> None:
        self.variables, self.entries = variables, entries
        self.allowed = data_graph(variables).dag.parents
        self.levels = {
            name: _levels(name, entry, environments if name == variables.environment else None)
            for name, entry in entries.items()
        }
        if environments and variables.environment:
            self.levels.setdefault(variables.environment, environments)

    def read(self, name: str) -> Mechanism:
        """Return the mechanism of a variable, which must read exactly its parents."""
        entry, declared = self.entries[name], self.variables.dag.parents[name]
        mechanism = self._mechanism(name, entry, declared)
        believed: Container[str] = ()
        if isinstance(mechanism, Choice):
            believed = self._unseen(name) if mechanism.believes else mechanism.beliefs
        for parent in mechanism.parents:
            if parent not in self.allowed[name]:
                raise entry.error(foreign_parent(self.variables, name, parent))
        for parent in declared:
            if parent not in mechanism.parents and parent not in believed:
                mend = "Give it a weight, which may be 0, or list it in `given`"
                if parent not in self.allowed[name]:
                    mend = f"The user does not see it, so give {name} a `choice` with beliefs about it"
                raise entry.error(
                    f"the mechanism of {name} leaves out its parent {parent}. {mend}; or remove the edge."
                )
        return mechanism

    def _mechanism(self, name: str, entry: Value, parents: list[str]) -> Mechanism:
        kind, fields = _kind(name, entry)
        body, levels, what = fields[kind], self.levels[name] or (), f"the {kind} of {name}"
        if kind == "table":
            given = self._given(name, fields, parents)
            rows = _rows(body, what, given, len(levels), lambda row: _probabilities(row, name, levels))
            return Table(rows, given=given, values=levels)
        if "given" in fields:
            raise fields["given"].error(f"`given` belongs to a table. In {what}, `weights` names the parents.")
        if kind == "linear":
            parts = body.mapping(what, (*_SCORE_KEYS, "noise"))
            return Linear(self._score(name, parts), self._spread(name, parts, 1.0))
        if kind == "threshold":
            parts = body.mapping(what, (*_SCORE_KEYS, "noise", "at"))
            if len(cuts := _cuts(name, body)) + 1 != len(levels):
                raise body.error(f"{name} has {len(levels)} values, so `at` must list {len(levels) - 1} cuts.")
            return Threshold(self._score(name, parts), self._spread(name, parts, 0.0), cuts, levels)
        if len(levels) != 2:
            raise body.error(f"{what} gives one of two values, and {name} has {len(levels)}. Use a table.")
        if kind == "logistic":
            return Logistic(self._score(name, body.mapping(what, _SCORE_KEYS)), levels)
        return self._choice(name, body, levels)

    def _choice(self, name: str, body: Value, levels: Levels) -> Choice:
        parts = body.mapping(f"the choice of {name}", ("value", "beliefs", "believes", "noise"))
        if "value" not in parts or ("beliefs" in parts) == ("believes" in parts):
            raise body.error(
                f"the choice of {name} needs a `value`, and either `beliefs` or `believes`. Give it those."
            )
        typed = parts["beliefs"].mapping("beliefs") if "beliefs" in parts else {}
        beliefs = {other: self._belief(name, other, entry) for other, entry in typed.items()}
        believes = _believed_graph(parts["believes"], self.variables.source) if "believes" in parts else None
        fields = parts["value"].mapping("value", (*_SCORE_KEYS, "given", "table"))
        value = self._score(name, fields)
        if "table" in fields:
            given = self._given(name, fields, self.variables.dag.parents[name])
            rows = _rows(fields["table"], "the value", given, 1, lambda row: [_number(row, "a value")])
            value = Score((*value.terms, (Lookup(rows[..., 0], given), None)))
        if (noise := _number(parts["noise"], "noise") if "noise" in parts else 0.0) < 0:
            raise parts["noise"].error(f"the noise of {name} is a standard deviation. Make it 0 or more.")
        try:
            sees = [parent for parent in value.parents if parent not in (self._unseen(name) if believes else beliefs)]
            return Choice(value, beliefs, believes=believes, sees=sees, noise=noise, values=levels)
        except GraphregError as error:
            raise body.error(str(error)) from None

    def _unseen(self, name: str) -> list[str]:
        return [parent for parent in self.variables.dag.parents[name] if self.variables.role(parent) is Role.UNSEEN]

    def _belief(self, name: str, unseen: str, entry: Value) -> Discrete:
        if (unseen, name) not in self.variables.edges or self.variables.role(unseen) is not Role.UNSEEN:
            raise entry.error(f"beliefs are about unseen parents. Declare `{unseen}: unseen` and {unseen} -> {name}.")
        if "values" in _kind(unseen, entry)[1]:
            raise entry.error(f"beliefs about {unseen} take the values of its own mechanism. Remove `values` here.")
        belief = self.levels[unseen] and self._mechanism(unseen, entry, self.variables.dag.parents[unseen])
        if not isinstance(belief, Discrete):
            raise entry.error(f"{unseen} and the beliefs about it must be discrete. Give each a table.")
        for parent in belief.parents:
            if parent not in self.allowed[name]:
                raise entry.error(
                    f"the beliefs about {unseen} read {parent}, which by the graph tells the user nothing about it. "
                    f"Join the two by an edge, or leave {parent} out of `given`."
                )
        return belief

    def _known(self, name: str, parent: str, entry: Value) -> Levels | None:
        if parent not in self.levels:
            raise entry.error(foreign_parent(self.variables, name, parent))
        return self.levels[parent]

    def _given(self, name: str, fields: Mapping[str, Value], parents: list[str]) -> dict[str, Levels]:
        entry = fields.get("given", fields["table"])
        if "given" in fields:
            parents = [clean_name(parent.text("a parent")) for parent in entry.items("given")]
        elif len(parents) > 1:
            raise entry.error(
                f"the table of {name} needs the order of its parents. Add `given: [{', '.join(parents)}]`."
            )
        given = {}
        for parent in parents:
            if parent in given:
                raise entry.error(f"`given` lists {parent} twice. List it once.")
            if (levels := self._known(name, parent, entry)) is None:
                raise entry.error(f"a table cannot be given {parent}, which is continuous. Use logistic or threshold.")
            given[parent] = levels
        return given

    def _score(self, name: str, parts: Mapping[str, Value]) -> Score:
        terms: list[tuple[Lookup, str | None]] = [(Lookup(0.0), None)]
        if "intercept" in parts:
            terms = [(self._parameter(parts["intercept"], f"the intercept of {name}"), None)]
        for parent, entry in (parts["weights"].mapping("weights") if "weights" in parts else {}).items():
            levels, what = self._known(name, parent, entry), f"the weight of {parent}"
            named = isinstance(entry.content, dict)
            if levels and (isinstance(levels[0], str) or (named and parent in self.variables.environments)):
                if not named:
                    raise entry.error(f"{parent} is no number. Give each value an effect: {{{levels[0]}: 0.5, ...}}.")
                terms.append((_by_value(entry, what, parent, levels), None))
            else:
                terms.append((self._parameter(entry, what), parent))
        return Score(tuple(terms))

    def _spread(self, name: str, parts: Mapping[str, Value], default: float) -> Lookup:
        spread = self._parameter(parts["noise"], f"the noise of {name}") if "noise" in parts else Lookup(default)
        if (spread.entries < 0).any():
            raise parts["noise"].error(f"the noise of {name} is a standard deviation. Make it 0 or more.")
        return spread

    def _parameter(self, entry: Value, what: str) -> Lookup:
        """Read one number, or one for each environment."""
        if not isinstance(entry.content, dict):
            return Lookup(_number(entry, what))
        environment = self.variables.environment
        if environment is None or not (levels := self.levels[environment]):
            raise entry.error(f"{what} differs by environment, and there is no discrete environment. Give one number.")
        return _by_value(entry, what, environment, levels)


def _believed_graph(entry: Value, source: str | None) -> CausalGraph:
    """Read edges, or the graph file that is named, beside the SCM's. Mechanisms in that file are not read."""
    if not isinstance(entry.content, str) or (format := SUFFIXES.get(Path(entry.content).suffix.lower())) is None:
        return CausalGraph() if entry.content == [] else graph_from_sections({"edges": entry}, source, "beliefs")
    file = Path(source or "").parent / entry.content
    if format != "yaml":
        return load_graph(file)
    return graph_from_sections(read_sections(read_text(file), str(file), GRAPH_KEYS + SCM_KEYS), str(file), file.stem)


def _by_value(entry: Value, what: str, name: str, levels: Levels) -> Lookup:
    rows = _rows(entry, what, {name: levels}, 1, lambda row: [_number(row, what)])
    return Lookup(rows[:, 0], {name: levels})


def _kind(name: str, entry: Value) -> tuple[str, Mapping[str, Value]]:
    """Return the kind of a mechanism and its fields. A bare number or list is a table."""
    if not isinstance(entry.content, dict) and not entry.empty:
        return "table", {"table": entry}
    fields = entry.mapping(f"the mechanism of {name}", (*KINDS, "given", "values"))
    if len(kinds := [kind for kind in KINDS if kind in fields]) != 1:
        raise entry.error(f"the mechanism of {name} must have exactly one of {', '.join(KINDS)}.")
    return kinds[0], fields


def _cuts(name: str, body: Value) -> list[float]:
    if (entry := body.mapping(f"the threshold of {name}").get("at")) is None:
        return [0.0]
    cuts = [_number(cut, "a cut") for cut in entry.items("at")]
    if not cuts or cuts != sorted(set(cuts)):
        raise entry.error(f"the cuts of {name} must rise, as in `at: [-1, 1]`.")
    return cuts


def _levels(name: str, entry: Value, environments: Levels | None) -> Levels | None:
    kind, fields = _kind(name, entry)
    if "values" in fields:
        listed = fields["values"]
        if kind == "linear":
            raise listed.error(f"{name} is linear, so it is continuous. Remove `values`, or use threshold.")
        levels = read_levels([value.text("a value") for value in listed.items("values")], listed, "`values`")
        if environments and set(levels) != set(environments):
            raise listed.error(f"the values of {name} differ from `environments`. List them only there.")
        return levels
    if kind == "linear":
        return None
    return environments or (tuple(range(len(_cuts(name, fields[kind])) + 1)) if kind == "threshold" else BINARY)


def _number(entry: Value, what: str) -> float:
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


def _position(key: str, name: str, levels: Levels, entry: Value) -> int:
    """Return the place among `levels` of the value that `key` spells."""
    known = list(map(str, levels))
    if key not in known:
        raise entry.error(f'{name} has no value "{key}".{did_you_mean(key, known)} It has {", ".join(known)}.')
    return known.index(key)


def _probabilities(entry: Value, name: str, levels: Levels) -> list[float]:
    """Read one row: a list, a mapping from values, or for two values the probability of the second."""
    what = f"a probability of {name}"
    if entry.empty:
        raise entry.error(f"a row of {name} is empty. Give its probabilities.")
    if isinstance(entry.content, dict):
        row = [0.0] * len(levels)
        for key, cell in entry.content.items():
            row[_position(key, name, levels, cell)] = _number(cell, what)
    else:
        row = [_number(cell, what) for cell in entry.items(what)]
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


def _rows(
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
            if isinstance(part.content, list) and any(isinstance(each.content, list) for each in part.content):
                raise part.error(
                    f"{what} is a list of rows. Put each after its parent's value: {{0: [...], 1: [...]}}."
                )
            table[index] = read_row(part)
            return
        left = names[len(index) :]
        for key, inner in part.content.items():
            keys = [key] if key in map(str, given[left[0]]) else [word.strip() for word in key.split(",")]
            if len(keys) > len(left):
                raise inner.error(f'the row "{key}" of {what} has too many values. It is given {", ".join(names)}.')
            places = (_position(word, name, given[name], inner) for word, name in zip(keys, left, strict=False))
            fill(inner, (*index, *places))

    fill(entry, ())
    if np.isnan(table).any():
        raise entry.error(f"{what} has no row for {case(np.argwhere(np.isnan(table))[0])}. Add it.")
    return table
