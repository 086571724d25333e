"""The figures of one SCM: each exact where it can be enumerated, and otherwise estimated from samples."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import compress, starmap
from typing import Literal, TypeVar

import numpy as np

from graphreg.errors import GraphFileError, GraphregError
from graphreg.graph import CausalGraph, Node, Role
from graphreg.objective.integration import reweighed
from graphreg.scm.claims.terms import Condition, Expectation, Independence, met, settings
from graphreg.scm.exact import MAX_CELLS, NotEnumerable, normalized
from graphreg.scm.gaussian import distribution
from graphreg.scm.mechanisms import Array, Columns, Function, Levels, Mechanism, Table
from graphreg.scm.model import FEWEST_GIVEN, SCM
from graphreg.scm.sampling import Seed, chance
from graphreg.scm.verification.estimates import UNKNOWN, Estimate, discrete, mean, sampled_gap

_TRIAL_ROWS = 1 << 16  # shows any case that is commoner than one in ten thousand
Method = Literal["auto", "exact", "sampling"]
Answer = TypeVar("Answer")
Measure = Callable[[Columns, int], Array]  # from some columns and their length to a value for each row
MIN_ROWS = 1000


class NotExact(GraphFileError):
    """An exact figure was asked for, and is out of reach."""


def weighed(scm: SCM, graph: CausalGraph) -> SCM:
    """Take out the selections whose probabilities `graph` names. That is right only if every row can be logged."""
    if not graph.exposure:
        return scm
    if graph.exposure != scm.variables.exposure:
        raise scm._error(
            f"{graph.name} weighs rows by {', '.join(graph.exposure)}, and the SCM's selections have the probability "
            f"{', '.join(scm.variables.exposure) or 'of no column'}. Make the two agree."
        )
    whole = scm._with(reweighed(scm.variables))
    rows = whole._sampler.draw(_TRIAL_ROWS, 0, None)[0]
    for column, selection in scm._chances.items():
        if share := np.mean(chance(selection, rows) == 0):
            raise scm._error(
                f'"{column}" is 0 for {share:.2%} of rows. They are never logged, so no weight brings them back. '
                "Give every row some chance, or remove `probability`."
            )
    return whole


def with_environment(scm: SCM) -> SCM:
    """Give an SCM one environment, if it has none."""
    if scm.variables.environments:
        return scm
    name = "(environment)"
    return scm._with(scm.variables.replace(Node(name, Role.ENVIRONMENT)), {name: Table([1.0], values=["all rows"])})


class Evidence:
    """Answers questions about the logged rows of an SCM, and remembers why any answer had to be sampled."""

    def __init__(self, scm: SCM, method: Method, rows: int, seed: Seed) -> None:
        if method not in ("auto", "exact", "sampling"):
            raise GraphregError(f'there is no method "{method}". Choose auto, exact or sampling.')
        if rows < MIN_ROWS:
            raise GraphregError(f"{rows} rows are too few for error bars. Ask for {MIN_ROWS:,} or more.")
        self.scm, self.method, self.rows = scm, method, rows
        self.seed = seed if isinstance(seed, tuple) else (seed,)
        self.network = scm._network()
        self.obstacles: list[str] = []
        self._samples: dict[tuple[Levels, int], dict[str, Array]] = {}

    def of(self, scm: SCM) -> "Evidence":
        """Return the evidence of a related SCM. It notes its obstacles here."""
        other = Evidence(scm, self.method, self.rows, self.seed)
        other.obstacles = self.obstacles
        return other

    def set_at_random(self, names: Sequence[str]) -> "Evidence":
        """Return the evidence of the SCM in which each of some variables is drawn by itself, from its distribution."""

        def exact(name: str) -> Mechanism:
            return Table(normalized(self.network.joint([name])), values=self.network.levels[name])

        def sampled(name: str) -> Mechanism:
            values = np.sort(self.sample(self.scm.environments)[name])
            return Function(lambda _, noise: values[(noise * len(values)).astype(int)], noise="uniform")

        mechanisms = {name: self.either(partial(exact, name), partial(sampled, name)) for name in names}
        return self.of(self.scm._drawing(mechanisms)) if names else self

    @property
    def environment(self) -> str:
        """The variable that is the environment."""
        return self.scm._role(Role.ENVIRONMENT)

    @property
    def label(self) -> str:
        """The variable that is the label."""
        return self.scm._role(Role.LABEL)

    @cached_property
    def environments(self) -> Levels:
        """The values to compare: all but those of probability 0. One that was named for testing is never left out."""
        scm = self.scm
        try:
            possible = set(compress(scm.environments, replace(self.network, selection={}).joint([self.environment])))
        except NotEnumerable:
            possible = set(scm._sampler.values_seen(self.environment))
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
                    source = self.scm.variables.source or self.scm.name
                    raise NotExact(f"there is no exact answer: {obstacle}. {mend}", source) from obstacle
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
        """Return rows of some environments, or of all if none is named. Different streams are independent."""
        if (environments, stream) not in self._samples:
            seed = (*self.seed, stream, len(environments), *map(self.scm.environments.index, environments[:1]))
            self._samples[environments, stream] = self.scm._sampler.draw(self.rows, seed, environments or None)[0]
        return self._samples[environments, stream]

    @cached_property
    def discrete_label(self) -> bool:
        """Whether the label is a class rather than an amount."""
        return self.label in self.network.levels or discrete(self.sample(self.scm.train_environments)[self.label])

    def mean(self, measure: Measure, names: Sequence[str], environments: Levels, most: int = MAX_CELLS) -> Estimate:
        """Average a function of `names` over some environments. It is given `most` states at most, or else a sample."""

        def exact() -> Estimate:
            columns, chances = self.network.states(names, self.pooled(self.joint(names), environments), most)
            return Estimate(float(chances @ measure(columns, len(chances))))

        return self.either(exact, lambda: mean(measure(self.sample(environments), self.rows)))

    def expectation(self, term: Expectation) -> Estimate:
        """Return a probability or a mean, with no regard to its `do`; NaN if what it is given does not occur."""

        def exact() -> Estimate:
            return Estimate(float(distribution(self.scm.mechanisms, self.network, term.names).expectation(term)))

        def sampled() -> Estimate:
            rows = self.sample(())
            values = term.averaged(rows, self.rows)[met(term.given, rows, self.rows)]
            if len(values) < FEWEST_GIVEN:
                return Estimate(math.nan, 0.0)
            # Two more of each outcome keep an error bar on a share of 0 or 1.
            spread = (values if term.mean_of else np.append(values, [0, 0, 1, 1])).std()
            return Estimate(float(values.mean()), float(spread / math.sqrt(len(values))))

        return self.either(exact, sampled)

    def gap(self, claim: Independence, *, same_prior: bool = False) -> Estimate:
        """Return the most that the claim's right side changes the probability of an event of its left side.

        Its `do` is not regarded. With `same_prior`, each environment is reweighted to the label's prior in training.
        """
        groups, where = (claim.right, claim.strata, claim.left), settings(claim.given)
        names = [name for group in groups for name in group]
        by_environment = self.scm.variables.environment in (*claim.right, *claim.strata)

        def exact() -> Estimate:
            if by_environment:
                self.joint([])  # refuses an environment that is never logged
            network = self.network.where(where)
            if same_prior:
                network = network.weighed([self.environment, self.label], self._prior_weights())
            gap = distribution(self.scm.mechanisms, network, names).gap(claim.left, claim.right, claim.strata)
            return Estimate(float(gap))

        def sampled() -> Estimate:
            parts = [self.sample((level,)) for level in self.environments] if by_environment else [self.sample(())]
            parts = self._at_training_prior(parts) if same_prior else parts
            rows = {name: np.concatenate([part[name] for part in parts]) for name in [*names, *where]}
            kept = met(tuple(starmap(Condition, where.items())), rows, len(rows[names[0]]))
            if kept.sum() < FEWEST_GIVEN:
                return UNKNOWN
            against, given, targets = ([rows[name][kept] for name in group] for group in groups)
            return sampled_gap(against, targets, given)

        return self.either(exact, sampled) if claim.left and claim.right else Estimate(0.0)

    def _prior_weights(self) -> Array:
        """Return, for each environment and class, the weight that gives the training prior over the shared classes."""
        priors = self.joint([self.label])
        shared = self.pooled(priors, self.scm.train_environments) * priors[self.compared].all(axis=0)
        return np.asarray(shared / np.where(priors > 0, priors, 1))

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
