import numpy as np
import pandas as pd
import pytest

import graphreg

TRACES = "edges: [y -> clicks, y -> dwell, y -> shelf, y -> badge, e -> badge, e <-> y, e -> season]"


class Shop:
    """Three stable traces of the label, a badge whose tie to it shifts, and a column that only shifts."""

    graph = graphreg.parse_graph(TRACES)
    training = (
        {"badge": 2.5, "rate": 0.4, "e": 0},
        {"badge": 1.5, "rate": 0.5, "e": 1},
        {"badge": 0.8, "rate": 0.6, "e": 2},
    )

    @staticmethod
    def draw(rows, seed=1, badge=1.5, rate=0.5, e=1, label="flag"):
        generator = np.random.default_rng([seed, e])
        noise, y = generator.normal(size=(6, rows)), (generator.random(rows) < rate).astype(int)
        sign = {"flag": 2 * y - 1, "number": noise[5] + 4 * (rate - 0.5), "three": (2 * y - 1) * (noise[5] > -0.5)}[
            label
        ]
        shelf = np.where(noise[2] + 0.6 * sign > 0, "top", np.where(noise[2] < -1, "low", "middle"))
        columns = {"clicks": 8 + 0.8 * sign + noise[0], "dwell": 30 + 3 * sign + 5 * noise[1], "shelf": shelf}
        columns |= {"badge": badge * sign + noise[3], "season": noise[4] + e}
        return pd.DataFrame(columns | {"e": e, "y": y if label == "flag" else sign})

    def train(self, **changes):
        return pd.concat([self.draw(1500, 0, **each, **changes) for each in self.training], ignore_index=True)


@pytest.fixture(scope="session")
def shop():
    return Shop()


@pytest.fixture(scope="session")
def model(shop):
    return graphreg.GraphRegClassifier(shop.graph).fit(shop.train())
