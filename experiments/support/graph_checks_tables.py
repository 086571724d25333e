"""Simulated tables for the study of `check` and `infer_graphs`, with the graphs that they obey.

Figure 8 of Feder et al. comes with no probability tables. In these the edge between x_sp and r has an effect, and
nothing is copied.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

import graphreg

_FIGURE_8 = """
nodes: {c: latent, x_ac: {atomic: true}, x_sp: {atomic: true}, r: {atomic: true}}
edges: [e <- c -> y, y -> x_ac, y -> x_sp, y -> r, e -> x_sp, %s]
"""
FIGURE_8 = {
    "believer": graphreg.parse_graph(_FIGURE_8 % "x_sp -> r"),
    "skeptic": graphreg.parse_graph(_FIGURE_8 % "r -> x_sp"),
}
BLOCKS = graphreg.parse_graph("""
nodes: {u: {columns: ["u_*"]}, x: {columns: ["x_*"]}, s: selection}
edges: [u -> y -> x -> r, u -> v, e -> v, e -> s, y -> s, y -> shop]
""")
STEADY = graphreg.parse_graph("edges: [e <-> y, y -> x]")

Draw = Callable[[str, int, Generator, Sequence[float]], pd.DataFrame]
RATES = (0.95, 0.55)


def _agreeing(values: NDArray[np.int64], rate: float | NDArray[np.float64], rng: Generator) -> NDArray[np.int64]:
    return np.where(rng.random(len(values)) < rate, values, 1 - values)


def _environment_and_label(rows: int, rng: Generator) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    e = rng.integers(0, 2, rows)
    return e, _agreeing(1 - e, 0.6, rng)


def binary(kind: str, rows: int, rng: Generator, rates: Sequence[float] = RATES) -> pd.DataFrame:
    """Figure 8 with binary features. x_sp agrees with its cause at each environment's rate."""
    e, y = _environment_and_label(rows, rng)
    rate = np.asarray(rates)[e]
    if kind == "believer":
        x_sp = _agreeing(y, rate, rng)
        r = _agreeing(x_sp, 0.85, rng)
    else:
        r = _agreeing(y, 0.85, rng)
        x_sp = _agreeing(r, rate, rng)
    return pd.DataFrame({"e": e, "y": y, "x_ac": _agreeing(y, 0.75, rng), "x_sp": x_sp, "r": r})


def continuous(kind: str, rows: int, rng: Generator, rates: Sequence[float] = RATES) -> pd.DataFrame:
    """Figure 8 with continuous features. x_sp follows its cause with a slope that grows with the rate."""
    e, y = _environment_and_label(rows, rng)
    sign, slope, noise = 2 * y - 1, 3 * (np.asarray(rates)[e] - 0.5), rng.normal(size=(3, rows))
    if kind == "believer":
        x_sp = slope * sign + noise[0]
        r = x_sp + noise[1]
    else:
        r = sign + noise[1]
        x_sp = slope * r + noise[0]
    return pd.DataFrame({"e": e, "y": y, "x_ac": 0.7 * sign + noise[2], "x_sp": x_sp, "r": r})


def blocks(rows: int, rng: Generator) -> pd.DataFrame:
    """Rows of `BLOCKS`: blocks, curved mechanisms, a skewed column, a text column, and selection."""
    drawn = 4 * rows
    e, u = rng.integers(0, 3, drawn), rng.normal(size=(drawn, 2))
    y = (u[:, 0] + u[:, 1] ** 2 - 1 + rng.logistic(size=drawn) > 0).astype(int)
    x = rng.normal(size=(drawn, 3)) * (1 + y[:, None]) + np.outer(y, [1, 0, -1])
    columns = {
        **{f"u_{index}": column for index, column in enumerate(u.T)},
        **{f"x_{index}": column for index, column in enumerate(x.T)},
        "e": e,
        "y": y,
        "r": np.exp(np.tanh(x[:, 0]) + 0.5 * rng.normal(size=drawn)),
        "v": u[:, 0] * (e - 1) + rng.normal(size=drawn),
        "shop": np.array(["web", "app", "store"])[rng.binomial(2, 0.3 + 0.4 * y)],
    }
    return pd.DataFrame(columns)[rng.random(drawn) < 0.3 + 0.3 * y * e].head(rows)


def spread(rows: int, rng: Generator, factor: float) -> pd.DataFrame:
    """Rows in which the environment multiplies the deviation of x by `factor`. They obey `STEADY` if that is 1."""
    e, y = _environment_and_label(rows, rng)
    return pd.DataFrame({"e": e, "y": y, "x": y + rng.normal(size=rows) * factor**e})


def population(draw: Draw, users: int, rows: int, rng: Generator, rates: Sequence[float] = RATES) -> pd.DataFrame:
    """Believers and skeptics in equal numbers, with the columns ``user`` and ``kind``."""
    half = users // 2
    parts = [
        draw(kind, half * rows, rng, rates).assign(kind=kind, user=np.repeat(np.arange(index, 2 * half, 2), rows))
        for index, kind in enumerate(FIGURE_8)
    ]
    return pd.concat(parts, ignore_index=True)
