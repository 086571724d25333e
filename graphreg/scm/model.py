"""A structural causal model: a graph of variables, and a mechanism for each."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from itertools import starmap
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from graphreg.errors import GraphFileError, GraphregError, did_you_mean
from graphreg.graph import CausalGraph, Dag, Node, Role
from graphreg.graph.formats.blocks import Blocks, group_blocks
from graphreg.objective import data_graph
from graphreg.scm.beliefs import as_read, with_beliefs
from graphreg.scm.claims.terms import Condition, Expectation, met
from graphreg.scm.exact import Network, NotEnumerable
from graphreg.scm.gaussian import distribution
from graphreg.scm.mechanisms import Array, Choice, Columns, Discrete, Function, Level, Levels, Mechanism, Table
from graphreg.scm.sampling import Sampler, chance, model_error

Split = Literal["train", "test", "all"]
MAX_ENVIRONMENTS = 100
DEFAULT_ROWS = 20_000
FEWEST_GIVEN = 30  # sampled rows that meet a condition: with fewer, a standard error means little


class SCM:
    """A structural causal model.

    Parameters
    ----------
    variables : CausalGraph
        One node for each variable. A hidden common cause is a latent node, since it needs a mechanism too.
    mechanisms : mapping
        For each variable a `Table`, a `Choice`, a `Function`, or a bare ``function(parents, noise)``, whose noise is
        standard normal. A selection holds where its variable is 1.
    blocks : mapping, optional
        Groups of variables that the learner sees as one node.
    test_environments : iterable
        The values of the environment that training never sees.
    claims : iterable of str
        Claims for `verify` to check.

    Attributes
    ----------
    graph : CausalGraph
        What the learner sees: the blocks, and each other variable as an atomic node. Where a choice reads less
        or more than the edges suggest, its edges are those that it reads.
    environments : tuple
        The values of the environment, those for training and those for testing. Of several environment variables, these
        and `test_environments` belong to the first by name, and the others vary by their mechanisms.

    Examples
    --------
    >>> scm = SCM(
    ...     CausalGraph([("e", "x"), ("y", "x")]),
    ...     {"e": Table([0.5, 0.5]), "y": Table([0.5, 0.5]), "x": lambda p, noise: p["y"] + p["e"] + noise},
    ... )
    >>> scm.sample(100, seed=0).shape
    (100, 3)
    """

    def __init__(
        self,
        variables: CausalGraph,
        mechanisms: Mapping[str, Mechanism | Callable[[Columns, Array], ArrayLike]],
        *,
        blocks: Blocks | None = None,
        test_environments: Iterable[Level] = (),
        claims: Iterable[str] = (),
    ) -> None:
        check_variables(variables, mechanisms)
        self.variables = variables
        self.blocks = {name: tuple(members) for name, members in (blocks or {}).items()}
        self.claims = tuple(claims)
        variables.require_sure("an SCM")
        data = data_graph(variables)
        check_variables(data, mechanisms)  # a drift may imply a hidden cause
        bound = {name: self._bound(name, mechanisms[name], data.dag) for name in data.dag.order()}
        bound, worldview = with_beliefs(variables, self.blocks, bound)
        self._data = data_graph(read := as_read(variables, bound))
        self.graph = group_blocks(variables if self._data == data else read, self.blocks).replace(worldview=worldview)
        self.mechanisms = {name: bound[name] for name in self._data.dag.order()}
        self._dag = Dag(self.mechanisms, ((p, name) for name, m in self.mechanisms.items() for p in m.parents))
        self._sampler = Sampler(variables, self.mechanisms, self._dag)
        self._columns = self._logged_columns()
        self._chances = {node.probability: self._selection(node.name) for node in variables.nodes if node.probability}
        self.environments = self._environment_values()
        self.test_environments = self._named_environments(test_environments)
        if self.environments and not self.train_environments:
            raise self._error("every environment is a test environment. Leave some for training.")

    def __repr__(self) -> str:
        return f"<SCM {self.name}: {len(self.mechanisms)} variables, {len(self.environments)} environments>"

    @property
    def name(self) -> str:
        """The name of the graph."""
        return self.variables.name

    @property
    def train_environments(self) -> Levels:
        """The environments that are not for testing."""
        return tuple(level for level in self.environments if level not in self.test_environments)

    def sample(
        self,
        rows: int,
        *,
        seed: int = 0,
        split: Split = "train",
        environments: Iterable[Level] | Level | None = None,
        hidden: bool = False,
    ) -> pd.DataFrame:
        """Draw rows as the log would hold them, which is only where every selection holds.

        A selection that names its `probability` adds that column.

        Parameters
        ----------
        rows, seed : int
            With one seed, a smaller sample is the start of a larger one.
        split : {"train", "test", "all"}
            The environments to pool, each in its natural share.
        environments : value or iterable of values, optional
            Environments to pool in place of a split.
        hidden : bool
            Whether to add the latent and selection variables.
        """
        return pd.concat(frames(self, rows, seed, split, environments, hidden), ignore_index=True)

    def twins(self, rows: int, *, seed: int = 0, hold_label: bool = False) -> dict[Level, pd.DataFrame]:
        """Draw logged rows, and replay their noise in every environment.

        Returns a table for each environment; row i of each is the same unit. With `hold_label`, each unit keeps its
        label even where the environment would have changed it.
        """
        environment, label = self._role(Role.ENVIRONMENT), self._role(Role.LABEL) if hold_label else None
        columns, noise = self._sampler.draw(rows, seed, None)
        held = {label: columns[label]} if label else {}
        return {
            level: self._frame(self._sampler.replay(noise, {environment: np.full(rows, level), **held}))
            for level in self.environments
        }

    def do(self, settings: Mapping[str, Level]) -> "SCM":
        """Return the SCM in which each variable of `settings` is set to its value, and cut from its parents."""
        return self._drawing({name: Table([1.0], values=[level]) for name, level in self._levels(settings).items()})

    def probability(
        self,
        event: Mapping[str, Level],
        given: Mapping[str, Level] | None = None,
        do: Mapping[str, Level] | None = None,
    ) -> float:
        """Return the probability of some values, among the logged rows of all environments.

        It is exact for a discrete SCM, and otherwise may be sampled; `verify` gives a claim's interval too.

        >>> tables = {"x": Table([0.5, 0.5]), "y": Table([[1, 0], [0.2, 0.8]], given={"x": [0, 1]})}
        >>> scm = SCM(CausalGraph([("x", "y")]), tables)
        >>> scm.probability({"x": 1}, given={"y": 1}), scm.probability({"x": 1}, do={"y": 1})
        (1.0, 0.5)
        """
        asked, known, set_to = (self._levels(part or {}) for part in (event, given, do))
        logged = {name: 1 for name in self.variables.with_role(Role.SELECTION) if name not in asked | set_to}
        term = Expectation(
            tuple(starmap(Condition, asked.items())), tuple(starmap(Condition, (logged | known).items()))
        )
        world = self._unselected().do(set_to)
        try:
            share = float(distribution(world.mechanisms, world._network(), term.names).expectation(term))
            cause = "has probability 0"
        except NotEnumerable:
            rows = world._sampler.draw(DEFAULT_ROWS, 0, None)[0]
            values = term.averaged(rows, DEFAULT_ROWS)[met(term.given, rows, DEFAULT_ROWS)]
            share, cause = values.mean() if len(values) >= FEWEST_GIVEN else math.nan, "is in next to no sampled row"
        if math.isnan(share):
            raise self._error(f"{', '.join(map(str, term.given))} {cause}. Ask about a case that occurs, or use do=.")
        return float(share)

    def with_roles(self, *, environment: str | None = None, label: str | None = None) -> "SCM":
        """Return the SCM with these variables as its environment and label."""
        variables = self.variables.with_roles(environment=environment, label=label)
        if variables == self.variables:
            return self
        taken = (*variables.environments, variables.label)
        blocks = {name: [member for member in members if member not in taken] for name, members in self.blocks.items()}
        return SCM(
            variables,
            self.mechanisms,
            blocks={name: members for name, members in blocks.items() if members},
            test_environments=self.test_environments if variables.environment == self.variables.environment else (),
            claims=self.claims,
        )

    def _with(self, variables: CausalGraph, changed: Mapping[str, Mechanism] | None = None) -> "SCM":
        """Return the SCM with another graph, and some other mechanisms. Test environments stay while they exist."""
        mechanisms = {name: each for name, each in (self.mechanisms | dict(changed or {})).items() if name in variables}
        first = mechanisms.get(self.variables.environment or "")
        tests = self.test_environments if first and len(first.values or self.environments) > 1 else ()
        return SCM(variables, mechanisms, blocks=self.blocks, test_environments=tests)

    def _drawing(self, mechanisms: Mapping[str, Mechanism]) -> "SCM":
        """Return the SCM in which some variables are cut from their parents. A user's beliefs stay as they were."""
        return self._with(self._data.replace(edges=[e for e in self._data.edges if e[1] not in mechanisms]), mechanisms)

    def _unselected(self) -> "SCM":
        """Return the SCM in which every row is logged, and each selection is a hidden variable."""
        hidden = (Node(name, Role.LATENT) for name in self.variables.with_role(Role.SELECTION))
        return self._with(self._data.replace(*hidden))

    def _network(self) -> Network:
        """Return the tables of the logged rows."""
        return Network.of(self.mechanisms).where(dict.fromkeys(self.variables.with_role(Role.SELECTION), 1))

    def _levels(self, values: Mapping[str, Level]) -> dict[str, Level]:
        named = {self.variables.node(str(name)).name: value for name, value in values.items()}
        return {name: self._level(name, value) for name, value in named.items()}

    def _error(self, cause: str, variable: str | None = None) -> GraphFileError:
        return model_error(self.variables, cause, variable)

    def _role(self, role: Role) -> str:
        for name in self.variables.with_role(role):
            return name
        raise self._error(f"the SCM has no {role}. Name a variable with --{role} NODE ({role}= in Python).")

    def _bound(self, name: str, given: Mechanism | Callable[[Columns, Array], ArrayLike], allowed: Dag) -> Mechanism:
        if not callable(given):
            raise self._error(f"the mechanism of {name} is a {type(given).__name__}. Give a Table or a function.")
        mechanism = given if isinstance(given, Mechanism) else Function(given)
        if isinstance(mechanism, Function):
            mechanism = copy(mechanism)
            mechanism.parents = tuple(allowed.parents[name])
        for parent in mechanism.sees if isinstance(mechanism, Choice) and mechanism.believes else mechanism.parents:
            if parent not in allowed.parents[name]:
                raise self._error(foreign_parent(self.variables, name, parent), name)
        if self.variables.role(name) is Role.SELECTION and not set(mechanism.values or ()) <= {0, 1}:
            raise self._error(f"the selection {name} must have the values 0 and 1. Remove its `values`.", name)
        return mechanism

    def _logged_columns(self) -> dict[str, str]:
        """Map each logged variable to its column: the environment first, the label last."""
        owners: dict[str, str] = {}
        rank = {Role.ENVIRONMENT: 0, Role.LABEL: 2}
        for node in sorted(self.variables.nodes, key=lambda node: rank.get(node.role, 1)):
            column = node.columns[0] if node.columns else node.name
            if len(node.columns) > 1 or (node.columns and "*" in column):
                cause = f"{node.name} is one variable, so it has one column. Name just that; `blocks` groups several."
                raise self._error(cause, node.name)
            for each in filter(None, [column, node.probability]):
                if each in owners:
                    cause = f'{owners[each]} and {node.name} both have the column "{each}". Rename one.'
                    raise self._error(cause, node.name)
                owners[each] = node.name
        return {name: column for column, name in owners.items() if self.variables.role(name).logged}

    def _selection(self, name: str) -> Discrete:
        """Return the mechanism of a selection whose probability is logged."""
        if not isinstance(mechanism := self.mechanisms[name], Discrete):
            raise self._error(f"a Python function does not tell the probability of {name}. Give it a Table.", name)
        return mechanism

    def _environment_values(self) -> Levels:
        if (name := self.variables.environment) is None:
            return ()
        levels = self.mechanisms[name].values or self._sampler.values_seen(name)
        if len(levels) > MAX_ENVIRONMENTS:
            raise self._error(f"the environment {name} takes over {MAX_ENVIRONMENTS} values. Make it discrete.", name)
        return levels

    def _level(self, name: str, value: Level) -> Level:
        """Read a value of a variable, which may be given as text."""
        levels = self.environments if name == self.variables.environment else self.mechanisms[name].values
        if levels is None:
            try:
                return float(value) if isinstance(value, str) else value
            except ValueError:
                if isinstance(self.mechanisms[name], Function):
                    return value
                raise self._error(f'{name} is a number, so it cannot be "{value}".') from None
        for level in levels:
            if value in (level, str(level)) or (not isinstance(level, str) and value == str(float(level))):
                return level
        known = list(map(str, levels))
        raise self._error(f'{name} has no value "{value}".{did_you_mean(str(value), known)} It has {", ".join(known)}.')

    def _named_environments(self, named: Iterable[Level] | Level) -> Levels:
        several = [named] if isinstance(named, str) or not isinstance(named, Iterable) else named
        return tuple(self._level(self._role(Role.ENVIRONMENT), level) for level in several)

    def _pool(self, split: Split, environments: Iterable[Level] | Level | None) -> Levels | None:
        """Return the environments to draw from; None for all."""
        if environments is not None:
            return self._named_environments(environments)
        if split not in ("train", "test", "all"):
            raise GraphregError(f'there is no split "{split}". Choose train, test or all.')
        if split == "test" and not self.test_environments:
            raise self._error("the SCM has no test environment. Mark some: `environments: {train: [a], test: [b]}`.")
        if split == "all" or not self.test_environments:
            return None
        return self.test_environments if split == "test" else self.train_environments

    def _frame(self, columns: Columns, hidden: bool = False) -> pd.DataFrame:
        names = self._columns | {name: name for name in self.mechanisms if hidden and name not in self._columns}
        values = {column: columns[name] for name, column in names.items()}
        return pd.DataFrame(values | {column: chance(each, columns) for column, each in self._chances.items()})


def frames(
    scm: SCM, rows: int, seed: int, split: Split, environments: Iterable[Level] | Level | None, hidden: bool
) -> Iterator[pd.DataFrame]:
    """Yield the table of `SCM.sample` in parts, so that memory does not grow with its length."""
    return (scm._frame(part, hidden) for part, _ in scm._sampler.batches(rows, seed, scm._pool(split, environments)))


def check_variables(variables: CausalGraph, described: Iterable[str], lines: Mapping[str, int] | None = None) -> None:
    """Refuse a graph whose variables are not exactly those that have a mechanism."""
    if not isinstance(variables, CausalGraph):
        raise TypeError(f"an SCM takes a CausalGraph, not {type(variables).__name__}. Get one from parse_graph(text).")
    source, names, described = variables.source, [node.name for node in variables.nodes], list(described)
    for a, b in variables.confounded:
        cause = f"the hidden cause in {a} <-> {b} needs a mechanism. Name it: the node `c: latent`, and c -> {a}, {b}."
        raise GraphFileError(cause, source, variables.node(a).line)
    for name in described:
        if name not in variables:
            hint = did_you_mean(name, names) or " Give it an edge, or list it under nodes."
            raise GraphFileError(f'"{name}" has a mechanism and is no variable.{hint}', source, (lines or {}).get(name))
    if missing := sorted(set(names) - set(described)):
        cause = f"there is no mechanism for {', '.join(missing)}. Add one for each variable under `mechanisms`."
        raise GraphFileError(cause, source, variables.node(missing[0]).line)


def foreign_parent(variables: CausalGraph, name: str, parent: str) -> str:
    """Say why the mechanism of `name` may not read `parent`."""
    start = f"the mechanism of {name} reads {parent}"
    if parent not in variables:
        return f"{start}, which is no variable.{did_you_mean(parent, (node.name for node in variables.nodes))}"
    if (parent, name) in variables.edges:
        return f"{start}, which the user does not see. Give {name} a `choice` with beliefs, or make {parent} latent."
    return f"{start}, and the graph has no edge {parent} -> {name}. Add that edge, or leave {parent} out."
