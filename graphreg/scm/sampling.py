"""Drawing logged rows from a model's mechanisms, with their chance of selection, and replaying their noise."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from graphreg.errors import GraphFileError, GraphregError
from graphreg.graph import CausalGraph, Dag, Role
from graphreg.scm.mechanisms import Array, Columns, Discrete, Levels, Mechanism

Draw = tuple[dict[str, Array], dict[str, Array]]  # each variable's column, and its noise
Seed = int | tuple[int, ...]

_BATCH = 16_384
_TRIAL_DRAWS = 1 << 20  # by then the share of logged rows is known well enough to give up on
_MAX_WASTE = 50_000_000  # draws


def model_error(variables: CausalGraph, cause: str, variable: str | None = None) -> GraphFileError:
    """Return an error that points to a model's file, and to the line of one of its variables."""
    line = variables.node(variable).line if variable and variables.source else None
    return GraphFileError(cause, variables.source or variables.name, line)


@dataclass(frozen=True, eq=False)
class Sampler:
    """Runs a model's mechanisms, which come parents first. `dag` has the edges that they read."""

    variables: CausalGraph
    mechanisms: Mapping[str, Mechanism]
    dag: Dag

    def draw(self, rows: int, seed: Seed, environments: Levels | None) -> Draw:
        """Return `rows` logged rows of some environments, or of all."""
        columns, noise = zip(*self.batches(rows, seed, environments), strict=True)
        return _joined(columns), _joined(noise)

    def batches(self, rows: int, seed: Seed, environments: Levels | None) -> Iterator[Draw]:
        """Yield the rows of `draw` in parts."""
        if rows < 1 or np.min(seed) < 0:
            mend = "Ask for 1 or more, with a seed from 0 up."
            raise GraphregError(f"cannot draw {rows} rows with the seed {seed}. {mend}")
        random, environment = np.random.default_rng(seed), self.variables.environment
        selection = self.variables.with_role(Role.SELECTION)
        gates = [*selection, *([environment] if environment and environments is not None else [])]
        deciding = self.dag.ancestors(gates)
        drawn = kept = 0
        while kept < rows:
            # Only what decides whether a row is logged is drawn for the rows that are not.
            noise = self._noise(deciding, _BATCH, random)
            columns = self.replay(noise, {})
            logged = np.ones(_BATCH, dtype=bool)
            for name in gates:
                logged &= np.isin(columns[name], environments or ()) if name == environment else columns[name] == 1
            drawn, count = drawn + _BATCH, int(logged.sum())
            if count:
                noise = _take(noise, logged) | self._noise(self.mechanisms.keys() - deciding, count, random)
                columns = self.replay(noise, _take(columns, logged))
                yield _take(columns, slice(rows - kept)), _take(noise, slice(rows - kept))
                kept += count
            if kept < rows and drawn >= _TRIAL_DRAWS and 100 * kept < drawn and rows * drawn > kept * _MAX_WASTE:
                raise self.never_logged(environments, f"only {kept:,} of {drawn:,} rows drawn were logged")

    def replay(self, noise: Columns, settings: Columns) -> dict[str, Array]:
        """Compute the variables that have a noise, but for those whose columns `settings` fixes."""
        columns, variables = dict(settings), self.variables
        for name, mechanism in self.mechanisms.items():
            if name not in noise or name in columns:
                continue
            try:
                columns[name] = mechanism({parent: columns[parent] for parent in mechanism.parents}, noise[name])
            except GraphregError as error:
                raise model_error(variables, f"in the mechanism of {name}, {error}", name) from None
            except KeyError as error:
                mend = f"Its parents: {', '.join(mechanism.parents) or 'none'}."
                raise model_error(variables, f"the mechanism of {name} asks for {error}. {mend}", name) from error
            if columns[name].dtype.kind == "f" and not np.isfinite(columns[name]).all():
                cause = f"the mechanism of {name} gives NaN or infinity. Keep its values finite."
                raise model_error(variables, cause, name)
        return columns

    def values_seen(self, name: str) -> Levels:
        """Return the values that a variable takes in a large sample."""
        noise = self._noise(self.dag.ancestors([name]), 4 * _BATCH, np.random.default_rng(0))
        return tuple(np.unique(self.replay(noise, {})[name]).tolist())

    def never_logged(self, environments: Levels | None, evidence: str) -> GraphregError:
        """Return the error for environments that leave no rows, or too few to draw."""
        where = f" in the environment {' or '.join(map(str, environments))}" if environments else ""
        cause, mend = f"there are next to no rows{where}", "Raise its probability"
        if selection := self.variables.with_role(Role.SELECTION):
            cause = f"the selection {' and '.join(selection)} never holds{where}, or next to never"
            mend += ", or that of the environment" if where else ""
        return model_error(self.variables, f"{cause}: {evidence}. {mend}.")

    def _noise(self, names: Iterable[str], rows: int, random: np.random.Generator) -> dict[str, Array]:
        return {
            name: random.random(rows) if self.mechanisms[name].uniform_noise else random.standard_normal(rows)
            for name in sorted(names)
        }


def _take(columns: Columns, rows: Array | slice) -> dict[str, Array]:
    return {name: column[rows] for name, column in columns.items()}


def _joined(parts: tuple[Columns, ...]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def chance(selection: Discrete, columns: Columns) -> Array:
    """Return each row's probability of being logged by a selection."""
    rows = len(next(iter(columns.values())))
    return np.broadcast_to(selection.probabilities(columns) @ (np.asarray(selection.values) == 1), rows)
