"""The figures of one SCM: each exact where it can be enumerated, and otherwise estimated from samples."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Literal, TypeVar

import numpy as np

from graphreg.errors import GraphregError
from graphreg.graph import CausalGraph, Node, Role
from graphreg.objective import is_derivable
from graphreg.objective.integration import reweighed
from graphreg.scm.exact import Network, NotEnumerable
from graphreg.scm.mechanisms import Array, Levels, Table
from graphreg.scm.model import SCM
from graphreg.scm.sampling import chance
from graphreg.scm.verification.estimates import UNKNOWN, Estimate, boosted, design, discrete, sampled_gap

_TRIAL_ROWS = 1 << 16  # shows any case that is commoner than one in ten thousand
Method = Literal["auto", "exact", "sampling"]
Answer = TypeVar("Answer")
MIN_ROWS, DEFAULT_ROWS = 1000, 20_000


def weighed(scm: SCM, graph: CausalGraph) -> SCM:
    """Take out the selections whose probabilities `graph` names. That is right only if every row can be logged."""
    if not graph.exposure:
        return scm
    if graph.exposure != scm.variables.exposure:
        raise scm._error(
            f"{graph.name} weighs rows by {', '.join(graph.exposure)}, and the SCM's selections have the probability "
            f"{', '.join(scm.variables.exposure) or 'of no column'}. Make the two agree."
        )
    variables = reweighed(scm.variables)
    mechanisms = {name: mechanism for name, mechanism in scm.mechanisms.items() if name in variables}
    whole = SCM(variables, mechanisms, blocks=scm.blocks, test_environments=scm.test_environments)
    rows = whole._sampler.draw(_TRIAL_ROWS, 0, None)[0]
    for column, selection in scm._chances.items():
        if share := np.mean(chance(selection, rows) == 0):
            raise scm._error(
                f'"{column}" is 0 for {share:.2%} of rows. They are never logged, so no weight brings them back. '
                "Give every row some chance, or remove `probability`."
            )
    return whole


def with_environment(scm: SCM, graph: CausalGraph) -> SCM:
    """Give an SCM one environment, if it has none and the graph needs none."""
    if scm.variables.environments or graph.environments or not is_derivable(graph):
        return scm
    name = "(environment)"
    variables = scm.variables.replace(Node(name, Role.ENVIRONMENT))
    return SCM(variables, scm.mechanisms | {name: Table([1.0], values=["all rows"])}, blocks=scm.blocks)


class Evidence:
    """Answers questions about the logged rows of an SCM, and remembers why any answer had to be sampled."""

    def __init__(self, scm: SCM, method: Method, rows: int, seed: int | tuple[int, ...]) -> None:
        if method not in ("auto", "exact", "sampling"):
            raise GraphregError(f'there is no method "{method}". Choose auto, exact or sampling.')
        if rows < MIN_ROWS:
            raise GraphregError(f"{rows} rows are too few for error bars. Ask for {MIN_ROWS:,} or more.")
        self.scm, self.method, self.rows = scm, method, rows
        self.seed = seed if isinstance(seed, tuple) else (seed,)
        self.environment, self.label = scm._role(Role.ENVIRONMENT), scm._role(Role.LABEL)
        self.network = Network.of(scm)
        self.obstacles: list[str] = []
        self._samples: dict[tuple[Levels, int], dict[str, Array]] = {}

    def of(self, scm: SCM) -> "Evidence":
        """Return the evidence of a related SCM. It notes its obstacles here."""
        other = Evidence(scm, self.method, self.rows, self.seed)
        other.obstacles = self.obstacles
        return other

    @cached_property
    def environments(self) -> Levels:
        """The values to compare: all but those of probability 0. One that was named for testing is never left out."""
        scm = self.scm
        possible = set(scm._sampler.values_seen(self.environment))
        if len(possible) < len(scm.environments):
            with suppress(NotEnumerable):
                chances = replace(self.network, selection=()).joint([self.environment])
                possible = set(compress(scm.environments, chances))
        if possible.isdisjoint(scm.train_environments):
            raise scm._sampler.never_logged(scm.train_environments, "the probability of a row is 0")
        return tuple(level for level in scm.environments if level in possible or level in scm.test_environments)

    @property
    def compared(self) -> Array:
        """Mark `environments` on the first axis of a `joint`."""
        return np.array([level in self.environments for level in self.scm.environments])

    def either(self, exact: Callable[[], Answer], sampled: Callable[[], Answer]) -> Answer:
        """Return the exact answer if the method allows it and it is within reach, and else the sampled one."""
        if self.method != "sampling":
            try:
                return exact()
            except NotEnumerable as obstacle:
                if self.method == "exact":
                    mend = 'Use --method auto (method="auto"), which then samples.'
                    raise self.scm._error(f"there is no exact answer: {obstacle}. {mend}") from None
                self.obstacles.append(str(obstacle))
        return sampled()

    def joint(self, names: Sequence[str]) -> Array:
        """Return P(environment, names, the row is logged), with an axis for each."""
        table = self.network.joint([self.environment, *names])
        logged = table.reshape(len(table), -1).any(axis=1)
        if empty := tuple(compress(self.scm.environments, self.compared & ~logged)):
            raise self.scm._sampler.never_logged(empty if logged.any() else None, "the probability of a row is 0")
        return table

    def pooled(self, table: Array, environments: Levels) -> Array:
        """Turn a `joint` into the distribution of its names over some environments."""
        mass = table[[level in environments for level in self.scm.environments]].sum(axis=0)
        return np.asarray(mass / mass.sum())

    def sample(self, environments: Levels, stream: int = 0) -> dict[str, Array]:
        """Return rows of some environments. Samples of different streams are independent."""
        if (environments, stream) not in self._samples:
            seed = (*self.seed, stream, len(environments), self.scm.environments.index(environments[0]))
            self._samples[environments, stream] = self.scm._sampler.draw(self.rows, seed, environments)[0]
        return self._samples[environments, stream]

    @cached_property
    def discrete_label(self) -> bool:
        """Whether the label is a class rather than an amount."""
        return self.label in self.network.levels or discrete(self.sample(self.scm.train_environments)[self.label])

    def gap(self, targets: Sequence[str], given: Sequence[str] = (), *, same_prior: bool = False) -> Estimate:
        """Return the largest difference between two environments in P(a value of `targets` | a value of `given`).

        With `same_prior`, the target is the label, and each environment is reweighted to the label's prior in training.
        """
        return self.either(
            lambda: self._exact_gap(targets, given, same_prior), lambda: self._sampled_gap(targets, given, same_prior)
        )

    def dependence(self, targets: Sequence[str], anchor: Sequence[str]) -> Estimate:
        """Return the most that `anchor` changes P(a value of `targets`), given the label and the environment.

        A sample compares the rows where the anchor predicts a high label with those where it predicts a low one.
        Where the method is ``exact`` and the figure is out of reach, this raises `NotEnumerable`.
        """

        def exact() -> Estimate:
            table = self.joint([self.label, *anchor, *targets])
            table = table.reshape(math.prod(table.shape[:2]), math.prod(table.shape[2 : 2 + len(anchor)]), -1)
            return _largest_difference(table.swapaxes(0, 1))

        def sampled() -> Estimate:
            train, parts = self.sample(self.scm.train_environments, 1), self._each_environment()
            known = design(_columns([train, *parts], anchor), 0)
            predict = boosted(known[: self.rows], design([train[self.label]], 0)[:, 0], classify=False)
            score = predict(known[self.rows :])
            given = _columns(parts, [self.environment, self.label])
            return sampled_gap(score > score.mean(), _columns(parts, targets), given)

        return exact() if self.method == "exact" else self.either(exact, sampled)

    def _each_environment(self) -> list[dict[str, Array]]:
        return [self.sample((level,)) for level in self.environments]

    def _exact_gap(self, targets: Sequence[str], given: Sequence[str], same_prior: bool) -> Estimate:
        table = self.joint([*given, *targets])
        table = table.reshape(len(table), -1, math.prod(table.shape[1 + len(given) :]))  # (environment, given, target)
        if same_prior:
            priors = table.sum(axis=1, keepdims=True)
            shared = self.pooled(priors, self.scm.train_environments) * priors[self.compared].all(axis=0)
            table = table * shared / np.where(priors > 0, priors, 1)
        return _largest_difference(table)

    def _sampled_gap(self, targets: Sequence[str], given: Sequence[str], same_prior: bool) -> Estimate:
        parts = self._each_environment()
        if same_prior:
            parts = self._at_training_prior(parts)
        [environment] = _columns(parts, [self.environment])
        if not len(environment):
            return UNKNOWN
        return sampled_gap(environment, _columns(parts, targets), _columns(parts, given))

    def _at_training_prior(self, parts: list[dict[str, Array]]) -> list[dict[str, Array]]:
        """Drop rows at random until each part has the label's prior in training, over the classes that all have."""
        classes, wanted = np.unique(self.sample(self.scm.train_environments)[self.label], return_counts=True)
        marks = [part[self.label][:, None] == classes for part in parts]
        wanted = wanted * np.all([mark.any(axis=0) for mark in marks], axis=0)
        random, thinned = np.random.default_rng(self.seed), []
        for part, mark in zip(parts, marks, strict=True):
            odds = wanted / np.maximum(mark.sum(axis=0), 1)
            kept = random.random(len(mark)) * odds.max() < mark @ odds
            thinned.append({name: column[kept] for name, column in part.items()})
        return thinned


def _columns(parts: Sequence[dict[str, Array]], names: Sequence[str]) -> list[Array]:
    return [np.concatenate([part[name] for part in parts]) for name in names]


def _largest_difference(table: Array) -> Estimate:
    """Compare P(target | given) between groups, in a joint with the axes (group, given, target)."""
    mass = table.sum(axis=2, keepdims=True)
    chances = table / np.where(mass > 0, mass, 1)
    # A group that never shows a value of `given` has nothing to compare there.
    spread = chances.max(axis=0) - np.where(mass > 0, chances, 1).min(axis=0)
    return Estimate(max(0.0, float(spread.max())))
