"""An SCM's whole joint, by a loop over its states. It shares no code with variable elimination."""

from itertools import product

import numpy as np
import pandas as pd


def states(scm, do=None):
    """Every logged state as a row, with its probability as `chance`."""
    do = do or {}
    levels = {name: [do[name]] if name in do else mechanism.values for name, mechanism in scm.mechanisms.items()}
    rows = pd.DataFrame(list(product(*levels.values())), columns=list(levels))
    columns, chance = {name: rows[name].to_numpy(dtype=type(levels[name][0])) for name in levels}, np.ones(len(rows))
    for name, mechanism in scm.mechanisms.items():
        if name not in do:
            table = np.broadcast_to(mechanism.probabilities(columns), (len(rows), len(mechanism.values)))
            chance *= table[np.arange(len(rows)), [mechanism.values.index(value) for value in rows[name]]]
    for name in scm.variables.with_role("selection"):
        chance *= columns[name] == 1
    return rows.assign(chance=chance / chance.sum())


def probability(scm, event, given=None, do=None):
    rows = states(scm, do)
    for name, value in (given or {}).items():
        rows = rows[rows[name] == value]
    return rows.chance[(rows[list(event)] == pd.Series(event)).all(axis=1)].sum() / rows.chance.sum()


def dependence(scm, a, b, given=(), do=None):
    """The largest |P(a, b | given) - P(a | given) P(b | given)|."""
    rows = states(scm, do).assign(everything=0)

    def mass(*names):
        return rows.groupby(["everything", *given, *names]).chance.transform("sum")

    return float((mass(a, b) / mass() - mass(a) * mass(b) / mass() ** 2).abs().max())


def accuracy(scm, inputs, environment):
    """Of the most likely label in training, given the inputs."""
    rows = states(scm).assign(everything=0)
    keys = ["everything", *inputs]
    train = rows[rows.e.isin(scm.train_environments)].pivot_table("chance", keys, "y", "sum")
    test = rows[rows.e == environment].join(train.round(12).idxmax(axis=1).rename("guess"), on=keys)
    return test.chance[test.y == test.guess].sum() / test.chance.sum()
