"""Drawing logged rows from an SCM, and replaying their noise under other settings."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from graphreg.errors import GraphregError
from graphreg.graph import Role
from graphreg.scm.mechanisms import Array, Columns, Level, Levels

if TYPE_CHECKING:
    from graphreg.scm.model import SCM, Split

Draw = tuple[dict[str, Array], dict[str, Array]]  # each variable's column, and its noise
Seed = int | tuple[int, ...]

_BATCH = 16_384
_TRIAL_DRAWS = 1 << 20  # by then the share of logged rows is known well enough to give up on
_MAX_WASTED_DRAWS = 50_000_000


def frames(
    scm: "SCM", rows: int, seed: int, split: "Split", environments: Iterable[Level] | Level | None, hidden: bool
) -> Iterator[pd.DataFrame]:
    """Yield the table of `SCM.sample` in parts, so that memory does not grow with its length."""
    return (scm._frame(columns, hidden) for columns, _ in _batches(scm, rows, seed, scm._pool(split, environments)))


def draw(scm: "SCM", rows: int, seed: Seed, environments: Levels | None) -> Draw:
    """Return `rows` logged rows of some environments, or of all."""
    columns, noise = zip(*_batches(scm, rows, seed, environments), strict=True)
    return _joined(columns), _joined(noise)


def _batches(scm: "SCM", rows: int, seed: Seed, environments: Levels | None) -> Iterator[Draw]:
    if rows < 1 or np.min(seed) < 0:
        raise GraphregError(f"cannot draw {rows} rows with the seed {seed}. Ask for 1 or more, with a seed from 0 up.")
    random, environment = np.random.default_rng(seed), scm.variables.environment
    selection = scm.variables.with_role(Role.SELECTION)
    gates = [*selection, *([environment] if environment and environments is not None else [])]
    deciding = scm._dag.ancestors(gates)
    drawn = kept = 0
    while kept < rows:
        # Only what decides whether a row is logged is drawn for the rows that are not.
        noise = _noise(scm, deciding, _BATCH, random)
        columns = replay(scm, noise, {})
        logged = np.ones(_BATCH, dtype=bool)
        for name in gates:
            logged &= np.isin(columns[name], environments or ()) if name == environment else columns[name] == 1
        drawn, count = drawn + _BATCH, int(logged.sum())
        if count:
            noise = {name: column[logged] for name, column in noise.items()}
            noise |= _noise(scm, scm.mechanisms.keys() - deciding, count, random)
            columns = replay(scm, noise, {name: column[logged] for name, column in columns.items()})
            yield _first(columns, rows - kept), _first(noise, rows - kept)
            kept += count
        if kept < rows and drawn >= _TRIAL_DRAWS and 100 * kept < drawn and rows * drawn > kept * _MAX_WASTED_DRAWS:
            raise never_logged(scm, environments, f"only {kept:,} of {drawn:,} rows drawn were logged")


def replay(scm: "SCM", noise: Columns, settings: Columns) -> dict[str, Array]:
    """Compute the variables that have a noise, but for those whose columns `settings` fixes."""
    columns = dict(settings)
    for name, mechanism in scm.mechanisms.items():
        if name in noise and name not in columns:
            try:
                columns[name] = mechanism({parent: columns[parent] for parent in mechanism.parents}, noise[name])
            except GraphregError as error:
                raise scm._error(f"in the mechanism of {name}, {error}", name) from None
            except KeyError as error:
                parents = ", ".join(mechanism.parents) or "none"
                raise scm._error(f"the mechanism of {name} asks for {error}. Its parents: {parents}.", name) from error
            if columns[name].dtype.kind == "f" and not np.isfinite(columns[name]).all():
                raise scm._error(f"the mechanism of {name} gives NaN or infinity. Keep its values finite.", name)
    return columns


def values_seen(scm: "SCM", name: str) -> Levels:
    """Return the values that a variable takes in a large sample."""
    noise = _noise(scm, scm._dag.ancestors([name]), 4 * _BATCH, np.random.default_rng(0))
    return tuple(np.unique(replay(scm, noise, {})[name]).tolist())


def never_logged(scm: "SCM", environments: Levels | None, evidence: str) -> GraphregError:
    """Return the error for environments that leave no rows, or too few to draw."""
    where = f" in the environment {' or '.join(map(str, environments))}" if environments else ""
    if selection := scm.variables.with_role(Role.SELECTION):
        cause = f"the selection {' and '.join(selection)} never holds{where}, or next to never: {evidence}."
        return scm._error(f"{cause} Raise its probability{', or that of the environment' if where else ''}.")
    return scm._error(f"there are next to no rows{where}: {evidence}. Raise its probability.")


def _noise(scm: "SCM", names: Iterable[str], rows: int, random: np.random.Generator) -> dict[str, Array]:
    return {
        name: random.random(rows) if scm.mechanisms[name].uniform_noise else random.standard_normal(rows)
        for name in sorted(names)
    }


def _first(columns: Columns, rows: int) -> dict[str, Array]:
    return {name: column[:rows] for name, column in columns.items()}


def _joined(parts: tuple[Columns, ...]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
