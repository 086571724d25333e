"""A sensor that nearly follows the label's causes, and whose own part moves."""

import numpy as np
import pandas as pd
import pytest

from graphreg import propose_graph

SENSORS = {
    "strength": lambda causes, y, shift: causes + (1 + 0.7 * shift) * y,
    "gain": lambda causes, y, shift: (1 + 0.3 * shift) * (causes + y),
    "offset": lambda causes, y, shift: causes + y + shift,
    "steady": lambda causes, y, shift: causes + y,
}


def verdicts(kind, seed):
    generator = np.random.default_rng(seed)
    e = generator.integers(4, size=5000)
    x = generator.normal(size=(5000, 2)) + generator.normal(0, 0.4, (4, 2))[e]
    y = 1.2 * (x @ [1, -1] + generator.logistic(size=5000) > 0)
    sensor = SENSORS[kind](x @ [3, 2], y, np.linspace(-1, 1, 4)[e]) + generator.normal(0, 0.5, 5000)
    rows = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "sensor": sensor, "e": e, "y": y > 0})
    return [found.verdict for found in propose_graph(rows, environment="e", label="y").evidence.values()]


@pytest.mark.parametrize("kind", SENSORS)
def test_the_sensor_is_distrusted_if_it_moves_and_its_causes_are_not(kind):
    wanted = ["steady", "steady", "steady" if kind == "steady" else "shifting"]
    assert sum(verdicts(kind, seed) == wanted for seed in range(5)) >= 4
