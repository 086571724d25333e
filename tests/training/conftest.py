import numpy as np
import pandas as pd
import pytest

import graphreg

BLOCK = 'nodes:\n  x: {columns: ["x_*"]}\n'


@pytest.fixture(scope="session")
def anticausal():
    return graphreg.parse_graph(BLOCK + "edges: [e -> x, y -> x, e <-> y]")


@pytest.fixture(scope="session")
def traces():
    """A stable trace of the label and one of shifting strength, rotated together. `core` is for the oracle."""

    def draw(strengths, rows=1500, priors=None, seed=0, width=5, continuous=False):
        generator = np.random.default_rng(seed)
        mix = np.linalg.qr(np.random.default_rng(7).normal(size=(width, width)))[0]
        priors = np.full(len(strengths), 0.5) if priors is None else priors
        e = np.repeat(np.arange(len(strengths)), rows)
        y = (generator.random(len(e)) < np.asarray(priors)[e]).astype(int)
        sign = generator.normal(size=len(e)) + 4 * (np.asarray(priors)[e] - 0.5) if continuous else 2 * y - 1
        z = generator.normal(size=(len(e), width))
        z[:, 0] += sign
        z[:, 1] += sign * np.asarray(strengths)[e]
        table = pd.DataFrame(z @ mix).add_prefix("x_")
        return table.assign(e=e, y=sign if continuous else y, core=z[:, 0])

    return draw
