"""Training each scheme on the years so far, and testing it on the next."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import graphreg
from experiments.paper.recbeer.embeddings import BERT, MINILM
from experiments.paper.recbeer.fashions import FASHIONS, split_users
from experiments.support.reporting import GRAPHS, progress

TEST_YEARS = tuple(range(2006, 2013))


@dataclass(frozen=True)
class Size:
    """How much a run does. `rows` and `test_rows` count the choices of one year."""

    encoder: str
    items: int
    rows: int
    test_rows: int
    epochs: int
    seeds: int
    years: tuple[int, ...] = TEST_YEARS


SIZES = {
    "quick": Size(MINILM, items=8, rows=40, test_rows=200, epochs=10, seeds=1, years=(2006, 2007)),
    "default": Size(MINILM, items=1_000, rows=2_000, test_rows=5_000, epochs=100, seeds=3),
    "paper": Size(BERT, items=3_000, rows=10_000, test_rows=10_000, epochs=700, seeds=5),
}


@dataclass(frozen=True)
class Scheme:
    """One row of the results. A scheme that is not `fashioned` is trained on years without any fashion."""

    name: str
    options: Mapping[str, Any]
    graph: str = "recbeer.yaml"
    fashioned: bool = True


def schemes(epochs: int) -> list[Scheme]:
    """List the paper's three schemes, graphreg's defaults under three graphs, and a reference."""
    linear = {"model": "linear", "epochs": epochs, "batch_size": 1_024, "learning_rate": 0.01}
    published, plain = {**linear, "weight": 100.0, "plain_penalty": True}, {**linear, "constraint": "none"}
    return [
        Scheme("causal: marginal MMD", published),
        Scheme("anti-causal: conditional MMD", {**published, "constraint": "conditional"}),
        Scheme("no penalty", plain),
        Scheme("defaults: the paper's graph", {}),
        Scheme("defaults: the selection, by an intercept", {}, "recbeer_sampled.yaml"),
        Scheme("defaults: the style as a nuisance", {}, "recbeer_nuisance.yaml"),
        Scheme("reference: no fashions in training", {"constraint": "none"}, fashioned=False),
    ]


@dataclass(frozen=True)
class Catalog:
    """The intervention space, with the features and the embedding of each of its reviews under the same index."""

    space: pd.DataFrame
    features: pd.DataFrame
    embeddings: pd.DataFrame

    def inputs(self, choices: pd.DataFrame) -> dict[str, Any]:
        """Return what a model may see of some sampled choices."""
        columns = {name: column.to_numpy() for name, column in self.features.loc[choices["visit"]].items()}
        return columns | {"review_text": self.embeddings.loc[choices["shown"]].to_numpy()}


def rolling_accuracy(catalog: Catalog, compared: list[Scheme], size: Size) -> pd.DataFrame:
    """Return a row for each seed, test year and scheme."""
    seeds = progress(range(size.seeds), "seed")
    return pd.DataFrame([row for seed in seeds for row in _one_seed(catalog, compared, size, seed)])


def _one_seed(catalog: Catalog, compared: list[Scheme], size: Size, seed: int) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed)
    training, test = split_users(catalog.space, rng)
    histories = {
        fashioned: pd.concat(
            training.sample(level * fashioned, size.rows, rng).assign(e=year) for year, level in FASHIONS.items()
        )
        for fashioned in (True, False)
    }
    for year in progress(size.years, "  test year"):
        future = test.sample(FASHIONS[year], size.test_rows, rng)
        for scheme in compared:
            history = histories[scheme.fashioned]
            past = history[history["e"] < year]
            years = past["e"].to_numpy()
            inputs = catalog.inputs(past) | {"e": years, "year": years, "type": past["camp"].to_numpy()}
            model = graphreg.GraphRegClassifier(GRAPHS / scheme.graph, baseline=False, seed=seed, **scheme.options)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # they are counted from the summary
                model.fit(inputs, past["y"].to_numpy(), groups=past["shown"].to_numpy())
            yield {
                "scheme": scheme.name,
                "seed": seed,
                "year": year,
                "accuracy": model.score(catalog.inputs(future), future["y"]),
                "warned": bool(model.summary_.warnings),
            }
