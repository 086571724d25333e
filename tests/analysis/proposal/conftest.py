import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture
def shop():
    """Make a log with two related causes, whose distributions move, and a base rate that moves too."""

    def make(rows=6000, environments=5, bias=0.0, task="binary", seed=0, sizes=None):
        generator = np.random.default_rng(seed)
        e = generator.choice(environments, rows, p=sizes)
        level = np.linspace(0, 1, environments)[generator.permutation(environments)][e]
        price = generator.normal(2 * level - 1, 0.7 + 0.6 * level)
        brand = (generator.random(rows) < expit(price)).astype(int)
        utility = brand - price + bias + generator.normal(0, 0.3, environments)[e] + generator.logistic(size=rows)
        y = {"binary": (utility > 0).astype(int), "classes": np.digitize(utility, [-1, 1]), "number": utility}[task]
        table = pd.DataFrame({"e": e, "price": price, "brand": brand, "size": generator.choice([*"SML"], rows), "y": y})
        return table, level, generator

    return make
