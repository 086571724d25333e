"""Simulated shifts whose invariant signal is known, each as graphs, a training table and a test table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

ROWS = 6000
X_BLOCK = 'nodes:\n  x: {columns: ["x_*"]}\n'
CAUSAL = X_BLOCK + "edges: [e -> x, x -> y, e <-> y]\n"
ANTICAUSAL = X_BLOCK + "edges: [e -> x, y -> x, e <-> y]\n"


@dataclass
class Task:
    """Tables hold e, y, the features, and `core_*` columns that only the oracle sees."""

    graphs: dict[str, str]
    train: pd.DataFrame
    test: pd.DataFrame
    slack: float = 2.0
    nonlinear: bool = False


def agree(values: np.ndarray, rate: float, rng: Generator) -> np.ndarray:
    return np.where(rng.random(len(values)) < rate, values, 1 - values)


def coin(logit: np.ndarray, rng: Generator) -> np.ndarray:
    return (rng.logistic(size=len(logit)) < logit).astype(int)


def rotation(size: int, rng: Generator) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(size, size)))[0]


def table(y: np.ndarray, **blocks: np.ndarray) -> pd.DataFrame:
    columns = {f"{name}_{i}": column for name, b in blocks.items() for i, column in enumerate(b.T)}
    return pd.DataFrame({"y": y, **columns})


def environments(
    draw: Callable[..., pd.DataFrame], train: list[Any], test: list[Any]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    seen, unseen = (
        pd.concat([draw(*p).assign(e=f"{part}{k}") for k, p in enumerate(settings)], ignore_index=True)
        for part, settings in (("train", train), ("test", test))
    )
    return seen, unseen


def subclasses(rng: Generator) -> Task:
    """Two kinds of anti-causal user, who differ in the direction of one edge."""

    def draw(prior: float, spurious: float) -> pd.DataFrame:
        y = (rng.random(ROWS) < prior).astype(int)
        x_ac, x_sp = agree(y, 0.75, rng), agree(y, spurious, rng)
        skeptic = rng.random(ROWS) < 0.5
        r = np.where(skeptic, agree(y, 0.85, rng), x_sp)
        return pd.DataFrame(
            {"y": y, "x_ac": x_ac, "x_sp": x_sp, "r": r, "core_0": x_ac, "core_1": skeptic * (2 * r - 1)}
        ).assign(user_type=np.where(skeptic, "skeptic", "believer"))

    shared = "edges: [y -> x_ac, y -> r, y -> x_sp, e -> x_sp, e <-> y, {}]\n"
    graphs = {"believer": shared.format("x_sp -> r"), "skeptic": shared.format("r -> x_sp")}
    return Task(graphs, *environments(draw, [(0.6, 0.9), (0.4, 0.66)], [(0.5, 0.5), (0.5, 0.1)]))


def anticausal(rng: Generator, size: int = 10, strengths: tuple[float, ...] = (2.0, 1.0, 1.5)) -> Task:
    """A stable and a stronger, shifting trace of the label, rotated into one block."""
    mix = rotation(size, rng)

    def draw(prior: float, strength: float) -> pd.DataFrame:
        y = (rng.random(ROWS) < prior).astype(int)
        z = rng.normal(size=(ROWS, size))
        z[:, :2] += np.outer(2 * y - 1, [1, strength])
        return table(y, x=z @ mix, core=z[:, :1])

    train = list(zip((0.3, 0.5, 0.7), strengths, strict=True))
    return Task({"graph": ANTICAUSAL}, *environments(draw, train, [(0.5, -1.5), (0.5, 0), (0.5, 1.5)]))


def causal(rng: Generator, size: int = 10) -> Task:
    """The environment moves both the label and one direction of x."""
    mix = rotation(size, rng)

    def draw(shift: float, bias: float) -> pd.DataFrame:
        z = rng.normal(size=(ROWS, size))
        z[:, 1] += shift
        return table(coin(2.5 * z[:, 0] + bias, rng), x=z @ mix, core=z[:, :1])

    train, test = [(-2, -1.5), (0, 0), (2, 1.5)], [(2, -1.5), (-2, 1.5), (2, 1.5)]
    return Task({"graph": CAUSAL}, *environments(draw, train, test))


def selection(rng: Generator) -> Task:
    """A causal user logged under selection on (e, y): the valid penalty is the conditional one."""
    mix = rotation(10, rng)

    def draw(shift: float, prior: float) -> pd.DataFrame:
        z = rng.normal(size=(2 * ROWS, 10))
        z[:, 1] += shift
        y = coin(2.5 * z[:, 0], rng)
        logged = rng.random(len(y)) < np.where(y, prior, 1 - prior)
        return table(y, x=z @ mix, core=z[:, :1])[logged]

    graph = X_BLOCK + (
        "  s: selection\n  quality: {role: latent, atomic: true}\n  style: {role: latent, atomic: true}\n"
        "edges: [quality -> y, quality -> x, e -> style -> x, e -> s, y -> s]\n"
    )
    return Task({"graph": graph}, *environments(draw, [(-2, 0.1), (2, 0.9)], [(2, 0.1), (-2, 0.9)]))


def nonlinear(rng: Generator) -> Task:
    """The stable signal is an exclusive-or, which no linear model can read."""
    mix = rotation(10, rng)

    def draw(prior: float, strength: float) -> pd.DataFrame:
        y = (rng.random(ROWS) < prior).astype(int)
        sign, side = 2 * y - 1, rng.choice([-1, 1], ROWS)
        z = rng.normal(size=(ROWS, 10))
        z[:, :3] += np.c_[1.5 * side, 1.5 * side * sign, strength * sign]
        return table(y, x=z @ mix, core=z[:, :2])

    train, test = [(0.4, 2), (0.5, 0.5), (0.6, 1.2)], [(0.5, -1.5), (0.5, 1.5)]
    return Task({"graph": ANTICAUSAL}, *environments(draw, train, test), nonlinear=True)


def spread(rng: Generator) -> Task:
    """The shifting trace of the label is in a variance; no mean differs between environments."""
    mix = rotation(10, rng)

    def draw(rate: float) -> pd.DataFrame:
        y = rng.integers(2, size=ROWS)
        side = rng.choice([-1, 1], (ROWS, 2))
        z = rng.normal(size=(ROWS, 10))
        z[:, :2] += 1.2 * np.c_[side[:, 0], side[:, 0] * (2 * y - 1)]
        z[:, 2] = 0.3 * z[:, 2] + 2 * side[:, 1] * agree(y, rate, rng)
        return table(y, x=z @ mix, core=z[:, :2])

    tables = environments(draw, [(0.95,), (0.7,), (0.85,)], [(0.1,), (0.9,)])
    return Task({"graph": ANTICAUSAL}, *tables, slack=5.0, nonlinear=True)


def unseen(rng: Generator) -> Task:
    """The user cannot see x_bar and integrates it out, with beliefs that depend on the environment."""
    mix = rotation(6, rng)

    def draw(shift: float, belief: float) -> pd.DataFrame:
        z = rng.normal(size=(ROWS, 6))
        z[:, 1] += shift
        y = coin(2.5 * z[:, 0] + belief, rng)
        return table(y, x=z @ mix, core=z[:, :1]).assign(hidden=rng.normal(shift, 0.5, ROWS))

    graph = X_BLOCK + "  x_bar: {columns: [hidden]}\nedges: [e -> x -> y, e -> x_bar -> y]\n"
    train, test = [(-2, -1.5), (0, 0), (2, 1.5)], [(2, -1.5), (-2, 1.5)]
    return Task({"graph": graph}, *environments(draw, train, test))


def two_constraints(rng: Generator) -> Task:
    """x causes the choice and r follows from it: each block needs its own constraint."""
    mix_x, mix_r = rotation(5, rng), rotation(5, rng)

    def draw(shift: float, bias: float, strength: float) -> pd.DataFrame:
        x, r = rng.normal(size=(2, ROWS, 5))
        x[:, 1] += shift
        y = coin(2 * x[:, 0] + bias, rng)
        r[:, :2] += np.outer(2 * y - 1, [0.8, strength])
        return table(y, x=x @ mix_x, r=r @ mix_r, core=np.c_[x[:, 0], r[:, 0]])

    graph = X_BLOCK + '  r: {columns: ["r_*"]}\nedges: [e -> x -> y -> r, e -> r, e <-> y]\n'
    train, test = [(-2, -1, 2), (0, 0, 0.5), (2, 1, 1.2)], [(2, -1, -1.5), (-2, 1, -1.5), (2, 1, 1.5)]
    return Task({"graph": graph}, *environments(draw, train, test))


def no_shift(rng: Generator) -> Task:
    """The graph warns of a shift that never comes: robustness must cost nothing."""

    def draw() -> pd.DataFrame:
        y = rng.integers(2, size=ROWS)
        z = rng.normal(size=(ROWS, 10)) + np.outer(2 * y - 1, np.linspace(0, 0.5, 10))
        return table(y, x=z, core=z)

    return Task({"graph": ANTICAUSAL}, *environments(draw, [(), (), ()], [()]), slack=1.0)


def traces(strength: float | np.ndarray, rows: int, size: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A label, and columns of which the first is its stable trace and the second its shifting one."""
    y = rng.integers(2, size=rows)
    z = rng.normal(size=(rows, size))
    z[:, 0] += 2 * y - 1
    z[:, 1] += (2 * y - 1) * strength
    return y, z


def drift(rng: Generator, rows: int = 8000, rotated: bool = False) -> Task:
    """The stable trace also drifts, by a twentieth of a deviation: too little to be worth giving it up."""
    mix = rotation(4, rng) if rotated else np.eye(4)

    def draw(moved: float, strength: float) -> pd.DataFrame:
        y, z = traces(strength, rows, 4, rng)
        z[:, 0] += moved
        return table(y, x=z @ mix, core=z[:, :1])

    train, test = [(0, 2), (0.05, 1), (0.1, 1.5)], [(0.15, -1.5), (0.15, 1.5)]
    return Task({"graph": ANTICAUSAL}, *environments(draw, train, test), slack=1.5)


def drift_large(rng: Generator) -> Task:
    """More rows must not make the model worse."""
    return drift(rng, rows=80_000)


def drift_rotated(rng: Generator) -> Task:
    """Both traces are mixed into every column."""
    return replace(drift(rng, rotated=True), slack=2.0)


def wide(rng: Generator) -> Task:
    """The two traces lie among 300 columns."""
    return replace(anticausal(rng, size=300), slack=2.5)


def noisy_categories(rng: Generator) -> Task:
    """Three columns of 1,000 categories that mean nothing."""

    def draw(strength: float) -> pd.DataFrame:
        y, z = traces(strength, 2000, 2, rng)
        noise = {f"x_shop{k}": [f"s{i}" for i in rng.integers(1000, size=len(y))] for k in range(3)}
        return table(y, x=z, core=z[:, :1]).assign(**noise)

    return Task({"graph": ANTICAUSAL}, *environments(draw, [(2,), (1,), (1.5,)], [(-1.5,), (1.5,)]))


def repeated_rows(rng: Generator) -> Task:
    """Each training row is logged ten times."""
    task = anticausal(rng)
    return replace(task, train=pd.concat([task.train.sample(900, random_state=rng)] * 10), slack=6.0)


def two_environments(rng: Generator) -> Task:
    """The month moves a trace of the choice; the region moves one of its causes, and its base rate."""
    mix_x, mix_r = rotation(5, rng), rotation(5, rng)
    tilt = rng.uniform(-2, 2, 40)

    def draw(strength: float, sign: float, rows: int) -> pd.DataFrame:
        region = rng.integers(len(tilt), size=rows)
        x, r = rng.normal(size=(2, rows, 5))
        r[:, 1] += sign * tilt[region]
        y = coin(2 * r[:, 0] + 0.6 * tilt[region], rng)
        x[:, :2] += np.outer(2 * y - 1, [0.8, strength])
        return table(y, x=x @ mix_x, r=r @ mix_r, core=np.c_[x[:, 0], r[:, 0]]).assign(region=region)

    graph = X_BLOCK + '  r: {columns: ["r_*"]}\n  e: environment\n  region: environment\n'
    graph += "edges: [e -> x, y -> x, region -> r -> y, region <-> y]\n"
    train = [(strength, 1, 600) for strength in rng.uniform(0.5, 2.5, 24)]
    return Task({"graph": graph}, *environments(draw, train, [(-1.5, -1, ROWS), (1.5, 1, ROWS)]))


def timestamps(rng: Generator) -> Task:
    """The environment is the time of each row, and the shifting trace waxes and wanes with it."""
    mix = rotation(10, rng)

    def draw(strength: float | np.ndarray, rows: int) -> pd.DataFrame:
        y, z = traces(strength, rows, 10, rng)
        return table(y, x=z @ mix, core=z[:, :1])

    years = np.sort(rng.uniform(0, 2, 3 * ROWS))
    times = pd.Timestamp("2023-01-01") + pd.to_timedelta(years * 365, "D").round("s")
    train = draw(1.5 + 0.7 * np.sin(2 * np.pi * years), len(years)).assign(e=times)
    test = pd.concat([draw(strength, ROWS).assign(e=strength) for strength in (-1.5, 1.5)], ignore_index=True)
    return Task({"graph": ANTICAUSAL}, train, test)


def exposure(rng: Generator) -> Task:
    """Each environment's recommender favors other items, so in the log even the stable trace seems to shift."""
    mix = rotation(6, rng)

    def draw(strength: float, favor: float) -> pd.DataFrame:
        y, z = traces(strength, 2 * ROWS, 6, rng)
        chance = 0.1 + 0.8 / (1 + np.exp(-favor * z[:, 0]))
        return table(y, x=z @ mix, core=z[:, :1]).assign(chance=chance)[rng.random(len(y)) < chance]

    graph = X_BLOCK + "  s: {role: selection, probability: chance}\nedges: [e -> x, y -> x, x -> s, e -> s]\n"
    return Task({"graph": graph}, *environments(draw, [(2, 3), (1, 0), (1.5, -3)], [(-1.5, 0), (1.5, 0)]))


def drifts(rng: Generator) -> Task:
    """The price causes the choice, and rises with the base rate. The ad budget only follows that rate."""

    def draw(rate: float, price: float, ad: float) -> pd.DataFrame:
        x = rng.normal([price, ad], [1, 0.2], (ROWS, 2))
        return table(coin(rate - 1.5 * x[:, 0], rng), x=x, core=x[:, :1]).assign(core_rate=rate)

    graph = X_BLOCK + "  y: {drifts: true}\nedges: [e -> x -> y]\n"
    train = [(rate, rate / 2, rate) for rate in (-2, 1, 0, -1, 0.5, 1.5)]
    return Task({"graph": graph}, *environments(draw, train, [(0, 0, -2), (0, 0.5, 2)]))


def coupon(rng: Generator, file: Path, spurious: tuple[str, str] = ("expiration", "1d")) -> Task:
    """Real survey rows, resampled so that one column's tie to the choice flips. The shift is imposed."""
    column, value = spurious
    used = "destination passanger weather temperature time coupon expiration gender age Bar CoffeeHouse"
    survey = pd.read_csv(file, keep_default_na=False)
    person = survey.loc[:, "gender":"Restaurant20To50"]
    person_id = (person != person.shift()).any(axis=1).cumsum()
    group = rng.integers(3, size=person_id.max() + 1)[person_id]
    features = survey[used.split()]
    core = pd.get_dummies(features.drop(columns=column), dtype=float).add_prefix("core_")
    rows = pd.concat([survey.Y.rename("y"), features.add_prefix("x_"), core], axis=1)
    flag = (survey[column] == value).to_numpy()

    def draw(people: int, rate: float) -> pd.DataFrame:
        cells = [(y, f, round(1200 * (rate if y == f else 1 - rate))) for y in (0, 1) for f in (0, 1)]
        pools = [(np.flatnonzero((group == people) & (rows.y == y) & (flag == f)), n) for y, f, n in cells]
        return rows.iloc[np.concatenate([rng.choice(pool, n // 2, replace=False) for pool, n in pools])]

    train, test = [(0, 0.9), (1, 0.7)], [(2, 0.1), (2, 0.9)]
    return Task({"graph": ANTICAUSAL}, *environments(draw, train, test), slack=4.0)


TASKS: dict[str, Callable[[Generator], Task]] = {
    task.__name__: task
    for task in (
        subclasses,
        anticausal,
        causal,
        selection,
        nonlinear,
        spread,
        unseen,
        two_constraints,
        no_shift,
        drift,
        drift_large,
        drift_rotated,
        wide,
        noisy_categories,
        repeated_rows,
        two_environments,
        timestamps,
        exposure,
        drifts,
    )
}


def visible(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.loc[:, ~rows.columns.str.startswith("core_")]
