"""Simulated tables for the study of `check` and `infer_graphs`, with the graphs that they obey.

Figure 8 of Feder et al. comes with no probability tables. In these the edge between x_sp and r has an effect, and
nothing is copied.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtr
from scipy.stats import poisson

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
FORK = graphreg.parse_graph('nodes: {z: {columns: ["z*"]}}\nedges: [z -> a, z -> b]')
FAN = graphreg.parse_graph("edges: [z -> a, z -> b, z -> c, z -> d, z -> f]")
NESTED = {
    "sparse": graphreg.parse_graph("edges: [e -> x, y -> x, y -> r]"),
    "dense": graphreg.parse_graph("edges: [e -> x, y -> x, y -> r, x -> r]"),
    "shifted": graphreg.parse_graph("edges: [e -> x, y -> x, y -> r, e -> r]"),
}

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


def _noises(rows: int, rng: Generator, tie: float) -> NDArray[np.float64]:
    first, second = rng.normal(size=(2, rows))
    return np.array([first, tie * first + np.sqrt(1 - tie**2) * second])


def steps(rows: int, rng: Generator, tie: float) -> pd.DataFrame:
    """Rows of `FORK` with up to four steps in z. As in the tables below, a and b share noise unless `tie` is 0."""
    z, cuts, (u, v) = rng.uniform(18, 90, rows), rng.uniform(25, 85, rng.integers(1, 5)), _noises(rows, rng, tie)
    stairs = (z[:, None] > cuts).sum(axis=1)
    flag = 2 * (z > cuts[0]) - 1 + v > 0
    return pd.DataFrame({"z": z, "a": 4 * stairs + u, "b": flag if len(cuts) % 2 else 3 * stairs + v})


def fan(rows: int, rng: Generator) -> pd.DataFrame:
    """Rows of `FAN`. All five children jump at the same values of z, so a smooth fit errs in every claim."""
    z = rng.uniform(18, 90, rows)
    stairs = (z[:, None] > rng.uniform(25, 85, 4)).sum(axis=1)
    return pd.DataFrame({"z": z} | {child: rng.normal(4 * stairs) for child in "abcdf"})


def kinks(rows: int, rng: Generator, tie: float) -> pd.DataFrame:
    """Both children bend sharply at one value of z, with little noise."""
    z, bend, (u, v) = rng.normal(size=rows), rng.uniform(-1, 1), rng.uniform(0.05, 0.3) * _noises(rows, rng, tie)
    return pd.DataFrame({"z": z, "a": np.abs(z - bend) + u, "b": 3 * np.maximum(z - bend, 0) + v})


def exact(rows: int, rng: Generator, tie: float) -> pd.DataFrame:
    """Both children are functions of z, and of nothing else but what they share."""
    z, shared = rng.uniform(0, 3, rows), tie * rng.normal(size=rows)
    functions = np.array([z**2, np.sin(3 * z), np.floor(4 * z), z > 1.3, np.abs(z - 1), np.exp(z), z % 1])
    a, b = (values + values.std() * shared for values in rng.choice(functions, 2))
    return pd.DataFrame({"z": z, "a": a, "b": b})


def coded(rows: int, rng: Generator, tie: float) -> pd.DataFrame:
    """z holds 20 classes, coded 0 to 19 in no order."""
    z = rng.integers(0, 20, rows)
    a, b = 2 * rng.normal(size=(2, 20))[:, z] + _noises(rows, rng, tie)
    return pd.DataFrame({"z": z, "a": a, "b": b})


def habits(rows: int, rng: Generator, tie: float) -> pd.DataFrame:
    """Users of 5 to 20 rows. Each has a level and a slope that a and b share, and a level for each alone."""
    user = np.arange(rows) // rng.integers(5, 21)
    usual, level, slope, *own = rng.normal(size=(5, rows))[:, user]
    z = usual + rng.normal(size=rows)
    a, b = level + (1 + slope / 2) * z + np.array(own) + _noises(rows, rng, tie)
    return pd.DataFrame({"user": user, "z": z, "a": a, "b": b})


def _bent(user: NDArray[np.int64], rng: Generator, tie: float, link: str, columns: int = 1) -> pd.DataFrame:
    """Each user has one habit, which is added to both children before their link."""
    z, habit = rng.normal(size=(len(user), columns)), rng.normal(size=len(user))[user]
    pull, noise = z.sum(axis=1) / np.sqrt(columns), _noises(len(user), rng, tie)
    links = {
        "linear": lambda: pull + habit + noise,
        "ratings": lambda: np.clip(np.round(3.5 + (pull + habit + noise) / 2), 1, 5),
        "clicks": lambda: pull + habit + noise > 0,
        "sure clicks": lambda: pull + habit + 0.4 * noise > 0,
        "counts": lambda: poisson.ppf(ndtr(noise), np.exp(habit + pull / 2)),
    }
    a, b = links[link]()
    return pd.DataFrame({"user": user, **{f"z{at}": column for at, column in enumerate(z.T)}, "a": a, "b": b})


def bounded(rows: int, rng: Generator, tie: float, link: str, each: int = 15, columns: int = 1) -> pd.DataFrame:
    """Users of `each` rows, whose habit acts behind a link: ``ratings``, ``clicks``, ``sure clicks`` or ``counts``."""
    return _bent(np.arange(rows) // each, rng, tie, link, columns)


def few_repeat(rows: int, rng: Generator, tie: float) -> pd.DataFrame:
    """A tenth of the rows belong to users of five rows. All other users have one."""
    place = np.arange(rows)
    return _bent(np.where(place < rows // 10, place // 5, place), rng, tie, "linear")


def long_tailed(rows: int, rng: Generator, tie: float) -> pd.DataFrame:
    """Ratings by users whose numbers of rows follow Zipf's law, up to 200. Six in ten have one."""
    return _bent(np.repeat(np.arange(rows), np.minimum(rng.zipf(2, rows), 200))[:rows], rng, tie, "ratings")


def slanted(rows: int, rng: Generator, tie: float) -> pd.DataFrame:
    """z has three heavy-tailed columns. The children's means and spreads jump across a slanted plane."""
    z = rng.standard_t(3, (rows, 3))
    beyond = z @ rng.normal(size=3) > 0.5
    a, b = 4 * beyond + (1 + beyond) * _noises(rows, rng, tie)
    return pd.DataFrame({"z": z[:, 0], "z_2": z[:, 1], "z_3": z[:, 2], "a": a, "b": b})


def nested(kinds: Sequence[str], users: int, rows: int, rng: Generator, habit: float = 0.0) -> pd.DataFrame:
    """Users who hold some of the `NESTED` graphs. Each has a level, of deviation `habit`, that x and r share."""
    user = np.repeat(np.arange(users), rows)
    kind, (e, y) = np.array(kinds)[user % len(kinds)], rng.integers(0, 2, (2, len(user)))
    own = habit * rng.normal(size=users)[user]
    x = rng.normal(y + e + own)
    r = rng.normal(y + own + 0.8 * x * (kind == "dense") + 1.5 * e * (kind == "shifted"))
    return pd.DataFrame({"user": user, "kind": kind, "e": e, "y": y, "x": x, "r": r})
